//! How deny and ask rules read an action: as everything that it might mean.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use super::call::Call;
use super::path::{expand_home, folded, spellings};
use super::{CommandPattern, Rule, shell, wildcard};

/// Each directory multiplies the paths to look at.
const MAX_DIRECTORIES: usize = 16;
/// Each word costs look-ups on the disk, and the worker waits for them.
const MAX_TEXT: usize = 256 << 10;
/// Linux opens no longer path.
const MAX_PATH: usize = 4096;

/// Both parts are worked out when a rule first needs them.
pub(super) struct Reading<'a> {
    call: &'a Call<'a>,
    commands: OnceCell<Vec<Vec<String>>>,
    paths: OnceCell<Vec<Vec<String>>>,
}

impl<'a> Reading<'a> {
    pub(super) fn new(call: &'a Call<'a>) -> Self {
        Self {
            call,
            commands: OnceCell::new(),
            paths: OnceCell::new(),
        }
    }

    pub(super) fn matches(&self, rule: &Rule) -> bool {
        let runs = |pattern| self.commands().iter().any(|words| contains(words, pattern));
        rule.covers_tool(&self.call.tool)
            && (rule.commands.is_empty() || rule.commands.iter().any(runs))
            && (rule.paths.is_empty()
                || rule
                    .paths
                    .iter()
                    .any(|pattern| pattern.touches_any(self.paths(), &self.call.workspace)))
    }

    /// Whether the action is small enough to be searched for commands and paths.
    pub(super) fn is_searchable(&self) -> bool {
        let call = self.call;
        let notes = call.notes.iter().filter(|_| self.is_vague());
        let texts = call
            .unknown
            .iter()
            .chain(&call.paths)
            .chain(notes)
            .map(|text| text.len() + 1);
        texts
            .chain(call.commands.iter().map(String::len).max())
            .sum::<usize>()
            <= MAX_TEXT
    }

    /// It may run something and names no command, so any of its texts might be one, or all together.
    fn is_vague(&self) -> bool {
        self.call.commands.is_empty() && (self.call.is_runner() || self.call.paths.is_empty())
    }

    fn commands(&self) -> &[Vec<String>] {
        self.commands.get_or_init(|| {
            let call = self.call;
            let mut texts: BTreeSet<&str> = call.commands.iter().map(String::as_str).collect();
            let together = call.unknown.join(" ");
            if self.is_vague() {
                texts.extend(call.unknown.iter().chain(&call.notes));
                texts.insert(&together);
            } else if !texts.is_empty() {
                texts.extend(&call.unknown);
            }
            let mut commands: Vec<_> = texts
                .into_iter()
                .flat_map(shell::possible_commands)
                .collect();
            // A tool may take the program and its arguments apart.
            if let (Some(command), false) = (call.commands.first(), together.is_empty()) {
                commands.extend(shell::possible_commands(&format!("{command} {together}")));
            }
            commands
        })
    }

    fn paths(&self) -> &[Vec<String>] {
        self.paths.get_or_init(|| {
            let call = self.call;
            let place = |text: &str| {
                expand_home(text.trim_start_matches("file://")).unwrap_or_else(|| text.into())
            };
            let mut directories = vec![call.workspace.clone()];
            directories.extend(
                call.directories
                    .iter()
                    .map(|directory| call.workspace.join(place(directory))),
            );
            let entered = self.commands().iter().flat_map(|words| words.windows(2));
            for pair in entered.filter(|pair| matches!(pair[0].as_str(), "cd" | "pushd" | "-C")) {
                let further: Vec<PathBuf> = directories
                    .iter()
                    .map(|from| from.join(place(&pair[1])))
                    .collect();
                directories.extend(further);
                directories.truncate(MAX_DIRECTORIES);
            }
            let words = self
                .commands()
                .iter()
                .flatten()
                .map(String::as_str)
                .chain(call.unknown.iter().copied());
            let mut texts: BTreeSet<&str> = words
                .flat_map(|word| shell::values(word).chain([word]))
                .collect();
            texts.retain(|text| text.len() <= MAX_PATH);
            texts.extend(call.paths.iter().chain(&["."]));
            let places = texts.into_iter().map(place);
            let paths = places.flat_map(|path| {
                directories
                    .iter()
                    .map(move |directory| directory.join(&path))
            });
            paths
                .flat_map(|path| spellings(&path))
                .map(|path| folded(&path))
                .collect()
        })
    }
}

/// Whether the pattern's program is among `words`, with its other words anywhere after it.
///
/// The program may stand anywhere, as there is no end to the wrappers (`sudo`, `xargs`, `find -exec`) that run one.
fn contains(words: &[String], pattern: &CommandPattern) -> bool {
    let Some((wanted, arguments)) = pattern.words.split_first() else {
        return true;
    };
    let wanted = program(wanted);
    let Some(start) = words
        .iter()
        .position(|word| wildcard(&wanted, &program(word)))
    else {
        return false;
    };
    let after = &words[start + 1..];
    let mut pairs = pattern.words.iter().zip(arguments);
    pairs.all(|(previous, argument)| match short_options(argument) {
        Some((letters, "")) => letters.chars().all(|c| {
            after
                .iter()
                .filter_map(|word| short_options(word))
                .any(|(had, _)| had.contains(c))
        }),
        _ => after.iter().any(|word| {
            let attached = shell::values(word).filter(|_| short_options(previous).is_some());
            word.split('=')
                .chain([word.as_str()])
                .chain(attached)
                .any(|part| wildcard(argument, part))
        }),
    })
}

/// The name of the program that a word such as `/bin/rm`, `pager=rm`, `!rm` or `env`'s `-Srm` would run.
fn program(word: &str) -> String {
    let word = word.strip_prefix("-S").unwrap_or(word);
    word.rsplit(['/', '=', '!'])
        .next()
        .unwrap_or(word)
        .to_lowercase()
}

/// The letters of a bundle of short options such as `-rf`, and what is attached, as in `-i.bak`.
fn short_options(word: &str) -> Option<(&str, &str)> {
    let rest = word.strip_prefix('-')?;
    let letters = rest.bytes().take_while(u8::is_ascii_alphanumeric).count();
    (letters > 0).then(|| rest.split_at(letters))
}
