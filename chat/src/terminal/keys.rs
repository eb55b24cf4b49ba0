//! Turns a terminal's bytes into keys, and knows whether one has begun and not yet ended.

use std::time::{Duration, Instant};

use crate::MAX_MESSAGE;

const PASTE_END: &[u8] = b"\x1b[201~";
/// An escape sequence that has no end after this long was a key of its own, such as Esc.
const SEQUENCE_TIME: Duration = Duration::from_millis(500);
const SEQUENCE_BYTES: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Key {
    Char(char),
    Paste(String),
    OverlongPaste,
    Enter,
    NewLine,
    Tab,
    Backspace,
    Delete,
    Left,
    Right,
    WordLeft,
    WordRight,
    Up,
    Down,
    Home,
    End,
    CutWord,
    CutToStart,
    CutToEnd,
    Interrupt,
    EndOfInput,
    Suspend,
    Repaint,
    Other,
    /// No key: the terminal's answer to a status query.
    Report,
}

#[derive(Default)]
pub(crate) struct Keys {
    begun: Vec<u8>,
    paste: Option<Vec<u8>>,
    overlong: bool,
    fed: Option<Instant>,
}

impl Keys {
    pub(crate) fn feed(&mut self, bytes: &[u8], now: Instant) -> Vec<Key> {
        if !self.is_midway(now) {
            self.begun.clear();
        }
        self.fed = Some(now);
        // The way out of a paste whose end was lost.
        if bytes == b"\x03" {
            (self.paste, self.overlong) = (None, false);
        }
        bytes.iter().filter_map(|&byte| self.take(byte)).collect()
    }

    /// Whether a key or a paste has begun, so that bytes yet to come are older than they seem.
    pub(crate) fn is_midway(&self, now: Instant) -> bool {
        let is_recent = self.fed.is_some_and(|fed| now < fed + SEQUENCE_TIME);
        self.paste.is_some() || (!self.begun.is_empty() && is_recent)
    }

    fn take(&mut self, byte: u8) -> Option<Key> {
        if let Some(paste) = &mut self.paste {
            paste.push(byte);
            if let Some(text) = paste.strip_suffix(PASTE_END) {
                let text = String::from_utf8_lossy(text)
                    .replace("\r\n", "\n")
                    .replace('\r', "\n");
                self.paste = None;
                return Some(if std::mem::take(&mut self.overlong) {
                    Key::OverlongPaste
                } else {
                    Key::Paste(text)
                });
            }
            if paste.len() >= MAX_MESSAGE + PASTE_END.len() {
                paste.drain(..MAX_MESSAGE);
                self.overlong = true;
            }
            return None;
        }
        // A sequence that breaks off must not swallow the key after it.
        let breaks_off = match self.begun[..] {
            [] => false,
            [0x1b] => !matches!(byte, b'\r' | b'\n' | 0x08 | 0x20..=0x7f),
            [0x1b, ..] => !matches!(byte, 0x20..=0x7e),
            _ => !matches!(byte, 0x80..=0xbf),
        };
        if breaks_off {
            self.begun.clear();
        }
        self.begun.push(byte);
        let key = decode(&self.begun)?;
        if self.begun == b"\x1b[200~" {
            self.paste = Some(Vec::new());
        }
        self.begun.clear();
        Some(key)
    }
}

/// `None` if the bytes are only the start of a key.
fn decode(bytes: &[u8]) -> Option<Key> {
    Some(match bytes {
        // What was typed before the terminal became raw has a line feed for Enter.
        b"\r" | b"\n" => Key::Enter,
        b"\x1b\r" | b"\x1b\n" => Key::NewLine,
        b"\t" => Key::Tab,
        b"\x7f" | b"\x08" => Key::Backspace,
        b"\x1b[3~" => Key::Delete,
        b"\x02" | b"\x1b[D" | b"\x1bOD" => Key::Left,
        b"\x06" | b"\x1b[C" | b"\x1bOC" => Key::Right,
        b"\x1bb" | b"\x1b[1;5D" | b"\x1b[1;3D" => Key::WordLeft,
        b"\x1bf" | b"\x1b[1;5C" | b"\x1b[1;3C" => Key::WordRight,
        b"\x10" | b"\x1b[A" | b"\x1bOA" => Key::Up,
        b"\x0e" | b"\x1b[B" | b"\x1bOB" => Key::Down,
        b"\x01" | b"\x1b[H" | b"\x1bOH" | b"\x1b[1~" | b"\x1b[7~" => Key::Home,
        b"\x05" | b"\x1b[F" | b"\x1bOF" | b"\x1b[4~" | b"\x1b[8~" => Key::End,
        b"\x17" | b"\x1b\x7f" | b"\x1b\x08" => Key::CutWord,
        b"\x15" => Key::CutToStart,
        b"\x0b" => Key::CutToEnd,
        b"\x03" => Key::Interrupt,
        b"\x04" => Key::EndOfInput,
        b"\x1a" => Key::Suspend,
        b"\x0c" => Key::Repaint,
        b"\x1b[0n" => Key::Report,
        b"\x1b" | b"\x1b[" | b"\x1bO" => return None,
        [0x1b, b'[', .., 0x20..=0x3f] if bytes.len() < SEQUENCE_BYTES => return None,
        [0x00..=0x1f, ..] => Key::Other,
        _ => match str::from_utf8(bytes) {
            Ok(text) => Key::Char(text.chars().next()?),
            Err(error) => error.error_len().map(|_| Key::Other)?,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_the_same_wherever_a_read_ends() {
        let (bytes, now) = (
            "é\x1b[1;5D\x1b[200~y\r\nz\x1b[201~\x1b[99z\r".as_bytes(),
            Instant::now(),
        );
        for split in 0..bytes.len() {
            let mut keys = Keys::default();
            let read = [
                keys.feed(&bytes[..split], now),
                keys.feed(&bytes[split..], now),
            ]
            .concat();
            let pasted = Key::Paste("y\nz".into());
            assert_eq!(
                read,
                [
                    Key::Char('é'),
                    Key::WordLeft,
                    Key::Other,
                    pasted,
                    Key::Other,
                    Key::Enter
                ]
            );
        }
    }

    #[test]
    fn a_paste_is_midway_until_its_end_or_ctrl_c() {
        let (mut keys, now) = (Keys::default(), Instant::now());
        keys.feed(b"\x1b[200~y\r", now);
        assert!(keys.is_midway(now + Duration::from_secs(60)));
        assert_eq!(keys.feed(b"\x03", now), [Key::Interrupt]);
        assert!(!keys.is_midway(now));
    }

    #[test]
    fn an_overlong_paste_is_refused_whole() {
        for (size, fits) in [
            (MAX_MESSAGE, true),
            (MAX_MESSAGE + 1, false),
            (3 * MAX_MESSAGE, false),
        ] {
            let text = "\n".repeat(size);
            let keys = Keys::default().feed(
                format!("\x1b[200~{text}\x1b[201~").as_bytes(),
                Instant::now(),
            );
            assert!(
                keys[1..]
                    == [if fits {
                        Key::Paste(text)
                    } else {
                        Key::OverlongPaste
                    }]
            );
        }
    }

    #[test]
    fn a_broken_sequence_does_not_swallow_the_next_key() {
        let (mut keys, now) = (Keys::default(), Instant::now());
        assert_eq!(
            keys.feed(b"\xc3a\x1b[1\x03\x1b", now),
            [Key::Char('a'), Key::Interrupt]
        );
        assert_eq!(keys.feed(b"b", now + SEQUENCE_TIME), [Key::Char('b')]);
    }
}
