//! The live agents that are kept open between runs. One with an open question is in a run.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use sayso_protocol::CloseReason;
use sayso_runtime::Session;

use crate::engine::lock;

/// The longest idle first.
#[derive(Default)]
pub(super) struct Agents(Mutex<VecDeque<Idle>>);

struct Idle {
    conversation: i64,
    last_run: i64,
    since: Instant,
    session: Session,
}

impl Agents {
    pub(super) fn keep(&self, conversation: i64, last_run: i64, session: Session) {
        lock(&self.0).push_back(Idle {
            conversation,
            last_run,
            since: Instant::now(),
            session,
        });
    }

    /// The conversation's session, unless the conversation has gone on elsewhere since.
    pub(super) async fn take(&self, conversation: i64, last_run: i64) -> Option<Session> {
        let idle = {
            let mut all = lock(&self.0);
            let place = all
                .iter()
                .position(|idle| idle.conversation == conversation)?;
            all.remove(place)?
        };
        if idle.last_run == last_run {
            return Some(idle.session);
        }
        close(idle.session, CloseReason::Replaced).await;
        None
    }

    pub(super) fn idle_for(&self, timeout: Duration) -> Vec<Session> {
        let mut all = lock(&self.0);
        let overdue = all.partition_point(|idle| idle.since.elapsed() >= timeout);
        all.drain(..overdue).map(|idle| idle.session).collect()
    }

    pub(super) async fn close_idle(session: Session) {
        close(session, CloseReason::Idle).await;
    }

    /// Closes the longest idle until at most `keep` are left.
    pub(super) async fn trim(&self, keep: usize, reason: CloseReason) {
        let surplus: Vec<_> = {
            let mut all = lock(&self.0);
            let count = all.len().saturating_sub(keep);
            all.drain(..count).collect()
        };
        join_all(surplus.into_iter().map(|idle| close(idle.session, reason))).await;
    }

    pub(super) async fn close_all(&self) {
        self.trim(0, CloseReason::Shutdown).await;
    }
}

/// If closing fails, dropping the session still ends the agent's work.
pub(super) async fn close(session: Session, reason: CloseReason) {
    if let Err(error) = session.close(reason).await {
        tracing::debug!(%error, "an agent did not close cleanly");
    }
}
