//! `sayso completions` and `sayso man`: the command's own help, for shells and for `man`.

use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

use crate::{Cli, Exit, output};

#[derive(clap::Args)]
pub(crate) struct Completions {
    /// The shell to complete in
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub(crate) struct Man {
    /// Write a page for each subcommand too, into this folder
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

pub(crate) fn completions(args: Completions) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "sayso", &mut script);
    output::print(String::from_utf8(script)?)?;
    Ok(Exit::Good)
}

pub(crate) fn man(args: Man) -> anyhow::Result<Exit> {
    match args.dir {
        Some(dir) => std::fs::create_dir_all(&dir)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &dir))
            .with_context(|| format!("cannot write to {}", dir.display()))?,
        None => {
            let mut page = Vec::new();
            clap_mangen::Man::new(Cli::command()).render(&mut page)?;
            output::print(String::from_utf8(page)?)?;
        }
    }
    Ok(Exit::Good)
}
