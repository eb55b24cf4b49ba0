//! Takes the members of an object one by one, and keeps the faults.

use std::borrow::Cow;

use super::scalar::{integer, read_word};
use super::{Codec, Fixed, Member, Node, Tagged};
use crate::Invalid;
use crate::invalid::Faults;

pub(crate) struct Reader<'a> {
    members: Vec<(Cow<'a, str>, Node<'a>)>,
    faults: Faults,
    /// A bad tag leaves it open which members belong here.
    variant_unknown: bool,
}

/// Reads an object, and refuses the members that `read` leaves behind.
pub(crate) fn read_object<'a, T>(
    node: Node<'a>,
    read: impl FnOnce(&mut Reader<'a>) -> Option<T>,
) -> Result<T, Invalid> {
    let Node::Object(members) = node else {
        return Err(node.mismatch("an object"));
    };
    let mut reader = Reader {
        members,
        faults: Faults::default(),
        variant_unknown: false,
    };
    let value = read(&mut reader);
    reader.finish()?;
    Ok(value.expect("a reader that gives no value leaves a fault"))
}

pub(crate) fn read_tagged<T: Tagged>(reader: &mut Reader<'_>) -> Option<T> {
    let tag = reader.tag(&T::TAG, T::TAGS)?;
    match T::CONTENT {
        None => T::read_variant(tag, reader),
        Some(key) => reader.required(&Member::new(key, T::TAG.rule), |content| {
            read_object(content, |reader| T::read_variant(tag, reader))
        }),
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn member<T: Codec>(&mut self, member: &Member) -> Option<T> {
        let found = self.take(member.key).map(|node| {
            node.or_else(|| member.default.map(|default| Node::Number(default.into())))
        });
        let result = found.and_then(|node| match node {
            Some(node) => check_bounds(&node, member).and_then(|()| T::read(node)),
            None => T::absent().ok_or_else(missing),
        });
        self.keep(result.map_err(|invalid| member.blame(invalid)))
    }

    pub(crate) fn fixed(&mut self, rule: &'static str, members: &[(&'static str, Fixed)]) {
        for (key, fixed) in members {
            self.required(&Member::new(key, rule), |node| fixed.expect(node, rule));
        }
    }

    pub(crate) fn tag(&mut self, member: &Member, tags: &[&'static str]) -> Option<&'static str> {
        let index = self.required(member, |node| read_word(&node, tags));
        self.variant_unknown |= index.is_none();
        index.map(|index| tags[index])
    }

    /// Looks at a tag that the variant will read for itself.
    pub(crate) fn peek(&self, key: &str) -> Option<&str> {
        match self.members.iter().find(|(name, _)| name == key) {
            Some((_, Node::String(text))) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn keep<T>(&mut self, result: Result<T, Invalid>) -> Option<T> {
        result.map_err(|invalid| self.faults.push(invalid)).ok()
    }

    fn required<T>(
        &mut self,
        member: &Member,
        read: impl FnOnce(Node<'a>) -> Result<T, Invalid>,
    ) -> Option<T> {
        let result = self
            .take(member.key)
            .and_then(|node| read(node.ok_or_else(missing)?));
        self.keep(result.map_err(|invalid| member.blame(invalid)))
    }

    fn take(&mut self, key: &str) -> Result<Option<Node<'a>>, Invalid> {
        let mut found = None;
        let mut repeated = false;
        for (_, node) in self.members.iter_mut().filter(|(name, _)| name == key) {
            repeated |= found
                .replace(std::mem::replace(node, Node::Taken))
                .is_some();
        }
        if repeated {
            Err(repeated_key())
        } else {
            Ok(found)
        }
    }

    fn finish(mut self) -> Result<(), Invalid> {
        for (key, node) in &self.members {
            if self.variant_unknown || self.faults.is_full() {
                break;
            }
            if !matches!(node, Node::Taken) {
                self.faults
                    .push(Invalid::new("W1", "is not a known member").at(key));
            }
        }
        self.faults.finish()
    }
}

fn check_bounds(node: &Node<'_>, member: &Member) -> Result<(), Invalid> {
    match node {
        Node::Array(items) => member.check_count(items.len()),
        Node::Number(_) if member.bounds.is_some() => {
            integer(node).map_or(Ok(()), |value| member.check_range(value.into()))
        }
        _ => Ok(()),
    }
}

fn missing() -> Invalid {
    Invalid::general("W1", "is missing")
}

pub(super) fn repeated_key() -> Invalid {
    Invalid::new("W1", "is a repeated key")
}
