//! The inbox's `release` example, killed and answered as its manual says.

// Compiled in, because cargo gives a test no path to another package's example.
#[path = "../../../../inbox/examples/release.rs"]
#[expect(dead_code, reason = "its `main`")]
mod release;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::sayso;

/// Set in the processes that play the example.
const DATABASE: &str = "SAYSO_TEST_RELEASE_DATABASE";

#[tokio::test]
async fn example_is_killed_answered_and_finishes_in_a_new_process() {
    if let Ok(database) = std::env::var(DATABASE) {
        return release::release(&database).await.unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let database = folder.path().join("release.db");
    let mut example = Command::new(std::env::current_exe().unwrap());
    example
        .args(["example_is_killed_answered", "--nocapture"])
        .env(DATABASE, &database)
        .stdout(Stdio::piped());

    let mut first = example.spawn().unwrap();
    let mut lines = BufReader::new(first.stdout.take().unwrap()).lines();
    let waited = lines.any(|line| line.unwrap().starts_with("Waiting."));
    first.kill().unwrap();
    assert_eq!(
        (waited, first.wait().unwrap().code()),
        (true, None),
        "it should wait until a signal ends it"
    );

    let pending = sayso(&database, &["list", "--format", "json"], "").lines();
    assert_eq!(pending.len(), 3);
    for (question, answer) in pending.iter().zip(["1.4.0", "no", "allow"]) {
        sayso(
            &database,
            &["answer", question["id"].as_str().unwrap(), answer],
            "",
        )
        .has(0, "by ada");
    }

    let second = example.spawn().unwrap();
    let processes = format!(
        "Built by process {}, finished by process {}.",
        first.id(),
        second.id()
    );
    let printed = String::from_utf8(second.wait_with_output().unwrap().stdout).unwrap();
    assert!(
        printed.contains(&format!(
            "{processes}\nPublished 1.4.0 without an announcement."
        )),
        "{printed}"
    );
}
