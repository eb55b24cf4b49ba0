//! Starts an agent, and opens its one session in the asking mode.

use std::{
    path::Path,
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
    time::Duration,
};

use agent_client_protocol_schema::{
    ProtocolVersion,
    v1::{self as acp, AGENT_METHOD_NAMES as AGENT},
};
use sayso_runtime::{
    AdapterError, Link, Turn,
    protocol::{InteractionMode, Outcome, RequestId, ThinkingLevel},
};
use tokio::{sync::Mutex, time::timeout};

use super::{
    connection::Connection,
    settings::{self, Setting},
    turn,
};
use crate::Launch;

/// The id that agents give their planning mode.
const PLAN: &str = "plan";

/// One agent process and its session. Dropping it ends the process and all its descendants.
pub struct AcpSession {
    pub(super) connection: Connection,
    pub(super) id: acp::SessionId,
    /// What the session goes back to after a turn that named something else.
    usual_mode: Option<String>,
    usual_thinking: Option<String>,
    planned: AtomicBool,
    thought: AtomicBool,
    requests: AtomicU64,
    /// Held by the running turn.
    busy: Mutex<()>,
    pub(super) grace: Duration,
}

/// Where a session's history comes from.
pub(super) enum Origin {
    New,
    Resume(acp::SessionId),
    Fork(acp::SessionId),
}

impl AcpSession {
    pub(super) async fn open(
        launch: &Launch,
        folder: &Path,
        origin: Origin,
        asking_mode: Option<&str>,
        link: Option<Link>,
    ) -> Result<(Self, acp::InitializeResponse), AdapterError> {
        // Closing waits twice for this long, and has to stay within the host's limit.
        let grace = link.as_ref().map_or(Duration::ZERO, |link| {
            (link.limits().cleanup_timeout() / 8).min(Duration::from_secs(1))
        });
        let connection = Connection::start(launch, folder, link)?;
        let agent = initialize(&connection).await?;
        let id = enter(&connection, &agent.agent_capabilities, folder, origin).await?;
        if let Some(mode) = asking_mode {
            settings::set(&connection, &id, Setting::Mode, mode).await?;
        }
        let current = |setting| {
            connection
                .state()
                .settings
                .get(setting)
                .map(|selector| selector.current)
        };
        let session = Self {
            usual_mode: current(Setting::Mode),
            usual_thinking: current(Setting::Thinking),
            connection,
            id,
            planned: AtomicBool::new(false),
            thought: AtomicBool::new(false),
            requests: AtomicU64::new(1),
            busy: Mutex::new(()),
            grace,
        };
        Ok((session, agent))
    }

    pub(super) fn can_plan(&self) -> bool {
        self.values(Setting::Mode).iter().any(|mode| mode == PLAN)
    }

    /// The levels on offer, each with the agent's name for it.
    pub(super) fn thinking_levels(&self) -> impl Iterator<Item = (ThinkingLevel, String)> {
        self.values(Setting::Thinking)
            .into_iter()
            .filter_map(|value| {
                let word = value.to_lowercase();
                let level = if word == "none" {
                    ThinkingLevel::Off
                } else {
                    word.parse().ok()?
                };
                Some((level, value))
            })
    }

    pub(super) async fn turn(&self, turn: Turn) -> Result<Outcome, AdapterError> {
        let _busy = self.busy.lock().await;
        match self.prepare(&turn).await {
            Ok(()) => turn::run(self, turn).await,
            Err(error) if self.connection.has_failed() => Err(error),
            Err(error) => Ok(Outcome::Failed(error.object().clone())),
        }
    }

    pub(super) fn next_request_id(&self) -> RequestId {
        RequestId::fit(&format!(
            "request-{}",
            self.requests.fetch_add(1, Ordering::Relaxed)
        ))
    }

    pub(super) async fn close(&self) {
        // The turn is cancelled by now. It tells the agent so, and settles its open requests.
        let _ = timeout(self.grace, self.busy.lock()).await;
        self.connection.close(self.grace).await;
    }

    async fn prepare(&self, turn: &Turn) -> Result<(), AdapterError> {
        let plan = (turn.input().interaction_mode() == InteractionMode::Plan).then_some(PLAN);
        self.set_for_turn(
            Setting::Mode,
            plan,
            &self.planned,
            self.usual_mode.as_deref(),
        )
        .await?;
        let named = turn.thinking_level().map(|wanted| {
            let offered = self.thinking_levels().find(|(level, _)| *level == wanted);
            offered.map_or_else(|| wanted.to_string(), |(_, name)| name)
        });
        self.set_for_turn(
            Setting::Thinking,
            named.as_deref(),
            &self.thought,
            self.usual_thinking.as_deref(),
        )
        .await
    }

    /// Only what a turn changed is put back: a mode that the person chose in an answer stays.
    async fn set_for_turn(
        &self,
        setting: Setting,
        named: Option<&str>,
        changed: &AtomicBool,
        usual: Option<&str>,
    ) -> Result<(), AdapterError> {
        if let Some(value) = named.or(usual.filter(|_| changed.load(Ordering::Relaxed))) {
            settings::set(&self.connection, &self.id, setting, value).await?;
            changed.store(named.is_some(), Ordering::Relaxed);
        }
        Ok(())
    }

    fn values(&self, setting: Setting) -> Vec<String> {
        self.connection
            .state()
            .settings
            .get(setting)
            .map(|selector| selector.values)
            .unwrap_or_default()
    }
}

async fn initialize(connection: &Connection) -> Result<acp::InitializeResponse, AdapterError> {
    let forms = acp::ElicitationCapabilities::new().form(acp::ElicitationFormCapabilities::new());
    let request = acp::InitializeRequest::new(ProtocolVersion::V1)
        .client_capabilities(acp::ClientCapabilities::new().elicitation(forms))
        .client_info(acp::Implementation::new("sayso", env!("CARGO_PKG_VERSION")));
    let agent: acp::InitializeResponse = connection.call(AGENT.initialize, request).await?;
    if agent.protocol_version != ProtocolVersion::V1 {
        let version = agent.protocol_version;
        return Err(AdapterError::new(format!(
            "the agent speaks version {version} of ACP, and Sayso speaks version 1"
        )));
    }
    Ok(agent)
}

async fn enter(
    connection: &Connection,
    agent: &acp::AgentCapabilities,
    folder: &Path,
    origin: Origin,
) -> Result<acp::SessionId, AdapterError> {
    // JSON cannot hold any other path.
    let folder = folder
        .to_str()
        .ok_or_else(|| AdapterError::new("the workspace's path is not UTF-8"))?;
    let (id, modes, options) = match origin {
        Origin::New => {
            let made: acp::NewSessionResponse = connection
                .call(AGENT.session_new, acp::NewSessionRequest::new(folder))
                .await?;
            (made.session_id, made.modes, made.config_options)
        }
        Origin::Fork(source) => {
            let request = with_no_servers(acp::ForkSessionRequest::new(source, folder));
            let made: acp::ForkSessionResponse =
                connection.call(AGENT.session_fork, request).await?;
            (made.session_id, made.modes, made.config_options)
        }
        // Loading replays the whole history, which the host has already, so resuming is preferred.
        Origin::Resume(id) => {
            let found: acp::LoadSessionResponse = if agent.session_capabilities.resume.is_some() {
                connection
                    .call(
                        AGENT.session_resume,
                        with_no_servers(acp::ResumeSessionRequest::new(id.clone(), folder)),
                    )
                    .await?
            } else {
                connection
                    .call(
                        AGENT.session_load,
                        acp::LoadSessionRequest::new(id.clone(), folder),
                    )
                    .await?
            };
            (id, found.modes, found.config_options)
        }
    };
    let mut state = connection.state();
    state.session = Some(id.clone());
    state.settings.modes = modes;
    if let Some(options) = options {
        state.settings.options = options;
    }
    Ok(id)
}

/// The list is optional here and required elsewhere, and some agents read it everywhere.
fn with_no_servers(request: impl serde::Serialize) -> serde_json::Value {
    let mut request = serde_json::json!(request);
    request["mcpServers"] = serde_json::json!([]);
    request
}
