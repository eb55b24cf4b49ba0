use sayso_fake_model::Intent;
use serde_json::{Map, Value, json};

use crate::{calling, post};

/// A tool whose parameters are all required. A parameter is text unless its name ends in `[]`.
fn tool(name: &str, description: &str, parameters: &[&str]) -> Value {
    let property = |name: &&str| match name.strip_suffix("[]") {
        Some(name) => (
            name.to_owned(),
            json!({"type": "array", "items": {"type": "string"}}),
        ),
        None => ((*name).to_owned(), json!({"type": "string"})),
    };
    let properties: Map<_, _> = parameters.iter().map(property).collect();
    let required: Vec<_> = properties.keys().collect();
    json!({"type": "function", "name": name, "description": description, "parameters": {"properties": properties, "required": required}})
}

fn decoys() -> Vec<Value> {
    vec![
        tool("monitor", "Watches a shell command's output.", &["command"]),
        tool("slash_command", "Runs a slash command.", &["command"]),
        tool("kill_shell", "Stops a shell.", &["shell_id"]),
        tool("read_file", "Reads a file.", &["path"]),
        tool("search", "Finds text.", &["path", "text"]),
        tool("send_input", "Sends a message to an agent.", &["message"]),
        tool("web_fetch", "Fetches a page.", &["url", "prompt"]),
        tool("weather", "Tells the weather.", &["city"]),
    ]
}

/// The call that the model makes when offered `tools` among decoys.
async fn call(intent: Intent, tools: &[Value]) -> Value {
    let tools = [decoys().as_slice(), tools].concat();
    post(
        &calling(intent),
        "/v1/responses",
        &json!({"input": "Go.", "tools": tools}),
    )
    .await["output"][1]
        .clone()
}

async fn arguments(intent: Intent, tool: Value) -> Value {
    let call = call(intent, std::slice::from_ref(&tool)).await;
    assert_eq!(call["name"], tool["name"]);
    serde_json::from_str(call["arguments"].as_str().unwrap()).unwrap()
}

fn shell() -> Intent {
    Intent::Shell("ls".into())
}

fn write() -> Intent {
    Intent::Write {
        path: "/f".into(),
        content: "x\n".into(),
    }
}

#[tokio::test]
async fn a_shell_is_found_under_any_name() {
    let shells = [
        (tool("Bash", "", &["command"]), json!({"command": "ls"})),
        (tool("frobnicate", "", &["cmd"]), json!({"cmd": "ls"})),
        (
            tool("do_it", "Run a shell command.", &["line"]),
            json!({"line": "ls"}),
        ),
        (
            tool("runInTerminal", "", &["script", "cwd"]),
            json!({"script": "ls", "cwd": "."}),
        ),
        (
            tool("exec", "", &["command[]"]),
            json!({"command": ["sh", "-c", "ls"]}),
        ),
        (
            tool("spawn", "", &["argv[]"]),
            json!({"argv": ["sh", "-c", "ls"]}),
        ),
        (
            tool("run", "", &["program", "args[]"]),
            json!({"program": "sh", "args": ["-c", "ls"]}),
        ),
        (
            tool("run_commands", "", &["commands[]"]),
            json!({"commands": ["ls"]}),
        ),
        (
            tool("run_task", "Runs a shell command.", &["command"]),
            json!({"command": "ls"}),
        ),
        (
            tool("act", "Runs a program.", &["line"]),
            json!({"line": "ls"}),
        ),
        (
            tool("act", "Runs a command.", &["line", "folder"]),
            json!({"line": "ls", "folder": "."}),
        ),
    ];
    for (tool, expected) in shells {
        assert_eq!(arguments(shell(), tool).await, expected);
    }
}

#[tokio::test]
async fn other_required_parameters_stay_out_of_the_way() {
    let mut shell_tool = tool(
        "shell",
        "",
        &[
            "command",
            "timeout",
            "background",
            "requires_approval",
            "workdir",
        ],
    );
    let properties = &mut shell_tool["parameters"]["properties"];
    properties["timeout"] = json!({"type": "integer", "maximum": 600});
    properties["background"] = json!({"type": "boolean"});
    properties["requires_approval"] = json!({"type": "boolean"});
    properties["workdir"] = json!({"type": ["string", "null"]});
    properties["optional"] = json!({"type": "string"});
    let expected = json!({"command": "ls", "timeout": 600, "background": false, "requires_approval": true, "workdir": null});
    assert_eq!(arguments(shell(), shell_tool).await, expected);
}

#[tokio::test]
async fn no_decoy_stands_in_for_a_missing_tool() {
    for intent in [shell(), write(), Intent::Delegate("Help.".into())] {
        assert_eq!(call(intent, &[]).await, Value::Null);
    }
}

#[tokio::test]
async fn a_tool_in_a_namespace_is_called_there() {
    let nested = json!({"type": "namespace", "name": "local", "tools": [tool("exec_command", "", &["cmd"])]});
    let call = call(shell(), &[nested]).await;
    assert_eq!(
        (&call["namespace"], &call["name"]),
        (&json!("local"), &json!("exec_command"))
    );
}

#[tokio::test]
async fn predefined_tools_need_no_schema() {
    assert_eq!(
        call(shell(), &[json!({"type": "local_shell"})]).await["action"]["command"],
        json!(["sh", "-c", "ls"])
    );
    let request = json!({"messages": [], "tools": [{"type": "bash_20250124", "name": "bash"}]});
    assert_eq!(
        post(&calling(shell()), "/v1/messages", &request).await["content"][1]["input"],
        json!({"command": "ls"})
    );
}

#[tokio::test]
async fn a_file_is_written_with_a_plain_tool_an_editor_or_a_patch() {
    assert_eq!(
        arguments(write(), tool("save", "", &["filePath", "contents"])).await,
        json!({"filePath": "/f", "contents": "x\n"})
    );

    let mut editor = tool("text_editor", "", &["command", "path", "file_text"]);
    editor["parameters"]["properties"]["command"]["enum"] = json!(["view", "create"]);
    assert_eq!(
        call(shell(), std::slice::from_ref(&editor)).await,
        Value::Null
    );
    assert_eq!(
        arguments(write(), editor).await,
        json!({"command": "create", "path": "/f", "file_text": "x\n"})
    );

    let patch = call(write(), &[json!({"type": "custom", "name": "apply_patch"})]).await;
    assert_eq!(
        patch["input"],
        "*** Begin Patch\n*** Add File: /f\n+x\n*** End Patch\n"
    );
}

#[tokio::test]
async fn a_writing_tool_is_found_whatever_it_calls_its_two_texts() {
    for [place, text] in [["where", "what"], ["name", "text"], ["spot", "payload"]] {
        let tool = tool("persist", "Saves a file.", &[place, text]);
        assert_eq!(
            arguments(write(), tool).await,
            json!({place: "/f", text: "x\n"})
        );
    }
    let edit = tool("change", "Writes part of a file.", &["path", "old", "new"]);
    assert_eq!(call(write(), &[edit]).await, Value::Null);
}

#[tokio::test]
async fn a_task_goes_to_the_general_child_in_the_foreground() {
    let mut task = tool(
        "task",
        "Kinds:\n- explore: in general, reads\n- general-purpose: anything",
        &["prompt", "subagent_type"],
    );
    task["parameters"]["properties"]["run_in_background"] =
        json!({"type": "boolean", "default": true});
    let expected =
        json!({"prompt": "Help.", "subagent_type": "general-purpose", "run_in_background": false});
    assert_eq!(
        arguments(Intent::Delegate("Help.".into()), task).await,
        expected
    );
}

#[tokio::test]
async fn a_named_tool_is_found_behind_a_prefix() {
    let named = Intent::Named {
        name: "lookup".into(),
        arguments: json!({"key": "k"}),
    };
    assert_eq!(
        arguments(named, tool("mcp__host__lookup", "", &["key"])).await,
        json!({"key": "k"})
    );
}
