//! A session's mode and thinking level. ACP has two ways to set a mode, and agents have either or both.

use agent_client_protocol_schema::v1::{
    self as acp, AGENT_METHOD_NAMES as AGENT, SessionConfigOptionCategory as Category,
};
use sayso_runtime::AdapterError;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::connection::Connection;

/// What a session can be set to, and how it is set now.
#[derive(Default)]
pub(super) struct Settings {
    pub(super) modes: Option<acp::SessionModeState>,
    pub(super) options: Vec<acp::SessionConfigOption>,
}

/// One setting that has a list of values.
#[derive(Clone)]
pub(super) struct Selector {
    /// `None` for the mode that `session/set_mode` sets.
    option: Option<acp::SessionConfigId>,
    pub(super) current: String,
    pub(super) values: Vec<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Setting {
    Mode,
    Thinking,
}

impl Settings {
    pub(super) fn get(&self, setting: Setting) -> Option<Selector> {
        match (setting, &self.modes) {
            (Setting::Mode, Some(modes)) => Some(Selector {
                option: None,
                current: modes.current_mode_id.to_string(),
                values: modes
                    .available_modes
                    .iter()
                    .map(|mode| mode.id.to_string())
                    .collect(),
            }),
            (Setting::Mode, None) => self.option(&Category::Mode),
            (Setting::Thinking, _) => self.option(&Category::ThoughtLevel),
        }
    }

    /// Takes in a `session/update`, if it is about a setting.
    pub(super) fn follow(&mut self, update: &Value) {
        match update["sessionUpdate"].as_str() {
            Some("current_mode_update") => {
                if let (Some(modes), Ok(update)) =
                    (&mut self.modes, acp::CurrentModeUpdate::deserialize(update))
                {
                    modes.current_mode_id = update.current_mode_id;
                }
            }
            Some("config_option_update") => {
                if let Ok(update) = acp::ConfigOptionUpdate::deserialize(update) {
                    self.options = update.config_options;
                    if let (Some(mode), Some(modes)) =
                        (self.option(&Category::Mode), &mut self.modes)
                    {
                        modes.current_mode_id = mode.current.into();
                    }
                }
            }
            _ => {}
        }
    }

    fn option(&self, category: &Category) -> Option<Selector> {
        let option = self
            .options
            .iter()
            .find(|option| option.category.as_ref() == Some(category))?;
        let acp::SessionConfigKind::Select(select) = &option.kind else {
            return None;
        };
        let choices: Vec<_> = match &select.options {
            acp::SessionConfigSelectOptions::Ungrouped(choices) => choices.iter().collect(),
            acp::SessionConfigSelectOptions::Grouped(groups) => {
                groups.iter().flat_map(|group| &group.options).collect()
            }
            _ => return None,
        };
        Some(Selector {
            option: Some(option.id.clone()),
            current: select.current_value.to_string(),
            values: choices
                .iter()
                .map(|choice| choice.value.to_string())
                .collect(),
        })
    }
}

/// Gives `setting` this value, or says why the agent does not have it.
pub(super) async fn set(
    connection: &Connection,
    session: &acp::SessionId,
    setting: Setting,
    value: &str,
) -> Result<(), AdapterError> {
    let name = match setting {
        Setting::Mode => "mode",
        Setting::Thinking => "thinking level",
    };
    let cannot =
        |why: &str| AdapterError::new(format!("cannot set the agent's {name} to `{value}`: {why}"));
    let refused = |error: AdapterError| cannot(error.object().message());
    let selector = connection
        .state()
        .settings
        .get(setting)
        .ok_or_else(|| cannot("it has no such setting"))?;
    if selector.current == value {
        return Ok(());
    }
    if !selector.values.iter().any(|known| known == value) {
        return Err(cannot(&format!(
            "it has only {}",
            selector.values.join(", ")
        )));
    }
    if let Some(option) = selector.option {
        let request = acp::SetSessionConfigOptionRequest::new(
            session.clone(),
            option,
            acp::SessionConfigValueId::new(value),
        );
        let answer: acp::SetSessionConfigOptionResponse = connection
            .call(AGENT.session_set_config_option, request)
            .await
            .map_err(refused)?;
        connection.state().settings.options = answer.config_options;
    } else {
        // The answer is empty, so the mode counts as set unless the agent announces another meanwhile.
        let note = |mode: &str| {
            if let Some(modes) = &mut connection.state().settings.modes {
                modes.current_mode_id = acp::SessionModeId::new(mode);
            }
        };
        note(value);
        let request =
            acp::SetSessionModeRequest::new(session.clone(), acp::SessionModeId::new(value));
        let answer = connection
            .call::<IgnoredAny>(AGENT.session_set_mode, request)
            .await;
        answer
            .inspect_err(|_| note(&selector.current))
            .map_err(refused)?;
    }
    match connection.state().settings.get(setting) {
        Some(now) if now.current == value => Ok(()),
        _ => Err(cannot("it agreed, and reports another")),
    }
}
