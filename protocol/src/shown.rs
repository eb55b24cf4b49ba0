//! The one way to show untrusted text.

use std::fmt;
use std::ops::RangeInclusive;

use crate::string::{FORMAT, among};

/// Characters, beyond controls, white space and category Cf, that draw nothing: Unicode's other
/// default-ignorable code points, the blank Braille pattern and the object placeholder.
const BLANK: &[RangeInclusive<char>] = &[
    '\u{34f}'..='\u{34f}',
    '\u{115f}'..='\u{1160}',
    '\u{17b4}'..='\u{17b5}',
    '\u{180b}'..='\u{180f}',
    '\u{2065}'..='\u{2065}',
    '\u{2800}'..='\u{2800}',
    '\u{3164}'..='\u{3164}',
    '\u{fe00}'..='\u{fe0f}',
    '\u{ffa0}'..='\u{ffa0}',
    '\u{fff0}'..='\u{ffff}',
    '\u{e0000}'..='\u{e0fff}',
];

/// What ordinary writing needs: typographic spaces, the joiners of Persian, Indic scripts and
/// emoji, and the choice between an emoji and its plain form. None moves or conceals other text.
const IN_PROSE: &[RangeInclusive<char>] = &[
    '\t'..='\n',
    '\u{a0}'..='\u{a0}',
    '\u{2000}'..='\u{200a}',
    '\u{200c}'..='\u{200d}',
    '\u{202f}'..='\u{202f}',
    '\u{3000}'..='\u{3000}',
    '\u{fe0e}'..='\u{fe0f}',
];

/// Displays text so that a person sees all of it and a terminal obeys none of it.
///
/// Control, bidirectional, zero-width and other invisible characters appear as `<U+XXXX>`. The form
/// has no backslash, so that a real line break cannot pass for the harmless `\n` of a command.
/// Markup is left alone: HTML still needs its own escaping afterwards.
///
/// ```
/// use sayso_protocol::Shown;
///
/// assert_eq!(Shown::line("ls\r\u{202e}fr- mr").to_string(), "ls<U+000D><U+202E>fr- mr");
/// assert_eq!(Shown::block("a\nb\x1b[2J").to_string(), "a\nb<U+001B>[2J");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Shown<'a> {
    text: &'a str,
    kept: &'static [RangeInclusive<char>],
    is_json: bool,
}

impl<'a> Shown<'a> {
    /// Shows the text on one line.
    pub fn line(text: &'a str) -> Self {
        Self {
            text,
            kept: &[],
            is_json: false,
        }
    }

    /// Shows the text with its line feeds.
    pub fn block(text: &'a str) -> Self {
        Self {
            kept: &['\n'..='\n'],
            ..Self::line(text)
        }
    }

    /// Shows sentences, such as an agent's answer, with their tabs, typographic spaces, joiners
    /// and emoji. Not for what a person decides on, where every character counts.
    ///
    /// ```
    /// use sayso_protocol::Shown;
    ///
    /// assert_eq!(Shown::prose("⚠\u{fe0f}\u{202e}").to_string(), "⚠\u{fe0f}<U+202E>");
    /// ```
    pub fn prose(text: &'a str) -> Self {
        Self {
            kept: IN_PROSE,
            ..Self::line(text)
        }
    }

    /// Shows JSON as `serde_json` writes it. Hidden characters become JSON's own escapes, so a
    /// program still reads the same value.
    ///
    /// ```
    /// use sayso_protocol::Shown;
    ///
    /// assert_eq!(Shown::json("[\"\u{9b}\u{e0041}\"]").to_string(), r#"["\u009b\udb40\udc41"]"#);
    /// ```
    pub fn json(text: &'a str) -> Self {
        Self {
            is_json: true,
            ..Self::block(text)
        }
    }

    fn escapes(&self, c: char) -> bool {
        match c {
            ' '..='~' | char::REPLACEMENT_CHARACTER => false,
            _ if among(self.kept, c) => false,
            _ => c.is_control() || c.is_whitespace() || among(FORMAT, c) || among(BLANK, c),
        }
    }

    fn write(&self, out: &mut impl fmt::Write) -> fmt::Result {
        let mut written = 0;
        for (index, c) in self.text.char_indices().filter(|&(_, c)| self.escapes(c)) {
            out.write_str(&self.text[written..index])?;
            if self.is_json {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    write!(out, "\\u{unit:04x}")?;
                }
            } else {
                write!(out, "<U+{:04X}>", u32::from(c))?;
            }
            written = index + c.len_utf8();
        }
        out.write_str(&self.text[written..])
    }
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.width().is_none() && f.precision().is_none() {
            return self.write(f);
        }
        let mut shown = String::new();
        self.write(&mut shown)?;
        f.pad(&shown)
    }
}
