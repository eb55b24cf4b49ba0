//! Bodies as clients really send them, and as they should not.

use serde_json::json;

use super::Served;
use super::http::text;

#[test]
fn a_body_is_read_whatever_its_content_type_or_byte_order_mark() {
    let server = Served::demo();
    let body = "\u{feff}{\"message\": \"hi\", \"thinking_level\": null, \"user_id\": 7}\r\n";
    for client in [
        server.clone(),
        server.header("content-type", "application/x-www-form-urlencoded"),
    ] {
        assert_eq!(client.send("POST", "/invoke", body).ok()["answer"], "hi");
    }
}

#[test]
fn the_limit_of_a_message_counts_characters() {
    let server = Served::demo();
    let escaped = |count| format!(r#"{{"message": "{}"}}"#, r"\ud83d\ude00".repeat(count));
    assert_eq!(
        server.send("POST", "/invoke", escaped(65_536)).ok()["answer"],
        "😀".repeat(65_536)
    );
    server
        .send("POST", "/invoke", escaped(65_537))
        .refused(413, "too_large");
}

#[test]
fn a_client_that_is_still_sending_gets_its_refusal() {
    Served::demo()
        .send("POST", "/invoke", vec![b' '; 20 << 20])
        .refused(413, "too_large");
}

#[test]
fn a_bad_body_is_refused_with_its_cause_and_starts_nothing() {
    let server = Served::demo();
    let deep = format!(r#"{{"message": {}"#, "[".repeat(100_000));
    for (body, cause) in [
        (&b""[..], "message"),
        (br#"{"message": 7}"#, "message"),
        (br#"{"message": " \n"}"#, "blank"),
        (
            br#"{"message": "hi", "thinking_level": "deep"}"#,
            "thinking_level",
        ),
        (br#"{"message": "hi""#, "EOF"),
        (b"{\"message\": \"\xff\"}", "utf-8"),
        (b"message=hi", "JSON object"),
        (deep.as_bytes(), "message"),
    ] {
        for route in ["/invoke", "/stream"] {
            let refusal = server.send("POST", route, body).refused(400, "invalid");
            assert!(
                text(&refusal["error"]["message"]).contains(cause),
                "{refusal}"
            );
        }
    }
    assert!(server.items("/conversations").is_empty());
}

#[test]
fn every_error_is_json_with_the_requests_id() {
    let server = Served::demo();
    let traced = server.header("x-request-id", "trace-7");
    assert_eq!(
        traced.get("/nowhere").refused(404, "not_found")["request_id"],
        "trace-7"
    );
    for path in ["/invoke", "/conversations/x/messages/stream"] {
        let response = server.get(path);
        assert_eq!(response.headers["allow"], "POST");
        response.refused(405, "method_not_allowed");
    }
    server
        .post("/widget.js", json!({}))
        .refused(405, "method_not_allowed");
    for path in [
        "/runs/x",
        "/runs/%00",
        "/conversations/c1-'%20OR%201=1/events",
        "/inbox/q99999999999999999999-0",
    ] {
        server.get(path).refused(404, "not_found");
    }
    for path in [
        "/inbox?limit=many",
        "/audit?limit=0",
        "/conversations?limit=1001",
        "/inbox?state=open",
        "/events?after=-1",
        "/runs/%ff",
    ] {
        server.get(path).refused(400, "invalid");
    }
    server
        .header("last-event-id", "soon")
        .get("/events")
        .refused(400, "invalid");
}
