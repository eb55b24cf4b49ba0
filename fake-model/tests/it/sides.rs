use sayso_fake_model::{Reply, Server, Side};
use serde_json::{Value, json};

use crate::{CHAT, chat_shell, post};

fn cued() -> Server {
    Server::builder()
        .with_cue_marker("cue-")
        .start(|_| async { Some(Reply::say("main")) })
        .unwrap()
}

/// A request with the shell tool, in which the user and the model take turns.
fn chat(system: &str, turns: &[&str]) -> Value {
    let turns = turns.iter().zip(["user", "assistant"].iter().cycle());
    let messages = [(&system, &"system")].into_iter().chain(turns);
    let messages: Value = messages
        .map(|(text, role)| json!({"role": role, "content": text}))
        .collect();
    json!({"tools": chat_shell(), "messages": messages})
}

fn with(mut request: Value, member: &str, value: Value) -> Value {
    request[member] = value;
    request
}

async fn side(server: &Server, request: Value) -> Option<Side> {
    let reply = post(server, CHAT, &request).await;
    let side = server.exchanges().pop().unwrap().request.side();
    assert_eq!(
        reply["choices"][0]["message"]["content"] == "main",
        side.is_none()
    );
    side
}

#[tokio::test]
async fn side_requests_never_reach_the_script_even_with_tools_and_history() {
    let server = cued();
    let main = || chat("You write code, titles and summaries.", &["Do cue-1."]);
    let requests = [
        (
            with(
                chat("Name this chat with a title.", &["Do cue-1."]),
                "tools",
                json!([]),
            ),
            Some(Side::Toolless),
        ),
        (
            chat("You are a title generator.", &["Do cue-1."]),
            Some(Side::Chore),
        ),
        (chat("You write code.", &["Warm up."]), Some(Side::Uncued)),
        (with(main(), "max_tokens", json!(1)), Some(Side::Toolless)),
        (
            with(main(), "tool_choice", json!("none")),
            Some(Side::Toolless),
        ),
        (
            with(main(), "response_format", json!({"type": "json_object"})),
            Some(Side::Structured),
        ),
        (with(main(), "tool_choice", json!("required")), None),
        (main(), None),
        (with(main(), "tools", json!([])), Some(Side::Toolless)),
        (
            chat("You write code.", &["Do cue-1.", "main", "What next?"]),
            Some(Side::Uncued),
        ),
        (
            chat("You keep notes.", &["The user said: Do cue-1."]),
            Some(Side::Uncued),
        ),
        (
            chat("You write code.", &["Do cue-1.", "main", "Do cue-12."]),
            None,
        ),
        (chat("You are a child agent.", &["Do cue-2."]), None),
    ];
    for (request, expected) in requests {
        assert_eq!(side(&server, request.clone()).await, expected, "{request}");
    }
}

#[tokio::test]
async fn an_agent_without_tools_still_has_a_main_turn() {
    let request = with(chat("You are helpful.", &["Do cue-1."]), "tools", json!([]));
    assert_eq!(side(&cued(), request).await, None);
}

#[tokio::test]
async fn a_script_can_decline_a_request() {
    let server = Server::builder().start(|_| async { None }).unwrap();
    assert_eq!(
        side(&server, chat("", &["Hello."])).await,
        Some(Side::Unscripted)
    );
}

#[tokio::test]
async fn structured_output_fits_its_schema() {
    let schema = json!({
        "type": "object",
        "required": ["score", "share", "level", "tags", "note", "nested"],
        "properties": {
            "score": {"type": "INTEGER", "minimum": 10},
            "share": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
            "level": {"enum": ["low", "high"]},
            "tags": {"type": "array", "minItems": 2, "items": {"type": "string", "maxLength": 3}},
            "note": {"type": ["null", "string"], "minLength": 10},
            "nested": {"anyOf": [{"type": "null"}, {"$ref": "#/$defs/flag"}]},
            "optional": {"type": "string"},
        },
        "$defs": {"flag": {"properties": {"on": {"type": "boolean"}}, "required": ["on"]}},
    });
    let fits = json!({"score": 10, "share": 0.5, "level": "low", "tags": ["Scr", "Scr"], "note": "Scripted..", "nested": {"on": false}});
    let parsed = |text: &Value| serde_json::from_str::<Value>(text.as_str().unwrap()).unwrap();
    let server = cued();

    let format = json!({"type": "json_schema", "json_schema": {"schema": schema}});
    let reply = post(
        &server,
        CHAT,
        &with(chat("", &["cue-1"]), "response_format", format),
    )
    .await;
    assert_eq!(parsed(&reply["choices"][0]["message"]["content"]), fits);

    let tool = json!([{"type": "function", "function": {"name": "respond_in_schema", "parameters": schema}}]);
    let reply = post(&server, CHAT, &with(chat("", &["cue-1"]), "tools", tool)).await;
    assert_eq!(
        parsed(&reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"]),
        fits
    );

    let request = json!({"contents": [], "generationConfig": {"responseJsonSchema": schema}});
    let reply = post(&server, "/v1beta/models/m:generateContent", &request).await;
    assert_eq!(
        parsed(&reply["candidates"][0]["content"]["parts"][0]["text"]),
        fits
    );
}

#[tokio::test]
async fn a_schema_that_holds_itself_gets_a_bounded_answer() {
    let schema = json!({"type": "array", "minItems": 1_000_000, "items": {"$ref": "#"}});
    let request =
        json!({"input": "cue-1", "text": {"format": {"type": "json_schema", "schema": schema}}});
    let reply = post(&cued(), "/v1/responses", &request).await;
    assert!(
        reply["output"][0]["content"][0]["text"]
            .as_str()
            .unwrap()
            .len()
            < 100_000
    );
}
