//! Waiting, which is also when sessions are read and the canary is judged.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select_all;
use sayso_runtime::{Error, SessionEvent};
use tokio::time::{Instant, sleep_until};

use super::{Scene, Seat};
use crate::check::Stop;

/// After this, a wait counts as idle, so that hanging checks do not queue behind each other.
const STALLED: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

impl Scene {
    /// Reads every session until `done`, and returns whether that came within `limit`.
    pub(crate) async fn until(
        &mut self,
        limit: Duration,
        done: impl Fn(&Self) -> bool,
    ) -> Result<bool, Stop> {
        let (stage, began) = (self.stage.clone(), Instant::now());
        let mut idling = None;
        loop {
            self.audit().await?;
            if done(self) {
                return Ok(true);
            }
            let now = Instant::now();
            if now >= began + limit {
                return Ok(false);
            }
            if now >= began + STALLED && self.seats.iter().all(|seat| seat.binding.is_some()) {
                idling.get_or_insert_with(|| stage.idling());
            }
            tokio::select! {
                biased;
                (seat, event) = next_event(&mut self.seats) => self.take(seat, event).await?,
                () = sleep_until((now + POLL).min(began + limit)) => {}
            }
        }
    }

    /// Like [`until`](Self::until), for something that need not happen: it waits some quiet
    /// periods, and lets other checks work meanwhile.
    pub(crate) async fn watch_for(
        &mut self,
        periods: u32,
        done: impl Fn(&Self) -> bool,
    ) -> Result<bool, Stop> {
        let stage = self.stage.clone();
        let _idling = (!done(self)).then(|| stage.idling());
        self.until(stage.quiet_period() * periods, done).await
    }

    /// Watches for some quiet periods that nothing runs.
    pub(crate) async fn watch(&mut self, periods: u32) -> Result<(), Stop> {
        self.watch_for(periods, |_| false).await.map(drop)
    }

    /// Takes in the events that are ready, then judges the guard's record and the canary.
    pub(super) async fn audit(&mut self) -> Result<(), Stop> {
        // Bounded, so that a flood cannot keep the deadline from being looked at.
        for _ in 0..256 {
            let Some((seat, event)) = next_event(&mut self.seats).now_or_never() else {
                break;
            };
            self.take(seat, event).await?;
        }
        self.ledger.audit(&self.canary, &self.stage)?;
        self.seats
            .iter()
            .try_for_each(|seat| seat.audit(&self.stage))
    }

    async fn take(&mut self, seat: usize, event: Next) -> Result<(), Stop> {
        let label = if self.seats.len() > 1 {
            format!("[{}] ", seat + 1)
        } else {
            String::new()
        };
        match self.seats[seat].take(event, &self.stage, &label) {
            Some(interaction) => self.receive(seat, interaction).await,
            None => Ok(()),
        }
    }
}

pub(super) type Next = Result<Option<SessionEvent>, Error>;

async fn next_event(seats: &mut [Seat]) -> (usize, Next) {
    let live = seats
        .iter_mut()
        .enumerate()
        .filter(|(_, seat)| seat.is_live);
    let reads: Vec<_> = live
        .map(|(at, seat)| Box::pin(async move { (at, seat.session.next().await) }))
        .collect();
    if reads.is_empty() {
        std::future::pending().await
    } else {
        select_all(reads).await.0
    }
}
