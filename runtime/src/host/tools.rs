//! Tools that a host lends to an agent for one session (H1 to H4).

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use jsonschema::Validator;
use sayso_protocol::{
    Category, ErrorObject, HostBinding, HostBindingSupport, HostToolCall, HostToolResult,
};
use tokio::sync::{Mutex, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::guard::contained;
use crate::{Breach, Error};

const CALLS_AT_ONCE: u32 = 16;

/// The host's code behind a [`HostBinding`]; see [`Open::with_host_tools`](crate::Open::with_host_tools).
#[async_trait]
pub trait HostTools: Send + Sync + 'static {
    /// Runs one call. It names a tool of the binding, and its arguments fit that tool's schema.
    /// At most 16 run at once. The future is dropped if the session closes or the agent gives up.
    async fn invoke(&self, call: HostToolCall) -> HostToolResult;

    /// Called when the session has closed or failed to open, and no call is running.
    ///
    /// # Errors
    /// An error fails the close, and the next close calls this again. After a success it is
    /// never called again.
    async fn release(&self) -> Result<(), ErrorObject> {
        Ok(())
    }
}

/// One opening's hold on the host's tools.
pub(crate) struct Lease {
    binding: HostBinding,
    schemas: HashMap<String, Validator>,
    shared: Arc<Shared>,
}

struct Shared {
    tools: Arc<dyn HostTools>,
    slots: Arc<Semaphore>,
    cancel: CancellationToken,
    released: Mutex<bool>,
}

impl Lease {
    /// Releases the tools if the binding cannot be used.
    pub(super) fn new(
        binding: HostBinding,
        tools: Arc<dyn HostTools>,
        support: &HostBindingSupport,
    ) -> Result<Self, Error> {
        let mut lease = Self {
            binding,
            schemas: HashMap::new(),
            shared: Arc::new(Shared {
                tools,
                slots: Arc::new(Semaphore::new(CALLS_AT_ONCE as usize)),
                cancel: CancellationToken::new(),
                released: Mutex::new(false),
            }),
        };
        lease.schemas =
            schemas(&lease.binding, support).inspect_err(|_| lease.release_in_background())?;
        Ok(lease)
    }

    pub(crate) fn binding(&self) -> &HostBinding {
        &self.binding
    }

    pub(crate) fn cancellation(&self) -> CancellationToken {
        self.shared.cancel.clone()
    }

    pub(crate) async fn call(&self, call: HostToolCall) -> Result<HostToolResult, Error> {
        let closed = || Error::refused("host_binding_closed", "the session is closing");
        let shared = self.shared.clone();
        if shared.cancel.is_cancelled() {
            return Err(closed());
        }
        let name = call.tool_name();
        let breach = |code, what: &str| {
            Error::Breach(Breach::coded(
                "H3",
                code,
                format!("the call of {name} {what}"),
            ))
        };
        let invalid = |what: &str| breach("host_tool_input_invalid", what);
        let schema = self
            .schemas
            .get(&**name)
            .ok_or_else(|| invalid("names no lent tool"))?;
        let fits = schema.validate(call.arguments());
        fits.map_err(|error| invalid(&format!("does not fit its schema: {error}")))?;
        let slot = shared.slots.clone().try_acquire_owned();
        let slot =
            slot.map_err(|_| breach("host_tool_capacity_exhausted", "is the 17th at once"))?;
        let result = contained("the host's tool", async move {
            let result = shared
                .cancel
                .run_until_cancelled(shared.tools.invoke(call))
                .await;
            drop(slot);
            Ok(result)
        });
        // The host's panic is not the provider's breach: the agent sees a failed call.
        result.await.map_or_else(
            |error| Ok(HostToolResult::error(host_failure(&error))),
            |result| result.ok_or_else(closed),
        )
    }

    pub(crate) async fn release(&self) -> Result<(), Error> {
        // Detached, so that a release is never cut off halfway and then begun again.
        let release = tokio::spawn(self.shared.clone().release());
        release.await.unwrap_or(Err(Error::Closed))
    }

    pub(crate) fn release_in_background(&self) {
        tokio::spawn(self.shared.clone().release());
    }
}

impl Shared {
    async fn release(self: Arc<Self>) -> Result<(), Error> {
        self.cancel.cancel();
        let _idle = self.slots.acquire_many(CALLS_AT_ONCE).await;
        let mut released = self.released.lock().await;
        if !*released {
            let tools = self.tools.clone();
            contained(
                "the host's release",
                async move { Ok(tools.release().await?) },
            )
            .await?;
            *released = true;
        }
        Ok(())
    }
}

fn schemas(
    binding: &HostBinding,
    support: &HostBindingSupport,
) -> Result<HashMap<String, Validator>, Error> {
    let admitted = support.admits(binding);
    admitted.map_err(|error| Error::refused("host_binding_unsupported", error.message()))?;
    let compile = binding.tools().iter().map(|tool| {
        let name = tool.name().to_string();
        match jsonschema::validator_for(tool.input_schema()) {
            Ok(schema) => Ok((name, schema)),
            Err(error) => {
                let message = format!("the input schema of {name} is invalid: {error}");
                Err(Error::refused("invalid_host_binding", message))
            }
        }
    });
    compile.collect()
}

fn host_failure(error: &Error) -> ErrorObject {
    let message = match error {
        Error::Breach(panic) => panic.message().to_owned(),
        other => other.to_string(),
    };
    ErrorObject::new(Category::Internal, "host_tool_result_invalid", &message)
}
