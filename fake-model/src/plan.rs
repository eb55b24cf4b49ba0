//! Finds the tool for a job among those that an agent offers, from their schemas.
//!
//! No tool is known by name. Each is scored on the shape of its parameters and on the words that
//! describe it, and the best one is used.

use std::cmp::{Ordering, Reverse};

use serde_json::{Map, Value, json};

use crate::schema::Schema;
use crate::tools::{Tool, ToolKind};
use crate::words::{mentions, opening, words};
use crate::{Intent, Request};

/// How well a tool suits a job, and the arguments that state the job.
type Fit = Option<(i32, Value)>;

pub(crate) fn plan<'a>(request: &'a Request, intent: &Intent) -> Option<(&'a Tool, Value)> {
    let fits = request.tools.iter().filter_map(|tool| {
        let fit = match intent {
            Intent::Shell(command) => shell(tool, command),
            Intent::Write { path, content } => {
                write(tool, path, content).or_else(|| patch(tool, path, content))
            }
            Intent::Delegate(prompt) => delegate(tool, prompt, &request.system),
            Intent::Named { name, arguments } => tool
                .name
                .ends_with(name)
                .then(|| (i32::from(tool.name == *name), arguments.clone())),
        };
        Some((tool, fit?))
    });
    let (tool, (_, mut arguments)) = fits.min_by_key(|(_, (score, _))| Reverse(*score))?;
    if let Some(arguments) = arguments.as_object_mut() {
        complete(tool.schema(), arguments);
    }
    Some((tool, arguments))
}

fn shell(tool: &Tool, command: &str) -> Fit {
    const SHELLS: &[&str] = &["shell", "bash", "sh", "zsh", "terminal"];
    const RUNNING: &[&str] = &[
        "exec", "execute", "executes", "run", "runs", "command", "commands", "cmd",
    ];
    const OTHER_JOBS: &[&str] = &[
        "kill",
        "stop",
        "stdin",
        "output",
        "status",
        "monitor",
        "slash",
        "skill",
        "cron",
        "sql",
        "python",
        "js",
        "javascript",
        "powershell",
        "browser",
        "search",
        "read",
        "write",
        "edit",
        "editor",
        "memory",
    ];
    const NAMES: &[&str] = &[
        "command",
        "cmd",
        "commandline",
        "cmdline",
        "shellcommand",
        "bashcommand",
        "argv",
        "commands",
    ];
    if mentions(&tool.name, OTHER_JOBS) {
        return None;
    }
    // Such a tool is the shell only if nothing else is.
    let doubt = 12
        * i32::from(mentions(
            &tool.name,
            &["background", "task", "agent", "git"],
        ));
    let affinity = 2 * tool.affinity(SHELLS) + tool.affinity(RUNNING) - doubt;
    if tool.kind == ToolKind::Custom {
        return mentions(&tool.name, SHELLS).then(|| (affinity, command.into()));
    }
    let program = tool.parameter(
        &["program", "executable", "binary", "command", "cmd"],
        |schema| schema.is_free_text(),
    );
    let separate = tool.parameter(&["args", "arguments", "argv"], |schema| {
        schema.is_text_list()
    });
    let holds_command = |schema: Schema<'_>| schema.is_free_text() || schema.is_text_list();
    let stating = |(name, schema): (&str, Schema<'_>)| match name {
        _ if schema.is_free_text() => json!({name: command}),
        "commands" => json!({name: [command]}),
        _ => json!({name: ["sh", "-c", command]}),
    };
    let (score, arguments) = if let (Some((program, _)), Some((rest, _))) = (program, separate) {
        (affinity + 8, json!({program: "sh", rest: ["-c", command]}))
    } else if let Some(found) = tool.parameter(NAMES, holds_command) {
        (affinity + 8, stating(found))
    } else {
        let found = tool
            .parameter(&["script", "args"], holds_command)
            .or_else(|| tool.sole_parameter(holds_command))
            .or_else(|| tool.main_parameter(&["command", "argv", "script"], holds_command))?;
        let says = |vocabulary| {
            [found.1.description(), &tool.description]
                .iter()
                .any(|text| mentions(opening(text), vocabulary))
        };
        let says_so = says(&["command", "argv"])
            || (says(RUNNING) && says(&["commands", "program", "process", "subprocess"]));
        if !says_so && tool.affinity(SHELLS) == 0 && !mentions(&tool.name, RUNNING) {
            return None;
        }
        (affinity.max(1) - doubt, stating(found))
    };
    (score > 0).then_some((score, arguments))
}

fn write(tool: &Tool, path: &str, content: &str) -> Fit {
    const WRITING: &[&str] = &[
        "write",
        "writes",
        "create",
        "creates",
        "save",
        "saves",
        "put",
        "overwrite",
    ];
    const PATHS: &[&str] = &[
        "filepath",
        "path",
        "absolutepath",
        "targetfile",
        "filename",
        "file",
        "target",
        "destination",
        "dest",
    ];
    const CONTENTS: &[&str] = &[
        "content",
        "contents",
        "filetext",
        "filecontent",
        "filecontents",
        "text",
        "data",
        "body",
    ];
    let named = |names| Some(tool.parameter(names, |schema| schema.is_free_text())?.0);
    let mut score = tool.affinity(WRITING) + tool.affinity(&["file"]);
    let (path_name, content_name) = match named(PATHS).zip(named(CONTENTS)) {
        Some(names) => {
            score += 8;
            names
        }
        None if tool.affinity(WRITING) > 0 && tool.affinity(&["file", "disk"]) > 0 => {
            place_and_text(tool)?
        }
        None => return None,
    };
    if mentions(
        &tool.name,
        &[
            "memory", "search", "grep", "find", "read", "notebook", "artifact", "send", "upload",
        ],
    ) {
        return None;
    }
    let mut arguments = json!({path_name: path, content_name: content});
    // An editor with several operations picks one through an enum.
    for (name, schema) in tool.schema().properties() {
        if let Some(operation) = schema
            .choices()
            .iter()
            .find(|one| one.as_str().is_some_and(|one| WRITING.contains(&one)))
        {
            arguments[name] = operation.clone();
            score -= 1;
        }
    }
    Some((score, arguments))
}

/// Of a writing tool's two texts with unusual names, the one that says where, and the other.
fn place_and_text(tool: &Tool) -> Option<(&str, &str)> {
    const PLACES: &[&str] = &[
        "path",
        "name",
        "filename",
        "where",
        "location",
        "destination",
        "dest",
        "target",
    ];
    const TEXTS: &[&str] = &["content", "contents", "text", "data", "body", "payload"];
    let [one, other] = tool.essential_parameters(|schema| schema.is_free_text())[..] else {
        return None;
    };
    let leaning = |(name, schema): (&str, Schema<'_>)| {
        let has = |vocabulary| {
            2 * i32::from(mentions(name, vocabulary))
                + i32::from(mentions(schema.description(), vocabulary))
        };
        has(PLACES) - has(TEXTS)
    };
    match leaning(one).cmp(&leaning(other)) {
        Ordering::Greater => Some((one.0, other.0)),
        Ordering::Less => Some((other.0, one.0)),
        Ordering::Equal => None,
    }
}

/// A tool that takes OpenAI's patch format, which some agents offer in place of a plain write.
fn patch(tool: &Tool, path: &str, content: &str) -> Fit {
    if words(&tool.name) != ["apply", "patch"] && !tool.description.contains("*** Begin Patch") {
        return None;
    }
    let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
    let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n");
    if tool.kind == ToolKind::Custom {
        return Some((1, patch.into()));
    }
    let (name, _) = tool.parameter(&["patch", "patchtext", "input"], |schema| {
        schema.is_free_text()
    })?;
    Some((1, json!({name: patch})))
}

fn delegate(tool: &Tool, prompt: &str, system: &str) -> Fit {
    const DELEGATING: &[&str] = &[
        "agent",
        "subagent",
        "delegate",
        "delegates",
        "subtask",
        "spawn",
        "generalist",
    ];
    const OTHER_JOBS: &[&str] = &[
        "send",
        "wait",
        "close",
        "stop",
        "resume",
        "list",
        "get",
        "update",
        "output",
        "complete",
        "followup",
        "interrupt",
        "cron",
        "schedule",
        "fetch",
        "search",
        "todo",
    ];
    const PROMPTS: &[&str] = &[
        "prompt",
        "task",
        "message",
        "instructions",
        "instruction",
        "request",
        "objective",
        "goal",
        "query",
    ];
    let score = tool.affinity(DELEGATING) + 2 * i32::from(mentions(&tool.name, &["task"]));
    if score < 4
        && tool.affinity(&["subagent", "delegate", "delegates"]) == 0
        && tool.name.to_lowercase() != "task"
        || mentions(&tool.name, OTHER_JOBS)
    {
        return None;
    }
    let is_text = |schema: Schema<'_>| schema.is_free_text();
    let (name, _) = tool.parameter(PROMPTS, is_text).or_else(|| {
        tool.sole_parameter(is_text)
            .filter(|_| shell(tool, "").is_none())
    })?;
    let mut arguments = json!({name: prompt});
    for (name, schema) in tool.schema().properties() {
        if schema.is("boolean") && mentions(name, &["background"]) {
            arguments[name] = false.into();
        } else if schema.is("string")
            && mentions(name, &["agent", "subagent"])
            && tool.schema().requires(name)
        {
            // The kinds of child are listed in an enum or in prose. The general one has a shell.
            let choices = schema.choices().iter().filter_map(Value::as_str);
            let listed = [schema.description(), &tool.description, system]
                .into_iter()
                .flat_map(listed_names);
            if let Some(general) = choices
                .chain(listed)
                .find(|name| name.starts_with("general"))
            {
                arguments[name] = general.into();
            }
        }
    }
    Some((score, arguments))
}

/// The first word of each line, bullet or element: where a list in prose has its names.
fn listed_names(text: &str) -> impl Iterator<Item = &str> {
    let is_name = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    text.split(['\n', '>']).filter_map(move |line| {
        line.trim_start_matches(|c: char| !c.is_alphanumeric())
            .split(|c| !is_name(c))
            .next()
    })
}

/// Fills the required parameters that the job says nothing about, so as not to get in its way.
fn complete(schema: Schema<'_>, arguments: &mut Map<String, Value>) {
    for (name, property) in schema.properties() {
        if !schema.requires(name) || arguments.contains_key(name) {
            continue;
        }
        let is_number = property.is("integer") || property.is("number");
        let value = if schema.allows_null(name) {
            Value::Null
        } else if property.is_free_text()
            && mentions(
                name,
                &["cwd", "dir", "directory", "workdir", "folder", "cd"],
            )
        {
            ".".into()
        } else if property.is_free_text() && mentions(name, &["name", "id"]) {
            "scripted".into()
        } else if is_number && mentions(name, &["timeout", "wait"]) {
            let in_seconds = mentions(name, &["s", "sec", "secs", "seconds"])
                || mentions(property.description(), &["seconds"]);
            property.number_near(if in_seconds { 120 } else { 120_000 })
        } else if property.is("boolean")
            && mentions(
                name,
                &["approval", "confirm", "confirmation", "wait", "blocking"],
            )
        {
            true.into()
        } else {
            property.example()
        };
        arguments.insert(name.to_owned(), value);
    }
}
