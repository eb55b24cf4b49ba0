//! Tools and instructions that a host lends to a session (H1 to H3).

use serde_json::Value;

use crate::codec::{MAX_DEPTH, Members, unique, within_depth};
use crate::invalid::require;
use crate::support::{Declared, Offered, canonical};
use crate::{ErrorObject, Id, Invalid};

record! {
    /// How a provider takes a host's tools and instructions (H1). The default is not at all.
    #[derive(Default)]
    pub struct HostBindingSupport "H1" {
        own offered ..: Offered<Terms>,
    }
}

record! {
    struct Terms "H1" {
        own transport "toolTransport": ToolTransport,
        own placements "instructionPlacements": Vec<Placement> [0, 3],
    }
}

impl Declared for Terms {
    const RULE: &'static str = "H1";
}

impl HostBindingSupport {
    /// Support for tools by this transport, and for instructions in these places.
    pub fn new(transport: ToolTransport, placements: impl IntoIterator<Item = Placement>) -> Self {
        Self {
            offered: Offered(Some(Terms {
                transport,
                placements: canonical(placements),
            })),
        }
    }

    /// Whether the provider takes a host binding.
    pub fn is_supported(&self) -> bool {
        self.offered.0.is_some()
    }

    /// How tool calls reach the host.
    pub fn tool_transport(&self) -> Option<ToolTransport> {
        self.offered.0.as_ref().map(|terms| terms.transport)
    }

    /// Where instructions can go.
    pub fn instruction_placements(&self) -> &[Placement] {
        self.offered
            .0
            .as_ref()
            .map_or(&[], |terms| &terms.placements)
    }

    /// Checks that the provider takes this binding (H1).
    pub fn admits(&self, binding: &HostBinding) -> Result<(), Invalid> {
        if !self.is_supported() {
            return Err(Invalid::new("H1", "this provider takes no host binding"));
        }
        match binding.instructions().map(Instructions::placement) {
            Some(placement) if !self.instruction_placements().contains(&placement) => {
                let message = format!("the placement {placement} is not declared");
                Err(Invalid::new("H1", message)
                    .at("placement")
                    .at("instructions"))
            }
            _ => Ok(()),
        }
    }
}

words! {
    /// How tool calls reach the host (H1).
    pub enum ToolTransport "H1" {
        /// By a call in the same process.
        Callback = "callback",
        /// Through the Model Context Protocol.
        Mcp = "mcp",
    }
}

words! {
    /// Where a host's instructions go (H1).
    pub enum Placement "H1" {
        /// In the system prompt.
        System = "system",
        /// In a developer message.
        Developer = "developer",
        /// Beside the tools.
        ToolContext = "tool_context",
    }
}

record! {
    /// What a host lends to one opening (H2).
    pub struct HostBinding "H2" {
        /// The host's id for this loan.
        get binding_id "bindingId": Id,
        /// The tools, with different names.
        list tools "tools": HostTool [1, 32],
        /// Text for the model.
        opt instructions "instructions": Instructions,
    }
    max_size: 65_536, "H2";
}

impl HostBinding {
    /// A binding without instructions.
    pub fn new(binding_id: Id, tools: impl IntoIterator<Item = HostTool>) -> Result<Self, Invalid> {
        Self {
            binding_id,
            tools: tools.into_iter().collect(),
            instructions: None,
        }
        .checked()
    }

    /// Adds instructions.
    pub fn with_instructions(self, placement: Placement, text: &str) -> Result<Self, Invalid> {
        Self {
            instructions: Some(Instructions {
                placement,
                text: text.into(),
            }),
            ..self
        }
        .checked()
    }

    /// The tool with this name, if it is lent.
    pub fn tool(&self, name: &str) -> Option<&HostTool> {
        self.tools.iter().find(|tool| tool.name == name)
    }
}

record! {
    /// A tool that the host runs (H2).
    pub struct HostTool "H2" {
        /// What the model calls it by.
        get name "name": Id,
        own description "description": String,
        /// The JSON Schema of its arguments.
        get input_schema "inputSchema": Value,
    }
    check: |tool| {
        require(tool.input_schema.is_object(), "H2", &["inputSchema"], "must be an object")?;
        // Around it stand the binding, its list of tools and the tool.
        within_depth(&tool.input_schema, MAX_DEPTH - 3, "H2", "inputSchema")
    };
    condition: { "properties": { "inputSchema": { "type": "object" } } };
    in_list: |tools| unique(tools, |tool| &tool.name, &["name"], "H2");
}

impl HostTool {
    /// A tool. Whether the schema is a sound one is for the runtime to tell.
    pub fn new(name: Id, description: &str, input_schema: Value) -> Result<Self, Invalid> {
        Self {
            name,
            description: description.into(),
            input_schema,
        }
        .checked()
    }

    /// What it does, for the model.
    pub fn description(&self) -> &str {
        &self.description
    }
}

record! {
    /// A host's text for the model (H2).
    pub struct Instructions "H2" {
        /// Where it goes.
        copy placement "placement": Placement,
        own text "text": String,
    }
}

impl Instructions {
    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }
}

record! {
    /// A provider's call of a host's tool (H3).
    pub struct HostToolCall "H3" {
        /// The provider's id for this call.
        get invocation_id "invocationId": Id,
        /// The tool.
        get tool_name "toolName": Id,
        /// Its arguments.
        get arguments "arguments": Value,
    }
    check: |call| within_depth(&call.arguments, MAX_DEPTH - 1, "H3", "arguments");
}

impl HostToolCall {
    /// A call with these arguments.
    pub fn new(invocation_id: Id, tool_name: Id, arguments: Value) -> Result<Self, Invalid> {
        Self {
            invocation_id,
            tool_name,
            arguments,
        }
        .checked()
    }
}

record! {
    /// What a host's tool returns (H3).
    pub struct HostToolResult "H3" {
        own returned ..: Returned,
    }
    check: |result| match &result.returned {
        Returned::Success(value) => within_depth(value, MAX_DEPTH - 1, "H3", "value"),
        Returned::Error(_) => Ok(()),
    };
}

union! {
    part
    enum Returned "H3" by "kind" {
        Success(value "value": Value) = "success",
        Error(error "error": ErrorObject) = "error",
    }
}

impl HostToolResult {
    /// The tool gave this value, which cannot be `null` (W1).
    pub fn success(value: Value) -> Result<Self, Invalid> {
        Self {
            returned: Returned::Success(value),
        }
        .checked()
    }

    /// The tool failed.
    pub fn error(error: ErrorObject) -> Self {
        Self {
            returned: Returned::Error(error),
        }
    }

    /// The value or the error.
    pub fn as_result(&self) -> Result<&Value, &ErrorObject> {
        match &self.returned {
            Returned::Success(value) => Ok(value),
            Returned::Error(error) => Err(error),
        }
    }
}
