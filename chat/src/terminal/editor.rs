//! Text that is being typed, with its cursor.

use unicode_segmentation::UnicodeSegmentation;

use super::keys::Key;
use crate::text::{Line, Tone, as_prose, row_end, width};

#[derive(Default)]
pub(crate) struct Editor {
    text: String,
    cursor: usize,
}

/// Rows to draw, and the row and column of the cursor among them.
#[derive(Default)]
pub(crate) struct Layout {
    pub(crate) rows: Vec<Line>,
    pub(crate) cursor: (usize, usize),
}

impl Editor {
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn set(&mut self, text: String) {
        (self.cursor, self.text) = (text.len(), text);
    }

    pub(crate) fn take(&mut self) -> String {
        std::mem::take(self).text
    }

    /// Returns whether the key did anything.
    pub(crate) fn edit(&mut self, key: &Key) -> bool {
        let before = (self.cursor, self.text.len());
        match key {
            Key::Char(c) => self.insert(c.encode_utf8(&mut [0; 4])),
            Key::Paste(text) => self.insert(text),
            Key::NewLine => self.insert("\n"),
            Key::Backspace => self.cut(self.left()),
            Key::Delete | Key::EndOfInput => self.cut(self.right()),
            Key::CutWord => self.cut(self.word_left()),
            Key::CutToStart => self.cut(self.start(self.cursor)),
            Key::CutToEnd => self.cut(self.end(self.cursor)),
            Key::Left => self.cursor = self.left(),
            Key::Right => self.cursor = self.right(),
            Key::WordLeft => self.cursor = self.word_left(),
            Key::WordRight => self.cursor = self.word_right(),
            Key::Home => self.cursor = self.start(self.cursor),
            Key::End => self.cursor = self.end(self.cursor),
            Key::Up if self.start(self.cursor) > 0 => {
                self.go_to_line(self.start(self.start(self.cursor) - 1))
            }
            Key::Down if self.end(self.cursor) < self.text.len() => {
                self.go_to_line(self.end(self.cursor) + 1)
            }
            _ => {}
        }
        before != (self.cursor, self.text.len())
    }

    /// At most `height` rows around the cursor. Secret text is not drawn, and neither is its length.
    pub(crate) fn layout(
        &self,
        prompt: &str,
        secret: bool,
        columns: usize,
        height: usize,
    ) -> Layout {
        let prompt = if width(prompt) > columns / 2 {
            "? "
        } else {
            prompt
        };
        let (indent, hidden) = (
            width(prompt),
            if self.text.is_empty() { "" } else { "(hidden)" },
        );
        let (text, cursor) = if secret {
            (hidden, hidden.len())
        } else {
            (&*self.text, self.cursor)
        };
        let (cursor, text) = (as_prose(&text[..cursor]).len(), as_prose(text));
        let (mut rows, mut at, mut offset) = (Vec::new(), (0, indent), 0);
        for mut rest in text.split('\n') {
            loop {
                let (row, after) =
                    rest.split_at(row_end(rest, columns.saturating_sub(indent), true));
                if (offset..=offset + row.len()).contains(&cursor) {
                    at = (rows.len(), indent + width(&row[..cursor - offset]));
                }
                rows.push(row);
                (rest, offset) = (after, offset + row.len());
                if rest.is_empty() {
                    break;
                }
            }
            offset += 1;
        }
        let first = (at.0 + 1).saturating_sub(height.max(1));
        let rows = rows
            .iter()
            .enumerate()
            .skip(first)
            .take(height.max(1))
            .map(|(index, row)| {
                let lead = match index {
                    0 => prompt,
                    _ if index == first => "…",
                    _ => "",
                };
                Line::prose(row).led(Tone::Accent, format_args!("{lead:indent$}"))
            });
        Layout {
            rows: rows.collect(),
            cursor: (at.0 - first, at.1),
        }
    }

    fn insert(&mut self, text: &str) {
        self.text.insert_str(self.cursor, text);
        self.cursor += text.len();
    }

    fn cut(&mut self, to: usize) {
        let range = self.cursor.min(to)..self.cursor.max(to);
        self.cursor = range.start;
        self.text.replace_range(range, "");
    }

    fn go_to_line(&mut self, start: usize) {
        let column = self.text[self.start(self.cursor)..self.cursor]
            .graphemes(true)
            .count();
        let line = &self.text[start..self.end(start)];
        self.cursor = start
            + line
                .graphemes(true)
                .take(column)
                .map(str::len)
                .sum::<usize>();
    }

    fn left(&self) -> usize {
        self.cursor
            - self.text[..self.cursor]
                .graphemes(true)
                .next_back()
                .map_or(0, str::len)
    }

    fn right(&self) -> usize {
        self.cursor
            + self.text[self.cursor..]
                .graphemes(true)
                .next()
                .map_or(0, str::len)
    }

    fn word_left(&self) -> usize {
        self.text[..self.cursor]
            .trim_end()
            .trim_end_matches(|c: char| !c.is_whitespace())
            .len()
    }

    fn word_right(&self) -> usize {
        let after = self.text[self.cursor..]
            .trim_start()
            .trim_start_matches(|c: char| !c.is_whitespace());
        self.text.len() - after.len()
    }

    fn start(&self, within: usize) -> usize {
        self.text[..within].rfind('\n').map_or(0, |end| end + 1)
    }

    fn end(&self, within: usize) -> usize {
        self.text[within..]
            .find('\n')
            .map_or(self.text.len(), |end| within + end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::joined;

    fn after(text: &str, keys: &[Key]) -> Editor {
        let mut editor = Editor::default();
        editor.set(text.into());
        for key in keys {
            editor.edit(key);
        }
        editor
    }

    #[test]
    fn keys_edit_whole_characters_words_and_lines() {
        assert_eq!(after("ae\u{301}", &[Key::Backspace]).text(), "a");
        assert_eq!(after("one two  ", &[Key::CutWord]).text(), "one ");
        assert_eq!(
            after("a b c", &[Key::Home, Key::WordRight, Key::CutToEnd]).text(),
            "a"
        );
        assert_eq!(
            after("界界界\nab", &[Key::Up, Key::Char('x')]).text(),
            "界界x界\nab"
        );
        assert_eq!(
            after("a\nbc", &[Key::Left, Key::CutToStart, Key::Delete]).text(),
            "a\n"
        );
    }

    #[test]
    fn a_long_text_is_drawn_around_its_cursor() {
        let layout = after("one\ntwo\n界界界界\x1b", &[Key::Left]).layout("> ", false, 8, 2);
        assert_eq!(joined(&layout.rows), "… 界界界\n  界<U+0\n");
        assert_eq!(layout.cursor, (1, 4));
    }

    #[test]
    fn a_secret_is_not_drawn() {
        assert_eq!(
            joined(&after("hunter2", &[]).layout("> ", true, 40, 5).rows),
            "> (hidden)\n"
        );
    }
}
