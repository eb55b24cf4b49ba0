//! One agent process: makes calls to it, and sorts what it sends.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use agent_client_protocol_schema::v1::{
    self as acp, AGENT_METHOD_NAMES as AGENT, CLIENT_METHOD_NAMES as CLIENT,
};
use sayso_runtime::{
    AdapterError, Breach, Link,
    protocol::{Category, ErrorObject},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::{
    sync::{mpsc, oneshot},
    task::AbortHandle,
    time::{sleep, timeout},
};

use super::{
    fault,
    rpc::{Message, Outbox, Reply, Responder},
    settings::Settings,
};
use crate::{
    Launch,
    frame::{FrameReader, Line},
    process::Process,
};

/// For every call but a prompt. None of them waits for a person or a model.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a dead agent's output is still read, if a descendant holds it open.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// What the agent sends during a turn, in the order that it sent it.
pub(super) enum Inbound {
    Update(Value),
    Permission(Responder, Value),
    Form(Responder, Value),
    /// The agent no longer waits for its request of this id.
    Withdraw(Value),
    End(Reply),
}

/// Dropping it ends the agent's process tree.
pub(super) struct Connection {
    shared: Arc<Shared>,
    reader: AbortHandle,
}

struct Shared {
    process: Process,
    outbox: Outbox,
    /// `None` while probing, when there is no session to tell.
    link: Option<Link>,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) session: Option<acp::SessionId>,
    pub(super) settings: Settings,
    next_id: u64,
    calls: HashMap<u64, oneshot::Sender<Reply>>,
    /// The prompt's id, and the way to its turn.
    turn: Option<(u64, mpsc::Sender<Inbound>)>,
    first_stray: Option<String>,
    closing: bool,
    failure: Option<AdapterError>,
}

impl Connection {
    pub(super) fn start(
        launch: &Launch,
        directory: &Path,
        link: Option<Link>,
    ) -> Result<Self, AdapterError> {
        let (process, input, output) = launch.spawn(directory)?;
        let shared = Arc::new(Shared {
            process,
            outbox: Outbox::new(input),
            link,
            state: Mutex::default(),
        });
        let reader = tokio::spawn(shared.clone().read(output)).abort_handle();
        Ok(Self { shared, reader })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state()
    }

    pub(super) fn outbox(&self) -> &Outbox {
        &self.shared.outbox
    }

    pub(super) fn report(&self, breach: Breach) {
        self.shared.report(breach);
    }

    pub(super) fn has_failed(&self) -> bool {
        self.state().failure.is_some()
    }

    /// Why the connection ended.
    pub(super) fn failure(&self) -> AdapterError {
        self.state()
            .failure
            .clone()
            .unwrap_or_else(|| AdapterError::new("the agent was closed"))
    }

    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
    ) -> Result<T, AdapterError> {
        let (sender, reply) = oneshot::channel();
        let id = self.register(|state, id| drop(state.calls.insert(id, sender)))?;
        self.outbox().request(id, method, params);
        let result = match timeout(CALL_TIMEOUT, reply).await {
            Ok(Ok(reply)) => reply.map_err(|error| fault::refusal(method, &error))?,
            Ok(Err(_)) => return Err(self.failure()),
            Err(_) => {
                let stderr = self.shared.process.stderr();
                let stderr = stderr
                    .lines()
                    .last()
                    .map(|line| format!("; its stderr ends: {line}"));
                let message =
                    format!("the agent did not answer `{method}` within {CALL_TIMEOUT:?}");
                return Err(self.shared.lost(message + &stderr.unwrap_or_default()));
            }
        };
        // Agents answer `null` where the schema has an object with no required member.
        let result = if result.is_null() {
            Value::Object(Default::default())
        } else {
            result
        };
        serde_json::from_value(result).map_err(|error| {
            let message = format!("the agent's answer to `{method}` is malformed: {error}");
            self.report(Breach::new(fault::SCHEMA, &message));
            ErrorObject::new(Category::Protocol, "acp_malformed_response", &message).into()
        })
    }

    /// Starts a turn. What comes back ends with [`Inbound::End`], unless the connection fails first.
    pub(super) fn prompt(
        &self,
        request: &acp::PromptRequest,
    ) -> Result<mpsc::Receiver<Inbound>, AdapterError> {
        // One at a time: a frame may be 32 MiB, and a slow host is to slow the agent down.
        let (sender, inbound) = mpsc::channel(1);
        let id = self.register(|state, id| state.turn = Some((id, sender)))?;
        self.outbox().request(id, AGENT.session_prompt, request);
        Ok(inbound)
    }

    /// Closes the agent's input and gives it `grace` to save its session, then ends what is left.
    pub(super) async fn close(&self, grace: Duration) {
        self.state().closing = true;
        self.outbox().close();
        let _ = timeout(grace, self.shared.process.exited()).await;
        self.shared.process.end().await;
        self.stop();
    }

    fn register(&self, wait: impl FnOnce(&mut State, u64)) -> Result<u64, AdapterError> {
        let mut state = self.state();
        if let Some(failure) = &state.failure {
            return Err(failure.clone());
        }
        state.next_id += 1;
        let id = state.next_id;
        wait(&mut state, id);
        Ok(id)
    }

    fn stop(&self) {
        self.reader.abort();
        self.state().fail(AdapterError::new("the agent was closed"));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.stop();
        self.shared.process.terminate();
    }
}

impl State {
    fn fail(&mut self, error: AdapterError) {
        self.failure.get_or_insert(error);
        self.calls.clear();
        self.turn = None;
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn report(&self, breach: Breach) {
        if let Some(link) = &self.link {
            link.report(breach);
        }
    }

    /// The error for an agent that is gone or silent. One that speaks no ACP at all has usually said why.
    fn lost(&self, mut message: String) -> AdapterError {
        if let Some(stray) = &self.state().first_stray {
            message = format!("{message}\nbefore its session it wrote {stray}");
        }
        ErrorObject::new(Category::Transport, "acp_agent_lost", &message).into()
    }

    async fn read(self: Arc<Self>, mut output: FrameReader) {
        let error = self.pump(&mut output).await;
        let mut state = self.state();
        // An opening or a turn fails by itself, once it has passed on all that came before.
        let idle = state.session.is_some()
            && state.calls.is_empty()
            && state.turn.is_none()
            && !state.closing;
        state.fail(error.clone());
        drop(state);
        if let Some(link) = self.link.as_ref().filter(|_| idle) {
            link.fail(error);
        }
        self.process.terminate();
    }

    async fn pump(&self, output: &mut FrameReader) -> AdapterError {
        // A launcher such as `setsid` exits at once, and leaves its pipes to the agent.
        let mut detached = None;
        loop {
            let died = async {
                let status = self.process.exited().await;
                if status.success() && detached != Some(false) {
                    std::future::pending::<()>().await;
                }
                sleep(LAST_WORDS).await;
            };
            let line = tokio::select! {
                biased;
                line = output.next() => line,
                () = died => Ok(None),
            };
            detached.get_or_insert_with(|| self.process.exit_status().is_some());
            let broken = match line {
                Ok(None) => return self.lost(self.process.obituary().await),
                Ok(Some(_)) if self.outbox.is_jammed() => {
                    "the agent floods requests and reads no reply".to_owned()
                }
                Ok(Some(line)) => {
                    self.line(line).await;
                    continue;
                }
                Err(error) => error.to_string(),
            };
            self.report(Breach::new(fault::FRAMING, &broken));
            return ErrorObject::new(Category::Protocol, "acp_framing", &broken).into();
        }
    }

    async fn line(&self, line: Line) {
        let frames = match line {
            Line::Frame(Value::Array(batch)) if !batch.is_empty() => batch,
            Line::Frame(frame) => vec![frame],
            Line::Stray(stray) => {
                self.report(Breach::new(
                    fault::FRAMING,
                    format!("the agent wrote {stray}"),
                ));
                {
                    let mut state = self.state();
                    if state.session.is_none() {
                        state.first_stray.get_or_insert_with(|| stray.to_string());
                    }
                }
                if let Some(message) = Message::salvage(&stray.text) {
                    self.message(message).await;
                }
                return;
            }
        };
        for frame in frames {
            let (message, broken) = Message::parse(frame);
            if let Some(what) = broken {
                self.report(Breach::new(
                    fault::JSON_RPC,
                    format!("the agent sent {what}"),
                ));
            }
            self.message(message).await;
        }
    }

    async fn message(&self, message: Message) {
        match message {
            Message::Request { id, method, params } => self.request(id, &method, params).await,
            Message::Notification { method, params } => self.notification(&method, params).await,
            Message::Response { id, reply } => {
                if !self.response(&id, reply).await {
                    let message = format!(
                        "the agent answered id {:.80}, which waits for no answer",
                        id.to_string()
                    );
                    self.report(Breach::new(fault::JSON_RPC, message));
                }
            }
            Message::Invalid {
                id: Some(id),
                is_request: true,
            } => self.outbox.refuse(&id, acp::Error::invalid_request()),
            Message::Invalid {
                id: Some(id),
                is_request: false,
            } => {
                self.response(
                    &id,
                    Err(acp::Error::parse_error().data("its answer is unreadable")),
                )
                .await;
            }
            Message::Invalid { id: None, .. } => {}
        }
    }

    /// False if nothing waits for it.
    async fn response(&self, id: &Value, reply: Reply) -> bool {
        let Some(id) = id.as_u64() else { return false };
        let turn = self.state().turn.take_if(|(prompt, _)| *prompt == id);
        if let Some((_, turn)) = turn {
            let _ = turn.send(Inbound::End(reply)).await;
            return true;
        }
        self.state()
            .calls
            .remove(&id)
            .map(|call| call.send(reply))
            .is_some()
    }

    async fn request(&self, id: Value, method: &str, params: Value) {
        let outbox = self.outbox.clone();
        let (responder, wrap): (_, fn(_, _) -> _) = if method == CLIENT.session_request_permission {
            let cancelled =
                acp::RequestPermissionResponse::new(acp::RequestPermissionOutcome::Cancelled);
            (Responder::new(id, outbox, cancelled), Inbound::Permission)
        } else if method == CLIENT.elicitation_create {
            let cancelled = acp::CreateElicitationResponse::new(acp::ElicitationAction::Cancel);
            (Responder::new(id, outbox, cancelled), Inbound::Form)
        } else {
            if method.starts_with("fs/") || method.starts_with("terminal/") {
                let message =
                    format!("the agent called `{method:.80}`, which the client did not advertise");
                self.report(Breach::new(fault::CAPABILITY, message));
            }
            return outbox.refuse(&id, acp::Error::method_not_found());
        };
        // A form may belong to a request in place of a session.
        let sessionless = method == CLIENT.elicitation_create && params.get("sessionId").is_none();
        if !sessionless && !self.is_ours(method, &params) {
            return responder.refuse("unknown session");
        }
        if !self.to_turn(wrap(responder, params)).await
            && let Some(link) = &self.link
        {
            let message =
                format!("the agent sent `{method}` outside a turn, and was answered `cancelled`");
            let _ = link
                .emit(fault::warning("acp_request_outside_turn", &message))
                .await;
        }
    }

    /// Unknown notifications are ignored, as ACP asks.
    async fn notification(&self, method: &str, mut params: Value) {
        if method == acp::PROTOCOL_LEVEL_METHOD_NAMES.cancel_request {
            self.to_turn(Inbound::Withdraw(params["requestId"].clone()))
                .await;
        } else if method == CLIENT.session_request_permission {
            self.report(Breach::new(
                fault::JSON_RPC,
                format!("the agent sent `{method}` with no id to answer"),
            ));
        } else if method == CLIENT.session_update && self.is_ours(method, &params) {
            let update = params
                .get_mut("update")
                .map(Value::take)
                .unwrap_or_default();
            self.state().settings.follow(&update);
            // Outside a turn these are a loaded session's history, or news that no event can carry.
            self.to_turn(Inbound::Update(update)).await;
        }
    }

    /// Agents speak of a new session before they have named it, so until then any id passes.
    fn is_ours(&self, method: &str, params: &Value) -> bool {
        let named = &params["sessionId"];
        let ours = self
            .state()
            .session
            .as_ref()
            .is_none_or(|session| *named == *session.0);
        if !ours {
            let message = format!(
                "the agent sent `{method}` for the unknown session {:.80}",
                named.to_string()
            );
            self.report(Breach::new(fault::SESSION, message));
        }
        ours
    }

    /// False if there is no turn. A request is then answered by its dropped responder.
    async fn to_turn(&self, inbound: Inbound) -> bool {
        let turn = self.state().turn.as_ref().map(|(_, turn)| turn.clone());
        match turn {
            Some(turn) => turn.send(inbound).await.is_ok(),
            None => false,
        }
    }
}
