//! Walks the members of an object, to print them or to add up their size.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{Fixed, Measure, Scale, Tagged};
use crate::Invalid;
use crate::string::sum_bytes;

pub(crate) trait Emit {
    fn emit(&self, sink: &mut impl Sink);
}

pub(crate) trait Sink {
    fn present(&mut self, key: &'static str, value: &impl Measure);

    fn member(&mut self, key: &'static str, value: &impl Measure) {
        if !value.is_absent() {
            self.present(key, value);
        }
    }

    fn fixed(&mut self, members: &[(&'static str, Fixed)]) {
        members
            .iter()
            .for_each(|(key, value)| self.present(key, value));
    }
}

pub(crate) fn emit_tagged<T: Tagged>(value: &T, sink: &mut impl Sink) {
    struct Variant<'a, T>(&'a T);

    impl<T: Tagged> Emit for Variant<'_, T> {
        fn emit(&self, sink: &mut impl Sink) {
            self.0.emit_variant(sink);
        }
    }

    sink.present(T::TAG.key, &Fixed::Word(value.tag()));
    match T::CONTENT {
        None => value.emit_variant(sink),
        Some(key) => sink.present(key, &Object(&Variant(value))),
    }
}

/// Members, with braces around them.
pub(crate) struct Object<'a, T>(pub(crate) &'a T);

impl<T: Emit> Serialize for Object<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut printer = Printer {
            map: serializer.serialize_map(None)?,
            result: Ok(()),
        };
        self.0.emit(&mut printer);
        printer.result?;
        printer.map.end()
    }
}

impl<T: Emit> Measure for Object<'_, T> {
    fn measure(&self, scale: Scale) -> usize {
        let mut tally = Tally { scale, bytes: 0 };
        self.0.emit(&mut tally);
        // The last member's comma stands for the closing brace.
        1 + tally.bytes.max(1)
    }
}

struct Printer<M: SerializeMap> {
    map: M,
    result: Result<(), M::Error>,
}

impl<M: SerializeMap> Sink for Printer<M> {
    fn present(&mut self, key: &'static str, value: &impl Measure) {
        if self.result.is_ok() {
            self.result = self.map.serialize_entry(key, value);
        }
    }
}

struct Tally {
    scale: Scale,
    bytes: usize,
}

impl Sink for Tally {
    fn present(&mut self, key: &'static str, value: &impl Measure) {
        self.bytes += key.len() + r#""":,"#.len() + value.measure(self.scale);
    }
}

pub(crate) fn string_size(text: &str, scale: Scale) -> usize {
    let is_escaped = |b| (b < 0x20) | (b == b'"') | (b == b'\\');
    let is_hex_escaped = |b| (b < 0x20) & !matches!(b, 0x08..=0x0a | 0x0c | 0x0d);
    let extra = match scale {
        Scale::Ceiling => 5 * text.len(),
        Scale::Exact => match sum_bytes(text, |b| is_escaped(b).into()) {
            0 => 0,
            escapes => escapes + 4 * sum_bytes(text, |b| is_hex_escaped(b).into()),
        },
    };
    text.len() + extra + 2
}

pub(crate) fn within_size(
    value: &impl Measure,
    limit: usize,
    rule: &'static str,
) -> Result<(), Invalid> {
    if value.measure(Scale::Ceiling) <= limit {
        return Ok(());
    }
    match value.measure(Scale::Exact) {
        size if size <= limit => Ok(()),
        size => Err(Invalid::new(
            rule,
            format!("must be at most {limit} bytes as compact JSON, but is {size}"),
        )),
    }
}
