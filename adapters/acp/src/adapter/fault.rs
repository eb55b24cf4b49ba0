//! How the adapter words what went wrong.

use agent_client_protocol_schema::v1 as acp;
use sayso_runtime::protocol::{Category, Diagnostic, ErrorObject, Payload};

// The rules of ACP that the adapter reports breaches of.
pub(super) const FRAMING: &str = "acp.framing";
pub(super) const JSON_RPC: &str = "acp.json-rpc";
pub(super) const SCHEMA: &str = "acp.schema";
pub(super) const SESSION: &str = "acp.session";
pub(super) const CAPABILITY: &str = "acp.capability";

/// The agent's error in answer to `method`.
pub(super) fn refusal(method: &str, error: &acp::Error) -> ErrorObject {
    let data = error
        .data
        .as_ref()
        .map(|data| format!(" ({data})"))
        .unwrap_or_default();
    let message = format!("the agent refused `{method}`: {}{data}", error.message);
    match error.code {
        acp::ErrorCode::AuthRequired => {
            let message = format!("{message}; sign in with the agent's own command first");
            ErrorObject::new(
                Category::Authentication,
                "acp_authentication_required",
                &message,
            )
        }
        _ => ErrorObject::new(Category::Provider, "acp_error", &message),
    }
}

pub(super) fn warning(code: &str, message: &str) -> Payload {
    Payload::Warning(Diagnostic::new(code, message))
}
