//! A form's fields and answers, ready to display.

use sayso_inbox::protocol::{
    Field, FieldAnswer, FieldControl, FieldValue, SelectOption, Selection, Sensitivity,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::{block, line};

/// One field of a form. `id` and an option's `value` are raw, for the answer.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub(super) struct ShownField {
    id: String,
    /// `text`, `single_select`, `multi_select`, `boolean` or `confirmation`.
    kind: String,
    label: String,
    description: Option<String>,
    required: bool,
    sensitive: bool,
    multiline: bool,
    max_length: Option<u32>,
    options: Vec<ShownValue>,
    allow_other: bool,
    max_selections: Option<u32>,
    confirm_label: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
struct ShownValue {
    value: String,
    label: String,
    description: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(super) struct ShownAnswer {
    label: String,
    value: String,
}

impl From<&Field> for ShownField {
    fn from(field: &Field) -> Self {
        let mut shown = Self {
            id: field.field_id().to_string(),
            kind: field.kind().to_string(),
            label: line(field.label()),
            description: field.description().map(|text| block(text)),
            required: field.required(),
            sensitive: field.sensitivity() == Sensitivity::Sensitive,
            options: options(field).iter().map(ShownValue::from).collect(),
            ..Self::default()
        };
        match field.control() {
            FieldControl::Text {
                multiline,
                max_length,
            } => {
                (shown.multiline, shown.max_length) = (*multiline, Some(*max_length));
            }
            FieldControl::SingleSelect { allow_other, .. } => shown.allow_other = *allow_other,
            FieldControl::MultiSelect {
                allow_other,
                max_selections,
                ..
            } => {
                (shown.allow_other, shown.max_selections) = (*allow_other, Some(*max_selections));
            }
            FieldControl::Boolean => {}
            FieldControl::Confirmation { confirm_label } => {
                shown.confirm_label = Some(line(confirm_label))
            }
        }
        shown
    }
}

impl From<&SelectOption> for ShownValue {
    fn from(option: &SelectOption) -> Self {
        Self {
            value: option.value().to_string(),
            label: line(name(option)),
            description: option.description().map(|text| block(text)),
        }
    }
}

impl ShownAnswer {
    pub(super) fn new(field: &Field, answer: &FieldAnswer) -> Self {
        let label = |value: &str| {
            let option = options(field)
                .iter()
                .find(|option| **option.value() == *value);
            line(option.map_or(value, name))
        };
        let value = match answer.value() {
            FieldValue::Text(text) | FieldValue::SingleSelect(Selection::Other(text)) => {
                block(text)
            }
            FieldValue::SingleSelect(Selection::Value(value)) => label(value),
            FieldValue::MultiSelect { values, other } => {
                let values = values.iter().map(|value| label(value));
                values
                    .chain(other.as_deref().map(block))
                    .collect::<Vec<_>>()
                    .join(", ")
            }
            FieldValue::Boolean(true) | FieldValue::Confirmation(true) => "yes".to_owned(),
            FieldValue::Boolean(false) | FieldValue::Confirmation(false) => "no".to_owned(),
        };
        Self {
            label: line(field.label()),
            value,
        }
    }
}

fn options(field: &Field) -> &[SelectOption] {
    match field.control() {
        FieldControl::SingleSelect { options, .. } | FieldControl::MultiSelect { options, .. } => {
            options
        }
        _ => &[],
    }
}

/// The protocol lets a label be blank.
fn name(option: &SelectOption) -> &str {
    if option.label().trim().is_empty() {
        option.value()
    } else {
        option.label()
    }
}
