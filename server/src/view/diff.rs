//! An edit as the lines of a diff.

use std::time::Duration;

use sayso_inbox::protocol::FileChange;
use schemars::JsonSchema;
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use super::line;

/// After this long the diff is no longer the shortest one. It is still complete.
const PATIENCE: Duration = Duration::from_millis(50);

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

impl From<&FileChange> for Diff {
    fn from(change: &FileChange) -> Self {
        // Only LF ends a line, so that a lone CR shows as an escape.
        let [old, new] = [change.old_text().unwrap_or_default(), change.new_text()]
            .map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let diff = TextDiff::configure()
            .timeout(PATIENCE)
            .diff_slices(&old, &new);
        let mut lines = Vec::new();
        let mut add = |op, text: &str| {
            lines.push(DiffLine {
                op,
                text: line(text),
            })
        };
        for hunk in diff.unified_diff().iter_hunks() {
            add(Op::Note, &hunk.header().to_string());
            for changed in hunk.iter_changes() {
                let op = match changed.tag() {
                    ChangeTag::Equal => Op::Context,
                    ChangeTag::Insert => Op::Add,
                    ChangeTag::Delete => Op::Remove,
                };
                let ended = changed.value().strip_suffix('\n');
                add(op, ended.unwrap_or(changed.value()));
                if ended.is_none() {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_cannot_be_seen_is_spelled_out() {
        let change = FileChange::new("a\u{202e}", Some("x\ny\nz\n".into()), "x\ny\r\nz");
        let diff = Diff::from(&change);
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
