//! How long the whole suite takes on the fake provider, time-outs included, on virtual time.

use std::time::Instant;

use sayso_conformance::{Fault, Runner, Subject};

const RUNS: usize = 15;

fn main() {
    measure("correct", true, Subject::fake(|fake| fake));
    // Nearly every check then waits out its longest time-out.
    measure(
        "hanging",
        false,
        Subject::fake(|fake| fake.with_fault(Fault::TurnHangs)),
    );
}

fn measure(name: &str, is_conformant: bool, subject: Subject) {
    let mut times = [(); RUNS].map(|()| {
        let began = Instant::now();
        let report = Runner::new()
            .run(&subject)
            .expect("the fake provider starts");
        assert_eq!(report.is_conformant(), is_conformant);
        began.elapsed().as_millis()
    });
    times.sort_unstable();
    let (checks, median, worst) = (subject.checks().len(), times[RUNS / 2], times[RUNS - 1]);
    println!(
        "{checks} checks, {name} provider: median {median} ms, worst {worst} ms of {RUNS} runs"
    );
}
