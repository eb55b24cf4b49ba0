//! Questions, and answers that match them.

use proptest::collection::{btree_map, btree_set, vec};
use proptest::option::of as maybe;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::{id, json, text, time, with};
use crate::{
    Action, Answer, ApprovalOption, ApprovalRequest, Choice, Consequence, Decision,
    DecisionRequest, ElicitationRequest, Field, FieldAnswer, FieldControl, FieldValue, FileChange,
    Line, NonBlank, Persistence, Question, Request, ScopeKind, SelectOption, Selection,
    Sensitivity, Str, Subject, SubjectKind, Text, WorkspacePath,
};

/// A decision with grants and declines in any mix. Its path is canonical; its deadline may be past.
pub fn decision_request() -> impl Strategy<Value = DecisionRequest> {
    let choices = btree_map(id(), (any::<bool>(), text(), text()), 1..=5);
    let path = select(&["/", "/srv/shop", "/home/zoë/my project/語"][..]);
    (id(), id(), text(), maybe(text()), path, time(), choices)
        .prop_map(
            |(request_id, session_id, title, description, path, expires_at, choices)| {
                let choices = choices
                    .into_iter()
                    .map(|(id, (grants, label, description))| {
                        (if grants {
                            Choice::grant
                        } else {
                            Choice::decline
                        })(id, &label, &description)
                    });
                let path = WorkspacePath::new(path).unwrap();
                let request =
                    DecisionRequest::new(request_id, session_id, &title, path, expires_at, choices);
                with(request.unwrap(), description, |it, text| {
                    it.with_description(&text).unwrap()
                })
            },
        )
        .boxed()
}

/// An approval with any options, so perhaps without an allow or without a refusal.
pub fn approval_request() -> impl Strategy<Value = ApprovalRequest> {
    let kind = prop_oneof![
        id().prop_map(SubjectKind::Command),
        id().prop_map(SubjectKind::FileChange),
        id().prop_map(SubjectKind::Tool),
        id().prop_map(SubjectKind::Other),
        id().prop_map(SubjectKind::Plan),
    ];
    let subject = (kind, text(), maybe(text())).prop_map(|(kind, title, description)| {
        with(Subject::new(kind, &title), description, |it, text| {
            it.with_description(&text)
        })
    });
    let consequence = prop_oneof![
        Just(Consequence::ONCE),
        (select(Persistence::ALL), select(ScopeKind::ALL))
            .prop_map(|(persistence, scope)| Consequence::Scoped { persistence, scope }),
        text().prop_map(|explanation| Consequence::remembered(&explanation)),
    ];
    let options = btree_map(id(), (text(), select(Decision::ALL), consequence), 1..=5);
    (id(), text(), subject, options, maybe(time()))
        .prop_map(|(request_id, prompt, subject, options, expires_at)| {
            let options = options
                .into_iter()
                .map(|(id, (label, decision, consequence))| {
                    ApprovalOption::new(id, &label, decision, consequence)
                });
            let request = ApprovalRequest::new(request_id, &prompt, subject, options).unwrap();
            with(request, expires_at, ApprovalRequest::with_expires_at)
        })
        .boxed()
}

/// A form with fields of any kind.
pub fn elicitation_request() -> impl Strategy<Value = ElicitationRequest> {
    let options = || {
        btree_set(id::<Line<160>>(), 1..=4).prop_map(|values| {
            Vec::from_iter(
                values
                    .iter()
                    .map(|value| SelectOption::new(value.clone(), value)),
            )
        })
    };
    let control = prop_oneof![
        (any::<bool>(), 1..=4000_u32).prop_map(|(multiline, max_length)| FieldControl::Text {
            multiline,
            max_length
        }),
        (options(), any::<bool>()).prop_map(|(options, allow_other)| FieldControl::SingleSelect {
            options,
            allow_other
        }),
        (options(), any::<bool>(), 1..=5_u32).prop_map(|(options, allow_other, max)| {
            let max_selections = max.min(options.len() as u32 + u32::from(allow_other));
            FieldControl::MultiSelect {
                options,
                allow_other,
                max_selections,
            }
        }),
        Just(FieldControl::Boolean),
        text().prop_map(|label| FieldControl::Confirmation {
            confirm_label: Str::fit(&label)
        }),
    ];
    let fields = btree_map(
        id(),
        (text(), control, any::<bool>(), select(Sensitivity::ALL)),
        1..=4,
    );
    (id(), text(), fields, maybe(time()))
        .prop_map(|(request_id, prompt, fields, expires_at)| {
            let fields = fields
                .into_iter()
                .map(|(id, (label, control, required, sensitivity))| {
                    let field = Field::new(id, &label, control).unwrap();
                    field.with_required(required).with_sensitivity(sensitivity)
                });
            let request = ElicitationRequest::new(request_id, &prompt, fields).unwrap();
            with(request, expires_at, ElicitationRequest::with_expires_at)
        })
        .boxed()
}

/// An approval or a form.
pub fn request() -> impl Strategy<Value = Request> {
    prop_oneof![
        approval_request().prop_map(Request::Approval),
        elicitation_request().prop_map(Request::Elicitation),
    ]
}

/// An action with any of its parts.
pub fn action() -> impl Strategy<Value = Action> {
    let change = (text(), maybe(text()), text())
        .prop_map(|(path, old_text, new_text)| FileChange::new(path, old_text, new_text));
    (
        text(),
        maybe(text()),
        maybe(json()),
        vec(text(), 0..3),
        vec(change, 0..3),
    )
        .prop_map(|(tool, command, arguments, paths, changes)| {
            let action =
                Action::new(tool).and_then(|it| it.with_paths(paths)?.with_changes(changes));
            let action = with(action, command, |it, command| it?.with_command(command));
            with(action, arguments, |it, arguments| {
                it?.with_arguments(arguments)
            })
            .unwrap()
        })
        .boxed()
}

/// A question of any kind.
pub fn question() -> impl Strategy<Value = Question> {
    prop_oneof![
        decision_request().prop_map(Question::Decision),
        (approval_request(), action())
            .prop_map(|(request, action)| Question::Approval { request, action }),
        elicitation_request().prop_map(Question::Form),
    ]
}

/// A question, and an answer that it accepts.
pub fn answered_question() -> impl Strategy<Value = (Question, Answer)> {
    question().prop_flat_map(|question| (Just(question.clone()), answer_to(&question)))
}

/// An answer that this question accepts.
pub fn answer_to(question: &Question) -> BoxedStrategy<Answer> {
    match question {
        Question::Decision(request) => select(request.choices().to_vec())
            .prop_map(|choice| Answer::Choice(choice.choice_id().clone()))
            .boxed(),
        Question::Approval { request, .. } => {
            let selected =
                (select(request.options().to_vec()), maybe(text())).prop_map(|(option, reason)| {
                    Answer::Selected {
                        option_id: option.option_id().clone(),
                        reason: reason
                            .filter(|_| !option.allows())
                            .map(|reason| Text::fit(&reason)),
                    }
                });
            prop_oneof![4 => selected, 1 => Just(Answer::Canceled)].boxed()
        }
        Question::Form(request) => {
            let filled = Vec::from_iter(request.fields().iter().map(field_answer))
                .prop_map(|answers| Answer::Form(answers.into_iter().flatten().collect()));
            prop_oneof![4 => filled, 1 => Just(Answer::Canceled)].boxed()
        }
    }
}

fn field_answer(field: &Field) -> BoxedStrategy<Option<FieldAnswer>> {
    let values =
        |options: &[SelectOption]| Vec::from_iter(options.iter().map(|it| it.value().clone()));
    let free = |max: u32| {
        text().prop_map(move |text| {
            // No character is more than two units long.
            let rest: String = text.chars().take((max as usize - 1) / 2).collect();
            NonBlank::new(format!("x{rest}")).unwrap()
        })
    };
    let value = match *field.control() {
        FieldControl::Text { max_length, .. } => {
            free(max_length).prop_map(FieldValue::Text).boxed()
        }
        FieldControl::SingleSelect {
            ref options,
            allow_other,
        } => (select(values(options)), maybe(free(4000)))
            .prop_map(move |(value, other)| {
                let other = other.filter(|_| allow_other).map(Selection::Other);
                FieldValue::SingleSelect(other.unwrap_or(Selection::Value(value)))
            })
            .boxed(),
        FieldControl::MultiSelect {
            ref options,
            allow_other,
            max_selections,
        } => {
            let max = max_selections as usize;
            let count = usize::from(field.required())..=max.min(options.len());
            (subsequence(values(options), count), maybe(free(4000)))
                .prop_map(move |(values, other)| {
                    let other = other.filter(|_| allow_other && values.len() < max);
                    FieldValue::MultiSelect { values, other }
                })
                .boxed()
        }
        FieldControl::Boolean => any::<bool>().prop_map(FieldValue::Boolean).boxed(),
        FieldControl::Confirmation { .. } => {
            any::<bool>().prop_map(FieldValue::Confirmation).boxed()
        }
    };
    let (field_id, required) = (field.field_id().clone(), field.required());
    (value, any::<bool>())
        .prop_map(move |(value, given)| {
            (required || given).then(|| FieldAnswer::new(field_id.clone(), value).unwrap())
        })
        .boxed()
}
