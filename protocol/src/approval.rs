//! Whether an action may run (Q1, Q2).

use crate::codec::Fixed::{self, Word};
use crate::codec::{Defs, Emit, Member, Members, Reader, Shapes, Sink, unique};
use crate::{Id, Invalid, ItemId, OptionId, RequestId, Text, Time};

record! {
    /// A provider's request to go ahead with an item or a plan (Q1).
    pub struct ApprovalRequest "Q1" + [("requestKind", Word("approval"))] {
        /// The provider's id for this request.
        get request_id "requestId": RequestId,
        /// The question.
        get prompt "prompt": Text<4000>,
        /// What it is about.
        get subject "subject": Subject,
        /// What the person can answer.
        list options "options" "Q2": ApprovalOption [1, 16],
        /// When the request can only be canceled.
        opt expires_at "expiresAt": Time,
    }
}

impl ApprovalRequest {
    /// A request without a deadline.
    pub fn new(
        request_id: RequestId,
        prompt: &str,
        subject: Subject,
        options: impl IntoIterator<Item = ApprovalOption>,
    ) -> Result<Self, Invalid> {
        let (prompt, options) = (Text::fit(prompt), options.into_iter().collect());
        Self {
            request_id,
            prompt,
            subject,
            options,
            expires_at: None,
        }
        .checked()
    }

    /// Sets the deadline.
    pub fn with_expires_at(self, expires_at: Time) -> Self {
        Self {
            expires_at: Some(expires_at),
            ..self
        }
    }

    /// The option with this id, if it is offered.
    pub fn option(&self, option_id: &str) -> Option<&ApprovalOption> {
        self.options
            .iter()
            .find(|option| option.option_id == option_id)
    }
}

record! {
    /// What an approval is about (Q1).
    pub struct Subject "Q1" {
        /// The item or plan.
        get kind ..: SubjectKind,
        /// A short name for it.
        get title "title": Text<120>,
        /// More about it.
        opt description "description": Text<1000>,
    }
}

impl Subject {
    /// A subject without a description.
    pub fn new(kind: SubjectKind, title: &str) -> Self {
        Self {
            kind,
            title: Text::fit(title),
            description: None,
        }
    }

    /// Adds a description.
    pub fn with_description(self, description: &str) -> Self {
        Self {
            description: Some(Text::fit(description)),
            ..self
        }
    }

    /// The item, unless the subject is a plan.
    pub fn item_id(&self) -> Option<&ItemId> {
        use SubjectKind::{Command, FileChange, Other, Plan, Tool};
        match &self.kind {
            Command(id) | FileChange(id) | Tool(id) | Other(id) => Some(id),
            Plan(_) => None,
        }
    }
}

union! {
    /// The item or plan that an approval gates (Q1).
    pub enum SubjectKind "Q1" by "kind" {
        /// An item that runs a command.
        Command(item_id "itemId": ItemId) = "command",
        /// An item that changes files.
        FileChange(item_id "itemId": ItemId) = "file_change",
        /// An item that calls another tool.
        Tool(item_id "itemId": ItemId) = "tool",
        /// Any other item.
        Other(item_id "itemId": ItemId) = "other",
        /// The plan with this artifact id.
        Plan(artifact_id "artifactId": Id) = "plan",
    }
}

record! {
    /// One answer to an approval (Q2).
    pub struct ApprovalOption "Q2" {
        /// Unique within the request.
        get option_id "optionId": OptionId,
        /// The text of the button.
        get label "label": Text<120>,
        /// What choosing it means.
        opt description "description": Text<1000>,
        /// Whether it allows or refuses.
        copy decision "decision": Decision,
        /// How far it reaches.
        get consequence "consequence": Consequence,
    }
    in_list: |options| unique(options, |option| &option.option_id, &["optionId"], "Q2");
}

impl ApprovalOption {
    /// An option without a description.
    pub fn new(
        option_id: OptionId,
        label: &str,
        decision: Decision,
        consequence: Consequence,
    ) -> Self {
        Self {
            option_id,
            label: Text::fit(label),
            description: None,
            decision,
            consequence,
        }
    }

    /// Allows this one action, this one time.
    pub fn allow_once(option_id: OptionId, label: &str) -> Self {
        Self::new(option_id, label, Decision::Approved, Consequence::ONCE)
    }

    /// Refuses this one action, this one time.
    pub fn deny_once(option_id: OptionId, label: &str) -> Self {
        Self::new(option_id, label, Decision::Denied, Consequence::ONCE)
    }

    /// Adds a description.
    pub fn with_description(self, description: &str) -> Self {
        Self {
            description: Some(Text::fit(description)),
            ..self
        }
    }

    /// Whether this option lets the action run.
    pub fn allows(&self) -> bool {
        self.decision == Decision::Approved
    }
}

words! {
    /// Whether an option allows or refuses (Q2).
    pub enum Decision "Q2" {
        /// The action may run.
        Approved = "approved",
        /// It may not.
        Denied = "denied",
    }
}

const UNKNOWN: Fixed = Fixed::Object(&[("kind", Word("unknown"))]);

union! {
    /// How far an option reaches (Q2).
    pub enum Consequence "Q2" by "kind" {
        /// The provider states what it covers, and for how long.
        Scoped {
            /// For how long.
            persistence "persistence": Persistence,
            /// What it covers.
            scope ..: ScopeKind,
        } = "scoped",
        /// The provider remembers the answer, on terms that it cannot state.
        Remembered {
            /// What is known of those terms.
            explanation "explanation": Text<1000>,
        } = "provider_managed_remembrance" + [("duration", UNKNOWN), ("applicability", UNKNOWN)],
    }
}

impl Consequence {
    /// This one action, this one time.
    pub const ONCE: Self = Self::Scoped {
        persistence: Persistence::Once,
        scope: ScopeKind::ExactAction,
    };

    /// An answer that the provider remembers on its own terms.
    pub fn remembered(explanation: &str) -> Self {
        Self::Remembered {
            explanation: Text::fit(explanation),
        }
    }
}

words! {
    /// How long an answer holds (Q2).
    pub enum Persistence "Q2" {
        /// For this request.
        Once = "once",
        /// Until the session ends.
        Session = "session",
        /// In this workspace, beyond the session.
        Workspace = "workspace",
    }
}

words! {
    /// What an answer covers (Q2).
    pub enum ScopeKind "Q2" {
        /// The action as it was shown.
        ExactAction = "exact_action",
        /// Commands that match a pattern.
        CommandPattern = "command_pattern",
        /// A network domain.
        Domain = "domain",
        /// Every call of the tool.
        Tool = "tool",
        /// Every tool of a server.
        Server = "server",
        /// Every edit of a file.
        AllEdits = "all_edits",
    }
}

// Capabilities list a scope as a bare word, while a consequence has `"scope": {"kind": word}`.
record! {
    struct Scope "Q2" {
        own kind "kind": ScopeKind,
    }
}

const SCOPE: Member = Member::new("scope", "Q2");

impl Emit for ScopeKind {
    fn emit(&self, sink: &mut impl Sink) {
        sink.member(SCOPE.key, &Scope { kind: *self });
    }
}

impl Members for ScopeKind {
    fn read_members(reader: &mut Reader<'_>) -> Option<Self> {
        reader.member(&SCOPE).map(|scope: Scope| scope.kind)
    }

    fn describe_members(shapes: &mut Shapes, defs: &mut Defs) {
        shapes.member::<Scope>(&SCOPE, defs);
    }
}
