//! JSON text as a tree that borrows its strings and keeps repeated keys.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Number;

use super::Codec;
use crate::{Invalid, PROTOCOL_VERSION, Shown};

/// How deep arrays and objects may nest in one document.
pub(crate) const MAX_DEPTH: usize = 128;

pub(crate) enum Node<'a> {
    Null,
    Bool(bool),
    Number(Number),
    String(Cow<'a, str>),
    Array(Vec<Node<'a>>),
    Object(Vec<(Cow<'a, str>, Node<'a>)>),
    /// A member that a reader has dealt with.
    Taken,
}

impl Node<'_> {
    /// The fault of finding this node in place of something else.
    #[cold]
    pub(crate) fn mismatch(&self, expected: &str) -> Invalid {
        let found = match self {
            Node::Null | Node::Taken => {
                return Invalid::new("W1", format!("must be {expected}, and null is never valid"));
            }
            Node::Bool(_) => "a boolean",
            Node::Number(_) => "a number",
            Node::String(_) => "a string",
            Node::Array(_) => "an array",
            Node::Object(_) => "an object",
        };
        Invalid::general("W1", format!("must be {expected}, but is {found}"))
    }
}

pub(crate) fn from_json<T: Codec>(json: &[u8]) -> Result<T, Invalid> {
    // One check of the whole text is much faster than one for each string.
    let text = simdutf8::compat::from_utf8(json).map_err(|error| {
        stopped(
            Invalid::new("JSON", "not UTF-8"),
            &json[..error.valid_up_to()],
        )
    })?;
    let path = RefCell::default();
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.disable_recursion_limit();
    let parsed = Tree {
        depth: 0,
        path: &path,
    }
    .deserialize(&mut parser);
    match parsed.and_then(|node| parser.end().map(|()| node)) {
        Ok(node) => read_document(node),
        Err(error) => Err(unparsed(text, &error, &path.borrow())),
    }
}

pub(crate) fn deserialize<'de, T: Codec, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
    let node = Tree {
        depth: 0,
        path: &RefCell::default(),
    }
    .deserialize(input)?;
    read_document(node).map_err(de::Error::custom)
}

fn read_document<T: Codec>(node: Node<'_>) -> Result<T, Invalid> {
    // Another version has other rules, so its faults under ours would only mislead.
    if let Node::Object(members) = &node {
        for (key, value) in members {
            match (&**key, value) {
                ("protocolVersion", Node::Number(version)) => check_version(version)?,
                ("protocolVersion", Node::String(text)) => {
                    let text = Shown::line(&text[..text.floor_char_boundary(20)]);
                    let message =
                        format!("must be the number {PROTOCOL_VERSION}, but is \"{text}\"");
                    return Err(Invalid::new("W1", message).at(key));
                }
                _ => {}
            }
        }
    }
    T::read(node)
}

fn check_version(version: &Number) -> Result<(), Invalid> {
    if version.as_f64() == Some(PROTOCOL_VERSION.into()) {
        return Ok(());
    }
    let message =
        format!("this is protocol version {version}; only version {PROTOCOL_VERSION} is supported");
    Err(Invalid::new("W1", message).at("protocolVersion"))
}

/// Explains a parser error. `path` leads from the place of the error up to the root.
#[cold]
fn unparsed(text: &str, error: &serde_json::Error, path: &[String]) -> Invalid {
    #[derive(serde::Deserialize)]
    struct Versioned {
        #[serde(rename = "protocolVersion")]
        version: Number,
    }

    let full = error.to_string();
    let cause = full.split(" at line ").next().unwrap_or(&full);
    let located = |rule, message| path.iter().fold(Invalid::new(rule, message), Invalid::at);
    // serde_json tells these apart by their text alone. Tests pin each one.
    let invalid = match cause {
        "lone leading surrogate in hex escape" | "unexpected end of hex escape" => {
            located("W2", "holds a lone surrogate")
        }
        "number out of range" => located("W1", "is too large a number"),
        _ if error.is_data() => Invalid::new("JSON", cause),
        _ if error.is_eof() => Invalid::new("JSON", "broken JSON: the text ends too soon"),
        _ => Invalid::new("JSON", format!("broken JSON: {cause}")),
    };
    // Skipping members is more lenient than reading them, so the version may still be legible.
    if text.trim_start().starts_with('{')
        && let Ok(Versioned { version }) = serde_json::from_str(text)
        && let Err(other_version) = check_version(&version)
    {
        return other_version;
    }
    let earlier_lines = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1));
    let offset = match error.is_eof() {
        true => text.trim_end().len(),
        false => (earlier_lines.map(str::len).sum::<usize>() + error.column()).saturating_sub(1),
    };
    stopped(
        invalid,
        &text.as_bytes()[..text.floor_char_boundary(offset)],
    )
}

/// Gives a fault the position that follows `before`.
fn stopped(invalid: Invalid, before: &[u8]) -> Invalid {
    let before = String::from_utf8_lossy(before);
    let last_line = before.rsplit('\n').next().unwrap_or_default();
    invalid.stopped_at(
        before.matches('\n').count() + 1,
        last_line.chars().count() + 1,
    )
}

#[derive(Clone, Copy)]
struct Tree<'p> {
    depth: usize,
    /// Filled only while an error unwinds.
    path: &'p RefCell<Vec<String>>,
}

impl Tree<'_> {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == MAX_DEPTH {
            return Err(E::custom(format_args!("nested more than {MAX_DEPTH} deep")));
        }
        Ok(Self {
            depth: self.depth + 1,
            ..self
        })
    }

    #[cold]
    fn failed_in(self, step: &dyn fmt::Display) {
        self.path.borrow_mut().push(step.to_string());
    }
}

impl<'de> DeserializeSeed<'de> for Tree<'_> {
    type Value = Node<'de>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Node<'de>, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Tree<'_> {
    type Value = Node<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Node<'de>, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node<'de>, E> {
        Ok(Node::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node<'de>, E> {
        Ok(Node::Number(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node<'de>, E> {
        Ok(Node::Number(value.into()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Node<'de>, E> {
        Number::from_f64(value)
            .map(Node::Number)
            .ok_or_else(|| E::custom("not a finite number"))
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Node<'de>, E> {
        Ok(Node::String(Cow::Borrowed(value)))
    }

    fn visit_str<E>(self, value: &str) -> Result<Node<'de>, E> {
        Ok(Node::String(Cow::Owned(value.to_owned())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Node<'de>, A::Error> {
        let inner = self.deeper()?;
        let mut items = Vec::new();
        while let Some(item) = input
            .next_element_seed(inner)
            .inspect_err(|_| self.failed_in(&items.len()))?
        {
            items.push(item);
        }
        Ok(Node::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Node<'de>, A::Error> {
        let inner = self.deeper()?;
        let mut members = Vec::new();
        while let Some(key) = input.next_key_seed(inner)? {
            let Node::String(key) = key else {
                return Err(de::Error::custom("a member's name must be a string"));
            };
            let value = input
                .next_value_seed(inner)
                .inspect_err(|_| self.failed_in(&key))?;
            members.push((key, value));
        }
        Ok(Node::Object(members))
    }
}
