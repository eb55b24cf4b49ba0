//! The whole of what an approval gates (X2).

use std::sync::Arc;

use serde_json::Value;

use crate::codec::{Members, within_depth};
use crate::{Digest, Invalid};

record! {
    /// What will run if a person says yes (X2).
    ///
    /// Nothing in it is cut or repaired: an action over [`Action::MAX_SIZE`] is refused. Show its
    /// text through [`Shown`](crate::Shown). Clones share their contents.
    pub struct Action "X2" {
        own parts ..: Arc<Parts>,
    }
    max_size: Action::MAX_SIZE, "X2";
}

record! {
    #[derive(Default)]
    struct Parts "X2" {
        own tool "tool": String,
        own command "command": Option<String>,
        own arguments "arguments": Option<Value>,
        own working_directory "workingDirectory": Option<String>,
        own paths "paths": Option<Vec<String>>,
        own changes "changes": Option<Vec<FileChange>>,
        own notes "notes": Option<Vec<String>>,
    }
    // Well under `MAX_DEPTH`, since a host stores and sends an action inside documents of its own.
    check: |parts| parts.arguments.iter().try_for_each(|it| within_depth(it, 100, "X2", "arguments"));
}

impl Action {
    /// The largest action, in bytes of compact JSON: 16 MiB.
    pub const MAX_SIZE: usize = 16 << 20;

    /// A call of this tool, with nothing else known yet.
    pub fn new(tool: impl Into<String>) -> Result<Self, Invalid> {
        Self {
            parts: Arc::new(Parts {
                tool: tool.into(),
                ..Parts::default()
            }),
        }
        .checked()
    }

    /// Sets the command line.
    pub fn with_command(self, command: impl Into<String>) -> Result<Self, Invalid> {
        self.changed(|parts| parts.command = Some(command.into()))
    }

    /// Sets the tool's arguments, nested at most 100 deep. `null` stands for none.
    pub fn with_arguments(self, arguments: Value) -> Result<Self, Invalid> {
        self.changed(|parts| parts.arguments = (!arguments.is_null()).then_some(arguments))
    }

    /// Sets the folder that it runs in.
    pub fn with_working_directory(self, folder: impl Into<String>) -> Result<Self, Invalid> {
        self.changed(|parts| parts.working_directory = Some(folder.into()))
    }

    /// Sets the files and folders that it touches.
    pub fn with_paths(
        self,
        paths: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, Invalid> {
        self.changed(|parts| parts.paths = listed(paths))
    }

    /// Sets the edits that it makes.
    pub fn with_changes(
        self,
        changes: impl IntoIterator<Item = FileChange>,
    ) -> Result<Self, Invalid> {
        self.changed(|parts| parts.changes = listed(changes))
    }

    /// Sets any other text that the agent showed with it.
    pub fn with_notes(
        self,
        notes: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, Invalid> {
        self.changed(|parts| parts.notes = listed(notes))
    }

    /// The name of the tool.
    pub fn tool(&self) -> &str {
        &self.parts.tool
    }

    /// The command line.
    pub fn command(&self) -> Option<&str> {
        self.parts.command.as_deref()
    }

    /// The tool's arguments.
    pub fn arguments(&self) -> Option<&Value> {
        self.parts.arguments.as_ref()
    }

    /// The folder that it runs in.
    pub fn working_directory(&self) -> Option<&str> {
        self.parts.working_directory.as_deref()
    }

    /// The files and folders that it touches.
    pub fn paths(&self) -> &[String] {
        self.parts.paths.as_deref().unwrap_or_default()
    }

    /// The edits that it makes.
    pub fn changes(&self) -> &[FileChange] {
        self.parts.changes.as_deref().unwrap_or_default()
    }

    /// Any other text that the agent showed with it.
    pub fn notes(&self) -> &[String] {
        self.parts.notes.as_deref().unwrap_or_default()
    }

    /// The digest of the action alone. An answer is bound to
    /// [`Question::digest`](crate::Question::digest), which covers the request too.
    pub fn digest(&self) -> Digest {
        Digest::of(self)
    }

    fn changed(mut self, change: impl FnOnce(&mut Parts)) -> Result<Self, Invalid> {
        change(Arc::make_mut(&mut self.parts));
        self.checked()
    }
}

/// An empty list is left out, so that it has the digest of no list.
fn listed<T>(items: impl IntoIterator<Item = impl Into<T>>) -> Option<Vec<T>> {
    Some(items.into_iter().map(Into::into).collect()).filter(|items: &Vec<T>| !items.is_empty())
}

record! {
    /// An edit of one file (X2).
    pub struct FileChange "X2" {
        own path "path": String,
        own old_text "oldText": Option<String>,
        own new_text "newText": String,
    }
}

impl FileChange {
    /// An edit that replaces `old_text`, or that makes a new file if there is none.
    pub fn new(
        path: impl Into<String>,
        old_text: Option<String>,
        new_text: impl Into<String>,
    ) -> Self {
        Self {
            path: path.into(),
            old_text,
            new_text: new_text.into(),
        }
    }

    /// The file.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The text before the edit. A new file has none.
    pub fn old_text(&self) -> Option<&str> {
        self.old_text.as_deref()
    }

    /// The text after the edit.
    pub fn new_text(&self) -> &str {
        &self.new_text
    }
}
