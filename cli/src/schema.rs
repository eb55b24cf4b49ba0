//! `sayso schema`: prints the JSON Schema of a wire type.

use crate::wire_type::{self, WireType};
use crate::{Exit, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The wire type
    #[arg(value_name = "TYPE", default_value = wire_type::DEFAULT)]
    wire_type: WireType,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    output::print(format_args!("{:#}\n", (args.wire_type.schema)()))?;
    Ok(Exit::Good)
}
