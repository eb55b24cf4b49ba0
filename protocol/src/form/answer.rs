//! What a person fills in, and whether it matches the form (Q4, Q5).

use super::{ElicitationRequest, Field, FieldControl, SelectOption};
use crate::codec::{Codec, Defs, Emit, Member, Members, Reader, Shapes, Sink, unique};
use crate::invalid::require;
use crate::string::utf16_len;
use crate::{FieldId, Invalid, Line, NonBlank, Shown};

record! {
    /// The answer to one field (Q4).
    pub struct FieldAnswer "Q4" {
        /// The field.
        get field_id "fieldId": FieldId,
        /// What was entered.
        get value ..: FieldValue,
    }
    in_list: |answers| unique(answers, |answer| &answer.field_id, &["fieldId"], "Q5");
}

impl FieldAnswer {
    /// An answer that is well-formed. [`Question::check`](crate::Question::check) tells whether it
    /// matches a form.
    pub fn new(field_id: FieldId, value: FieldValue) -> Result<Self, Invalid> {
        Self { field_id, value }.checked()
    }
}

union! {
    part
    /// What was entered in a field (Q4). [`FieldAnswer::new`] checks the bounds.
    pub enum FieldValue "Q4" by "kind" {
        /// Free text.
        Text(value "value": NonBlank<4000>) = "text",
        /// One option, or free text in its place.
        SingleSelect(selection ..: Selection) = "single_select",
        /// Several options.
        MultiSelect {
            /// Their values, each once.
            values "values": Vec<Line<160>> [0, 100],
            /// Free text, which counts as a choice.
            other "other": Option<NonBlank<4000>>,
        } = "multi_select",
        /// Yes or no.
        Boolean(value "value": bool) = "boolean",
        /// Whether the person confirmed.
        Confirmation(confirmed "confirmed": bool) = "confirmation",
    }
}

/// The answer to a single-select field (Q4).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    /// The value of an option.
    Value(Line<160>),
    /// Free text.
    Other(NonBlank<4000>),
}

const VALUE: Member = Member::new("value", "Q4");
const OTHER: Member = Member::new("other", "Q4");

impl Emit for Selection {
    fn emit(&self, sink: &mut impl Sink) {
        match self {
            Self::Value(value) => sink.member(VALUE.key, value),
            Self::Other(other) => sink.member(OTHER.key, other),
        }
    }
}

impl Members for Selection {
    fn read_members(reader: &mut Reader<'_>) -> Option<Self> {
        let (value, other) = (reader.member(&VALUE), reader.member(&OTHER));
        reader.keep(match (value?, other?) {
            (Some(value), None) => Ok(Self::Value(value)),
            (None, Some(other)) => Ok(Self::Other(other)),
            (None, None) => Err(Invalid::new("Q4", "is missing, and so is other").at(VALUE.key)),
            _ => Err(Invalid::new("Q4", "cannot stand beside value").at(OTHER.key)),
        })
    }

    fn describe_members(shapes: &mut Shapes, defs: &mut Defs) {
        shapes.fork([true, false], |is_value, shapes| match is_value {
            true => shapes.member::<Line<160>>(&VALUE, defs),
            false => shapes.member::<NonBlank<4000>>(&OTHER, defs),
        });
    }
}

impl ElicitationRequest {
    /// Whether the answers match this form. Pointers start at the array of answers.
    pub(crate) fn check(&self, answers: &[FieldAnswer]) -> Result<(), Invalid> {
        let (fields, count) = (self.fields.len(), answers.len());
        let too_many = format_args!("has {count} answers for a form with {fields} fields");
        require(count <= fields, "Q5", &[], too_many)?;
        FieldAnswer::check_list(answers)?;
        for (index, answer) in answers.iter().enumerate() {
            match self.field(&answer.field_id) {
                Some(field) => field.check(&answer.value),
                None => Err(Invalid::new("Q5", "is not a field of this form").at("fieldId")),
            }
            .map_err(|invalid| invalid.at(index))?;
        }
        self.fields
            .iter()
            .filter(|field| field.required)
            .try_for_each(|field| {
                let is_answered = answers
                    .iter()
                    .any(|answer| answer.field_id == field.field_id);
                let name = Shown::line(&field.field_id);
                require(
                    is_answered,
                    "Q5",
                    &[],
                    format_args!("lacks the required field {name}"),
                )
            })
    }
}

impl Field {
    fn check(&self, value: &FieldValue) -> Result<(), Invalid> {
        let offered = |options: &[SelectOption], value: &Line<160>, path: &[&str]| {
            let is_offered = options.iter().any(|option| option.value == *value);
            require(is_offered, "Q5", path, "is not an offered value")
        };
        let other_allowed =
            |allowed| require(allowed, "Q5", &["other"], "is not allowed for this field");
        match (&self.control, value) {
            (FieldControl::Text { max_length, .. }, FieldValue::Text(text)) => {
                let too_long = format_args!("must be at most {max_length} UTF-16 units long");
                require(
                    utf16_len(text) <= *max_length as usize,
                    "Q4",
                    &["value"],
                    too_long,
                )
            }
            (
                FieldControl::SingleSelect {
                    options,
                    allow_other,
                },
                FieldValue::SingleSelect(one),
            ) => match one {
                Selection::Value(value) => offered(options, value, &["value"]),
                Selection::Other(_) => other_allowed(*allow_other),
            },
            (
                FieldControl::MultiSelect {
                    options,
                    allow_other,
                    max_selections: max,
                },
                FieldValue::MultiSelect { values, other },
            ) => {
                for (index, value) in values.iter().enumerate() {
                    offered(options, value, &["values", &index.to_string()])?;
                }
                other_allowed(*allow_other || other.is_none())?;
                let (min, count) = (
                    usize::from(self.required),
                    values.len() + usize::from(other.is_some()),
                );
                let message = format_args!("must make {min} to {max} choices, but makes {count}");
                require(
                    (min..=*max as usize).contains(&count),
                    "Q4",
                    &["values"],
                    message,
                )
            }
            (FieldControl::Boolean, FieldValue::Boolean(_))
            | (FieldControl::Confirmation { .. }, FieldValue::Confirmation(_)) => Ok(()),
            _ => Err(Invalid::new("Q5", format!("must be \"{}\"", self.kind())).at("kind")),
        }
    }
}
