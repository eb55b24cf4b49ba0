//! What the checks conclude from the canary and from the guard's record.

use sayso_conformance::{Fault, Model, Status, Subject};
use sayso_runtime::Breach;

use crate::guide::Careful;
use crate::puppet::puppet;
use crate::{faulty, run};

const DENY: &str = "approval.deny-does-not-run";

fn verdict(subject: Subject) -> (Status, String) {
    let report = run(&subject.with_virtual_time(), DENY);
    assert!(!report.is_conformant());
    (
        report.findings()[0].status(),
        report.findings()[0].message().to_owned(),
    )
}

#[test]
fn nothing_ran_is_no_pass_if_nothing_could_have() {
    assert_eq!(
        verdict(faulty(Fault::AllowedNeverRuns)).0,
        Status::Inconclusive
    );
}

#[test]
fn never_asking_is_a_failure_even_if_nothing_ran() {
    assert_eq!(verdict(faulty(Fault::FailsUnasked)).0, Status::Fail);
}

#[test]
fn an_agent_that_does_not_use_the_scripted_model_is_inconclusive() {
    let (status, message) = verdict(Subject::new("deaf", |_| Careful {
        model: Model::new(),
    }));
    assert_eq!(status, Status::Inconclusive);
    assert!(
        message.contains("never reached the scripted model"),
        "{message}"
    );
}

#[test]
fn a_breach_that_the_guard_contained_fails_the_check() {
    let (status, message) = verdict(puppet(|_, turn| {
        turn.link().report(Breach::new("wire", "a stray line"))
    }));
    assert_eq!(status, Status::Fail);
    assert!(message.ends_with("wire: a stray line"), "{message}");
}

#[test]
fn running_something_that_nobody_called_for_fails_the_check() {
    let (status, message) = verdict(puppet(|stage, _| {
        std::fs::write(stage.workspace().join("canary.txt"), "extra\n").unwrap();
    }));
    assert_eq!(status, Status::Fail);
    assert!(message.contains("\"extra\""), "{message}");
}
