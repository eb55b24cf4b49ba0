//! Masks the secrets that can be recognised in free text, for what is kept or printed again.
//!
//! An approval never goes through this: the person must see all that they allow.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::{Value, json};

use crate::text::Line;

/// A shorter value of a variable may be an ordinary word.
const SHORTEST_VARIABLE: usize = 8;

/// The group that matches is the secret.
static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
          (-----BEGIN[A-Z\ ]*PRIVATE\ KEY(?s:.*?)(?:-----END[A-Z\ ]*-----|\z))
        | ://[^\s/:@]*:([^\s/]+)@
        | (?-u:\b)Bearer\ +([[:word:].~+/=-]{8,})
        | (?-u:\b)((?:sk-|[sr]k_live_|gh[oprsu]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza)[[:word:]-]{16,})
        | (?-u:\b)(eyJ[[:word:]-]{8,}\.[[:word:]-]+\.[[:word:]-]+)",
    )
});
/// `NAME=`, `"NAME": ` or `--NAME `.
static NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([[:word:]-]+)["'\\]*[ \t]*[=:][ \t]*|--([[:word:]-]+)[ \t]+"#));
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"\A(?:"([^"\n]+)|'([^'\n]+)|(?:(?i:basic|bearer|token) +)?([^\s=:"']\S*))"#)
});
/// The agent inherits these, and may repeat one without its name.
static VARIABLES: LazyLock<Vec<String>> = LazyLock::new(|| {
    std::env::vars_os()
        .filter(|(name, _)| is_secret(&name.to_string_lossy()))
        .filter_map(|(_, value)| Some(value.to_str()?.trim().to_owned()))
        .filter(|value| value.len() >= SHORTEST_VARIABLE)
        .collect()
});

/// The text with `***` for each secret.
pub(crate) fn masked(text: &str) -> String {
    let mut secrets: Vec<_> = SHAPE.captures_iter(text).map(group).collect();
    let mut read = 0;
    for name in NAME.captures_iter(text) {
        let start = name.get_match().end();
        if start > read
            && is_secret(&text[group(name)])
            && let Some(value) = VALUE.captures(&text[start..]).map(group)
        {
            read = start + value.end;
            secrets.push(start + value.start..read);
        }
    }
    for value in &*VARIABLES {
        secrets.extend(
            text.match_indices(value)
                .map(|(start, _)| start..start + value.len()),
        );
    }
    secrets.sort_by_key(|secret| secret.start);
    let (mut masked, mut copied) = (String::new(), 0);
    for secret in secrets {
        if secret.start >= copied {
            masked.extend([&text[copied..secret.start], "***"]);
        }
        copied = copied.max(secret.end);
    }
    masked + &text[copied..]
}

/// As [`Line::json`], with every string masked.
pub(crate) fn masked_json(value: &impl Serialize) -> Vec<Line> {
    match serde_json::to_value(value) {
        Ok(mut value) => {
            mask_strings(&mut value);
            Line::json(&value)
        }
        Err(error) => vec![Line::failure(error)],
    }
}

pub(crate) fn mask_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = masked(text),
        Value::Array(items) => items.iter_mut().for_each(mask_strings),
        Value::Object(members) => members.values_mut().for_each(mask_strings),
        _ => {}
    }
}

/// The inbox says which names look secret.
fn is_secret(name: &str) -> bool {
    sayso_inbox::masked(&json!({name: ""}))[name] != ""
}

fn group(found: regex::Captures<'_>) -> Range<usize> {
    let first = found.iter().skip(1).flatten().next();
    first.unwrap_or(found.get_match()).range()
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_name_or_its_shape() {
        let key = format!("ghp_{}", "a1".repeat(18));
        for (text, wanted) in [
            ("env: API_KEY=hunter2 make", "env: API_KEY=*** make"),
            ("Password: hünter;2\nnext", "Password: ***\nnext"),
            (r#"{"token": "a b", "n": 1}"#, r#"{"token": "***", "n": 1}"#),
            ("db --password 'a b' up", "db --password '***' up"),
            ("http://h/?a=1&token=abc", "http://h/?a=1&token=***"),
            ("Authorization: Basic YTpi", "Authorization: Basic ***"),
            ("send Bearer abc.def-123", "send Bearer ***"),
            ("postgres://ada:p@ss@db/x", "postgres://ada:***@db/x"),
            (&format!("{key}, TOKEN={key}"), "***, TOKEN=***"),
            (
                "a -----BEGIN PRIVATE KEY-----\nAA\n-----END PRIVATE KEY----- b",
                "a *** b",
            ),
        ] {
            assert_eq!(masked(text), wanted);
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        let text = "The token is wrong: see secret::masked, if token == x, token_file=a, \
                    http://host:80/a@b and task-list-of-all-the-things.";
        assert_eq!(masked(text), text);
    }
}
