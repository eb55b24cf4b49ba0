//! How a session begins and ends (B1, B2, C1).

use crate::codec::Members;
use crate::invalid::require;
use crate::{Configuration, Invalid, Ref, SessionId, TurnId};

record! {
    /// What a provider needs to find a conversation again (B1). It is compared whole.
    pub struct Binding "B1" {
        /// The provider's name for the conversation.
        get conversation_id "conversationId": Ref,
        /// A place in its history.
        opt history_anchor "historyAnchor": Ref,
    }
}

impl Binding {
    /// A binding without an anchor.
    pub fn new(conversation_id: Ref) -> Self {
        Self {
            conversation_id,
            history_anchor: None,
        }
    }

    /// Adds a place in the history.
    pub fn with_history_anchor(self, history_anchor: Ref) -> Self {
        Self {
            history_anchor: Some(history_anchor),
            ..self
        }
    }
}

record! {
    /// What a session is opened with (B2).
    pub struct OpenInput "B2" {
        own start ..: Start,
        /// The host's id for the session.
        get session_id "sessionId": SessionId,
        /// Its settings.
        get configuration "configuration": Configuration,
    }
    check: |input| require(
        input.source().is_none_or(|source| source.session_id != input.session_id),
        "B2",
        &["source", "sessionId"],
        "must be another session",
    );
}

union! {
    part
    enum Start "B2" by "operation" {
        Create = "create",
        Resume(binding "binding": Binding) = "resume",
        Branch(source "source": BranchSource) = "branch",
    }
}

impl OpenInput {
    /// Starts a new conversation.
    pub fn create(session_id: SessionId, configuration: Configuration) -> Self {
        Self {
            start: Start::Create,
            session_id,
            configuration,
        }
    }

    /// Continues a conversation.
    pub fn resume(session_id: SessionId, configuration: Configuration, binding: Binding) -> Self {
        Self {
            start: Start::Resume(binding),
            session_id,
            configuration,
        }
    }

    /// Starts a new conversation from a turn of another session.
    pub fn branch(
        session_id: SessionId,
        configuration: Configuration,
        source: BranchSource,
    ) -> Result<Self, Invalid> {
        Self {
            start: Start::Branch(source),
            session_id,
            configuration,
        }
        .checked()
    }

    /// The way in which the session is opened.
    pub fn operation(&self) -> Operation {
        match self.start {
            Start::Create => Operation::Create,
            Start::Resume(_) => Operation::Resume,
            Start::Branch(_) => Operation::Branch,
        }
    }

    /// The conversation to continue, when resuming.
    pub fn binding(&self) -> Option<&Binding> {
        match &self.start {
            Start::Resume(binding) => Some(binding),
            _ => None,
        }
    }

    /// Where to start from, when branching.
    pub fn source(&self) -> Option<&BranchSource> {
        match &self.start {
            Start::Branch(source) => Some(source),
            _ => None,
        }
    }
}

record! {
    /// The turn that a branch starts from (B2).
    pub struct BranchSource "B2" {
        /// The session that had the turn.
        get session_id "sessionId": SessionId,
        /// That session's binding.
        get binding "binding": Binding,
        own through_turn "throughTurn": ThroughTurn,
    }
}

record! {
    struct ThroughTurn "B2" {
        own turn_id "turnId": TurnId,
        own history_anchor "historyAnchor": Ref,
    }
}

impl BranchSource {
    /// The history of a session up to the end of one turn.
    pub fn new(
        session_id: SessionId,
        binding: Binding,
        turn_id: TurnId,
        history_anchor: Ref,
    ) -> Self {
        Self {
            session_id,
            binding,
            through_turn: ThroughTurn {
                turn_id,
                history_anchor,
            },
        }
    }

    /// The last turn that the branch keeps.
    pub fn turn_id(&self) -> &TurnId {
        &self.through_turn.turn_id
    }

    /// The provider's name for the end of that turn.
    pub fn history_anchor(&self) -> &Ref {
        &self.through_turn.history_anchor
    }
}

words! {
    /// The ways to open a session (B2).
    pub enum Operation "B2" {
        /// Start a new conversation.
        Create = "create",
        /// Continue one.
        Resume = "resume",
        /// Start a new one from a turn of another.
        Branch = "branch",
    }
}

words! {
    /// Why a session closes (C1).
    pub enum CloseReason "C1" {
        /// Nobody was using it.
        Idle = "idle",
        /// The host is stopping.
        Shutdown = "shutdown",
        /// Another session takes its place.
        Replaced = "replaced",
        /// The provider's session broke the contract as it opened.
        ContractRejected = "contract_rejected",
        /// A fault.
        Error = "error",
        /// Anything else.
        Other = "other",
    }
}
