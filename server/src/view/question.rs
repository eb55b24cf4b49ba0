//! A question, with what became of it and all its text ready to display.

use sayso_inbox::protocol::{Action, Answer, Consequence, Question, Terminal, Time};
use sayso_inbox::{
    ConversationId, Decision, Entry, EntryState, Kind, PendingApproval, PendingOption,
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::diff::Diff;
use super::form::{ShownAnswer, ShownField};
use super::{block, line};

/// A question, open or ended.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Question")]
pub(crate) struct QuestionView {
    #[serde(flatten)]
    asked: PendingApproval,
    conversation_id: ConversationId,
    owner: String,
    #[schemars(with = "String")]
    asked_at: Time,
    #[schemars(with = "Option<String>")]
    ended_at: Option<Time>,
    state: EntryState,
    /// `pending`, `allowed`, `denied` or `answered`; or how it ended otherwise.
    outcome: &'static str,
    decision: Option<Decision>,
    /// Rises with each change.
    revision: u64,
    shown: ShownQuestion,
}

/// Plain text in which hidden characters are escapes.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
struct ShownQuestion {
    title: String,
    prompt: Option<String>,
    agent: String,
    owner: String,
    tool: Option<String>,
    command: Option<String>,
    folder: String,
    arguments: Option<String>,
    paths: Vec<String>,
    notes: Vec<String>,
    changes: Vec<Diff>,
    options: Vec<ShownOption>,
    fields: Vec<ShownField>,
    by: Option<String>,
    reason: Option<String>,
    answers: Vec<ShownAnswer>,
    error: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
struct ShownOption {
    /// Raw, for `option_id`.
    id: String,
    label: String,
    description: Option<String>,
    allows: bool,
    irrevocable: bool,
}

impl From<&Entry> for QuestionView {
    fn from(entry: &Entry) -> Self {
        let asked = PendingApproval::from(entry);
        Self {
            shown: ShownQuestion::new(entry, &asked),
            asked,
            conversation_id: entry.conversation_id.clone(),
            owner: entry.owner.clone(),
            asked_at: entry.asked_at.clone(),
            ended_at: entry.ended_at.clone(),
            state: entry.state,
            outcome: outcome(entry),
            decision: entry.decision.clone(),
            revision: entry.revision,
        }
    }
}

/// A decision that did not reach the agent must not read as if it had.
fn outcome(entry: &Entry) -> &'static str {
    match (&entry.terminal, &entry.decision) {
        (None | Some(Terminal::Answered(_)), Some(decision)) => match decision.answer {
            _ if decision.allows => "allowed",
            Answer::Form(_) if entry.kind != Kind::Confirmation => "answered",
            _ => "denied",
        },
        (Some(terminal), _) => terminal.kind(),
        (None, None) => "pending",
    }
}

impl ShownQuestion {
    fn new(entry: &Entry, asked: &PendingApproval) -> Self {
        let (question, decision) = (&entry.question, entry.decision.as_ref());
        let error = entry.terminal.as_ref().and_then(Terminal::error);
        let mut shown = Self {
            title: block(question.title()),
            prompt: prompt(question),
            agent: line(&entry.agent),
            owner: line(&entry.owner),
            folder: line(&asked.folder),
            options: asked
                .options
                .iter()
                .map(|option| ShownOption::new(question, option))
                .collect(),
            fields: asked.fields.iter().map(ShownField::from).collect(),
            by: decision.map(|decision| decision.by.to_string()),
            reason: decision
                .and_then(|decision| decision.reason.as_deref())
                .map(block),
            error: error.map(|error| block(error.message())),
            ..Self::default()
        };
        if let (Question::Form(form), Some(Answer::Form(answers))) =
            (question, decision.map(|decision| &decision.answer))
        {
            let answered = form.fields().iter().filter_map(|field| {
                let answer = answers
                    .iter()
                    .find(|it| it.field_id() == field.field_id())?;
                Some(ShownAnswer::new(field, answer))
            });
            shown.answers = answered.collect();
        }
        // This is the masked action.
        if let Some(action) = &asked.action {
            shown.show(action);
        }
        shown
    }

    fn show(&mut self, action: &Action) {
        self.tool = Some(line(action.tool()));
        self.command = action.command().map(block);
        if let Some(folder) = action.working_directory() {
            self.folder = match std::path::Path::new(folder).is_absolute() {
                true => line(folder),
                false => format!("{}/{}", self.folder, line(folder)),
            };
        }
        let arguments = action.arguments();
        let adds_more = |arguments: &&_| **arguments != json!({"command": action.command()});
        self.arguments = arguments
            .filter(adds_more)
            .map(|arguments| block(&format!("{arguments:#}")));
        self.paths = action.paths().iter().map(|path| line(path)).collect();
        self.notes = action.notes().iter().map(|note| block(note)).collect();
        self.changes = Diff::all(action);
    }
}

/// The wording that the title does not already give.
fn prompt(question: &Question) -> Option<String> {
    let parts: [Option<&str>; 2] = match question {
        Question::Decision(request) => [request.description().map(|text| &**text), None],
        Question::Approval { request, .. } => [
            Some(request.prompt()),
            request.subject().description().map(|text| &**text),
        ],
        Question::Form(_) => return None,
    };
    let parts: Vec<_> = parts
        .into_iter()
        .flatten()
        .filter(|part| *part != question.title())
        .collect();
    (!parts.is_empty()).then(|| block(&parts.join("\n")))
}

impl ShownOption {
    fn new(question: &Question, option: &PendingOption) -> Self {
        let description = match question {
            Question::Decision(request) => request
                .choice(&option.id)
                .map(|choice| block(choice.description())),
            Question::Approval { request, .. } => request.option(&option.id).and_then(|offered| {
                match (offered.description(), offered.consequence()) {
                    (Some(text), _) | (None, Consequence::Remembered { explanation: text }) => {
                        Some(block(text))
                    }
                    _ => None,
                }
            }),
            Question::Form(_) => None,
        };
        Self {
            id: option.id.clone(),
            label: line(&option.label),
            description,
            allows: option.allows,
            irrevocable: option.irrevocable,
        }
    }
}
