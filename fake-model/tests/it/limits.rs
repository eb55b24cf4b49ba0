use sayso_fake_model::Intent;
use serde_json::{Value, json};

use crate::{CHAT, calling, post, response, send};

#[tokio::test]
async fn a_bad_request_is_refused_with_its_cause_and_the_next_is_served() {
    let server = calling(Intent::Shell("pwd".into()));
    let bad = [
        ("/v1/embeddings", "{}", 404, "no such endpoint"),
        (CHAT, "{", 400, "not JSON"),
        (CHAT, "[]", 400, "`messages` is not an array"),
        (
            "/v1/responses",
            r#"{"input":"","previous_response_id":"resp_7"}"#,
            400,
            "no earlier response",
        ),
    ];
    for (path, body, expected, cause) in bad {
        let (status, text) =
            response(send(&server, &format!("POST {path}"), body.len(), body).await).await;
        let error: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(status, expected);
        assert!(
            error["error"]["message"].as_str().unwrap().contains(cause),
            "{text}"
        );
        assert!(server.problems().last().unwrap().contains(cause));
    }
    let odd = json!({"messages": [7, null, {"role": [], "content": {}, "tool_calls": [[]]}], "tools": [3, {"function": {}}]});
    assert_eq!(
        post(&server, CHAT, &odd).await["choices"][0]["message"]["content"],
        "Well."
    );
}

#[tokio::test]
async fn a_body_over_the_limit_is_refused_before_it_is_read() {
    let server = calling(Intent::Shell("pwd".into()));
    let (status, text) =
        response(send(&server, &format!("POST {CHAT}"), (64 << 20) + 1, "").await).await;
    assert_eq!(status, 413);
    assert!(text.contains("64 MiB"), "{text}");
}

#[tokio::test]
async fn an_agent_that_loops_cannot_grow_the_record_for_ever() {
    let server = calling(Intent::Shell("pwd".into()));
    let body = r#"{"messages":[]}"#;
    for count in 1..=2001 {
        let (status, _) =
            response(send(&server, &format!("POST {CHAT}"), body.len(), body).await).await;
        assert_eq!(status, if count <= 2000 { 200 } else { 400 });
    }
    assert_eq!(server.exchanges().len(), 2000);
}
