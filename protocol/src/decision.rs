//! Whether to trust a workspace (D1 to D13).

use crate::codec::Fixed::{self, True, Word};
use crate::codec::{Members, unique};
use crate::{ChoiceId, Invalid, Line, Para, RequestId, SessionId, Time, WorkspacePath};

record! {
    /// A provider's question about trusting a workspace (D1 to D12).
    pub struct DecisionRequest "D1" + [("kind", Word("decision"))] {
        /// The provider's id for this request.
        get request_id "requestId" "D2": RequestId,
        /// The session that asks.
        get session_id "sessionId" "D2": SessionId,
        /// The question.
        get title "title" "D3": Line<120>,
        /// More about the question.
        opt description "description" "D4": Para<4000>,
        own target "target" "D5": Target,
        /// When the request can no longer be answered.
        get expires_at "expiresAt" "D6": Time,
        /// What the person can answer.
        list choices "choices" "D7": Choice [1, 16],
    }
    max_size: 65_536, "D12";
}

record! {
    struct Target "D5" + [("kind", Word("workspace"))] {
        own path "path": WorkspacePath,
    }
}

impl DecisionRequest {
    /// A request with these choices.
    pub fn new(
        request_id: RequestId,
        session_id: SessionId,
        title: &str,
        path: WorkspacePath,
        expires_at: Time,
        choices: impl IntoIterator<Item = Choice>,
    ) -> Result<Self, Invalid> {
        let (title, target) = (Line::fit(title), Target { path });
        let choices = choices.into_iter().collect();
        Self {
            request_id,
            session_id,
            title,
            description: None,
            target,
            expires_at,
            choices,
        }
        .checked()
    }

    /// The usual request, with the choices `trust` and `decline`.
    pub fn trust(
        request_id: RequestId,
        session_id: SessionId,
        path: WorkspacePath,
        expires_at: Time,
    ) -> Result<Self, Invalid> {
        let choices = [
            Choice::grant(
                ChoiceId::new("trust")?,
                "Trust",
                "Use its own settings from now on.",
            ),
            Choice::decline(
                ChoiceId::new("decline")?,
                "Decline",
                "Go on without its settings.",
            ),
        ];
        Self::new(
            request_id,
            session_id,
            "Trust this workspace?",
            path,
            expires_at,
            choices,
        )
    }

    /// Adds a description.
    pub fn with_description(self, description: &str) -> Result<Self, Invalid> {
        Self {
            description: Some(Para::fit(description)),
            ..self
        }
        .checked()
    }

    /// Replaces the deadline. A longer text can take the request over its size (D12).
    pub fn with_expires_at(self, expires_at: Time) -> Result<Self, Invalid> {
        Self { expires_at, ..self }.checked()
    }

    /// The workspace in question.
    pub fn path(&self) -> &WorkspacePath {
        &self.target.path
    }

    /// The choice with this id, if it is offered.
    pub fn choice(&self, choice_id: &str) -> Option<&Choice> {
        self.choices
            .iter()
            .find(|choice| choice.choice_id == choice_id)
    }
}

record! {
    /// One answer to a decision (D7).
    pub struct Choice "D7" {
        /// Unique within the request.
        get choice_id "choiceId" "D8": ChoiceId,
        /// The text of the button.
        get label "label" "D9": Line<120>,
        /// What choosing it means.
        get description "description" "D10": Para<1000>,
        /// What the provider will do.
        get consequence "consequence" "D11": ChoiceConsequence,
    }
    in_list: |choices| unique(choices, |choice| &choice.choice_id, &["choiceId"], "D8");
}

impl Choice {
    /// A choice that trusts the workspace.
    pub fn grant(choice_id: ChoiceId, label: &str, description: &str) -> Self {
        let (label, description) = (Line::fit(label), Para::fit(description));
        Self {
            choice_id,
            label,
            description,
            consequence: ChoiceConsequence::Grant,
        }
    }

    /// A choice that leaves the workspace's own configuration unused.
    pub fn decline(choice_id: ChoiceId, label: &str, description: &str) -> Self {
        let consequence = ChoiceConsequence::Decline;
        Self {
            consequence,
            ..Self::grant(choice_id, label, description)
        }
    }

    /// Whether this choice trusts the workspace.
    pub fn grants(&self) -> bool {
        self.consequence == ChoiceConsequence::Grant
    }
}

const PERSISTENCE: Fixed = Fixed::Object(&[
    ("kind", Word("provider_managed")),
    ("duration", Word("persistent")),
    ("mayAffectOtherSessions", True),
]);

union! {
    /// What a choice does (D11).
    pub enum ChoiceConsequence "D11" by "kind" {
        /// The provider remembers the workspace as trusted, possibly for other sessions too.
        Grant = "grant" + [("scope", Word("workspace")), ("persistence", PERSISTENCE)],
        /// The workspace's own configuration stays unused.
        Decline = "decline" + [("configuration", Word("remains_gated"))],
    }
}

// The longest id keeps a response far below the 1,024 bytes of D13.
record! {
    /// The answer to a decision, as it travels (D13).
    pub struct DecisionResponse "D13" {
        /// One of the offered choices.
        get choice_id "choiceId": ChoiceId,
    }
}

impl DecisionResponse {
    /// A response that picks this choice.
    pub fn new(choice_id: ChoiceId) -> Self {
        Self { choice_id }
    }
}
