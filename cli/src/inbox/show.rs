//! The inbox's records as text. Agents wrote most of it, so all of it goes through [`Shown`].

use std::fmt::Display;

use sayso_inbox::present::{DiffLine, diffs};
use sayso_inbox::{AuditRecord, Decided, Entry, EntryState, Grant, Kind};
use sayso_protocol::{
    Action, Answer, ApprovalOption, Consequence, Field, FieldControl, FieldValue, Persistence,
    Question, SelectOption, Selection, Sensitivity, Shown,
};

const IRREVOCABLE: &str = "the agent remembers this, and Sayso cannot revoke it";

/// One line of a list. The agent's own words come last, where they cannot pass for another column.
pub(super) fn row(entry: &Entry) -> String {
    let title = entry.question.title();
    let cut = title
        .char_indices()
        .nth(100)
        .map_or(title.to_owned(), |(end, _)| format!("{}…", &title[..end]));
    let Entry {
        id,
        kind,
        asked_at,
        agent,
        ..
    } = entry;
    line(format_args!(
        "{id}  {kind:<12}  {asked_at}  {}  {agent}: {cut}",
        entry.summary()
    ))
}

pub(super) fn record(record: &AuditRecord) -> String {
    let AuditRecord {
        at,
        question_id,
        event,
        by,
        title,
        ..
    } = record;
    let details = [
        record
            .terminal
            .as_ref()
            .map(|terminal| format!("as {terminal}")),
        record
            .answer
            .as_ref()
            .map(|given| format!("answer: {}", answer(given))),
        record
            .grant_id
            .as_ref()
            .map(|grant| format!("grant {grant}")),
        record
            .reason
            .as_ref()
            .map(|reason| format!("reason: {reason}")),
    ];
    let details: String = details
        .iter()
        .flatten()
        .map(|detail| format!(" ({detail})"))
        .collect();
    line(format_args!(
        "{at}  {question_id}  {event} by {by}{details}  {title}"
    ))
}

pub(super) fn grant(grant: &Grant) -> String {
    let Grant {
        id,
        kind,
        by,
        at,
        question_id,
        folder,
        title,
        ..
    } = grant;
    line(format_args!(
        "{id}  {kind}  by {by} at {at} on {question_id}  {}: {title}",
        folder.display()
    ))
}

pub(super) fn decided(Decided { entry, repeat, .. }: &Decided) -> String {
    let was = if *repeat { "was already" } else { "is" };
    let mut text = line(format_args!(
        "Question {} {was} {}.",
        entry.id,
        entry.summary()
    ));
    let Some(decision) = &entry.decision else {
        return text;
    };
    if let Some(grant) = &decision.grant_id {
        text += &line(format_args!(
            "To be asked again: sayso inbox revoke {grant}"
        ));
    }
    if let (Question::Approval { request, .. }, Answer::Selected { option_id, .. }) =
        (&entry.question, &decision.answer)
        && request.option(option_id).is_some_and(lasts)
    {
        text += &line(format_args!("Note: {IRREVOCABLE}."));
    }
    if decision.reason.is_some() && !decision.allows && !entry.carries_reason {
        text += &line("The reason is in the audit. This agent cannot be told it.");
    }
    text
}

/// The whole question: nothing is cut.
pub(super) fn entry(entry: &Entry) -> String {
    let mut sheet = Sheet::default();
    sheet.add("Question", format_args!("{} ({})", entry.id, entry.kind));
    sheet.add("State", entry.summary());
    if let Some(decision) = &entry.decision {
        sheet.add("Answer", answer(&decision.answer));
        sheet.add_all("Reason", &decision.reason);
    }
    sheet.add("Agent", &entry.agent);
    sheet.add("Folder", entry.folder.display());
    sheet.add(
        "Conversation",
        format_args!("{} of {}", entry.conversation_id, entry.owner),
    );
    sheet.add("Asked", &entry.asked_at);
    sheet.add_all("Expires", &entry.expires_at);
    sheet.add("Digest", entry.digest);
    sheet.0.push('\n');
    match &entry.question {
        Question::Approval { request, action } => {
            let subject = request.subject();
            sheet.add("Title", subject.title());
            sheet.add_all(
                "Prompt",
                Some(request.prompt()).filter(|prompt| ***prompt != **subject.title()),
            );
            sheet.add_all("Description", subject.description());
            sheet.action(action);
            sheet.add_all("Option", request.options().iter().map(option));
        }
        Question::Decision(request) => {
            sheet.add("Title", request.title());
            sheet.add_all("Description", request.description());
            sheet.add("Workspace", request.path());
            for choice in request.choices() {
                let effect = if choice.grants() {
                    "trusts"
                } else {
                    "declines"
                };
                let (id, label) = (choice.choice_id(), choice.label());
                sheet.add(
                    "Option",
                    format_args!("{id} [{effect}] {label}: {}", choice.description()),
                );
            }
        }
        Question::Form(form) => {
            sheet.add("Prompt", form.prompt());
            sheet.add_all("Field", form.fields().iter().map(field));
        }
    }
    if entry.state == EntryState::Pending {
        let answers = match entry.kind {
            Kind::Permission => "allow [--for-conversation] | deny [--reason TEXT] | --option ID",
            Kind::Trust => "allow | deny | --option ID",
            Kind::Confirmation => "yes | no",
            Kind::UserInput => "TEXT | deny",
            _ => "FIELD=VALUE... | deny",
        };
        sheet.0 += &format!("\nsayso inbox answer {} {answers}\n", entry.id);
    }
    sheet.0
}

#[derive(Default)]
struct Sheet(String);

impl Sheet {
    /// Each line of a longer value is marked, so that none can be missed or pass for a label.
    fn add(&mut self, label: &str, value: impl Display) {
        let value = value.to_string();
        if value.contains('\n') {
            self.0 += &format!("{label:<13} {} lines:\n", value.split('\n').count());
            self.0.extend(
                value
                    .split('\n')
                    .map(|text| line(format_args!("  | {text}"))),
            );
        } else {
            self.0 += &line(format_args!("{label:<13} {value}"));
        }
    }

    fn add_all(&mut self, label: &str, values: impl IntoIterator<Item = impl Display>) {
        values.into_iter().for_each(|value| self.add(label, value));
    }

    fn action(&mut self, action: &Action) {
        self.add("Tool", action.tool());
        self.add_all("Command", action.command());
        self.add_all("Directory", action.working_directory());
        self.add_all("Path", action.paths());
        self.add_all(
            "Arguments",
            action.arguments().map(|arguments| format!("{arguments:#}")),
        );
        for (change, hunks) in diffs(action, None) {
            self.add(
                if change.old_text().is_some() {
                    "Changes"
                } else {
                    "Writes"
                },
                change.path(),
            );
            for changed in hunks.iter().flat_map(|hunk| &hunk.lines) {
                self.changed(changed);
            }
        }
        self.add_all("Note", action.notes());
    }

    fn changed(&mut self, changed: &DiffLine) {
        self.0 += &line(format_args!("  |{}{}", changed.mark, changed.text));
        if !changed.has_break {
            self.0 += "  (no line break at the end)\n";
        }
    }
}

fn line(text: impl Display) -> String {
    format!("{}\n", Shown::line(&text.to_string()))
}

fn lasts(option: &ApprovalOption) -> bool {
    !matches!(
        option.consequence(),
        Consequence::Scoped {
            persistence: Persistence::Once,
            ..
        }
    )
}

/// What it does comes from its decision, and stands before the label that the agent chose.
fn option(option: &ApprovalOption) -> String {
    let effect = if option.allows() { "allows" } else { "denies" };
    let reach = match option.consequence() {
        consequence if *consequence == Consequence::ONCE => " once".to_owned(),
        Consequence::Scoped { persistence, scope } => {
            format!(" {}, {}", scope.as_str(), persistence.as_str())
        }
        Consequence::Remembered { .. } => String::new(),
    };
    let warning = if lasts(option) {
        format!("; {IRREVOCABLE}")
    } else {
        String::new()
    };
    let mut text = format!(
        "{} [{effect}{reach}{warning}] {}",
        option.option_id(),
        option.label()
    );
    text.extend(
        option
            .description()
            .map(|description| format!(": {description}")),
    );
    if let Consequence::Remembered { explanation } = option.consequence() {
        text += &format!(": {explanation}");
    }
    text
}

fn field(field: &Field) -> String {
    let (takes, options, other): (_, &[SelectOption], _) = match field.control() {
        FieldControl::Text { max_length, .. } => {
            (format!("text of up to {max_length} characters"), &[], false)
        }
        FieldControl::SingleSelect {
            options,
            allow_other,
        } => ("one value".into(), options, *allow_other),
        FieldControl::MultiSelect {
            options,
            allow_other,
            max_selections,
        } => (
            format!("up to {max_selections} values"),
            options,
            *allow_other,
        ),
        FieldControl::Boolean => ("yes or no".into(), &[], false),
        FieldControl::Confirmation { confirm_label } => {
            (format!("yes ({confirm_label}) or no"), &[], false)
        }
    };
    let remarks = [
        (other, ", or your own"),
        (!field.required(), ", optional"),
        (field.sensitivity() == Sensitivity::Sensitive, ", secret"),
    ];
    let remarks: String = remarks
        .iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, remark)| *remark)
        .collect();
    let mut text = format!("{} [{takes}{remarks}] {}", field.field_id(), field.label());
    text.extend(
        field
            .description()
            .map(|description| format!(": {description}")),
    );
    for option in options {
        text += &format!("\n  {}: {}", option.value(), option.label());
        text.extend(
            option
                .description()
                .map(|description| format!(" ({description})")),
        );
    }
    text
}

fn answer(answer: &Answer) -> String {
    let value = |value: &FieldValue| match value {
        FieldValue::Text(text) | FieldValue::SingleSelect(Selection::Other(text)) => {
            text.to_string()
        }
        FieldValue::SingleSelect(Selection::Value(value)) => value.to_string(),
        FieldValue::MultiSelect { values, other } => values
            .iter()
            .map(|value| &**value)
            .chain(other.as_deref())
            .collect::<Vec<_>>()
            .join(","),
        FieldValue::Boolean(yes) | FieldValue::Confirmation(yes) => {
            if *yes { "yes" } else { "no" }.to_owned()
        }
    };
    match answer {
        Answer::Choice(id) => id.to_string(),
        Answer::Selected { option_id, .. } => option_id.to_string(),
        Answer::Form(fields) => {
            let pairs = fields
                .iter()
                .map(|field| format!("{}={}", field.field_id(), value(field.value())));
            pairs.collect::<Vec<_>>().join(" ")
        }
        Answer::Canceled => "none".into(),
    }
}
