//! Choosing, isolating, overlapping and cancelling checks.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sayso_conformance::{RunError, Runner, Status, Subject};

use crate::guide::Careful;
use crate::puppet::puppet;
use crate::run;

#[test]
fn patterns_add_up_and_each_must_match() {
    let (fake, runner) = (Subject::fake(|fake| fake), Runner::new().only("form.*"));
    assert_eq!(
        runner
            .clone()
            .only("trust.?othing*")
            .select(&fake)
            .unwrap()
            .len(),
        3
    );
    let error = runner.only("forms.*").run(&fake).unwrap_err();
    assert_eq!(error.to_string(), "no check matches `forms.*`");
}

#[test]
fn an_adapter_that_blocks_its_thread_fails_its_check_and_the_run_goes_on() {
    let is_first = AtomicBool::new(true);
    let subject = puppet(move |_, _| {
        while is_first.swap(false, Ordering::SeqCst) {
            std::thread::sleep(Duration::MAX);
        }
    });
    let runner = Runner::new()
        .only("approval.asks-first")
        .only("session.declaration-is-valid");
    let report = runner
        .with_watchdog(Duration::from_secs(3))
        .run(&subject.with_virtual_time());
    let [blocked, next] = report.unwrap().findings().to_vec().try_into().unwrap();
    assert_eq!(
        (blocked.status(), next.status()),
        (Status::Fail, Status::Pass)
    );
    assert!(blocked.message().contains("watchdog"), "{blocked}");
}

#[test]
fn a_subject_that_panics_while_it_is_built_fails_each_check() {
    let report = run(
        &Subject::new("brittle", |_| -> Careful { panic!("no key") }),
        "form.*",
    );
    let messages: Vec<_> = report
        .findings()
        .iter()
        .map(|finding| finding.message())
        .collect();
    assert_eq!(messages, ["a panic: no key"; 2]);
}

#[test]
fn a_subject_that_cannot_start_is_tried_once() {
    static TRIES: AtomicUsize = AtomicUsize::new(0);
    let subject = Subject::try_new("absent", |_| async {
        TRIES.fetch_add(1, Ordering::SeqCst);
        Err::<Careful, _>("it is not installed".into())
    });
    let error = Runner::new().run(&subject).unwrap_err();
    assert_eq!(
        error.to_string(),
        "absent could not start: it is not installed"
    );
    assert_eq!(TRIES.load(Ordering::SeqCst), 1);
}

#[test]
fn waiting_checks_overlap_beyond_the_jobs_and_a_cancel_removes_their_folders() {
    let (cancel, folders) = (
        Arc::new(AtomicBool::new(false)),
        Arc::new(Mutex::new(HashSet::new())),
    );
    let (flag, seen) = (cancel.clone(), folders.clone());
    let subject = puppet(move |stage, _| {
        let mut seen = seen.lock().unwrap();
        seen.insert(stage.workspace().to_owned());
        if seen.iter().filter(|folder| folder.exists()).count() == 4 {
            flag.store(true, Ordering::SeqCst);
        }
    });
    // No check can get past a quiet period this long, so four at once must have shared the slot.
    let runner = Runner::new()
        .with_jobs(NonZeroUsize::MIN)
        .with_quiet_period(Duration::from_secs(600));
    let result = runner.with_cancel_flag(cancel).run(&subject);
    assert!(matches!(result, Err(RunError::Cancelled)), "{result:?}");
    assert!(
        folders
            .lock()
            .unwrap()
            .iter()
            .all(|folder| !folder.parent().unwrap().exists())
    );
}

#[test]
fn a_correct_adapter_passes_in_real_time_too() {
    let runner = Runner::new()
        .only("cancel.*")
        .with_quiet_period(Duration::from_millis(100));
    let report = runner.run(&puppet(|_, _| {})).unwrap();
    for finding in report.findings() {
        assert_eq!(finding.status(), Status::Pass, "{finding}");
    }
}
