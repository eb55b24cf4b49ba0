//! Phases: suspending, replay, and what a crash or a stall costs.

use std::sync::Arc;
use std::time::Duration;

use sayso_inbox::protocol::{Action, Answer, ElicitationRequest, Wire};
use sayso_inbox::*;
use serde_json::json;
use tokio::sync::Semaphore;

use crate::site::*;

on_both!(
    four_questions_are_answered_one_by_one_and_go_on_in_another_instance,
    a_sensitive_answer_reaches_only_the_phase,
    two_identical_questions_stay_two,
    a_replay_is_matched_by_canonical_json,
    a_yes_is_read_once_and_keeps_until_it_is_read,
    a_crash_after_the_effect_spends_the_approval,
    a_stalled_owner_can_allow_nothing,
    a_lease_is_renewed_while_the_phase_works,
    a_lease_that_nobody_renews_lapses,
    cancelling_from_another_instance_stops_a_running_phase,
    no_allowed_call_starts_after_a_cancel,
    a_faulty_phase_fails_its_own_run,
    state_passes_from_run_to_run,
    text_is_streamed_while_the_phase_works,
    shutdown_drains_and_takes_no_more,
    a_full_worker_leaves_runs_queued,
);

fn form() -> ElicitationRequest {
    let field = |id, sensitivity| {
        json!({
            "fieldId": id, "kind": "text", "label": id, "multiline": false, "maxLength": 8,
            "required": true, "sensitivity": sensitivity,
        })
    };
    let fields = [field("user", "ordinary"), field("password", "sensitive")];
    let form = json!({ "requestKind": "elicitation", "requestId": "login", "prompt": "Log in", "fields": fields });
    ElicitationRequest::from_json(form.to_string()).unwrap()
}

fn filled(fields: &[(&str, &str)]) -> Choice {
    let answers: Vec<_> = fields
        .iter()
        .map(|(id, value)| json!({ "fieldId": id, "kind": "text", "value": value }))
        .collect();
    Choice::Answer(
        Answer::from_json(json!({ "kind": "form", "answers": answers }).to_string()).unwrap(),
    )
}

fn questionnaire() -> Worker {
    phase!(|step| {
        let name = step.user_input("name", "Name?")?;
        let call = step.permission("call", shell("ls"))?;
        let login = step.elicitation(form())?;
        let sure = step.confirmation("sure", "Sure?")?;
        if step.is_waiting() {
            return Ok(Next::Suspend(json!({ "count": 7 })));
        }
        step.say(&format!(
            "{} {name:?} {call:?} {sure:?} {login:?}",
            step.checkpoint()
        ))
        .await;
        Ok(Next::Done)
    })
}

async fn four_questions_are_answered_one_by_one_and_go_on_in_another_instance(site: &Site) {
    let mut desk = site.open().await.with(questionnaire());
    let mut reply = desk.ask("go").await;
    desk.stop().await;
    let kinds: Vec<_> = reply
        .pending_approvals
        .iter()
        .map(|pending| pending.kind)
        .collect();
    assert_eq!(
        kinds,
        [
            Kind::UserInput,
            Kind::Permission,
            Kind::Elicitation,
            Kind::Confirmation
        ]
    );

    for choice in [Choice::Text("Ada".into()), Choice::Allow, Choice::Deny] {
        reply = desk.answer(&reply, choice).await;
        assert_eq!(reply.status, ReplyStatus::PendingApproval);
    }
    desk.ada
        .decide(Decide::new(first(&reply), Choice::Deny).with_reason("No."))
        .await
        .unwrap();
    assert_eq!(
        desk.ada.run(&reply.run_id).await.unwrap().state,
        RunState::Queued
    );
    desk.inbox.close().await;

    let done = site
        .open()
        .await
        .with(questionnaire())
        .wait(&reply.run_id)
        .await;
    let expected = r#"{"count":7} Answered("Ada") Allowed Denied { reason: Some("No.") } Declined { reason: None }"#;
    assert_eq!(done.answer, expected);
}

async fn a_sensitive_answer_reaches_only_the_phase(site: &Site) {
    let desk = site.open().await.with(questionnaire());
    let mut reply = desk.ask("go").await;
    let login = reply.pending_approvals[2].approval_id.clone();
    for unfit in [
        filled(&[("user", "ada")]),
        filled(&[("user", "ada"), ("password", "far too long")]),
        filled(&[("user", "ada"), ("other", "x")]),
        Choice::Allow,
    ] {
        assert!(matches!(
            desk.ada.decide(Decide::new(&login, unfit)).await,
            Err(Error::Invalid(_))
        ));
    }
    for choice in [
        Choice::Deny,
        Choice::Deny,
        filled(&[("user", "ada"), ("password", "hunter2")]),
        Choice::Allow,
    ] {
        reply = desk.answer(&reply, choice).await;
    }
    assert!(reply.answer.contains("hunter2"));
    let reordered = Decide::new(&login, filled(&[("password", "hunter2"), ("user", "ada")]));
    let repeat = desk.ada.decide(reordered).await.unwrap();
    let shown = json!([repeat, desk.ada.audit(Query::default()).await.unwrap()]).to_string();
    assert!(repeat.repeat && shown.contains(r#""value":"ada""#) && !shown.contains("hunter2"));
}

async fn two_identical_questions_stay_two(site: &Site) {
    let desk = site.shell().await;
    let second = desk.answer(&desk.ask("ls\nls").await, Choice::Deny).await;
    let done = desk.answer(&second, Choice::Allow).await;
    assert_eq!(statuses(&done), [ToolStatus::Denied, ToolStatus::Completed]);
    assert_eq!(site.effects.all(), ["ls"]);
}

async fn a_replay_is_matched_by_canonical_json(site: &Site) {
    let desk = site.open().await.with(phase!(|step| {
        let spelling = if step.checkpoint().is_null() {
            r#"{"a": 1, "b": 100}"#
        } else {
            step.message()
        };
        let action = Action::new("tool")?.with_arguments(serde_json::from_str(spelling)?)?;
        let permit = step.permission("call", action)?;
        if step.is_waiting() {
            return Ok(Next::Suspend(1.into()));
        }
        step.say(&format!("{permit:?}")).await;
        Ok(Next::Done)
    }));
    let same = desk
        .answer(&desk.ask(r#"{"b": 1e2, "a": 1.0}"#).await, Choice::Allow)
        .await;
    assert_eq!(same.answer, "Allowed");
    for (replayed, cause) in [
        (r#"{"a": 2, "b": 100}"#, "other content"),
        (r#"{"a": 9007199254740993}"#, "2^53"),
    ] {
        let failed = desk.answer(&desk.ask(replayed).await, Choice::Allow).await;
        assert_eq!(
            (statuses(&failed), &*failed.answer),
            (vec![ToolStatus::Cancelled], "")
        );
        assert!(failed.error.unwrap().message().contains(cause));
    }
}

async fn a_yes_is_read_once_and_keeps_until_it_is_read(site: &Site) {
    let desk = site.open().await.with(phase!(|step| {
        let stretch = step.checkpoint().as_u64().unwrap_or(0);
        for _ in 0..[1, 0, 2, 1][stretch as usize] {
            let permit = step.confirmation("sure", "Sure?")?;
            step.say(&format!("{permit:?} ")).await;
        }
        Ok(if stretch < 3 {
            Next::Suspend((stretch + 1).into())
        } else {
            Next::Done
        })
    }));
    let done = desk.answer(&desk.ask("go").await, Choice::Allow).await;
    assert_eq!(done.answer, "Waiting Allowed Spent Spent ");
}

async fn hanging(desk: &Desk, message: &str) -> (Run, QuestionId) {
    let mut asked = desk.ask(message).await;
    while asked.pending_approvals.len() > 1 {
        asked = desk.answer(&asked, Choice::Deny).await;
    }
    desk.ada
        .decide(Decide::new(first(&asked), Choice::Allow))
        .await
        .unwrap();
    let run = desk.ada.run(&asked.run_id).await.unwrap();
    desk.until(
        &run,
        |event| matches!(event, EventKind::Text { text } if text.ends_with("Ran.")),
    )
    .await;
    (run, first(&asked).clone())
}

async fn a_crash_after_the_effect_spends_the_approval(site: &Site) {
    let crashed = site.shell().await;
    let (run, question) = hanging(&crashed, "refused\nhang").await;
    crashed.inbox.close().await;
    site.lapse_leases().await;

    let desk = site.shell().await;
    let done = desk.wait(&run.id).await;
    assert_eq!(done.answer, "Denied: Spent.");
    assert_eq!(statuses(&done), [ToolStatus::Denied, ToolStatus::Unknown]);
    assert_eq!(desk.terminal(&question).await, Some("delivery_uncertain"));
    assert!(
        desk.ada
            .decide(Decide::new(&question, Choice::Allow))
            .await
            .unwrap()
            .repeat
    );
    assert_eq!(site.effects.all(), ["hang"]);
}

/// Blocks its thread on the way to reading its yes, so that it cannot be dropped there.
struct Stalling(Arc<Semaphore>, Effects);

#[async_trait]
impl Phase for Stalling {
    async fn run(&self, step: &mut Step) -> Result<Next, PhaseError> {
        while !step.checkpoint().is_null() && self.0.available_permits() == 0 {
            std::thread::sleep(Duration::from_millis(5));
        }
        match step.permission("call-0", shell("ls")) {
            Ok(Permit::Waiting) => return Ok(Next::Suspend(1.into())),
            Ok(permit) => self.1.add(&format!("{permit:?}")),
            Err(error) => self.1.add(error.code()),
        }
        step.say("Late.").await;
        Ok(Next::Done)
    }
}

async fn a_stalled_owner_can_allow_nothing(site: &Site) {
    let mut desk = site.shell().await;
    let asked = desk.ask("ls").await;
    desk.stop().await;
    desk.ada
        .decide(Decide::new(first(&asked), Choice::Allow))
        .await
        .unwrap();

    let (gate, inbox) = (Arc::new(Semaphore::new(0)), site.open().await.inbox);
    let worker = Worker::phase("agent", Stalling(gate.clone(), site.effects.clone()));
    let (stop, stopping) = tokio::sync::oneshot::channel::<()>();
    let stalled = tokio::task::spawn_blocking(move || {
        tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap()
            .block_on(async {
                let worker = worker
                    .with_lease(Duration::from_millis(100))
                    .with_concurrency(1);
                let worker = inbox.spawn(worker).unwrap();
                let _ = stopping.await;
                worker.shutdown(LONG).await;
            });
    });
    let run = desk.ada.run(&asked.run_id).await.unwrap();
    desk.until(&run, |event| *event == EventKind::Restarted)
        .await;
    let desk = desk.with(site.shell_worker());
    let done = desk.wait(&run.id).await;

    gate.add_permits(1);
    drop(stop);
    stalled.await.unwrap();
    assert_eq!(site.effects.all(), ["lease_lost"]);
    assert_eq!(
        (&*done.answer, desk.wait(&run.id).await),
        ("Spent.", done.clone())
    );
}

async fn a_lease_is_renewed_while_the_phase_works(site: &Site) {
    let desk = site.open().await;
    // A machine that stalls for a whole lease restarts the phase, which then tries again.
    let slow = phase!(|step| {
        tokio::time::sleep(Duration::from_millis(2500)).await;
        step.say("Done.").await;
        Ok(Next::Done)
    });
    let _worker = desk
        .inbox
        .spawn(slow.with_lease(Duration::from_secs(2)))
        .unwrap();
    assert_eq!(desk.ask("go").await.answer, "Done.");
}

async fn a_lease_that_nobody_renews_lapses(site: &Site) {
    let (crashed, desk) = (site.open().await, site.open().await);
    let stuck = phase!(|_step| std::future::pending().await);
    let _worker = crashed
        .inbox
        .spawn(stuck.with_lease(Duration::from_millis(500)))
        .unwrap();
    let run = crashed
        .ada
        .send(&crashed.start().await, "again")
        .await
        .unwrap();
    crashed.inbox.close().await;
    assert_eq!(desk.with(echo()).wait(&run.id).await.answer, "again");
}

async fn cancelling_from_another_instance_stops_a_running_phase(site: &Site) {
    let (desk, elsewhere) = (site.shell().await, site.open().await);
    let (run, _) = hanging(&desk, "hang").await;
    let next = elsewhere
        .ada
        .send(&run.conversation_id, "ls")
        .await
        .unwrap();
    assert!(elsewhere.ada.cancel(&run.id).await.unwrap().cancelling);
    let done = elsewhere.wait(&run.id).await;
    assert_eq!(
        (done.status, statuses(&done)),
        (ReplyStatus::Cancelled, vec![ToolStatus::Unknown])
    );
    assert_eq!(
        elsewhere.wait(&next.id).await.status,
        ReplyStatus::PendingApproval
    );
}

async fn no_allowed_call_starts_after_a_cancel(site: &Site) {
    struct Queued(Arc<Semaphore>, Effects);

    #[async_trait]
    impl Phase for Queued {
        async fn run(&self, step: &mut Step) -> Result<Next, PhaseError> {
            if step.permission("call", shell("ls"))? == Permit::Waiting {
                return Ok(Next::Suspend(1.into()));
            }
            step.say("Ran.").await;
            let _turn = self.0.acquire().await?;
            self.1.add("ls");
            Ok(Next::Done)
        }
    }

    let (gate, elsewhere) = (Arc::new(Semaphore::new(0)), site.open().await);
    let desk = site.open().await.with(Worker::phase(
        "agent",
        Queued(gate.clone(), site.effects.clone()),
    ));
    let (run, _) = hanging(&desk, "go").await;
    elsewhere.ada.cancel(&run.id).await.unwrap();
    gate.add_permits(1);
    assert_eq!(desk.wait(&run.id).await.status, ReplyStatus::Cancelled);
    assert!(site.effects.is_empty());
}

async fn a_faulty_phase_fails_its_own_run(site: &Site) {
    let desk = site.open().await.with(phase!(|step| {
        match step.message() {
            "error" => return Err("out of ideas".into()),
            "panic" => std::panic::resume_unwind(Box::new(())),
            "large" => return Ok(Next::Suspend("x".repeat(4 << 20).into())),
            "forgets" => drop(step.confirmation("sure", "Sure?")?),
            "twice" => drop((
                step.confirmation("sure", "Sure?")?,
                step.confirmation("sure", "Other?")?,
            )),
            "many" => {
                (0..33).try_for_each(|n| step.confirmation(&n.to_string(), "Sure?").map(drop))?
            }
            _ => {}
        }
        Ok(Next::Done)
    }));
    let id = desk.start().await;
    for (message, cause) in [
        ("error", "out of ideas"),
        ("panic", "panicked"),
        ("large", "checkpoint is over the limit of 4194304 bytes"),
        ("forgets", "instead of suspending"),
        ("twice", "other content"),
        ("many", "32 open questions"),
    ] {
        let error = desk.say(&id, message).await.error.unwrap();
        assert!(error.message().contains(cause), "{error}");
    }
    assert_eq!(desk.say(&id, "fine").await.status, ReplyStatus::Completed);
    assert!(
        desk.ada
            .questions(Query::default())
            .await
            .unwrap()
            .items
            .is_empty()
    );
}

async fn state_passes_from_run_to_run(site: &Site) {
    let desk = site.open().await.with(phase!(|step| {
        step.say(&step.state().to_string()).await;
        step.set_state(step.message().into())?;
        Ok(Next::Done)
    }));
    let one = desk.ask("one").await;
    assert_eq!(
        desk.say(&one.conversation_id, "two").await.answer,
        r#""one""#
    );
    assert_eq!(desk.ask("apart").await.answer, "null");
}

async fn text_is_streamed_while_the_phase_works(site: &Site) {
    let desk = site.open().await.with(phase!(|step| {
        for n in 0..2000 {
            step.say(&format!("{n}é ")).await;
        }
        step.say(&"😀".repeat(20_000)).await;
        step.report("last", "tool", Err("broke")).await;
        std::future::pending().await
    }));
    let run = desk.ada.send(&desk.start().await, "go").await.unwrap();
    desk.until(&run, |event| matches!(event, EventKind::Tool(_)))
        .await;
    let reply = desk.ada.reply(&run.id).await.unwrap();
    let expected = (0..2000).map(|n| format!("{n}é ")).collect::<String>() + &"😀".repeat(20_000);
    assert!(reply.status == ReplyStatus::Running && reply.answer == expected);
    assert_eq!(reply.used_tools[0].error.as_deref(), Some("broke"));
}

async fn shutdown_drains_and_takes_no_more(site: &Site) {
    let mut desk = site.open().await.with(phase!(|step| {
        tokio::time::sleep(Duration::from_millis(100)).await;
        step.say("Done.").await;
        Ok(Next::Done)
    }));
    let run = desk.ada.send(&desk.start().await, "go").await.unwrap();
    desk.stop().await;
    assert_eq!(desk.ada.reply(&run.id).await.unwrap().answer, "Done.");
    let run = desk.ada.send(&run.conversation_id, "go").await.unwrap();
    assert_eq!(desk.ada.run(&run.id).await.unwrap().state, RunState::Queued);

    let stuck = phase!(|_step| std::future::pending().await);
    let stuck = desk.inbox.spawn(stuck.with_lease(LONG)).unwrap();
    desk.until(&run, |event| {
        *event
            == EventKind::State {
                state: RunState::Running,
            }
    })
    .await;
    stuck.shutdown(Duration::ZERO).await;
    assert_eq!(desk.ada.run(&run.id).await.unwrap().state, RunState::Queued);
}

async fn a_full_worker_leaves_runs_queued(site: &Site) {
    let desk = site
        .open()
        .await
        .with(site.shell_worker().with_concurrency(1));
    let (busy, _) = hanging(&desk, "hang").await;
    let run = desk.ada.send(&desk.start().await, "ls").await.unwrap();
    assert_eq!(desk.ada.run(&run.id).await.unwrap().state, RunState::Queued);
    desk.ada.cancel(&busy.id).await.unwrap();
    assert_eq!(
        desk.wait(&run.id).await.status,
        ReplyStatus::PendingApproval
    );
}
