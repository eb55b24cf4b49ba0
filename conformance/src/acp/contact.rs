//! Notices an agent that never calls the scripted model, so that no check waits long for it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::time::Duration;

use sayso_acp::frame::Direction;
use sayso_fake_model::Server;
use serde_json::Value;
use tokio::task::AbortHandle;

use super::Agent;
use super::bridge::CUE;
use crate::Stage;
use crate::check::Stop;
use crate::timeline::clip;

/// From a prompt to the model. Real agents need a few seconds on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(25);
/// Far more lines than an agent has to say before it asks the model.
const FLOOD: u64 = 1000;

/// Whether the agent has called the model in any check so far.
#[derive(Default)]
pub(super) struct Contact {
    made: AtomicBool,
    given_up: OnceLock<Stop>,
}

impl Contact {
    pub(super) fn made(&self) {
        self.made.store(true, Ordering::Relaxed);
    }

    /// Once one check has waited in vain, the others do not start the agent.
    pub(super) fn is_possible(&self) -> Result<(), Stop> {
        self.given_up
            .get()
            .filter(|_| !self.is_made())
            .cloned()
            .map_or(Ok(()), Err)
    }

    fn is_made(&self) -> bool {
        self.made.load(Ordering::Relaxed)
    }
}

/// Follows one check's scripted prompts on the wire, until contact is made.
#[derive(Clone)]
pub(super) struct Watch {
    agent: Arc<Agent>,
    stage: Stage,
    server: Weak<Server>,
    /// The id of the prompt that is open, and its timer.
    prompt: Arc<Mutex<Option<(Value, AbortHandle)>>>,
    lines: Arc<AtomicU64>,
}

impl Watch {
    pub(super) fn new(agent: &Arc<Agent>, stage: &Stage, server: &Arc<Server>) -> Self {
        let (agent, stage, server) = (agent.clone(), stage.clone(), Arc::downgrade(server));
        Self {
            agent,
            stage,
            server,
            prompt: Arc::default(),
            lines: Arc::default(),
        }
    }

    pub(super) fn see(&self, direction: Direction, line: &[u8]) {
        if self.agent.contact.is_made() {
            return;
        }
        self.lines.fetch_add(1, Ordering::Relaxed);
        let Ok(frame) = serde_json::from_slice::<Value>(line) else {
            return;
        };
        let mut prompt = self.prompt.lock().unwrap_or_else(PoisonError::into_inner);
        let over = match (direction, frame["method"].as_str()) {
            (Direction::ToAgent, Some("session/prompt"))
                if String::from_utf8_lossy(line).contains(CUE) =>
            {
                let timer = tokio::spawn(self.clone().wait()).abort_handle();
                prompt.replace((frame["id"].clone(), timer))
            }
            (Direction::ToAgent, Some("session/cancel")) => prompt.take(),
            (Direction::FromAgent, None) => {
                prompt.take_if(|(id, _)| *id == frame["id"]).inspect(|_| {
                    let answer = clip(frame.get("error").unwrap_or(&frame["result"]), 300);
                    let why = format!(
                        "the agent answered its prompt with {answer} and {}",
                        self.missed()
                    );
                    self.stage.end(Stop::inconclusive(why));
                })
            }
            _ => None,
        };
        if let Some((_, timer)) = over {
            timer.abort();
        }
    }

    async fn wait(self) {
        tokio::time::sleep(PATIENCE).await;
        if !self.agent.contact.is_made() {
            let expected = format!(
                "a request to the model, or the turn's end, within {PATIENCE:?} of a prompt"
            );
            let actual = match self.lines.load(Ordering::Relaxed) {
                ..FLOOD => format!("the agent hangs: it {}", self.missed()),
                lines => format!(
                    "the agent flooded its output with {lines} lines, and never called the model"
                ),
            };
            let stop = Stop::fail(expected, actual);
            self.stage
                .end(self.agent.contact.given_up.get_or_init(|| stop).clone());
        }
    }

    /// The best clue to why the script was not played.
    fn missed(&self) -> String {
        let server = self.server.upgrade();
        let problem = server.as_ref().and_then(|server| server.problems().pop());
        let side = server.and_then(|server| server.exchanges().pop()?.request.side());
        match (problem, side) {
            (Some(problem), _) => {
                format!("sent the scripted model a request that it refused ({problem})")
            }
            (None, Some(side)) => {
                format!("sent the scripted model only side requests (the last {side})")
            }
            (None, None) => {
                "never called the scripted model (point it there with a profile's [offline] table)"
                    .into()
            }
        }
    }
}
