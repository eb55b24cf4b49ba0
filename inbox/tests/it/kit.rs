//! A phase that is an agent loop, served as a provider, passes the conformance kit.

use sayso_conformance::{Ability, Call, Message as Told, Model, Runner, Status, Subject, Tool};
use sayso_inbox::*;
use serde_json::{Value, json};

use crate::site::{LONG, Site};

/// Its history is the conversation's state, as `[role, id, text, is_error]`. The model gives the
/// same reply to the same history, so a replay asks it again.
struct Agent(Model);

#[async_trait]
impl Phase for Agent {
    async fn run(&self, step: &mut Step) -> Result<Next, PhaseError> {
        let mut history = step.state().as_array().cloned().unwrap_or_default();
        let mut replay = !step.checkpoint().is_null();
        if !replay {
            history.push(json!(["user", "", step.message(), false]));
        }
        loop {
            step.set_state(history.clone().into())?;
            let mut reply = self.0.ask(&history.iter().map(told).collect::<Vec<_>>());
            while !replay && let Some(text) = reply.next_text().await {
                step.say(&text).await;
            }
            history.push(json!(["assistant", "", reply.text(), false]));
            if reply.calls().is_empty() {
                step.set_state(history.into())?;
                return Ok(Next::Done);
            }
            for call in reply.calls() {
                if let Some(result) = carry_out(step, call).await? {
                    step.report(
                        call.id(),
                        "tool",
                        result.as_ref().map(drop).map_err(|why| &**why),
                    )
                    .await;
                    let (is_error, Ok(text) | Err(text)) = (result.is_err(), result);
                    history.push(json!(["call", call.id(), "", false]));
                    history.push(json!(["result", call.id(), text, is_error]));
                }
            }
            if step.is_waiting() {
                return Ok(Next::Suspend("calls".into()));
            }
            replay = false;
        }
    }
}

async fn carry_out(
    step: &mut Step,
    call: &Call,
) -> Result<Option<Result<String, String>>, PhaseError> {
    if let Tool::Form(form) = call.tool() {
        return Ok(match step.elicitation(*form.clone())? {
            Asked::Waiting => None,
            Asked::Answered(fields) => Some(Ok(json!(fields).to_string())),
            _ => Some(Err("The form was cancelled.".into())),
        });
    }
    Ok(match step.permission(call.id(), call.action()?)? {
        Permit::Waiting => None,
        Permit::Allowed => Some(call.run().await),
        Permit::Denied { reason } => Some(Err(format!(
            "The user denied this call. {}",
            reason.unwrap_or_default()
        ))),
        Permit::Unanswered | Permit::Spent => Some(Err("The call was cancelled.".into())),
    })
}

fn told(entry: &Value) -> Told {
    let [id, text] = [1, 2].map(|at| entry[at].as_str().unwrap().to_owned());
    match entry[0].as_str() {
        Some("user") => Told::User(text),
        Some("assistant") => Told::Assistant(text),
        Some("call") => Told::Call { id },
        _ => Told::Result {
            id,
            text,
            is_error: entry[3] == true,
        },
    }
}

async fn a_phase_passes_the_kit(site: &Site) {
    let inbox = site.open().await.inbox;
    let subject = Subject::try_new("phase", move |stage| {
        let inbox = inbox.clone();
        async move {
            let agent = format!("agent-{}", getrandom::u64()?);
            let worker = Worker::phase(&agent, Agent(stage.model())).with_lease(LONG);
            Ok(PhaseAdapter::new(
                &inbox,
                worker,
                Principal::operator("host")?,
            )?)
        }
    });
    let subject = subject
        .with_ability(Ability::Write)
        .with_ability(Ability::Form);
    let report = tokio::task::spawn_blocking(move || Runner::new().run(&subject))
        .await
        .unwrap()
        .unwrap();
    let with = |status| {
        report
            .findings()
            .iter()
            .filter(move |finding| finding.status() == status)
    };
    let lines = |status| {
        with(status)
            .map(|finding| format!("{}: {}", finding.id(), finding.message()))
            .collect::<Vec<_>>()
    };
    assert!(
        report.is_conformant() && lines(Status::Fail).is_empty(),
        "{:#?}",
        [lines(Status::Fail), lines(Status::Inconclusive)]
    );
    assert!(
        with(Status::Pass).count() >= 35,
        "{:#?}",
        lines(Status::Unsupported)
    );
}

on_both!(a_phase_passes_the_kit);
