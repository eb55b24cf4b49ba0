//! An edit as the lines of a diff.

use std::ops::Range;

use sayso_inbox::present::{Hunk, diffs};
use sayso_inbox::protocol::{Action, FileChange};
use schemars::JsonSchema;
use serde::Serialize;

use super::line;

/// The edit of one file.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(super) struct Diff {
    path: String,
    created: bool,
    lines: Vec<DiffLine>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
struct DiffLine {
    op: Op,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Op {
    Context,
    Add,
    Remove,
    /// No line of the file: a hunk's header, or that the last line break is missing.
    Note,
}

impl Diff {
    pub(super) fn all(action: &Action) -> Vec<Self> {
        let edits = diffs(action, Some(3));
        edits
            .iter()
            .map(|(change, hunks)| Self::new(change, hunks))
            .collect()
    }

    fn new(change: &FileChange, hunks: &[Hunk]) -> Self {
        let mut lines = Vec::new();
        let mut add = |op, text: &str| {
            lines.push(DiffLine {
                op,
                text: line(text),
            })
        };
        for hunk in hunks {
            add(
                Op::Note,
                &format!("@@ -{} +{} @@", span(&hunk.old), span(&hunk.new)),
            );
            for changed in &hunk.lines {
                let op = match changed.mark {
                    '+' => Op::Add,
                    '-' => Op::Remove,
                    _ => Op::Context,
                };
                add(op, changed.text);
                if !changed.has_break {
                    add(Op::Note, "No line break at the end");
                }
            }
        }
        Self {
            path: line(change.path()),
            created: change.old_text().is_none(),
            lines,
        }
    }
}

/// As in a unified diff, where an empty range is named for the line before it.
fn span(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_cannot_be_seen_is_spelled_out() {
        let change = FileChange::new("a\u{202e}", Some("x\ny\nz\n".into()), "x\ny\r\nz");
        let action = Action::new("edit").unwrap().with_changes([change]).unwrap();
        let diff = Diff::all(&action).remove(0);
        let lines: Vec<_> = diff
            .lines
            .iter()
            .map(|line| (line.op, &*line.text))
            .collect();
        assert_eq!((&*diff.path, diff.created), ("a<U+202E>", false));
        assert_eq!(
            lines,
            [
                (Op::Note, "@@ -1,3 +1,3 @@"),
                (Op::Context, "x"),
                (Op::Remove, "y"),
                (Op::Remove, "z"),
                (Op::Add, "y<U+000D>"),
                (Op::Add, "z"),
                (Op::Note, "No line break at the end"),
            ]
        );
    }
}
