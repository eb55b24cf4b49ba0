//! Reads: those that were waiting when a snapshot was taken share it.

use std::sync::Mutex;
use std::sync::mpsc::Receiver;
use std::time::Instant;

use super::{Job, connected, in_snapshot, lock};
use crate::db::Database;

pub(super) fn run(database: &Database, queue: &Mutex<Receiver<Job>>) {
    let (mut connection, mut next) = (None, None);
    while let Some(job) = next.take().or_else(|| lock(queue).recv().ok()) {
        let (mut first, taken) = (Some(job), Instant::now());
        let done = connected(&mut connection, database).and_then(|sql| {
            in_snapshot(sql, |tx| {
                // A later read may follow a write that this snapshot lacks.
                while let Some(job) = first
                    .take()
                    .or_else(|| next.take_if(|job: &mut Job| job.queued < taken))
                {
                    tx.read_clock();
                    // The snapshot is all that a read needs, so its caller does not wait for its end.
                    (job.work)(Ok(tx))(&Ok(()));
                    tx.check_unbroken()?;
                    // One at a time, so that the other reader can pass a slow one.
                    next = queue.try_lock().ok().and_then(|jobs| jobs.try_recv().ok());
                }
                Ok(())
            })
        });
        if let (Some(job), Err(error)) = (first, done) {
            (job.work)(Err(error))(&Ok(()));
        }
    }
}
