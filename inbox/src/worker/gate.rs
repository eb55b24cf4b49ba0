//! Lets a future go on from a wait only after a check that began once the wait was over.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use futures_util::FutureExt;
use tokio::sync::Notify;

use crate::error::Result;

/// The work has a waker of its own. The task's also fires for other reasons, and a check begun
/// then could be older than the end of the work's wait.
struct Woken(Notify);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

/// The work's output, or `None` once `must_stop` says so.
pub(super) async fn unless<T, F: Future<Output = Result<bool>>>(
    must_stop: impl Fn() -> F,
    mut work: impl Future<Output = T> + Unpin,
) -> Result<Option<T>> {
    let woken = Arc::new(Woken(Notify::new()));
    let waker = Waker::from(woken.clone());
    loop {
        if let Poll::Ready(output) = work.poll_unpin(&mut Context::from_waker(&waker)) {
            return Ok(Some(output));
        }
        woken.0.notified().await;
        if must_stop().await? {
            return Ok(None);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::pin::pin;

    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_stop_before_the_end_of_a_wait_holds_however_often_the_task_was_woken() {
        for (wakes, stop) in (1..6).flat_map(|wakes| [(wakes, true), (wakes, false)]) {
            let (stopped, (open, wait)) = (Cell::new(false), oneshot::channel());
            let slow_check = || async {
                let seen = stopped.get();
                tokio::task::yield_now().await;
                Ok(seen)
            };
            let mut gated = pin!(unless(slow_check, wait));
            for _ in 0..wakes {
                assert!(gated.as_mut().now_or_never().is_none());
            }
            stopped.set(stop);
            open.send(()).unwrap();
            assert_eq!(gated.await.unwrap().is_none(), stop, "{wakes}");
        }
    }
}
