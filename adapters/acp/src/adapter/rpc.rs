//! JSON-RPC: the kinds of message, and the ordered way out to the agent.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use agent_client_protocol_schema::v1 as acp;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::frame::{FrameWriter, MAX_FRAME_BYTES};

/// The result or the error of a call.
pub(super) type Reply = Result<Value, acp::Error>;

/// One message from the agent.
pub(super) enum Message {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    Response {
        id: Value,
        reply: Reply,
    },
    /// It cannot be understood. With an id, the agent may be waiting for a reply, or think it gave one.
    Invalid {
        id: Option<Value>,
        is_request: bool,
    },
}

impl Message {
    /// Reads a frame as far as it can be read, and names the rule that it breaks, if any.
    pub(super) fn parse(frame: Value) -> (Self, Option<&'static str>) {
        let Value::Object(mut frame) = frame else {
            return (
                Self::Invalid {
                    id: None,
                    is_request: false,
                },
                Some("a message that is not an object"),
            );
        };
        let mut fault = (frame.get("jsonrpc").is_none_or(|version| version != "2.0"))
            .then_some(r#"a message without "jsonrpc": "2.0""#);
        let params = frame.remove("params").unwrap_or_default();
        let message = match (frame.remove("method"), frame.remove("id")) {
            (Some(Value::String(method)), Some(id)) => Self::Request { id, method, params },
            (Some(Value::String(method)), None) => Self::Notification { method, params },
            (None, Some(id)) => {
                let (result, error) = (frame.remove("result"), frame.remove("error"));
                if result.is_some() == error.is_some() {
                    fault = Some("a response without exactly one of `result` and `error`");
                }
                match (
                    result,
                    error
                        .filter(|error| !error.is_null())
                        .map(serde_json::from_value),
                ) {
                    (_, Some(Ok(error))) => Self::Response {
                        id,
                        reply: Err(error),
                    },
                    (Some(result), None) => Self::Response {
                        id,
                        reply: Ok(result),
                    },
                    _ => {
                        fault.get_or_insert("an error without a code and a message");
                        Self::Invalid {
                            id: Some(id),
                            is_request: false,
                        }
                    }
                }
            }
            (method, id) => {
                fault = Some("a message that is no request, response or notification");
                Self::Invalid {
                    id,
                    is_request: method.is_some(),
                }
            }
        };
        (message, fault)
    }

    /// Finds the id in a line that could not be read whole, such as one with invalid UTF-8 in a
    /// string, so that neither side waits for ever. Nothing else in such a line is believed.
    pub(super) fn salvage(line: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Envelope {
            id: Value,
            method: Option<IgnoredAny>,
        }
        let Envelope { id, method } = serde_json::from_str(line).ok()?;
        Some(Self::Invalid {
            id: Some(id),
            is_request: method.is_some(),
        })
    }
}

/// Queues frames for a task that writes them in order. Sending never waits, so a destructor can reply.
#[derive(Clone)]
pub(super) struct Outbox {
    queue: mpsc::UnboundedSender<Option<Outgoing>>,
    backlog: Arc<AtomicUsize>,
}

struct Outgoing {
    line: Vec<u8>,
    written: oneshot::Sender<()>,
}

/// Resolves once a frame is in the agent's input; an error means that it may not be.
pub(super) type Written = oneshot::Receiver<()>;

impl Outbox {
    pub(super) fn new(mut writer: FrameWriter) -> Self {
        let (queue, mut frames) = mpsc::unbounded_channel();
        let backlog = Arc::new(AtomicUsize::new(0));
        let outbox = Self {
            queue,
            backlog: backlog.clone(),
        };
        tokio::spawn(async move {
            while let Some(Some(Outgoing { line, written })) = frames.recv().await
                && writer.send_bytes(&line).await.is_ok()
            {
                backlog.fetch_sub(line.len(), Ordering::Relaxed);
                let _ = written.send(());
            }
        });
        outbox
    }

    pub(super) fn request(&self, id: u64, method: &str, params: impl Serialize) {
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    }

    pub(super) fn notify(&self, method: &str, params: impl Serialize) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub(super) fn refuse(&self, id: &Value, error: acp::Error) {
        self.send(json!({"jsonrpc": "2.0", "id": id, "error": error}));
    }

    /// Closes the agent's input, after the frames that are queued.
    pub(super) fn close(&self) {
        let _ = self.queue.send(None);
    }

    /// Whether the agent goes on asking while it reads none of the replies.
    pub(super) fn is_jammed(&self) -> bool {
        self.backlog.load(Ordering::Relaxed) > MAX_FRAME_BYTES
    }

    fn send(&self, frame: Value) -> Written {
        let line = format!("{frame}\n").into_bytes();
        self.backlog.fetch_add(line.len(), Ordering::Relaxed);
        let (written, receipt) = oneshot::channel();
        // If the writer has stopped, the receipt says so.
        let _ = self.queue.send(Some(Outgoing { line, written }));
        receipt
    }
}

/// The one reply that a request is owed. Dropping it sends a result that allows nothing.
pub(super) struct Responder {
    id: Value,
    outbox: Outbox,
    unanswered: Option<Value>,
}

impl Responder {
    pub(super) fn new(id: Value, outbox: Outbox, unanswered: impl Serialize) -> Self {
        Self {
            id,
            outbox,
            unanswered: Some(json!(unanswered)),
        }
    }

    pub(super) fn id(&self) -> &Value {
        &self.id
    }

    /// `None` sends the result that allows nothing.
    pub(super) fn reply(mut self, result: Option<Value>) -> Written {
        let unanswered = self.unanswered.take();
        self.send(result.or(unanswered))
    }

    pub(super) fn refuse(mut self, why: &str) {
        self.unanswered = None;
        self.outbox
            .refuse(&self.id, acp::Error::invalid_params().data(json!(why)));
    }

    fn send(&self, result: Option<Value>) -> Written {
        self.outbox
            .send(json!({"jsonrpc": "2.0", "id": self.id, "result": result}))
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        if let Some(result) = self.unanswered.take() {
            self.send(Some(result));
        }
    }
}
