//! Whether a value stays within what a provider declared (K3, B4).

use crate::invalid::require;
use crate::{
    ApprovalRequest, Capabilities, Configuration, ElicitationRequest, FileChanges, Invalid,
    ItemKind, Payload, Request, Sensitivity, StreamKind, TurnInput,
};

impl Capabilities {
    /// Checks that the mode of a turn is declared (K3).
    pub fn admits_turn(&self, input: &TurnInput) -> Result<(), Invalid> {
        let mode = input.interaction_mode();
        let message = format_args!("the mode {mode} is not declared");
        require(
            self.interaction_modes().contains(&mode),
            "K3",
            &["interactionMode"],
            message,
        )
    }

    /// Checks that every option of an approval, or field of a form, is declared (K3).
    pub fn admits_request(&self, request: &Request) -> Result<(), Invalid> {
        match request {
            Request::Approval(request) => self.admits_approval(request),
            Request::Elicitation(request) => self.admits_form(request),
        }
    }

    /// Checks that output of this kind is declared (K3). Pointers start at the event.
    pub fn admits_payload(&self, payload: &Payload) -> Result<(), Invalid> {
        let plans = |path| require(self.supports_plans(), "K3", path, "plans are not declared");
        let edits = |path| {
            let is_declared = self.file_changes() == FileChanges::Structured;
            require(
                is_declared,
                "K3",
                path,
                "structured file changes are not declared",
            )
        };
        match payload {
            Payload::Delta { stream_kind, .. } => {
                require(
                    self.supports_streaming(),
                    "K3",
                    &["type"],
                    "streaming is not declared",
                )?;
                match stream_kind {
                    StreamKind::PlanText => plans(&["payload", "streamKind"]),
                    StreamKind::FileChangeOutput => edits(&["payload", "streamKind"]),
                    _ => Ok(()),
                }
            }
            Payload::PlanProposed { .. } => plans(&["type"]),
            Payload::RequestOpened(request) => self
                .admits_request(request)
                .map_err(|invalid| invalid.at("request").at("payload")),
            _ => match payload.item().map(|item| item.kind()) {
                Some(ItemKind::Plan) => plans(&["payload", "itemKind"]),
                Some(ItemKind::FileChange) => edits(&["payload", "itemKind"]),
                _ => Ok(()),
            },
        }
    }

    /// Checks that the settings are selectable, few enough and of declared kinds (B4).
    pub fn admits_configuration(&self, configuration: &Configuration) -> Result<(), Invalid> {
        let Configuration::Selected(selected) = configuration else {
            return Ok(());
        };
        let Some(support) = self.configuration() else {
            return Err(Invalid::new("B4", "this provider has no selectable settings").at("kind"));
        };
        let (settings, max) = (selected.settings(), support.max_fields());
        let too_many = format_args!("has more than the {max} settings that are declared");
        require(
            settings.len() <= max as usize,
            "B4",
            &["selections"],
            too_many,
        )?;
        match settings
            .iter()
            .position(|setting| !support.field_kinds().contains(&setting.kind()))
        {
            Some(index) => Err(undeclared("B4")
                .at("fieldKind")
                .at("value")
                .at(index)
                .at("selections")),
            None => Ok(()),
        }
    }

    fn admits_approval(&self, request: &ApprovalRequest) -> Result<(), Invalid> {
        let Some(support) = self.approvals() else {
            return Err(Invalid::new("K3", "approvals are not declared").at("requestKind"));
        };
        match request
            .options()
            .iter()
            .position(|option| !support.admits(option.consequence()))
        {
            Some(index) => Err(undeclared("K3").at("consequence").at(index).at("options")),
            None => Ok(()),
        }
    }

    fn admits_form(&self, request: &ElicitationRequest) -> Result<(), Invalid> {
        let Some(support) = self.elicitation() else {
            return Err(Invalid::new("K3", "forms are not declared").at("requestKind"));
        };
        let max = support.max_fields();
        let too_many = format_args!("has more than the {max} fields that are declared");
        require(
            request.fields().len() <= max as usize,
            "K3",
            &["fields"],
            too_many,
        )?;
        for (index, field) in request.fields().iter().enumerate() {
            let refuse = |key| Err(undeclared("K3").at(key).at(index).at("fields"));
            if !support.field_kinds().contains(&field.kind()) {
                return refuse("kind");
            }
            if field.sensitivity() == Sensitivity::Sensitive && !support.sensitive_fields() {
                return refuse("sensitivity");
            }
        }
        Ok(())
    }
}

fn undeclared(rule: &'static str) -> Invalid {
    Invalid::new(rule, "is not declared in the provider's capabilities")
}
