//! Sample values, read from JSON so that they do not depend on the builders.

use sayso_runtime::protocol::*;
use sayso_runtime::{Declaration, Open, Turn};
use serde_json::{Value, json};

pub(crate) fn wire<T: serde::de::DeserializeOwned>(mut value: Value, changes: Value) -> T {
    for (key, change) in changes.as_object().unwrap() {
        value[key] = change.clone();
    }
    serde_json::from_value(value).unwrap()
}

pub(crate) fn create() -> Open {
    Open::create("/w").with_decisions()
}

pub(crate) fn binding(id: &str) -> Binding {
    Binding::new(id.parse().unwrap())
}

pub(crate) fn limits(changes: Value) -> Limits {
    wire(json!(Limits::default()), changes)
}

pub(crate) fn capabilities(changes: Value) -> Capabilities {
    let none = json!({"kind": "unsupported"});
    let input = json!({"text": true, "images": none, "contentReferences": none});
    let all = json!({
        "protocolVersion": 11, "providerKey": "puppet",
        "sessions": {"create": true, "resume": true, "branch": {"kind": "through_turn"}},
        "turns": {"interactionModes": ["default"], "interrupt": true, "steer": {"kind": "supported", "input": input}},
        "requests": {
            "approval": {"kind": "supported", "providerManagedRemembrance": false,
                "modes": [{"persistence": "once", "scopeKinds": ["exact_action"]}, {"persistence": "session", "scopeKinds": ["tool"]}]},
            "elicitation": {"kind": "supported", "fieldKinds": ["boolean"], "maxFields": 2, "sensitiveFields": false}},
        "configuration": {"kind": "managed"}, "input": input,
        "output": {"streaming": true, "plans": true, "fileChanges": "none", "artifactKinds": []},
        "context": {"usage": none, "compaction": none}, "environment": {"instance": none, "session": none},
        "operations": none, "managedContent": none, "integrations": none, "collaboration": none,
        "generatedResources": none, "authentication": none, "versionReporting": false,
    });
    wire(all, changes)
}

pub(crate) fn decisions(operations: Value) -> InteractionSupport {
    let support = json!({"kind": "supported", "requestKinds": ["decision"], "producerOwnership": "exclusive"});
    wire(support, json!({"openingOperations": operations}))
}

/// Version 11 with decisions, and none of Sayso's additions.
pub(crate) fn plain() -> Declaration {
    Declaration::new(capabilities(json!({}))).with_decisions(decisions(json!(["create"])))
}

pub(crate) fn minimal() -> Declaration {
    Declaration::new(Capabilities::new("minimal").unwrap())
}

pub(crate) fn everything() -> Declaration {
    let tools = json!({"kind": "supported", "toolTransport": "callback", "instructionPlacements": ["system"]});
    plain()
        .with_concurrent_requests()
        .with_denial_reasons()
        .with_thinking_levels([ThinkingLevel::Low])
        .with_host_binding(wire(tools, json!({})))
}

pub(crate) fn decision(id: &str, changes: Value) -> DecisionRequest {
    let persistence = json!({"kind": "provider_managed", "duration": "persistent", "mayAffectOtherSessions": true});
    let request = json!({
        "kind": "decision", "requestId": id, "sessionId": "s", "title": "Trust it?",
        "target": {"kind": "workspace", "path": "/w"}, "expiresAt": "2999-01-01T00:00Z",
        "choices": [
            {"choiceId": "yes", "label": "Yes", "description": "Yes.",
                "consequence": {"kind": "grant", "scope": "workspace", "persistence": persistence}},
            {"choiceId": "no", "label": "No", "description": "No.",
                "consequence": {"kind": "decline", "configuration": "remains_gated"}}],
    });
    wire(request, changes)
}

pub(crate) fn option(id: &str, decision: &str, persistence: &str, scope: &str) -> Value {
    let consequence =
        json!({"kind": "scoped", "persistence": persistence, "scope": {"kind": scope}});
    json!({"optionId": id, "label": id, "decision": decision, "consequence": consequence})
}

/// An approval for the item of the same id.
pub(crate) fn approval(id: &str, changes: Value) -> Question {
    let request = json!({
        "requestKind": "approval", "requestId": id, "prompt": "Run it?",
        "subject": {"kind": "command", "itemId": id, "title": "ls"},
        "options": [option("allow", "approved", "once", "exact_action"), option("deny", "denied", "once", "exact_action")],
    });
    Question::Approval {
        request: wire(request, changes),
        action: action(),
    }
}

pub(crate) fn action() -> Action {
    Action::new("shell").unwrap()
}

pub(crate) fn form(id: &str) -> Question {
    let field = json!({"fieldId": "ok", "kind": "boolean", "label": "OK?", "required": true, "sensitivity": "ordinary"});
    let request = json!({"requestKind": "elicitation", "requestId": id, "prompt": "Well?", "fields": [field]});
    Question::Form(wire(request, json!({})))
}

pub(crate) fn payload(kind: &str, payload: Value) -> Payload {
    let event = json!({"protocolVersion": 11, "sessionId": "s", "turnId": "t", "occurredAt": "2030-01-01T00:00Z"});
    wire::<Event>(event, json!({"type": kind, "payload": payload}))
        .payload()
        .clone()
}

pub(crate) fn item(kind: &str, id: &str, status: &str) -> Payload {
    payload(
        kind,
        json!({"itemId": id, "itemKind": "command_execution", "status": status}),
    )
}

pub(crate) fn delta(id: &str) -> Payload {
    payload(
        "content.delta",
        json!({"itemId": id, "streamKind": "assistant_text", "delta": "x"}),
    )
}

pub(crate) fn choice(id: &str) -> Answer {
    Answer::Choice(id.parse().unwrap())
}

pub(crate) fn select(id: &str) -> Answer {
    Answer::Selected {
        option_id: id.parse().unwrap(),
        reason: None,
    }
}

pub(crate) fn stop(turn: &Turn) -> InterruptInput {
    wire(
        json!({"turnId": turn.input().turn_id(), "reason": "user_requested"}),
        json!({}),
    )
}

pub(crate) fn trouble() -> ErrorObject {
    ErrorObject::new(Category::Transport, "trouble", "It went wrong.")
}
