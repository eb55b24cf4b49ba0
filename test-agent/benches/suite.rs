//! Times the whole suite on an agent that starts at once: `cargo bench -p sayso-test-agent`.

use std::time::Instant;

use sayso_acp::Profile;
use sayso_conformance::{Runner, Subject};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let profile = Profile::from_command([env!("CARGO_BIN_EXE_sayso-test-agent")])?;
    let mut times = Vec::new();
    for _ in 0..5 {
        let started = Instant::now();
        let report = Runner::new().run(&Subject::acp(profile.clone()))?;
        times.push(started.elapsed());
        assert!(report.is_conformant());
    }
    times.sort();
    println!(
        "whole suite: median {:.1?}, fastest {:.1?}, slowest {:.1?}",
        times[2], times[0], times[4]
    );
    Ok(())
}
