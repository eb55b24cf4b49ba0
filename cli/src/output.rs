//! Results go to stdout, progress and diagnostics to stderr. A closed pipe is no error.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Context;
use sayso_protocol::Shown;

/// Writes a result to stdout as it is: the caller has made untrusted text safe.
///
/// A reader that went away (`| head`) is ignored, so the exit status still tells the verdict.
pub(crate) fn print(text: impl Display) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match write!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes a line to stderr. It may quote files and agents, so control characters are escaped.
pub(crate) fn note(text: impl Display) {
    let text = text.to_string();
    // With stderr gone there is nowhere left to complain.
    let _ = writeln!(io::stderr().lock(), "{}", Shown::block(&text));
}
