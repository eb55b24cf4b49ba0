//! One chat at a time has a conversation.
//!
//! A second would share its runs, so a message could be run under the other's `--auto`, and by an
//! agent that has missed the turns before.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use crate::fault::{Fault, Result};
use crate::private;

/// A lock on a file, which the system gives up at once if the chat is killed.
pub(crate) struct Claim {
    path: PathBuf,
    _locked: File,
}

impl Claim {
    pub(crate) fn on(conversation: &str) -> Result<Self> {
        let path = std::env::temp_dir().join(format!("sayso-chat-{conversation}.lock"));
        let failed = |error| Fault::file("lock", &path, error);
        let file = private::append_to(&path).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => Ok(Self {
                path,
                _locked: file,
            }),
            Err(TryLockError::Error(error)) => Err(failed(error)),
            Err(TryLockError::WouldBlock) => Err(Fault::Refused(format!(
                "conversation {conversation} is open in another chat; leave that one first"
            ))),
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // One that stays is empty, and is used again.
        let _ = fs::remove_file(&self.path);
    }
}
