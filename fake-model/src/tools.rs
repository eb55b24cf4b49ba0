//! The tools that an agent offers, and what a script may want of them.

use serde_json::{Value, json};

use crate::schema::Schema;
use crate::words::{mentions, opening, words};

/// What a scripted call should do, whatever the agent calls its tools.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Intent {
    /// Run this `sh` command line.
    Shell(String),
    /// Create a file.
    Write {
        /// Where; give an absolute path, as most agents want one.
        path: String,
        /// What the file holds.
        content: String,
    },
    /// Give this prompt to a child agent.
    Delegate(String),
    /// Call the tool with this name, or with a name that ends in it, as agents prefix those of MCP servers.
    Named {
        /// The tool's name.
        name: String,
        /// Its arguments.
        arguments: Value,
    },
}

#[derive(Debug, Clone)]
pub(crate) struct Tool {
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    pub(crate) description: String,
    pub(crate) parameters: Value,
    pub(crate) kind: ToolKind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum ToolKind {
    Function,
    /// Takes free text in place of JSON arguments.
    Custom,
    /// OpenAI's predefined shell, which has a call item of its own.
    LocalShell,
}

impl Tool {
    /// Reads a declaration in any dialect; they differ only in what they call the schema.
    pub(crate) fn declared(declaration: &Value) -> Option<Self> {
        let keys = [
            "parameters",
            "input_schema",
            "parametersJsonSchema",
            "parameters_json_schema",
        ];
        let parameters = keys
            .iter()
            .map(|key| &declaration[key])
            .find(|schema| schema.is_object());
        Some(Self {
            name: declaration["name"].as_str()?.to_owned(),
            namespace: None,
            description: declaration["description"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            parameters: parameters
                .cloned()
                .unwrap_or_else(|| json!({"type": "object"})),
            kind: ToolKind::Function,
        })
    }

    pub(crate) fn schema(&self) -> Schema<'_> {
        Schema::new(&self.parameters)
    }

    /// 4 if the name has one of `vocabulary`, plus 2 if the description's opening has.
    pub(crate) fn affinity(&self, vocabulary: &[&str]) -> i32 {
        4 * i32::from(mentions(&self.name, vocabulary))
            + 2 * i32::from(mentions(opening(&self.description), vocabulary))
    }

    /// The parameter that `fits` and whose name comes first in `names`, ignoring case and separators.
    pub(crate) fn parameter(
        &self,
        names: &[&str],
        fits: impl Fn(Schema<'_>) -> bool,
    ) -> Option<(&str, Schema<'_>)> {
        let candidates = self
            .schema()
            .properties()
            .filter(|(_, schema)| fits(*schema));
        let ranked = candidates.filter_map(|found| {
            let name = words(found.0).concat();
            Some((names.iter().position(|one| *one == name)?, found))
        });
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, found)| found)
    }

    /// The parameters that `fit`, but for those that only explain a call or set its folder.
    pub(crate) fn essential_parameters(
        &self,
        fits: impl Fn(Schema<'_>) -> bool,
    ) -> Vec<(&str, Schema<'_>)> {
        const ASIDES: &[&str] = &[
            "reason",
            "why",
            "description",
            "explanation",
            "justification",
            "purpose",
            "cwd",
            "dir",
            "directory",
            "workdir",
            "folder",
            "encoding",
        ];
        let all = self.schema().properties();
        all.filter(|(name, schema)| fits(*schema) && !mentions(name, ASIDES))
            .collect()
    }

    /// The only essential parameter that `fits`, or the only one that is described in these words.
    pub(crate) fn main_parameter(
        &self,
        vocabulary: &[&str],
        fits: impl Fn(Schema<'_>) -> bool,
    ) -> Option<(&str, Schema<'_>)> {
        let mut found = self.essential_parameters(fits);
        if found.len() > 1 {
            found.retain(|(name, schema)| {
                mentions(name, vocabulary) || mentions(opening(schema.description()), vocabulary)
            });
        }
        found.pop().filter(|_| found.is_empty())
    }

    /// The only parameter that `fits`, or the only required one that does.
    pub(crate) fn sole_parameter(
        &self,
        fits: impl Fn(Schema<'_>) -> bool,
    ) -> Option<(&str, Schema<'_>)> {
        let mut found: Vec<_> = self
            .schema()
            .properties()
            .filter(|(_, schema)| fits(*schema))
            .collect();
        if found.len() > 1 {
            found.retain(|(name, _)| self.schema().requires(name));
        }
        found.pop().filter(|_| found.is_empty())
    }
}
