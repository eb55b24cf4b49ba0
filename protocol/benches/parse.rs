//! Parsing with full validation, beside a bare `serde_json::Value` parse of the same text.
//!
//! The two take turns in short rounds and the best round of each counts, so that other load on the
//! machine falls on neither. Fails if a ratio is above the budget.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

use sayso_protocol::{Capabilities, DecisionRequest, Event, Request, Wire};
use serde_json::Value;

const BUDGET: f64 = 1.5;
const ROUNDS: usize = 300;
const BYTES_PER_ROUND: usize = 200_000;

fn main() -> ExitCode {
    let decisions = include_str!("../tests/fixtures/decision-requests.jsonl");
    let samples = include_str!("../tests/fixtures/v11-samples.jsonl");
    println!(
        "{:<26}{:>7}{:>12}{:>12}{:>7}",
        "document", "bytes", "bare", "validated", "ratio"
    );
    let ratios = [
        compare::<DecisionRequest>("decision, 2 choices", decisions, "D1 a grant and a decline"),
        compare::<DecisionRequest>("decision, 16 choices", decisions, "D7 16 choices"),
        compare::<DecisionRequest>("decision, largest", decisions, "65,536 bytes"),
        compare::<Request>("approval", samples, "Run cargo test?"),
        compare::<Request>("form", samples, "How should this ship?"),
        compare::<Event>("delta event", samples, "content.delta"),
        compare::<Capabilities>("capabilities", samples, "example-agent"),
    ];
    if ratios.iter().all(|&ratio| ratio <= BUDGET) {
        return ExitCode::SUCCESS;
    }
    eprintln!("a ratio is above the budget of {BUDGET}");
    ExitCode::FAILURE
}

fn compare<T: Wire>(name: &str, fixtures: &str, marker: &str) -> f64 {
    let line = fixtures
        .lines()
        .find(|line| line.contains(marker))
        .expect("the fixture exists");
    let json = serde_json::from_str::<Value>(line).unwrap()["value"].to_string();
    let runs = BYTES_PER_ROUND.div_ceil(json.len());
    let time = |parse: &dyn Fn(&str)| {
        let start = Instant::now();
        (0..runs).for_each(|_| parse(black_box(&json)));
        start.elapsed().as_secs_f64() * 1e6 / runs as f64
    };
    let (mut bare, mut validated) = (f64::MAX, f64::MAX);
    for _ in 0..ROUNDS {
        bare = bare.min(time(&|json| {
            drop(black_box(serde_json::from_str::<Value>(json).unwrap()))
        }));
        validated = validated.min(time(&|json| drop(black_box(T::from_json(json).unwrap()))));
    }
    let ratio = validated / bare;
    println!(
        "{name:<26}{:>7}{bare:>9.2} µs{validated:>9.2} µs{ratio:>7.2}",
        json.len()
    );
    ratio
}
