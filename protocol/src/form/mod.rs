//! Forms that a provider asks a person to fill in (Q3, Q4).

mod answer;

pub use answer::{FieldAnswer, FieldValue, Selection};

use crate::codec::Fixed::Word;
use crate::codec::{Members, unique};
use crate::invalid::require;
use crate::{FieldId, Invalid, Line, NonEmpty, RequestId, Str, Time};

record! {
    /// A provider's request for information (Q3).
    pub struct ElicitationRequest "Q3" + [("requestKind", Word("elicitation"))] {
        /// The provider's id for this request.
        get request_id "requestId": RequestId,
        /// The question.
        get prompt "prompt": NonEmpty<4000>,
        /// What the person fills in.
        list fields "fields": Field [1, 16],
        /// When the request can only be canceled.
        opt expires_at "expiresAt": Time,
    }
}

impl ElicitationRequest {
    /// A form without a deadline.
    pub fn new(
        request_id: RequestId,
        prompt: &str,
        fields: impl IntoIterator<Item = Field>,
    ) -> Result<Self, Invalid> {
        let (prompt, fields) = (NonEmpty::fit(prompt), fields.into_iter().collect());
        Self {
            request_id,
            prompt,
            fields,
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

    /// The field with this id, if the form has it.
    pub fn field(&self, field_id: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.field_id == field_id)
    }
}

record! {
    /// One field of a form (Q3).
    pub struct Field "Q3" {
        /// Unique within the form.
        get field_id "fieldId": FieldId,
        /// What the person can enter.
        get control ..: FieldControl,
        /// The field's name, for people.
        get label "label": NonEmpty<200>,
        /// More about the field.
        opt description "description": Str<2000>,
        /// Whether an answer must include it.
        copy required "required": bool,
        /// Whether its value is a secret.
        copy sensitivity "sensitivity": Sensitivity,
    }
    check: |field| match &field.control {
        FieldControl::MultiSelect { options, allow_other, max_selections } => require(
            *max_selections as usize <= options.len() + usize::from(*allow_other),
            "Q4",
            &["maxSelections"],
            "must not exceed the number of choices",
        ),
        _ => Ok(()),
    };
    in_list: |fields| unique(fields, |field| &field.field_id, &["fieldId"], "Q3");
}

impl Field {
    /// A required, ordinary field.
    pub fn new(field_id: FieldId, label: &str, control: FieldControl) -> Result<Self, Invalid> {
        let (label, sensitivity) = (NonEmpty::fit(label), Sensitivity::Ordinary);
        Self {
            field_id,
            control,
            label,
            description: None,
            required: true,
            sensitivity,
        }
        .checked()
    }

    /// Adds a description.
    pub fn with_description(self, description: &str) -> Self {
        Self {
            description: Some(Str::fit(description)),
            ..self
        }
    }

    /// Sets whether an answer must include the field.
    pub fn with_required(self, required: bool) -> Self {
        Self { required, ..self }
    }

    /// Sets whether its value is a secret.
    pub fn with_sensitivity(self, sensitivity: Sensitivity) -> Self {
        Self {
            sensitivity,
            ..self
        }
    }

    /// The kind of its control.
    pub fn kind(&self) -> FieldKind {
        match self.control {
            FieldControl::Text { .. } => FieldKind::Text,
            FieldControl::SingleSelect { .. } => FieldKind::SingleSelect,
            FieldControl::MultiSelect { .. } => FieldKind::MultiSelect,
            FieldControl::Boolean => FieldKind::Boolean,
            FieldControl::Confirmation { .. } => FieldKind::Confirmation,
        }
    }
}

union! {
    part
    /// What a person can enter in a field (Q4). [`Field::new`] checks the bounds.
    pub enum FieldControl "Q4" by "kind" {
        /// Free text.
        Text {
            /// Whether to offer more than one line.
            multiline "multiline": bool,
            /// The longest answer: 1 to 4,000 UTF-16 units.
            max_length "maxLength": u32 [1, 4000],
        } = "text",
        /// One of some options.
        SingleSelect {
            /// 1 to 100 options, with different values.
            options "options": Vec<SelectOption> [1, 100],
            /// Whether free text may stand in for an option.
            allow_other "allowOther": bool,
        } = "single_select",
        /// Several of some options.
        MultiSelect {
            /// 1 to 100 options, with different values.
            options "options": Vec<SelectOption> [1, 100],
            /// Whether free text may be one of the choices.
            allow_other "allowOther": bool,
            /// How many may be chosen: 1 to 100, and no more than there are choices.
            max_selections "maxSelections": u32 [1, 100],
        } = "multi_select",
        /// Yes or no.
        Boolean = "boolean",
        /// Going ahead, or not.
        Confirmation {
            /// The text of the button.
            confirm_label "confirmLabel": Str<200>,
        } = "confirmation",
    }
}

record! {
    /// One option of a select field (Q4).
    pub struct SelectOption "Q4" {
        /// What an answer names it by.
        get value "value": Line<160>,
        /// Its name, for people.
        get label "label": Str<200>,
        /// More about it.
        opt description "description": Str<2000>,
    }
    in_list: |options| unique(options, |option| &option.value, &["value"], "Q4");
}

impl SelectOption {
    /// An option without a description.
    pub fn new(value: Line<160>, label: &str) -> Self {
        Self {
            value,
            label: Str::fit(label),
            description: None,
        }
    }

    /// Adds a description.
    pub fn with_description(self, description: &str) -> Self {
        Self {
            description: Some(Str::fit(description)),
            ..self
        }
    }
}

words! {
    /// The kinds of field (Q4).
    pub enum FieldKind "Q4" {
        /// Free text.
        Text = "text",
        /// One of some options.
        SingleSelect = "single_select",
        /// Several of some options.
        MultiSelect = "multi_select",
        /// Yes or no.
        Boolean = "boolean",
        /// Going ahead, or not.
        Confirmation = "confirmation",
    }
}

words! {
    /// Whether a field's value is a secret (Q3).
    pub enum Sensitivity "Q3" {
        /// It may be shown and logged.
        Ordinary = "ordinary",
        /// It should be hidden.
        Sensitive = "sensitive",
    }
}
