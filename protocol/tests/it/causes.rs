//! A refusal says what is wrong, in words that help.

use sayso_protocol::*;
use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn cause<T: std::fmt::Debug>(result: Result<T, Invalid>) -> String {
    result.unwrap_err().message().to_owned()
}

#[test]
fn broken_json_is_told_from_a_text_that_is_cut_or_too_deep() {
    let of = |text: &str| cause(Receipt::from_json(text));
    assert_eq!(of(r#"{"status": "#), "broken JSON: the text ends too soon");
    assert_eq!(of(r#"{"status" 1}"#), "broken JSON: expected `:`");
    assert_eq!(of(&"[".repeat(200)), "nested more than 128 deep");
}

#[test]
fn a_wrong_word_is_told_the_right_ones() {
    assert_eq!(
        cause("maybe".parse::<Decision>()),
        "must be one of approved, denied"
    );
    let of = named("decision-request");
    let wrong = replaced(&of.samples()[0], "/kind", json!("other"));
    assert_eq!(cause(of.parse(&wrong)), r#"must be "decision""#);
}

#[test]
fn a_forbidden_character_is_named_with_its_kind() {
    let path = |text| cause(WorkspacePath::new(text));
    assert_eq!(path("/a\tb"), "must not hold the control character U+0009");
    assert_eq!(
        path("/a\u{200b}b"),
        "must not hold the format character U+200B"
    );
    assert_eq!(
        cause(ProviderKey::new("a b")),
        "may hold only a-z, 0-9, . _ and -"
    );
}

#[test]
fn free_json_built_in_rust_is_neither_null_nor_too_deep() {
    assert_eq!(fault(HostToolResult::success(Value::Null)), "/value W1");
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!({ "a": inner }));
    let action = |depth| Action::new("tool")?.with_arguments(nested(depth));
    action(100).unwrap();
    assert_eq!(fault(action(101)), "/arguments X2");
}
