//! What an adapter says that it can do.

use sayso_protocol::{Capabilities, HostBindingSupport, InteractionSupport, ThinkingLevel};

use crate::Breach;
use crate::error::INVALID_INTERACTION;

/// An adapter's version 11 capabilities, and what it supports beside them.
#[derive(Clone, Debug)]
pub struct Declaration {
    capabilities: Capabilities,
    decisions: InteractionSupport,
    host_binding: HostBindingSupport,
    concurrent_requests: bool,
    denial_reasons: bool,
    thinking_levels: Vec<ThinkingLevel>,
}

impl Declaration {
    /// These capabilities and nothing more.
    pub fn new(capabilities: Capabilities) -> Self {
        Self {
            capabilities,
            decisions: InteractionSupport::default(),
            host_binding: HostBindingSupport::default(),
            concurrent_requests: false,
            denial_reasons: false,
            thinking_levels: Vec::new(),
        }
    }

    /// The adapter offers session decisions, such as workspace trust (S1).
    #[must_use]
    pub fn with_decisions(mut self, support: InteractionSupport) -> Self {
        self.decisions = support;
        self
    }

    /// The adapter lets its agent call the host's tools (H1).
    #[must_use]
    pub fn with_host_binding(mut self, support: HostBindingSupport) -> Self {
        self.host_binding = support;
        self
    }

    /// Several requests of a turn may be pending, and take their answers in any order (X1).
    #[must_use]
    pub fn with_concurrent_requests(mut self) -> Self {
        self.concurrent_requests = true;
        self
    }

    /// The reason given with a denial reaches the model (X3).
    #[must_use]
    pub fn with_denial_reasons(mut self) -> Self {
        self.denial_reasons = true;
        self
    }

    /// A turn may name one of these thinking levels (X4).
    #[must_use]
    pub fn with_thinking_levels(mut self, levels: impl IntoIterator<Item = ThinkingLevel>) -> Self {
        self.thinking_levels = levels.into_iter().collect();
        self
    }

    /// The version 11 capabilities.
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// The openings in which the adapter offers decisions.
    pub fn decisions(&self) -> &InteractionSupport {
        &self.decisions
    }

    /// How the adapter takes host tools, if it does.
    pub fn host_binding(&self) -> &HostBindingSupport {
        &self.host_binding
    }

    /// Whether several requests of a turn may be pending at once.
    pub fn concurrent_requests(&self) -> bool {
        self.concurrent_requests
    }

    /// Whether a denial's reason reaches the model.
    pub fn denial_reasons(&self) -> bool {
        self.denial_reasons
    }

    /// The thinking levels that a turn may name.
    pub fn thinking_levels(&self) -> &[ThinkingLevel] {
        &self.thinking_levels
    }

    pub(crate) fn check(&self) -> Result<(), Breach> {
        let backed = self.decisions.check_backed_by(&self.capabilities);
        backed.map_err(|invalid| Breach::coded("S1", INVALID_INTERACTION, invalid.to_string()))
    }
}
