//! Paging. A page starts from a key, so it costs the same however much is stored.

use serde::Serialize;

use crate::limits::PAGE_ITEMS;

/// Which page of a list to read. The default is the oldest 100 items that the caller may see.
#[derive(Clone, Debug)]
#[must_use]
pub struct Query {
    pub(crate) conversation: Option<String>,
    pub(crate) after: Option<u64>,
    pub(crate) limit: usize,
    pub(crate) newest_first: bool,
}

impl Default for Query {
    fn default() -> Self {
        Self {
            conversation: None,
            after: None,
            limit: 100,
            newest_first: false,
        }
    }
}

impl Query {
    /// Only what belongs to this conversation.
    pub fn in_conversation(self, conversation: &str) -> Self {
        Self {
            conversation: Some(conversation.to_owned()),
            ..self
        }
    }

    /// Goes on from an earlier page's [`next`](Page::next).
    pub fn after(self, cursor: impl Into<Option<u64>>) -> Self {
        Self {
            after: cursor.into(),
            ..self
        }
    }

    /// The most items on the page, kept within 1 to 1,000. A page of large items may have fewer.
    pub fn with_limit(self, limit: usize) -> Self {
        Self {
            limit: limit.clamp(1, PAGE_ITEMS),
            ..self
        }
    }

    /// Reads the list from its end.
    pub fn newest_first(self) -> Self {
        Self {
            newest_first: true,
            ..self
        }
    }
}

/// Part of a list.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Page<T> {
    /// The items.
    pub items: Vec<T>,
    /// Where the list goes on, if it does; see [`Query::after`].
    pub next: Option<u64>,
    /// The inbox's sequence when the page was read. Follow events from here to miss no change.
    pub sequence: u64,
}
