//! The text of a question. Nothing of an action is cut.

use std::fmt::Display;

use sayso_inbox::present::{Hunk, diffs};
use sayso_inbox::protocol::{Action, Consequence, FieldControl, FileChange, Question};
use sayso_inbox::{Entry, Kind, PendingApproval};
use serde_json::Value;

use crate::text::{Line, Tone};

/// Lines with a bar at their side.
#[derive(Default)]
pub(super) struct Card(pub(super) Vec<Line>);

pub(super) fn question(entry: &Entry, shown: &PendingApproval) -> Vec<Line> {
    let asks = match entry.kind {
        Kind::Permission => "asks for permission",
        Kind::Trust => "asks about this folder",
        _ => "asks",
    };
    let heading = Line::new(
        Tone::Strong,
        format_args!("{} {asks} ({})", entry.agent, entry.id),
    );
    let (mut card, title) = (
        Card(vec![heading.led(Tone::Warning, "┌ ")]),
        entry.question.title(),
    );
    match (&entry.question, &shown.action) {
        (Question::Approval { request, action }, masked) => {
            let mut said = vec![action.command().unwrap_or_default(), action.tool()];
            for text in [title, request.prompt()]
                .into_iter()
                .chain(request.subject().description().map(|text| &**text))
            {
                if !said.contains(&text) {
                    card.prose(Tone::Plain, text);
                    said.push(text);
                }
            }
            card.action(
                action,
                masked.as_ref().and_then(Action::arguments),
                &shown.folder,
            );
        }
        (Question::Decision(request), _) => {
            card.prose(Tone::Plain, title);
            request
                .description()
                .into_iter()
                .for_each(|text| card.prose(Tone::Plain, text));
            card.value("Folder", Tone::Strong, &shown.folder);
        }
        (Question::Form(form), _) => {
            card.prose(Tone::Plain, form.prompt());
            if let [field] = form.fields()
                && let FieldControl::Confirmation { confirm_label } = field.control()
            {
                if **field.label() != **form.prompt() {
                    card.prose(Tone::Plain, field.label());
                }
                field
                    .description()
                    .into_iter()
                    .for_each(|text| card.prose(Tone::Faint, text));
                card.value("Yes means", Tone::Plain, confirm_label);
            }
        }
    }
    card.0
}

pub(super) fn details(entry: &Entry, shown: &PendingApproval) -> Vec<Line> {
    let mut card = Card::default();
    card.value("Question", Tone::Plain, &entry.id);
    card.value("Asked", Tone::Plain, &entry.asked_at);
    card.value(
        "Expires",
        Tone::Plain,
        entry
            .expires_at
            .as_ref()
            .map_or("never".into(), ToString::to_string),
    );
    card.value("Digest", Tone::Plain, entry.digest);
    card.value(
        "Elsewhere",
        Tone::Plain,
        format_args!("sayso inbox show {}", entry.id),
    );
    if let Some(action) = &shown.action {
        card.0.extend(
            Line::json(action)
                .into_iter()
                .map(|line| line.led(Tone::Warning, "│   ")),
        );
    }
    card.0.extend(options(entry, shown));
    card.0
}

/// What an option does comes from its decision, and stands before the label that the agent chose.
pub(super) fn options(entry: &Entry, shown: &PendingApproval) -> Vec<Line> {
    let mut card = Card::default();
    for (index, option) in shown.options.iter().enumerate() {
        let (effect, mut notes) = (if option.allows { "yes" } else { "no" }, Vec::new());
        match &entry.question {
            Question::Decision(request) => {
                notes.extend(
                    request
                        .choice(&option.id)
                        .map(|choice| choice.description().to_string()),
                );
            }
            Question::Approval { request, .. } => {
                let offered = request.option(&option.id);
                notes.extend(
                    offered
                        .and_then(|offered| offered.description())
                        .map(ToString::to_string),
                );
                notes.extend(offered.filter(|_| option.irrevocable).map(|offered| {
                    match offered.consequence() {
                        Consequence::Scoped { persistence, scope } => {
                            format!("It covers: {}, {}.", scope.as_str(), persistence.as_str())
                        }
                        Consequence::Remembered { explanation } => explanation.to_string(),
                    }
                }));
            }
            Question::Form(_) => {}
        }
        card.item(
            index,
            Line::plain(format_args!("[{effect}] {}", option.label)),
        );
        if option.irrevocable {
            card.under(Line::new(
                Tone::Bad,
                "The agent remembers this, and Sayso cannot revoke it.",
            ));
        }
        notes.iter().for_each(|note| card.under(Line::faint(note)));
    }
    card.0
}

impl Card {
    pub(super) fn prose(&mut self, tone: Tone, text: &str) {
        let lines = text.trim_end_matches('\n').split('\n');
        self.0
            .extend(lines.map(|line| Line::new(tone, line).led(Tone::Warning, "│ ")));
    }

    pub(super) fn item(&mut self, index: usize, line: Line) {
        self.0
            .push(line.led(Tone::Warning, format_args!("│ {:>2}  ", index + 1)));
    }

    pub(super) fn under(&mut self, line: Line) {
        self.0.push(line.led(Tone::Warning, "│     "));
    }

    /// The lines of a longer value are numbered, so that a break cannot pass for wrapping.
    fn value(&mut self, label: &str, tone: Tone, value: impl Display) {
        let (value, lead) = (value.to_string(), format!("│ {label:<10}"));
        if !value.contains('\n') {
            return self
                .0
                .push(Line::new(tone, value).exact().led(Tone::Warning, lead));
        }
        self.0.push(
            Line::faint(format_args!("{} lines:", value.split('\n').count()))
                .led(Tone::Warning, lead),
        );
        for (index, line) in value.split('\n').enumerate() {
            self.item(index, Line::new(tone, line).exact());
        }
    }

    /// The command comes last, next to the prompt, where nothing can push it out of sight.
    fn action(&mut self, action: &Action, arguments: Option<&Value>, folder: &str) {
        action
            .notes()
            .iter()
            .for_each(|note| self.value("Note", Tone::Plain, note));
        self.value("Tool", Tone::Plain, action.tool());
        match action
            .working_directory()
            .map(|within| std::path::Path::new(folder).join(within))
        {
            Some(within) => self.value("Folder", Tone::Plain, within.display()),
            None => self.value("Folder", Tone::Plain, folder),
        }
        match arguments {
            Some(Value::Object(members)) => {
                for (name, value) in members {
                    let is_edit = |change: &FileChange| {
                        value == change.new_text()
                            || change.old_text().is_some_and(|old| value == old)
                    };
                    match value.as_str() {
                        Some(text) if name == "command" && action.command() == Some(text) => {}
                        Some(text)
                            if text.contains('\n') && action.changes().iter().any(is_edit) =>
                        {
                            self.value(
                                "Argument",
                                Tone::Plain,
                                format_args!("{name}: as in the change below"),
                            );
                        }
                        _ => self.value("Argument", Tone::Plain, format_args!("{name}: {value}")),
                    }
                }
            }
            Some(other) => self.value("Argument", Tone::Plain, other),
            None => {}
        }
        let unchanged = action
            .paths()
            .iter()
            .filter(|path| !action.changes().iter().any(|change| change.path() == *path));
        unchanged.for_each(|path| self.value("Path", Tone::Strong, path));
        for (change, hunks) in diffs(action, Some(3)) {
            self.change(change, &hunks);
        }
        action
            .command()
            .into_iter()
            .for_each(|command| self.value("Command", Tone::Strong, command));
    }

    fn change(&mut self, change: &FileChange, hunks: &[Hunk]) {
        self.value(
            if change.old_text().is_some() {
                "Changes"
            } else {
                "Writes"
            },
            Tone::Strong,
            change.path(),
        );
        for hunk in hunks {
            self.under(Line::faint(format_args!(
                "from line {}:",
                hunk.new.start + 1
            )));
            for changed in &hunk.lines {
                let tone = match changed.mark {
                    '+' => Tone::Good,
                    '-' => Tone::Bad,
                    _ => Tone::Plain,
                };
                let line = Line::new(tone, changed.text).exact();
                self.0
                    .push(line.led(Tone::Warning, format_args!("│   {} ", changed.mark)));
                if !changed.has_break {
                    self.under(Line::faint("(no line break at the end)"));
                }
            }
        }
    }
}
