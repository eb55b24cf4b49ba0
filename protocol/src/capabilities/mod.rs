//! What a provider can do (K1).

mod admission;

use crate::codec::Fixed::{self, True};
use crate::codec::{Members, UNSUPPORTED, VERSION};
use crate::support::{Offered, canonical};
use crate::{
    ApprovalSupport, ConfigurationSupport, ElicitationSupport, InteractionMode, Invalid, Operation,
    ProviderKey,
};

const TEXT_INPUT: Fixed = Fixed::Object(&[
    ("text", True),
    ("images", UNSUPPORTED),
    ("contentReferences", UNSUPPORTED),
]);

record! {
    /// What a provider can do (K1).
    ///
    /// ```
    /// use sayso_protocol::{ApprovalSupport, Capabilities};
    ///
    /// let capabilities = Capabilities::new("my-agent")?
    ///     .with_streaming()
    ///     .with_approvals(ApprovalSupport::once());
    /// assert!(!capabilities.supports_resume());
    /// # Ok::<(), sayso_protocol::Invalid>(())
    /// ```
    pub struct Capabilities "K1" + [
        VERSION,
        ("input", TEXT_INPUT),
        ("context", Fixed::Object(&[("usage", UNSUPPORTED), ("compaction", UNSUPPORTED)])),
        ("environment", Fixed::Object(&[("instance", UNSUPPORTED), ("session", UNSUPPORTED)])),
        ("operations", UNSUPPORTED),
        ("managedContent", UNSUPPORTED),
        ("integrations", UNSUPPORTED),
        ("collaboration", UNSUPPORTED),
        ("generatedResources", UNSUPPORTED),
        ("authentication", UNSUPPORTED),
    ] {
        /// The provider's name.
        get provider_key "providerKey": ProviderKey,
        own sessions "sessions": Sessions,
        own turns "turns": Turns,
        own requests "requests": Requests,
        own configuration "configuration": Configurable,
        own output "output": Output,
        own version_reporting "versionReporting": bool,
    }
}

record! {
    struct Sessions "K1" + [("create", True)] {
        own resume "resume": bool,
        own branch "branch": Branching,
    }
}

union! {
    enum Branching "K1" by "kind" {
        Unsupported = "unsupported",
        ThroughTurn = "through_turn",
    }
}

record! {
    struct Turns "K1" {
        own interaction_modes "interactionModes": Vec<InteractionMode> [1, 2],
        own interrupt "interrupt": bool,
        own steer "steer": Steering,
    }
}

union! {
    enum Steering "K1" by "kind" {
        Unsupported = "unsupported",
        Supported = "supported" + [("input", TEXT_INPUT)],
    }
}

record! {
    #[derive(Default)]
    struct Requests "K1" {
        own approval "approval": Approvals,
        own elicitation "elicitation": Forms,
    }
}

record! {
    #[derive(Default)]
    struct Approvals "K1" {
        own offered ..: Offered<ApprovalSupport>,
    }
}

record! {
    #[derive(Default)]
    struct Forms "K1" {
        own offered ..: Offered<ElicitationSupport>,
    }
}

union! {
    enum Configurable "K1" by "kind" {
        Managed = "managed",
        Selectable(support ..: ConfigurationSupport) = "selectable",
    }
}

record! {
    #[derive(Default)]
    struct Output "K1" {
        own streaming "streaming": bool,
        own plans "plans": bool,
        own file_changes "fileChanges": FileChanges,
        own artifact_kinds "artifactKinds": Vec<ArtifactKind> [0, 7],
    }
}

impl Capabilities {
    /// The least that a provider can do: create a session and run turns in the default mode.
    pub fn new(provider_key: &str) -> Result<Self, Invalid> {
        let provider_key = ProviderKey::new(provider_key);
        Ok(Self {
            provider_key: provider_key.map_err(|invalid| invalid.under("K1").at("providerKey"))?,
            sessions: Sessions {
                resume: false,
                branch: Branching::Unsupported,
            },
            turns: Turns {
                interaction_modes: vec![InteractionMode::Default],
                interrupt: false,
                steer: Steering::Unsupported,
            },
            requests: Requests::default(),
            configuration: Configurable::Managed,
            output: Output::default(),
            version_reporting: false,
        })
    }

    /// Declares that sessions can be resumed.
    pub fn with_resume(mut self) -> Self {
        self.sessions.resume = true;
        self
    }

    /// Declares that a session can branch from a turn of another.
    pub fn with_branch(mut self) -> Self {
        self.sessions.branch = Branching::ThroughTurn;
        self
    }

    /// Replaces the modes that a turn can have. There must be one at least.
    pub fn with_interaction_modes(
        mut self,
        modes: impl IntoIterator<Item = InteractionMode>,
    ) -> Result<Self, Invalid> {
        let turns = Turns {
            interaction_modes: canonical(modes),
            ..self.turns
        };
        self.turns = turns.checked().map_err(|invalid| invalid.at("turns"))?;
        Ok(self)
    }

    /// Declares that a turn can be interrupted.
    pub fn with_interrupt(mut self) -> Self {
        self.turns.interrupt = true;
        self
    }

    /// Declares that a running turn takes more input.
    pub fn with_steering(mut self) -> Self {
        self.turns.steer = Steering::Supported;
        self
    }

    /// Declares approvals.
    pub fn with_approvals(mut self, support: ApprovalSupport) -> Self {
        self.requests.approval.offered = Offered(Some(support));
        self
    }

    /// Declares forms.
    pub fn with_elicitation(mut self, support: ElicitationSupport) -> Self {
        self.requests.elicitation.offered = Offered(Some(support));
        self
    }

    /// Declares settings that the host can select.
    pub fn with_configuration(self, support: ConfigurationSupport) -> Self {
        Self {
            configuration: Configurable::Selectable(support),
            ..self
        }
    }

    /// Declares deltas.
    pub fn with_streaming(mut self) -> Self {
        self.output.streaming = true;
        self
    }

    /// Declares plans as output.
    pub fn with_plans(mut self) -> Self {
        self.output.plans = true;
        self
    }

    /// Declares how changes to files are reported.
    pub fn with_file_changes(mut self, file_changes: FileChanges) -> Self {
        self.output.file_changes = file_changes;
        self
    }

    /// Replaces the kinds of artifact that the provider makes.
    pub fn with_artifact_kinds(mut self, kinds: impl IntoIterator<Item = ArtifactKind>) -> Self {
        self.output.artifact_kinds = canonical(kinds);
        self
    }

    /// Whether a session can be opened in this way.
    pub fn supports(&self, operation: Operation) -> bool {
        match operation {
            Operation::Create => true,
            Operation::Resume => self.supports_resume(),
            Operation::Branch => self.supports_branch(),
        }
    }

    /// Whether sessions can be resumed.
    pub fn supports_resume(&self) -> bool {
        self.sessions.resume
    }

    /// Whether a session can branch from a turn of another.
    pub fn supports_branch(&self) -> bool {
        self.sessions.branch == Branching::ThroughTurn
    }

    /// The modes that a turn can have.
    pub fn interaction_modes(&self) -> &[InteractionMode] {
        &self.turns.interaction_modes
    }

    /// Whether a turn can be interrupted.
    pub fn supports_interrupt(&self) -> bool {
        self.turns.interrupt
    }

    /// Whether a running turn takes more input.
    pub fn supports_steering(&self) -> bool {
        self.turns.steer == Steering::Supported
    }

    /// The approvals that the provider can ask, if any.
    pub fn approvals(&self) -> Option<&ApprovalSupport> {
        self.requests.approval.offered.0.as_ref()
    }

    /// The forms that the provider can ask, if any.
    pub fn elicitation(&self) -> Option<&ElicitationSupport> {
        self.requests.elicitation.offered.0.as_ref()
    }

    /// The settings that the host can select, if any.
    pub fn configuration(&self) -> Option<&ConfigurationSupport> {
        match &self.configuration {
            Configurable::Managed => None,
            Configurable::Selectable(support) => Some(support),
        }
    }

    /// Whether the provider sends deltas.
    pub fn supports_streaming(&self) -> bool {
        self.output.streaming
    }

    /// Whether the provider sends plans.
    pub fn supports_plans(&self) -> bool {
        self.output.plans
    }

    /// How changes to files are reported.
    pub fn file_changes(&self) -> FileChanges {
        self.output.file_changes
    }

    /// The kinds of artifact that the provider makes.
    pub fn artifact_kinds(&self) -> &[ArtifactKind] {
        &self.output.artifact_kinds
    }
}

words! {
    /// How a provider reports changes to files (K1).
    #[derive(Default)]
    pub enum FileChanges "K1" {
        /// It does not.
        #[default]
        None = "none",
        /// As one diff at the end.
        FinalDiff = "final_diff",
        /// As items and deltas.
        Structured = "structured",
    }
}

words! {
    /// The kinds of artifact (K1).
    pub enum ArtifactKind "K1" {
        /// A plan.
        Plan = "plan",
        /// A diff.
        Diff = "diff",
        /// A file.
        File = "file",
        /// A log.
        Log = "log",
        /// An image.
        Image = "image",
        /// A report.
        Report = "report",
        /// Anything else.
        Other = "other",
    }
}
