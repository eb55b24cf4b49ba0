//! What can go wrong. A user of the crate gets it inside an [`Error`](crate::Error).

use std::io;
use std::path::Path;

use sayso_inbox::protocol::Shown;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    /// What was asked for cannot be done, for this reason.
    #[error("{}", Shown::line(.0))]
    Refused(String),
    #[error(transparent)]
    Inbox(#[from] sayso_inbox::Error),
    #[error("standard input or output failed")]
    Io(#[from] io::Error),
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    pub(crate) fn refused(why: &str) -> Self {
        Self::Refused(why.to_owned())
    }

    pub(crate) fn file(action: &str, path: &Path, cause: io::Error) -> Self {
        Self::Refused(format!("cannot {action} {}: {cause}", path.display()))
    }
}
