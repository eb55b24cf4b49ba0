//! What a host says when it opens a session.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sayso_protocol::{
    Binding, BranchSource, Configuration, HostBinding, Limits, Operation, SessionId,
};

use crate::{Clock, HostTools};

/// How to open a session; see [`Provider::open`](crate::Provider::open).
///
/// The working directory must be absolute, with no `.` or `..` in it.
#[must_use]
pub struct Open {
    pub(super) origin: Origin,
    pub(super) working_directory: PathBuf,
    pub(super) session_id: Option<SessionId>,
    pub(super) configuration: Option<Configuration>,
    pub(super) decisions: bool,
    pub(super) limits: Limits,
    pub(super) request_timeout: Option<Duration>,
    pub(super) tools: Option<(HostBinding, Arc<dyn HostTools>)>,
    pub(super) clock: Option<Arc<dyn Clock>>,
}

#[derive(Debug)]
pub(super) enum Origin {
    Create,
    Resume(Binding),
    Branch(BranchSource),
}

impl Open {
    /// A new conversation.
    pub fn create(working_directory: impl Into<PathBuf>) -> Self {
        Self::new(Origin::Create, working_directory.into())
    }

    /// The conversation that an earlier session reported in
    /// [`SessionEvent::Opened`](crate::SessionEvent::Opened).
    pub fn resume(working_directory: impl Into<PathBuf>, binding: Binding) -> Self {
        Self::new(Origin::Resume(binding), working_directory.into())
    }

    /// A new conversation that starts from another's history.
    pub fn branch(working_directory: impl Into<PathBuf>, source: BranchSource) -> Self {
        Self::new(Origin::Branch(source), working_directory.into())
    }

    fn new(origin: Origin, working_directory: PathBuf) -> Self {
        Self {
            origin,
            working_directory,
            session_id: None,
            configuration: None,
            decisions: false,
            limits: Limits::default(),
            request_timeout: None,
            tools: None,
            clock: None,
        }
    }

    /// The host will answer session decisions, such as workspace trust (S2). The adapter must
    /// declare them for this operation.
    pub fn with_decisions(mut self) -> Self {
        self.decisions = true;
        self
    }

    /// The session's id, in place of a random one.
    pub fn with_session_id(mut self, id: SessionId) -> Self {
        self.session_id = Some(id);
        self
    }

    /// The agent's settings, in place of those that it manages itself (B4).
    pub fn with_configuration(mut self, configuration: Configuration) -> Self {
        self.configuration = Some(configuration);
        self
    }

    /// The five limits of S3, in place of their defaults.
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// How long approvals and forms stay open at most. By default they wait as long as the
    /// provider does (X5). Decisions have their limit in [`Limits`].
    pub fn with_request_timeout(mut self, timeout: Duration) -> Self {
        self.request_timeout = Some(timeout);
        self
    }

    /// Lends the agent the tools that `binding` describes, for this one opening (H2, H4).
    pub fn with_host_tools(mut self, binding: HostBinding, tools: impl HostTools) -> Self {
        self.tools = Some((binding, Arc::new(tools)));
        self
    }

    /// The session's source of time.
    pub fn with_clock(mut self, clock: impl Clock) -> Self {
        self.clock = Some(Arc::new(clock));
        self
    }

    /// Whether this creates, resumes or branches.
    pub fn operation(&self) -> Operation {
        match self.origin {
            Origin::Create => Operation::Create,
            Origin::Resume(_) => Operation::Resume,
            Origin::Branch(_) => Operation::Branch,
        }
    }
}

impl fmt::Debug for Open {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Open")
            .field("origin", &self.origin)
            .field("working_directory", &self.working_directory)
            .finish_non_exhaustive()
    }
}
