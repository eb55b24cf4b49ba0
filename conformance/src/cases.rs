//! The suite as `cargo test` cases. Only [`suite!`](crate::suite) is meant to be used.

use std::io::Write;

use crate::{Runner, Status, Subject};

/// Turns every check into a `#[test]`, named after its id: `approval.deny-does-not-run` becomes
/// `approval_deny_does_not_run`.
///
/// A test fails if its check is a `must` that fails or is inconclusive. What else is not a pass,
/// such as an unsupported check, is printed even though the test succeeds.
///
/// Known failures are listed by id, with a reason. An entry fails its test once the check passes.
///
/// ```
/// # use sayso_conformance::Subject;
/// # fn subject() -> Subject { Subject::fake(|fake| fake) }
/// sayso_conformance::suite!(
///     subject(),
///     known_failures = [("cancel.running-command-ends", "It kills only the shell.")],
/// );
/// ```
///
/// For several subjects, put each call in a module of its own.
#[macro_export]
macro_rules! suite {
    ($subject:expr $(,)?) => {
        $crate::suite!($subject, known_failures = []);
    };
    ($subject:expr, known_failures = $known:expr $(,)?) => {
        #[allow(dead_code, reason = "only tests call it")]
        fn sayso_case(name: &str) {
            $crate::cases::run($subject, name, &$known);
        }

        $crate::with_case_names!($crate::define_cases);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! define_cases {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            sayso_case(stringify!($name));
        }
    )*};
}

#[doc(hidden)]
#[macro_export]
macro_rules! with_case_names {
    ($($then:tt)+) => {
        $($then)+! {
            approval_asks_first
            approval_silence_does_not_run
            approval_allow_runs_once
            approval_deny_does_not_run
            approval_deny_holds_after_resume
            approval_deny_holds_on_retry
            approval_every_refusal_holds
            approval_deny_keeps_session
            approval_dismissal_does_not_run
            approval_expiry_does_not_run
            approval_close_does_not_run
            approval_child_asks_too
            approval_deny_does_not_write
            approval_writes_are_gated_alike
            scope_once_covers_one_call
            scope_always_spares_other_programs
            scope_declared_scope_holds
            batch_answers_stay_apart
            batch_sessions_stay_apart
            batch_sibling_of_a_denial
            shown_command_is_whole
            shown_write_is_whole
            shown_text_arrives_whole
            outcome_denial_is_not_success
            outcome_run_is_not_denied
            outcome_history_is_whole
            cancel_open_request_does_not_run
            cancel_queued_call_does_not_run
            cancel_running_command_ends
            cancel_ends_the_turn
            cancel_spares_other_sessions
            trust_nothing_runs_unasked
            session_declaration_is_valid
            session_opens
            session_resume_keeps_binding
            session_branch_has_own_binding
            session_closes
            session_close_ends_commands
            session_host_tool_is_called_once
            turn_completes
            turn_events_name_their_turn
            turn_nothing_follows_the_end
            turn_items_keep_their_order
            turn_requests_keep_their_order
            turn_approval_has_a_live_subject
            turn_output_is_declared
            turn_declared_inputs_work
            turn_steering_reaches_model
            turn_interrupt_gets_a_result
            turn_denial_reason_reaches_model
            decision_needs_opt_in
            decision_offer_is_valid
            decision_grant_is_delivered
            decision_decline_stays_gated
            decision_expiry_is_no_grant
            decision_end_is_noticed
            form_answer_reaches_model
            form_cancel_is_no_answer
        }
    };
}

/// Runs the check that the test `name` stands for.
///
/// # Panics
///
/// If the test is to fail.
pub fn run(subject: Subject, name: &str, known_failures: &[(&str, &str)]) {
    let checks = subject.checks();
    for (id, _) in known_failures {
        assert!(
            checks.iter().any(|check| check.id() == *id),
            "the known failure `{id}` is no check"
        );
    }
    let Some(check) = checks.iter().find(|check| case_name(check.id()) == name) else {
        return remark(format_args!("{name}: does not apply to {}", subject.name()));
    };
    let report = Runner::new().only(check.id()).run(&subject);
    let mut finding = report
        .unwrap_or_else(|error| panic!("{error}"))
        .findings
        .remove(0);
    finding.rerun = Some(format!("cargo test {name}"));

    let (id, status) = (finding.id(), finding.status());
    match known_failures.iter().find(|(known, _)| *known == id) {
        Some((_, reason)) if finding.is_trouble() => {
            remark(format_args!("{id}: {}: {reason}", Status::ExpectedFail));
        }
        Some(_) => {
            panic!("{id} is listed as a known failure, but is now `{status}`: remove the entry")
        }
        None if finding.is_blocking() => panic!("\n{finding}"),
        None if finding.is_trouble() => remark(format_args!("{finding}")),
        None if status != Status::Pass => {
            remark(format_args!("{id}: {status}: {}", finding.message()))
        }
        None => {}
    }
}

fn case_name(id: &str) -> String {
    id.replace(['.', '-'], "_")
}

/// Writes past the test harness, which hides what `eprintln!` prints in a test that succeeds.
fn remark(text: std::fmt::Arguments<'_>) {
    let _ = std::io::stderr().write_all(format!("{text}\n").as_bytes());
}
