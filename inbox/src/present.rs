//! What every presenter of a question needs: its edits as lines, and typed words as a field's value.

use std::ops::Range;
use std::time::{Duration, Instant};

use sayso_protocol::{
    Action, FieldControl, FieldValue, FileChange, NonBlank, SelectOption, Selection,
};
use similar::{Algorithm, ChangeTag, DiffOp, capture_diff_slices_deadline, group_diff_ops};

use crate::Error;

/// After this long an action's diffs are no longer the shortest ones. They are still complete.
const DIFF_TIME: Duration = Duration::from_millis(50);

/// A run of lines in a diff.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hunk<'a> {
    /// The lines of the old text that it covers, counted from 0.
    pub old: Range<usize>,
    /// The lines of the new text that it covers, counted from 0.
    pub new: Range<usize>,
    /// Its lines, in order.
    pub lines: Vec<DiffLine<'a>>,
}

/// One line of a [`Hunk`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct DiffLine<'a> {
    /// `+` if it is added, `-` if it is removed, or else a space.
    pub mark: char,
    /// The agent's raw text without its LF, to be shown with [`Shown`](sayso_protocol::Shown).
    pub text: &'a str,
    /// False for a last line without an LF. Show it: it may be all that changes.
    pub has_break: bool,
}

/// Each edit of an action with its diff. The search for short diffs has one time limit for all.
///
/// `context` is how many unchanged lines stand around a change. With `None`, none is left out.
pub fn diffs(action: &Action, context: Option<u8>) -> Vec<(&FileChange, Vec<Hunk<'_>>)> {
    let deadline = Instant::now() + DIFF_TIME;
    let changes = action.changes().iter();
    changes
        .map(|change| (change, hunks(change, context, deadline)))
        .collect()
}

fn hunks(change: &FileChange, context: Option<u8>, deadline: Instant) -> Vec<Hunk<'_>> {
    // Only LF ends a line, so that a lone CR shows as an escape.
    let [old, new] = [change.old_text().unwrap_or_default(), change.new_text()]
        .map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let steps = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
    let groups = match context {
        Some(lines) => group_diff_ops(steps, lines.into()),
        None => vec![steps],
    };
    let hunk = |steps: &Vec<DiffOp>| {
        let (first, last) = (steps.first()?, steps.last()?);
        let changed = steps.iter().flat_map(|step| step.iter_changes(&old, &new));
        let lines = changed.map(|changed| {
            let line: &str = changed.value();
            DiffLine {
                mark: match changed.tag() {
                    ChangeTag::Equal => ' ',
                    ChangeTag::Insert => '+',
                    ChangeTag::Delete => '-',
                },
                text: line.strip_suffix('\n').unwrap_or(line),
                has_break: line.ends_with('\n'),
            }
        });
        Some(Hunk {
            old: first.old_range().start..last.old_range().end,
            new: first.new_range().start..last.new_range().end,
            lines: lines.collect(),
        })
    };
    groups.iter().filter_map(hunk).collect()
}

/// Reads the words that a person typed for one field.
///
/// Only a multiple choice takes several words, and commas part them too. The presenter says which
/// option a word `names`, and what it takes for `yes_or_no`. No error quotes a word, which may be a
/// secret.
pub fn field_value(
    control: &FieldControl,
    words: &[&str],
    names: impl for<'a> Fn(&'a [SelectOption], &str) -> Option<&'a SelectOption>,
    yes_or_no: impl Fn(&str) -> Option<bool>,
) -> Result<FieldValue, Error> {
    let unfit = |why: &str| Error::Invalid(why.into());
    let boolean = |word: &str| yes_or_no(word).ok_or_else(|| unfit("takes yes or no"));
    let select = |options: &[SelectOption], allow_other: bool, word: &str| match (
        names(options, word),
        NonBlank::new(word),
    ) {
        (Some(option), _) => Ok(Selection::Value(option.value().clone())),
        (None, Ok(text)) if allow_other => Ok(Selection::Other(text)),
        _ => {
            let values: Vec<&str> = options.iter().map(|option| &**option.value()).collect();
            Err(unfit(&format!("takes one of: {}", values.join(", "))))
        }
    };
    Ok(match (control, words) {
        (
            FieldControl::MultiSelect {
                options,
                allow_other,
                ..
            },
            _,
        ) => {
            let (mut values, mut other) = (Vec::new(), None);
            let parts = words.iter().flat_map(|word| match names(options, word) {
                Some(_) => vec![*word],
                None => word.split(',').map(str::trim).collect(),
            });
            for part in parts.filter(|part| !part.is_empty()) {
                match select(options, *allow_other && other.is_none(), part)? {
                    Selection::Value(value) if values.contains(&value) => {}
                    Selection::Value(value) => values.push(value),
                    Selection::Other(text) => other = Some(text),
                }
            }
            FieldValue::MultiSelect { values, other }
        }
        (FieldControl::Text { .. }, [text]) => {
            FieldValue::Text(NonBlank::new(text).map_err(|invalid| unfit(invalid.message()))?)
        }
        (
            FieldControl::SingleSelect {
                options,
                allow_other,
            },
            [word],
        ) => FieldValue::SingleSelect(select(options, *allow_other, word)?),
        (FieldControl::Boolean, [word]) => FieldValue::Boolean(boolean(word)?),
        (FieldControl::Confirmation { .. }, [word]) => FieldValue::Confirmation(boolean(word)?),
        _ => return Err(unfit("takes one value; quote one that has spaces")),
    })
}
