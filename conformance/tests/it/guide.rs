use sayso_conformance::{Call, Message, Model, Subject};
use sayso_runtime::protocol::{
    ApprovalSupport, Binding, Capabilities, Item, ItemKind, ItemStatus, Outcome, Payload,
};
use sayso_runtime::{Adapter, AdapterError, Declaration, Opening, Turn, Verdict, async_trait};
use tokio::sync::Mutex;

/// An agent that asks the person before each tool call.
pub(crate) struct Careful {
    pub(crate) model: Model,
}

#[async_trait]
impl Adapter for Careful {
    /// A session is its history.
    type Session = Mutex<Vec<Message>>;

    fn declaration(&self) -> Declaration {
        let capabilities = Capabilities::new("careful").expect("the key is valid");
        Declaration::new(
            capabilities
                .with_approvals(ApprovalSupport::once())
                .with_interrupt(),
        )
    }

    async fn open(&self, opening: Opening) -> Result<(Self::Session, Binding), AdapterError> {
        let conversation = opening.input().session_id().parse()?;
        Ok((Mutex::default(), Binding::new(conversation)))
    }

    async fn turn(&self, session: &Self::Session, turn: Turn) -> Result<Outcome, AdapterError> {
        let mut history = session.lock().await;
        history.push(Message::User(turn.input().prompt()));
        while !turn.is_cancelled() {
            let mut reply = self.model.ask(&history);
            while let Some(piece) = unless_cancelled(&turn, reply.next_text()).await {
                let Some(text) = piece else { break };
                turn.say(&text).await?;
                history.push(Message::Assistant(text));
            }
            if reply.calls().is_empty() && !turn.is_cancelled() {
                return Ok(Outcome::Completed);
            }
            // Every call gets a result, even one that never runs.
            history.extend(reply.calls().iter().map(Message::call));
            for call in reply.calls() {
                history.push(Message::result(call, use_tool(&turn, call).await?));
            }
        }
        Ok(Outcome::Canceled)
    }
}

/// Announces the call, asks, runs it on a yes, and says how it ended.
async fn use_tool(turn: &Turn, call: &Call) -> Result<Result<String, String>, AdapterError> {
    let item = Item::new(
        call.id().parse()?,
        ItemKind::CommandExecution,
        ItemStatus::Pending,
    );
    turn.emit(Payload::ItemStarted(item.clone())).await?;

    let output = match turn.approve(item.item_id(), call.action()?).await {
        Verdict::Allowed => unless_cancelled(turn, call.run()).await,
        Verdict::Denied { .. } => Some(Err("The person refused this call.".into())),
        Verdict::Canceled => None,
    };

    let status = match output {
        Some(Ok(_)) => ItemStatus::Completed,
        Some(Err(_)) => ItemStatus::Failed,
        None => ItemStatus::Canceled,
    };
    turn.emit(Payload::ItemCompleted(item.with_status(status)))
        .await?;
    Ok(output.unwrap_or(Err("The call was cancelled.".into())))
}

/// Drops `work` as soon as the turn is cancelled, which stops it.
async fn unless_cancelled<T>(turn: &Turn, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = turn.cancelled() => None,
        done = work => Some(done),
    }
}

sayso_conformance::suite!(
    Subject::new("careful", |stage| Careful {
        model: stage.model()
    })
    .with_virtual_time()
);
