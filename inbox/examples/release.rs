//! A release that asks three questions, and outlives its process.
//!
//! ```sh
//! cargo run -p sayso-inbox --example release -- release.db   # asks, then waits: kill it
//! sayso inbox list --database release.db
//! sayso inbox answer --database release.db ID 1.4.0          # and so on for the other two
//! cargo run -p sayso-inbox --example release -- release.db   # goes on from the checkpoint
//! ```

use std::time::Duration;

use sayso_inbox::protocol::Action;
use sayso_inbox::{
    Asked, Database, Inbox, NewConversation, Next, Permit, Phase, PhaseError, Principal, Step,
    Worker, async_trait,
};
use serde_json::json;

struct Release;

#[async_trait]
impl Phase for Release {
    async fn run(&self, step: &mut Step) -> Result<Next, PhaseError> {
        // Asking again, with the same ids and content, is how a phase reads its answers.
        let version = step.user_input("version", "Which version is this?")?;
        let announce = step.confirmation("announce", "Announce the release?")?;
        let publish = step.permission(
            "publish",
            Action::new("shell")?.with_command("make publish")?,
        )?;
        if step.is_waiting() {
            return Ok(Next::Suspend(json!({"built_by": std::process::id()})));
        }

        let (built_by, this) = (&step.checkpoint()["built_by"], std::process::id());
        step.say(&format!(
            "Built by process {built_by}, finished by process {this}.\n"
        ))
        .await;
        let outcome = match (version, publish) {
            (Asked::Answered(version), Permit::Allowed) => {
                // A real release would run the command here.
                step.report("publish", "shell", Ok(())).await;
                let how = if announce == Permit::Allowed {
                    "with"
                } else {
                    "without"
                };
                format!("Published {version} {how} an announcement.")
            }
            (_, Permit::Spent) => {
                "A process died while publishing. Check whether it went out.".to_owned()
            }
            _ => "Nothing was published.".to_owned(),
        };
        step.say(&outcome).await;
        Ok(Next::Done)
    }
}

pub(crate) async fn release(database: &str) -> Result<(), PhaseError> {
    let inbox = Inbox::open(database.parse::<Database>()?).await?;
    let worker = inbox.spawn(Worker::phase("release", Release))?;
    let client = inbox.client(Principal::user("example")?);

    // With the same keys, a later process is given the first one's conversation and run.
    let conversation = client
        .with_key("conversation")
        .start(NewConversation::new("release", "/"))
        .await?;
    let run = client
        .with_key("run")
        .send(&conversation.id, "Release it.")
        .await?;

    for question in client.wait(&run.id).await?.pending_approvals {
        let entry = client.question(&question.approval_id).await?;
        println!("{}  {}", entry.id, entry.question.title());
    }
    if !client.run(&run.id).await?.state.has_ended() {
        println!(
            "Waiting. Kill this process if you like, and answer with: sayso inbox answer --database FILE ID ..."
        );
        let mut events = client.follow(Some(&conversation.id), 0);
        while !client.run(&run.id).await?.state.has_ended() {
            events.next().await?;
        }
    }
    let reply = client.reply(&run.id).await?;
    println!("{}", sayso_inbox::protocol::Shown::block(&reply.answer));
    worker.shutdown(Duration::from_secs(1)).await;
    inbox.close().await;
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), PhaseError> {
    release(&std::env::args().nth(1).ok_or("usage: release DATABASE")?).await
}
