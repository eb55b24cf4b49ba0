//! Reads the TOML file, and refuses rules that would not do what they seem to say.

use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use sayso_protocol::{Shown, Text};
use serde::Deserialize;
use toml::{Spanned, Value};

use super::narrow::climbs;
use super::path::PathPattern;
use super::{CommandPattern, Rule, Rules, shell};

const MAX_BYTES: usize = 1 << 20;

/// A policy that cannot be read, or has a rule that is wrong.
#[derive(Debug)]
pub struct PolicyError {
    file: Option<PathBuf>,
    line: Option<usize>,
    message: String,
}

impl PolicyError {
    /// The line at fault, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    fn new(message: impl ToString) -> Self {
        Self {
            file: None,
            line: None,
            message: message.to_string(),
        }
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("policy")?;
        if let Some(file) = &self.file {
            write!(f, " {}", Shown::line(&file.to_string_lossy()))?;
        }
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        write!(f, ": {}", Shown::line(&self.message))
    }
}

impl std::error::Error for PolicyError {}

pub(super) fn read(path: &Path) -> Result<Rules, PolicyError> {
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_string(&mut text))
        .map_err(PolicyError::new)
        .and_then(|_| parse(&text))
        .map_err(|error| PolicyError {
            file: Some(path.to_owned()),
            ..error
        })
}

pub(super) fn parse(text: &str) -> Result<Rules, PolicyError> {
    if text.len() > MAX_BYTES {
        return Err(PolicyError::new("it is larger than 1 MiB"));
    }
    let at = |span: Option<Range<usize>>, message: &str| PolicyError {
        line: span.map(|span| {
            1 + text
                .bytes()
                .take(span.start)
                .filter(|byte| *byte == b'\n')
                .count()
        }),
        ..PolicyError::new(message)
    };
    let file: File = toml::from_str(text).map_err(|error| {
        let hint = "write each rule under [[allow]], [[deny]] or [[ask]], with two brackets";
        let is_shape = error.message().contains("expected a sequence")
            || error.message().contains("struct Entry");
        at(error.span(), if is_shape { hint } else { error.message() })
    })?;
    let rules = |effect, entries: Vec<Spanned<Entry>>| {
        let rules = entries
            .iter()
            .map(|entry| rule(effect, entry).map_err(|(span, message)| at(Some(span), &message)));
        rules.collect::<Result<Vec<_>, _>>()
    };
    Ok(Rules {
        deny: rules("deny", file.deny)?,
        ask: rules("ask", file.ask)?,
        allow: rules("allow", file.allow)?,
    })
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    allow: Vec<Spanned<Entry>>,
    deny: Vec<Spanned<Entry>>,
    ask: Vec<Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    tool: Option<Spanned<Value>>,
    command: Option<Spanned<Value>>,
    path: Option<Spanned<Value>>,
    name: Option<String>,
    reason: Option<Spanned<Text<4000>>>,
}

type Fault = (Range<usize>, String);

fn rule(effect: &str, entry: &Spanned<Entry>) -> Result<Rule, Fault> {
    let Entry {
        tool,
        command,
        path,
        name,
        reason,
    } = entry.get_ref();
    let keys = [("tool", tool), ("command", command), ("path", path)];
    let given: Vec<_> = keys
        .iter()
        .filter_map(|(key, value)| Some((key, value.as_ref()?.get_ref())))
        .collect();
    if given.is_empty() {
        return Err((
            entry.span(),
            "a rule needs `tool`, `command` or `path`".into(),
        ));
    }
    if let Some(reason) = reason.as_ref().filter(|_| effect != "deny") {
        return Err((
            reason.span(),
            "only a deny rule has a `reason`; use `name` to label this one".into(),
        ));
    }
    // `["git", "diff", "*"]` is meant as one command, and would match every command.
    for list in [tool, command].into_iter().flatten() {
        let items = list.get_ref().as_array().map_or(&[][..], Vec::as_slice);
        if items.len() > 1
            && items
                .iter()
                .any(|item| item.as_str().map(str::trim) == Some("*"))
        {
            let message = "a list holds alternatives, so its `*` would match everything; \
                           write a command's words in one string";
            return Err((list.span(), message.into()));
        }
    }
    let described = || {
        let parts: Vec<_> = given
            .iter()
            .map(|(key, value)| format!("{key} = {value}"))
            .collect();
        format!("{effect} {}", parts.join(", "))
    };
    let allows = effect == "allow";
    let rule = Rule {
        name: name
            .clone()
            .filter(|name| !name.trim().is_empty())
            .unwrap_or_else(described),
        reason: reason.as_ref().map(|reason| reason.get_ref().clone()),
        tools: patterns(tool, tool_pattern)?,
        commands: patterns(command, if allows { narrow_command } else { wide_command })?,
        paths: patterns(path, PathPattern::parse)?,
    };
    if allows && !rule.paths.is_empty() && rule.commands.iter().any(|command| !command.open) {
        let message =
            "`path` limits the arguments that a final `*` stands for, and this command has none";
        return Err((entry.span(), message.into()));
    }
    Ok(rule)
}

fn patterns<T>(
    value: &Option<Spanned<Value>>,
    parse: fn(&str) -> Result<T, &'static str>,
) -> Result<Vec<T>, Fault> {
    let Some(value) = value else {
        return Ok(Vec::new());
    };
    let items = match value.get_ref() {
        Value::Array(items) if items.is_empty() => {
            return Err((value.span(), "an empty list matches nothing".into()));
        }
        Value::Array(items) => items.as_slice(),
        one => std::slice::from_ref(one),
    };
    let pattern = |item: &Value| match item.as_str().map(str::trim) {
        None => Err(format!(
            "expected a string or a list of strings, found {item}"
        )),
        Some("") => Err("an empty string matches nothing".into()),
        Some(text) => parse(text).map_err(|why| format!("`{text}` could never match: {why}")),
    };
    items
        .iter()
        .map(|item| pattern(item).map_err(|message| (value.span(), message)))
        .collect()
}

fn tool_pattern(text: &str) -> Result<String, &'static str> {
    if text.contains(['(', '|', ',']) {
        return Err("`tool` is a name or a list of names; put the rest under `command` or `path`");
    }
    Ok(text.to_lowercase())
}

fn narrow_command(text: &str) -> Result<CommandPattern, &'static str> {
    if text == "*" {
        return Ok(CommandPattern {
            words: Vec::new(),
            open: true,
        });
    }
    let fixed = text.strip_suffix(" *");
    let words = shell::plain_words(fixed.unwrap_or(text)).ok_or(
        "an allow rule takes one plain command, with no operator, substitution, redirection, variable or glob; \
         a last word `*` stands for any further arguments",
    )?;
    if words
        .iter()
        .any(|word| climbs(word) || shell::values(word).any(climbs))
    {
        return Err("a command with `..` in a path is never allowed; write the absolute path");
    }
    Ok(CommandPattern {
        words,
        open: fixed.is_some(),
    })
}

fn wide_command(text: &str) -> Result<CommandPattern, &'static str> {
    if text.contains([
        ';', '&', '|', '<', '>', '(', ')', '{', '}', '`', '$', '\n', '\\',
    ]) {
        return Err(
            "a rule names one command, with no operator or variable, and finds it in compounds by itself",
        );
    }
    if text.split_whitespace().any(|word| word.ends_with(":*")) {
        return Err("leave out `:*`, as further arguments match anyway");
    }
    let words = text.replace(['\'', '"'], "");
    let words = words
        .split([' ', '\t', ','])
        .filter(|word| !matches!(*word, "" | "*"));
    Ok(CommandPattern {
        words: words.map(str::to_owned).collect(),
        open: true,
    })
}
