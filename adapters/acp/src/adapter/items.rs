//! Turns an agent's updates into a turn's items, within the contract's rules whatever their order (T5).

use std::collections::{HashMap, HashSet};

use agent_client_protocol_schema::v1 as acp;
use sayso_runtime::{
    AdapterError, Turn,
    protocol::{Item, ItemId, ItemKind, ItemStatus, Payload, StreamKind},
};

use super::details::Details;

/// For the items of one turn. Finished calls keep only their title and arguments.
const MOST_BYTES: usize = 256 << 20;
const ITEM_BYTES: usize = 1024;

pub(super) struct Items {
    turn: Turn,
    ids: HashSet<ItemId>,
    calls: HashMap<acp::ToolCallId, Call>,
    /// The message that is being streamed, and the agent's id for it.
    message: Option<(ItemId, ItemKind, Option<acp::MessageId>)>,
    weight: usize,
}

pub(super) struct Call {
    pub(super) item: ItemId,
    pub(super) status: ItemStatus,
    pub(super) details: Details,
    kind: ItemKind,
}

impl Call {
    pub(super) fn is_finished(&self) -> bool {
        self.status.is_final()
    }

    fn item(&self) -> Item {
        let item = Item::new(self.item.clone(), self.kind, self.status);
        match &self.details.title {
            Some(title) => item.with_title(title),
            None => item,
        }
    }
}

impl Items {
    pub(super) fn new(turn: Turn) -> Self {
        Self {
            turn,
            ids: HashSet::new(),
            calls: HashMap::new(),
            message: None,
            weight: 0,
        }
    }

    pub(super) fn call(&self, id: &acp::ToolCallId) -> Option<&Call> {
        self.calls.get(id)
    }

    pub(super) async fn chunk(
        &mut self,
        chunk: acp::ContentChunk,
        is_thought: bool,
    ) -> Result<(), AdapterError> {
        let text = match chunk.content {
            acp::ContentBlock::Text(block) => block.text,
            acp::ContentBlock::ResourceLink(link) => format!("[{}]({})", link.name, link.uri),
            acp::ContentBlock::Resource(acp::EmbeddedResource {
                resource: acp::EmbeddedResourceResource::TextResourceContents(resource),
                ..
            }) => resource.text,
            _ => "[content that is not text]".to_owned(),
        };
        let kind = if is_thought {
            ItemKind::Reasoning
        } else {
            ItemKind::AssistantMessage
        };
        self.text(kind, chunk.message_id, &text).await
    }

    /// Each plan is whole, and replaces the one before.
    pub(super) async fn plan(&mut self, plan: acp::Plan) -> Result<(), AdapterError> {
        let lines = plan.entries.iter().map(|entry| {
            let mark = if entry.status == acp::PlanEntryStatus::Completed {
                'x'
            } else {
                ' '
            };
            format!("- [{mark}] {}\n", entry.content)
        });
        self.text(ItemKind::Plan, None, &lines.collect::<String>())
            .await?;
        self.end_message(ItemStatus::Completed).await
    }

    async fn text(
        &mut self,
        kind: ItemKind,
        message: Option<acp::MessageId>,
        text: &str,
    ) -> Result<(), AdapterError> {
        if text.is_empty() {
            return Ok(());
        }
        let item = match &self.message {
            Some((item, open_kind, open))
                if *open_kind == kind && (message.is_none() || *open == message) =>
            {
                item.clone()
            }
            _ => {
                self.end_message(ItemStatus::Completed).await?;
                let item = self.fresh_id(&format!("message-{}", self.ids.len() + 1))?;
                self.turn
                    .emit(Payload::ItemStarted(Item::new(
                        item.clone(),
                        kind,
                        ItemStatus::InProgress,
                    )))
                    .await?;
                self.message = Some((item.clone(), kind, message));
                item
            }
        };
        let stream = match kind {
            ItemKind::Reasoning => StreamKind::ReasoningText,
            ItemKind::Plan => StreamKind::PlanText,
            _ => StreamKind::AssistantText,
        };
        self.stream(&item, stream, text).await
    }

    pub(super) async fn end_message(&mut self, status: ItemStatus) -> Result<(), AdapterError> {
        if let Some((item, kind, _)) = self.message.take() {
            self.turn
                .emit(Payload::ItemCompleted(Item::new(item, kind, status)))
                .await?;
        }
        Ok(())
    }

    /// Changes the details of call `id`. A new or finished call first gets a new, pending item.
    pub(super) async fn describe(
        &mut self,
        id: &acp::ToolCallId,
        change: impl FnOnce(&mut Details),
    ) -> Result<&Call, AdapterError> {
        let earlier = self.calls.remove(id);
        let open = earlier
            .as_ref()
            .filter(|call| !call.is_finished())
            .map(|call| (call.item.clone(), call.kind, call.status));
        let mut details = earlier.map(|call| call.details).unwrap_or_default();
        let title = details.title.clone();
        self.weight -= details.weight();
        change(&mut details);
        self.charge(details.weight())?;

        let call = if let Some((item, kind, status)) = open {
            let call = Call {
                item,
                status,
                details,
                kind,
            };
            if call.details.title != title {
                self.turn.emit(Payload::ItemUpdated(call.item())).await?;
            }
            call
        } else {
            self.end_message(ItemStatus::Completed).await?;
            let kind = match details.kind {
                Some(acp::ToolKind::Execute) => ItemKind::CommandExecution,
                Some(acp::ToolKind::Edit | acp::ToolKind::Delete | acp::ToolKind::Move) => {
                    ItemKind::FileChange
                }
                _ => ItemKind::DynamicToolCall,
            };
            let call = Call {
                item: self.fresh_id(&id.0)?,
                status: ItemStatus::Pending,
                details,
                kind,
            };
            self.turn.emit(Payload::ItemStarted(call.item())).await?;
            call
        };
        Ok(self.calls.entry(id.clone()).or_insert(call))
    }

    /// Passes on the status of a described call. One that the agent leaves open stays open.
    pub(super) async fn advance(
        &mut self,
        id: &acp::ToolCallId,
        status: acp::ToolCallStatus,
    ) -> Result<(), AdapterError> {
        let Some(call) = self.calls.get_mut(id) else {
            return Ok(());
        };
        call.status = match status {
            acp::ToolCallStatus::InProgress if call.status == ItemStatus::Pending => {
                ItemStatus::InProgress
            }
            acp::ToolCallStatus::Completed => ItemStatus::Completed,
            acp::ToolCallStatus::Failed => ItemStatus::Failed,
            _ => return Ok(()),
        };
        let mut item = call.item();
        if !call.is_finished() {
            return self.turn.emit(Payload::ItemUpdated(item)).await;
        }
        self.weight -= call.details.weight();
        let output = call.details.take_output();
        self.weight += call.details.weight();
        if call.kind == ItemKind::CommandExecution {
            let id = call.item.clone();
            self.stream(&id, StreamKind::CommandOutput, &output).await?;
        }
        if !output.is_empty() {
            item = item.with_summary(&output);
        }
        self.turn.emit(Payload::ItemCompleted(item)).await
    }

    async fn stream(
        &self,
        item: &ItemId,
        stream: StreamKind,
        text: &str,
    ) -> Result<(), AdapterError> {
        for delta in Payload::deltas(item.clone(), stream, text) {
            self.turn.emit(delta).await?;
        }
        Ok(())
    }

    /// `wanted`, or if that is taken, `wanted#2` and so on.
    fn fresh_id(&mut self, wanted: &str) -> Result<ItemId, AdapterError> {
        self.charge(ITEM_BYTES + wanted.len())?;
        let mut id = ItemId::fit(wanted);
        // Counting from the number of items finds a free one at once, however often an id is reused.
        let mut serial = self.ids.len();
        while !self.ids.insert(id.clone()) {
            serial += 1;
            id = ItemId::fit(&format!("{wanted:.100}#{serial}"));
        }
        Ok(id)
    }

    fn charge(&mut self, bytes: usize) -> Result<(), AdapterError> {
        self.weight += bytes;
        if self.weight > MOST_BYTES {
            return Err(AdapterError::new(
                "the agent flooded one turn with more than 256 MiB of tool calls",
            ));
        }
        Ok(())
    }
}
