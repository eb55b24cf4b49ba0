//! `sayso check`: runs the conformance checks and reports on them.

use crate::{Exit, output};

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args) -> anyhow::Result<Exit> {
    output::print("no checks ran\n")?;
    Ok(Exit::Bad.max(Exit::Good))
}
