//! Who is calling.

use crate::error::{Error, Result};
use crate::limits::check_name;

/// A caller whom the host has authenticated, and their rights. The inbox takes the host's word.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Principal {
    name: String,
    operator: bool,
    chats: bool,
    decides: bool,
}

impl Principal {
    /// Someone who may read, chat and decide in everyone's conversations.
    ///
    /// # Errors
    /// If the name is blank, has control characters or is over 256 bytes.
    pub fn operator(name: &str) -> Result<Self> {
        Ok(Self {
            operator: true,
            decides: true,
            ..Self::user(name)?
        })
    }

    /// Someone who may read and chat in their own conversations, and decide nothing.
    ///
    /// # Errors
    /// As [`Principal::operator`].
    pub fn user(name: &str) -> Result<Self> {
        check_name("a principal's", name)?;
        Ok(Self {
            name: name.to_owned(),
            operator: false,
            chats: true,
            decides: false,
        })
    }

    /// Sets the right to start and change conversations, send messages and cancel runs.
    #[must_use]
    pub fn with_chatting(self, chats: bool) -> Self {
        Self { chats, ..self }
    }

    /// Sets the right to answer questions and revoke grants.
    #[must_use]
    pub fn with_deciding(self, decides: bool) -> Self {
        Self { decides, ..self }
    }

    /// The name under which they own conversations and appear in the audit.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The one owner whose records they see, unless they see everyone's.
    pub(crate) fn scope(&self) -> Option<&str> {
        (!self.operator).then_some(&self.name)
    }

    pub(crate) fn may_read(&self, owner: &str) -> Result<()> {
        require(
            self.operator || self.name == owner,
            "this belongs to someone else",
        )
    }

    pub(crate) fn may_chat(&self, owner: &str) -> Result<()> {
        self.may_read(owner)?;
        require(self.chats, "this principal has no right to chat")
    }

    pub(crate) fn may_decide(&self, owner: &str) -> Result<()> {
        self.may_read(owner)?;
        require(self.decides, "this principal has no right to decide")
    }
}

fn require(granted: bool, refusal: &'static str) -> Result<()> {
    granted.then_some(()).ok_or(Error::Forbidden(refusal))
}
