//! The guard's one source of time.

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use sayso_protocol::Time;
use tokio::time::Instant;

/// Where a session takes its time from: deadlines, time-outs and the stamps on events.
///
/// The default follows tokio's timer, so a paused tokio runtime gives virtual time without a
/// clock of your own.
#[async_trait]
pub trait Clock: Send + Sync + 'static {
    /// The present.
    fn now(&self) -> Time;

    /// Returns at `time` or later. The future may be dropped before then.
    async fn sleep_until(&self, time: Time);
}

pub(crate) struct DefaultClock {
    wall: SystemTime,
    start: Instant,
}

impl DefaultClock {
    pub(crate) fn new() -> Self {
        Self {
            wall: SystemTime::now(),
            start: Instant::now(),
        }
    }
}

#[async_trait]
impl Clock for DefaultClock {
    fn now(&self) -> Time {
        // The later of the two: tokio's time stands still while the machine sleeps, and the wall
        // clock can be set back. Neither may keep an expired question answerable.
        let now = SystemTime::now().max(self.wall + self.start.elapsed());
        let since_epoch = now.duration_since(SystemTime::UNIX_EPOCH);
        after(&Time::from_unix_millis(0), since_epoch.unwrap_or_default())
    }

    async fn sleep_until(&self, time: Time) {
        while let Ok(left @ 1..) = u64::try_from(time.unix_millis() - self.now().unix_millis()) {
            tokio::time::sleep(Duration::from_millis(left)).await;
        }
    }
}

pub(crate) fn after(time: &Time, wait: Duration) -> Time {
    let wait = i64::try_from(wait.as_millis()).unwrap_or(i64::MAX);
    Time::from_unix_millis(time.unix_millis().saturating_add(wait))
}

pub(crate) fn earliest<'a>(times: impl IntoIterator<Item = Option<&'a Time>>) -> Option<Time> {
    let millis = times.into_iter().flatten().map(Time::unix_millis).min();
    millis.map(Time::from_unix_millis)
}
