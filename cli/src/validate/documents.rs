//! Splits an input into documents: one for the whole, or one for each line.
//!
//! The input is JSON Lines if its first line is JSON by itself. Otherwise it is one document,
//! unless its first few lines cannot begin one and a whole object stands on one of them: then it
//! is JSON Lines with a broken start. So a valid document is never taken apart.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};

use serde::de::IgnoredAny;

pub(super) const MAX_MIB: usize = 16;
const MAX_BYTES: usize = MAX_MIB << 20;
/// How far to look for the end of a line that was refused, so that endless input ends too.
const MAX_SKIPPED_MIB: u64 = 256;
/// How many lines tell one document from JSON Lines with a broken start.
const LOOK_AHEAD: usize = 16;
const BOM: &[u8] = "\u{feff}".as_bytes();

pub(super) struct Document {
    /// The number of the line that `json` starts on, from 1.
    pub(super) first_line: usize,
    /// Whether this is one line of JSON Lines.
    pub(super) is_line: bool,
    /// `None` if it is over the limit.
    pub(super) json: Option<Vec<u8>>,
}

/// Holds one document at a time, and the few lines that it looked ahead.
pub(super) struct Documents<R> {
    input: R,
    lines_read: usize,
    /// The last line was over the limit, and its end is still unread.
    inside_line: bool,
    ahead: VecDeque<Document>,
    form: Form,
}

enum Form {
    Unknown,
    Lines,
    Finished,
}

impl<R: BufRead> Iterator for Documents<R> {
    type Item = io::Result<Document>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.form {
            Form::Unknown => self.first().transpose(),
            Form::Lines => self
                .ahead
                .pop_front()
                .map(Ok)
                .or_else(|| self.line().transpose()),
            Form::Finished => None,
        }
    }
}

impl<R: BufRead> Documents<R> {
    pub(super) fn new(input: R) -> Self {
        Self {
            input,
            lines_read: 0,
            inside_line: false,
            ahead: [].into(),
            form: Form::Unknown,
        }
    }

    fn first(&mut self) -> io::Result<Option<Document>> {
        self.form = Form::Lines;
        let Some(first) = self.line()? else {
            return Ok(None);
        };
        let mut text = match &first.json {
            Some(json) if syntax(json).is_err() => json.clone(),
            _ => return Ok(Some(first)),
        };

        // Every line goes into `text` as it is, and those that are not blank into `ahead` too.
        text.push(b'\n');
        let mut at_end = false;
        while self.ahead.len() < LOOK_AHEAD && text.len() <= MAX_BYTES && !at_end {
            let start = text.len();
            at_end = !self.read_line(&mut text)?;
            self.ahead.extend(self.as_document(&text[start..]));
        }
        let may_be_one = syntax(&text)
            .err()
            .is_none_or(|error| error.is_eof() && !at_end);
        let is_object = |json: &Vec<u8>| json.starts_with(b"{") && json.ends_with(b"}");
        if !may_be_one
            && self
                .ahead
                .iter()
                .filter_map(|line| line.json.as_ref())
                .any(is_object)
        {
            return Ok(Some(first));
        }

        self.form = Form::Finished;
        if !at_end {
            let room = (MAX_BYTES + b"\r\n".len() + 1).saturating_sub(text.len());
            self.input
                .by_ref()
                .take(room as u64)
                .read_to_end(&mut text)?;
        }
        let json = (without_line_end(&text).len() <= MAX_BYTES).then_some(text);
        Ok(Some(Document {
            first_line: first.first_line,
            is_line: false,
            json,
        }))
    }

    /// The next line that is not blank.
    fn line(&mut self) -> io::Result<Option<Document>> {
        if std::mem::take(&mut self.inside_line) {
            let mut rest = self.input.by_ref().take(MAX_SKIPPED_MIB << 20);
            rest.skip_until(b'\n')?;
            if rest.limit() == 0 {
                let line = self.lines_read;
                let message = format!("line {line} does not end within {MAX_SKIPPED_MIB} MiB");
                return Err(io::Error::other(message));
            }
        }
        let mut line = Vec::new();
        while self.read_line(&mut line)? {
            if let Some(document) = self.as_document(&line) {
                return Ok(Some(document));
            }
            line.clear();
        }
        Ok(None)
    }

    /// Appends a line, or as much of it as shows that it is too long. False at the end of input.
    fn read_line(&mut self, text: &mut Vec<u8>) -> io::Result<bool> {
        let room = BOM.len() + MAX_BYTES + b"\r\n".len();
        let count = self
            .input
            .by_ref()
            .take(room as u64)
            .read_until(b'\n', text)?;
        self.lines_read += 1;
        self.inside_line = count == room && !text.ends_with(b"\n");
        Ok(count > 0)
    }

    /// The line that was read last, unless it is blank.
    fn as_document(&self, line: &[u8]) -> Option<Document> {
        // Files joined with `cat` have a byte-order mark at the start of each.
        let line = without_line_end(line.strip_prefix(BOM).unwrap_or(line));
        let json = (line.len() <= MAX_BYTES).then(|| line.trim_ascii_end().to_vec());
        let is_blank = json.as_ref().is_some_and(Vec::is_empty);
        (!is_blank).then_some(Document {
            first_line: self.lines_read,
            is_line: true,
            json,
        })
    }
}

fn without_line_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

fn syntax(json: &[u8]) -> serde_json::Result<IgnoredAny> {
    serde_json::from_slice(json)
}
