//! Code that asks, suspends, and goes on in any process.

mod adapter;
mod step;

use sayso_runtime::async_trait;
use serde_json::Value;

pub use self::adapter::{PhaseAdapter, PhaseSession};
pub use self::step::Step;

/// An agent whose questions outlive the process; see the [crate's example](crate).
///
/// `run` is called when a run starts, and again each time that it goes on. Nothing of one call
/// stays in memory for the next: it has the [checkpoint](Step::checkpoint), and gets its answers
/// by asking the same questions again.
///
/// If the process dies, `run` is called again from the last checkpoint, so code between two
/// checkpoints may run more than once. A yes is given out only once. If the run is cancelled, the
/// future is dropped. Do not block the thread for as long as the worker's lease.
#[async_trait]
pub trait Phase: Send + Sync + 'static {
    /// Works until the run is done or has to wait. An error or a panic fails the run.
    async fn run(&self, step: &mut Step) -> Result<Next, PhaseError>;
}

/// Why a phase failed. An [`ErrorObject`](crate::protocol::ErrorObject) is stored as it is.
pub type PhaseError = Box<dyn std::error::Error + Send + Sync>;

/// How a phase stops.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Next {
    /// Store this checkpoint and the new questions, and go on when all have ended. With no
    /// question, go on at once.
    Suspend(Value),
    /// The run is complete.
    Done,
}

/// What has come of a permission or a confirmation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "only `Allowed` lets the phase go ahead, and it is given out once"]
pub enum Permit {
    /// It is new. Suspend.
    Waiting,
    /// Go ahead, now: asking again gives [`Permit::Spent`].
    Allowed,
    /// A person or a rule said no.
    Denied {
        /// Why.
        reason: Option<String>,
    },
    /// Nobody said yes or no in time.
    Unanswered,
    /// The yes was given out before, perhaps to a process that then died. The action may or may
    /// not have happened. To try again, ask under a new id.
    Spent,
}

/// What has come of a question for text or of a form. It reads the same on every replay.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Asked<T> {
    /// It is new. Suspend.
    Waiting,
    /// The answer, which fits the question.
    Answered(T),
    /// The person chose not to answer.
    Declined {
        /// Why.
        reason: Option<String>,
    },
    /// Nobody answered in time.
    Unanswered,
}
