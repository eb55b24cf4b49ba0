//! What to write to the terminal: a transcript that only grows, and under it a few live rows.
//!
//! All movement is relative, so the cursor's position is never asked for.

use super::editor::Layout;
use crate::text::Line;

pub(super) struct Screen {
    colour: bool,
    size: (usize, usize),
    /// For the transcript, and not yet written.
    backlog: String,
    /// The live rows as they were last written.
    live: String,
    /// How far the cursor is below the first live row.
    depth: usize,
}

impl Screen {
    pub(super) fn new(colour: bool, size: (usize, usize)) -> Self {
        Self {
            colour,
            size,
            backlog: String::new(),
            live: String::new(),
            depth: 0,
        }
    }

    /// The last column stays empty, as terminals disagree on where the cursor is after it.
    pub(super) fn columns(&self) -> usize {
        self.size.0.saturating_sub(1).max(4)
    }

    pub(super) fn height(&self) -> usize {
        self.size.1
    }

    /// Some terminals rewrap the live rows and some cut them. `depth` is kept, which can leave a
    /// stale row behind but never erases the transcript.
    pub(super) fn resize(&mut self, size: (usize, usize)) {
        self.size = size;
        self.live.clear();
    }

    /// After another program has had the terminal.
    pub(super) fn forget(&mut self) {
        self.live.clear();
        self.depth = 0;
    }

    /// Adds to the transcript, and returns how many rows that took.
    pub(super) fn print(&mut self, lines: impl IntoIterator<Item = Line>) -> usize {
        let (columns, mut count) = (self.columns(), 0);
        for row in lines.into_iter().flat_map(|line| line.rows(columns)) {
            row.paint(self.colour, &mut self.backlog);
            self.backlog.push_str("\r\n");
            count += 1;
        }
        count
    }

    pub(super) fn clear(&mut self) {
        self.backlog.push_str("\x1b[H\x1b[2J");
    }

    /// Has the terminal report when it has got this far.
    pub(super) fn query(&mut self) {
        self.backlog.push_str("\x1b[5n");
    }

    pub(super) fn backlog(&self) -> usize {
        self.backlog.len()
    }

    /// What brings the terminal up to date, if anything.
    pub(super) fn frame(&mut self, Layout { rows, cursor }: &Layout) -> String {
        // Rows that scrolled off the top could not be erased.
        let first = (cursor.0 + 1).saturating_sub(self.height());
        let (rows, depth) = (
            &rows[first..rows.len().min(first + self.height())],
            cursor.0 - first,
        );
        // Without wrapping, a character that is wider than we think cannot add a row.
        let mut live = String::from("\x1b[?7l");
        for (index, row) in rows.iter().enumerate() {
            live.push_str(if index == 0 { "" } else { "\r\n" });
            row.cut(self.columns()).paint(self.colour, &mut live);
        }
        live.extend([
            "\x1b[?7h\r",
            &step(rows.len().saturating_sub(depth + 1), 'A'),
            &step(cursor.1, 'C'),
        ]);
        if self.backlog.is_empty() && live == self.live {
            return String::new();
        }
        let up = step(std::mem::replace(&mut self.depth, depth), 'A');
        // Erasing from the top left corner would make some terminals keep the old rows as history.
        let erase = "\x1b[K\x1b[C\x1b[J\r";
        let frame = ["\r", &up, erase, &std::mem::take(&mut self.backlog), &live].concat();
        self.live = live;
        frame
    }
}

fn step(count: usize, direction: char) -> String {
    if count == 0 {
        String::new()
    } else {
        format!("\x1b[{count}{direction}")
    }
}
