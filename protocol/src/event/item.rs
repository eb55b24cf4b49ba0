//! The pieces of work that make up a turn (T2, T3).

use crate::{ItemId, Str};

record! {
    /// A message, a thought or a tool call, as it stands now (T2).
    pub struct Item "T2" {
        /// The same in every event about this item.
        get item_id "itemId": ItemId,
        /// What it is.
        copy kind "itemKind": ItemKind,
        /// How far it has come.
        copy status "status": ItemStatus,
        /// A short name for it.
        opt title "title": Str<200>,
        /// More about it.
        opt summary "summary": Str<2000>,
    }
}

impl Item {
    /// An item without a title or summary.
    pub fn new(item_id: ItemId, kind: ItemKind, status: ItemStatus) -> Self {
        Self {
            item_id,
            kind,
            status,
            title: None,
            summary: None,
        }
    }

    /// Replaces the status.
    pub fn with_status(self, status: ItemStatus) -> Self {
        Self { status, ..self }
    }

    /// Adds a title.
    pub fn with_title(self, title: &str) -> Self {
        Self {
            title: Some(Str::fit(title)),
            ..self
        }
    }

    /// Adds a summary.
    pub fn with_summary(self, summary: &str) -> Self {
        Self {
            summary: Some(Str::fit(summary)),
            ..self
        }
    }
}

words! {
    /// What an item is (T3).
    #[non_exhaustive]
    pub enum ItemKind "T3" {
        /// What the person said.
        UserMessage = "user_message",
        /// What the model says.
        AssistantMessage = "assistant_message",
        /// What the model thinks.
        Reasoning = "reasoning",
        /// A plan.
        Plan = "plan",
        /// A command.
        CommandExecution = "command_execution",
        /// An edit of files.
        FileChange = "file_change",
        /// A call of any other tool.
        DynamicToolCall = "dynamic_tool_call",
        /// Anything else.
        Unknown = "unknown",
    }
}

words! {
    /// How far an item has come (T2).
    pub enum ItemStatus "T2" {
        /// It has not begun.
        Pending = "pending",
        /// It is under way.
        InProgress = "in_progress",
        /// It succeeded.
        Completed = "completed",
        /// It failed.
        Failed = "failed",
        /// It was stopped, or never ran.
        Canceled = "canceled",
        /// The provider cannot tell.
        Unknown = "unknown",
    }
}

impl ItemStatus {
    /// Whether nothing may follow this status (T5).
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Canceled)
    }
}

words! {
    /// What kind of text a delta carries (T2).
    pub enum StreamKind "T2" {
        /// What the model says.
        AssistantText = "assistant_text",
        /// What the model thinks.
        ReasoningText = "reasoning_text",
        /// A summary of that.
        ReasoningSummary = "reasoning_summary",
        /// A plan.
        PlanText = "plan_text",
        /// What a command prints.
        CommandOutput = "command_output",
        /// What an edit reports.
        FileChangeOutput = "file_change_output",
        /// Anything else.
        Unknown = "unknown",
    }
}
