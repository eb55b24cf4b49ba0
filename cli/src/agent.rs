//! The flags that name an agent, and the one way to make a subject or an adapter of it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use clap::builder::PossibleValuesParser;
use sayso_acp::{AcpAdapter, Profile};
use sayso_conformance::Subject;
use sha2::{Digest, Sha256};

/// With none of these, the agent is the fake one.
#[derive(clap::Args)]
#[group(id = "which_agent", multiple = false)]
pub(crate) struct Args {
    /// A built-in agent [default: fake]
    #[arg(long, value_name = "NAME", value_parser = names())]
    agent: Vec<String>,
    /// An agent that a TOML profile describes
    #[arg(long, value_name = "FILE")]
    profile: Vec<PathBuf>,
    /// A command that speaks the Agent Client Protocol
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// A real agent.
pub(crate) struct Agent {
    profile: Profile,
    /// Set for a bare command, whose profile is named by all its arguments.
    alias: Option<String>,
    /// The flags that name it alone, as they would be typed.
    flags: String,
}

impl Args {
    /// At least one agent, in the order given. `None` is the fake one.
    pub(crate) fn all(&self) -> anyhow::Result<Vec<Option<Agent>>> {
        let mut agents = Vec::new();
        for name in &self.agent {
            let flags = format!("--agent {name}");
            agents.push(Profile::built_in(name).map(|profile| Agent {
                profile,
                alias: None,
                flags,
            }));
        }
        for file in &self.profile {
            let flags = format!("--profile {}", typed(&[file]));
            agents.push(Some(Agent {
                profile: Profile::from_file(file)?,
                alias: None,
                flags,
            }));
        }
        if !self.command.is_empty() {
            let flags = format!("-- {}", typed(&self.command));
            agents.push(Some(Agent {
                profile: Profile::from_command(&self.command)?,
                alias: Some(alias(&self.command)),
                flags,
            }));
        }
        // `sayso check -- $AGENT` with an empty variable must not pass by checking the fake agent.
        ensure!(
            !self.command.is_empty() || std::env::args_os().all(|word| word != "--"),
            "there is no command after --"
        );
        if agents.is_empty() {
            agents.push(None);
        }
        Ok(agents)
    }

    /// The agent of a command that takes only one. `None` is the fake one.
    pub(crate) fn one(&self) -> anyhow::Result<Option<Agent>> {
        let mut agents = self.all()?;
        ensure!(agents.len() == 1, "name only one agent");
        Ok(agents.pop().flatten())
    }
}

impl Agent {
    /// Its name in the inbox, which every user sees.
    pub(crate) fn name(&self) -> &str {
        self.alias.as_deref().unwrap_or(self.profile.name())
    }

    pub(crate) fn asking_mode(&self) -> Option<&str> {
        self.profile.asking_mode()
    }

    /// The agent offline, for checks. `rerun` is their command line without the agent.
    pub(crate) fn subject(self, rerun: &str) -> Subject {
        Subject::acp(self.profile).with_rerun(&format!("{rerun} {}", self.flags))
    }

    /// The agent for everyday use: with the operator's environment but for the `withheld`
    /// variables, and in its asking mode or not at all.
    ///
    /// `launcher` is a command line to put before the agent's. The agent is tried out in `trusted`
    /// if that is given, and otherwise in an empty folder.
    pub(crate) async fn adapter(
        &self,
        launcher: Option<&str>,
        withheld: &[&str],
        trusted: Option<&Path>,
    ) -> anyhow::Result<AcpAdapter> {
        let prefix =
            shell_words::split(launcher.unwrap_or_default()).context("cannot read the launcher")?;
        let launch = self.profile.launch().with_prefix(prefix);
        let launch = withheld
            .iter()
            .fold(launch, |launch, name| launch.without_env(name));
        let probed = match trusted {
            Some(folder) => AcpAdapter::probe_in(&self.profile, launch, folder).await,
            None => AcpAdapter::probe(&self.profile, launch).await,
        };
        probed.map_err(|error| anyhow!("{} could not start: {}", self.name(), error.message()))
    }
}

/// Such as `npx-1f0c9a2e`. Arguments may hold a secret, yet two commands must not share their runs.
fn alias(command: &[OsString]) -> String {
    let program = Path::new(&command[0]).file_name().unwrap_or_default();
    let hash = format!("{:x}", Sha256::digest(typed(command)));
    format!("{}-{hash:.8}", program.display())
}

fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(Profile::built_in_names().chain(["fake"]))
}

fn typed(words: &[impl AsRef<OsStr>]) -> String {
    shell_words::join(words.iter().map(|word| word.as_ref().to_string_lossy()))
}
