//! `sayso completions` and `sayso man`: the command's own help, for shells and for `man`.

use std::path::PathBuf;

use anyhow::Context;
use clap::{Command, CommandFactory, ValueHint};

use crate::{Cli, Exit, output};

#[derive(clap::Args)]
pub(crate) struct Completions {
    /// The shell to complete in
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub(crate) struct Man {
    /// Write it into this folder instead, with a page for each subcommand
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

pub(crate) fn completions(args: Completions) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    let mut command = with_path_hints(Cli::command());
    clap_complete::generate(args.shell, &mut command, "sayso", &mut script);
    output::print(String::from_utf8(script)?)?;
    Ok(Exit::Good)
}

/// Without a hint, bash splits a file's name at its spaces, and offers files for a folder.
fn with_path_hints(command: Command) -> Command {
    command.mut_subcommands(with_path_hints).mut_args(|arg| {
        let name = arg.get_value_names().and_then(<[_]>::first);
        match name.map(|name| name.as_str()) {
            Some("FILE" | "URL|PATH") => arg.value_hint(ValueHint::FilePath),
            Some("DIR") => arg.value_hint(ValueHint::DirPath),
            _ => arg,
        }
    })
}

pub(crate) fn man(args: Man) -> anyhow::Result<Exit> {
    match args.dir {
        Some(dir) => std::fs::create_dir_all(&dir)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &dir))
            .with_context(|| format!("cannot write to {}", dir.display()))?,
        None => {
            let mut page = Vec::new();
            // `help` has no page to refer to.
            clap_mangen::Man::new(Cli::command().disable_help_subcommand(true))
                .render(&mut page)?;
            output::print(String::from_utf8(page)?)?;
        }
    }
    Ok(Exit::Good)
}
