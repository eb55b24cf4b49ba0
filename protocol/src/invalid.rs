//! Why a value was refused.

use std::fmt;

use crate::Shown;

/// A broken rule: where, which and why.
///
/// A document can break several. This is the first, and [`Invalid::iter`] gives the others too.
#[derive(Clone, PartialEq, Eq)]
pub struct Invalid(Box<Fault>);

#[derive(Clone, PartialEq, Eq)]
struct Fault {
    pointer: String,
    rule: &'static str,
    /// The rule is a general one, which gives way to that of the member holding the value.
    general: bool,
    message: String,
    position: Option<(usize, usize)>,
    others: Vec<Invalid>,
}

/// Keeps the report on a hostile document small.
const MAX_FAULTS: usize = 32;

impl Invalid {
    /// The JSON pointer (RFC 6901) of the offending member, or `""` for the whole value.
    ///
    /// It can quote an unknown member's name, so print it through [`Shown`].
    pub fn pointer(&self) -> &str {
        &self.0.pointer
    }

    /// The id of the broken rule, such as `"D3"`, or `"JSON"` for text that cannot be parsed.
    pub fn rule(&self) -> &'static str {
        self.0.rule
    }

    /// What is wrong, in one line that is safe to print.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The line and column at which parsing stopped, if it did. Both count from 1, the column in
    /// characters.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.0.position
    }

    /// This fault and the others that were found with it, 32 at most.
    pub fn iter(&self) -> impl Iterator<Item = &Invalid> {
        std::iter::once(self).chain(&self.0.others)
    }

    #[cold]
    pub(crate) fn new(rule: &'static str, message: impl Into<String>) -> Self {
        Self(Box::new(Fault {
            pointer: String::new(),
            rule,
            general: false,
            message: message.into(),
            position: None,
            others: Vec::new(),
        }))
    }

    /// A fault of a value that does not know which member holds it.
    #[cold]
    pub(crate) fn general(rule: &'static str, message: impl Into<String>) -> Self {
        let mut invalid = Self::new(rule, message);
        invalid.0.general = true;
        invalid
    }

    /// Moves the faults one level down, into a member or an element.
    pub(crate) fn at(mut self, step: impl fmt::Display) -> Self {
        let step = format!(
            "/{}",
            step.to_string().replace('~', "~0").replace('/', "~1")
        );
        self.each(|fault| fault.pointer.insert_str(0, &step));
        self
    }

    /// Replaces general rules with that of the member.
    pub(crate) fn under(mut self, rule: &'static str) -> Self {
        self.each(|fault| {
            if std::mem::take(&mut fault.general) {
                fault.rule = rule;
            }
        });
        self
    }

    pub(crate) fn stopped_at(mut self, line: usize, column: usize) -> Self {
        self.0.position = Some((line, column));
        self
    }

    fn each(&mut self, change: impl Fn(&mut Fault)) {
        change(&mut self.0);
        self.0
            .others
            .iter_mut()
            .for_each(|other| change(&mut other.0));
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.pointer().is_empty() {
            write!(f, "{}: ", Shown::line(self.pointer()))?;
        }
        f.write_str(self.message())?;
        if let Some((line, column)) = self.position() {
            write!(f, " at line {line}, column {column}")?;
        }
        write!(f, " ({})", self.rule())
    }
}

impl fmt::Debug for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tuple = f.debug_tuple("Invalid");
        for fault in self.iter() {
            tuple.field(&format_args!("{fault}"));
        }
        tuple.finish()
    }
}

impl std::error::Error for Invalid {}

/// The faults found so far in one object or array.
#[derive(Default)]
pub(crate) struct Faults(Option<Invalid>);

impl Faults {
    #[cold]
    pub(crate) fn push(&mut self, mut invalid: Invalid) {
        let Some(first) = &mut self.0 else {
            self.0 = Some(invalid);
            return;
        };
        let others = std::mem::take(&mut invalid.0.others);
        first.0.others.push(invalid);
        first.0.others.extend(others);
        first.0.others.truncate(MAX_FAULTS - 1);
    }

    pub(crate) fn is_full(&self) -> bool {
        self.0
            .as_ref()
            .is_some_and(|first| first.0.others.len() + 1 >= MAX_FAULTS)
    }

    pub(crate) fn finish(self) -> Result<(), Invalid> {
        self.0.map_or(Ok(()), Err)
    }
}

/// Refuses, at `path`, unless the condition holds.
pub(crate) fn require(
    holds: bool,
    rule: &'static str,
    path: &[&str],
    message: impl fmt::Display,
) -> Result<(), Invalid> {
    if holds {
        return Ok(());
    }
    Err(path
        .iter()
        .rfold(Invalid::new(rule, message.to_string()), Invalid::at))
}
