//! The chat without a terminal.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::Value;

use super::{AGENT, Site, objects};

pub(super) struct Printed {
    pub(super) status: Option<i32>,
    pub(super) objects: Vec<Value>,
    pub(super) notes: String,
}

impl Site {
    pub(super) fn piped(&self, args: &[&str], input: impl AsRef<[u8]>) -> Printed {
        fs::write(self.path("input"), input).unwrap();
        let output = self
            .sayso("chat", args)
            .stdin(File::open(self.path("input")).unwrap())
            .output()
            .unwrap();
        let notes = String::from_utf8(output.stderr).unwrap();
        assert!(!String::from_utf8_lossy(&output.stdout).contains(['\x1b', '\u{9b}', '\u{202e}']));
        Printed {
            status: output.status.code(),
            objects: objects(&output.stdout),
            notes,
        }
    }

    pub(super) fn piped_live(&self, args: &[&str], input: &str) -> Printed {
        self.piped(&[args, &["--workspace", "."], &AGENT].concat(), input)
    }
}

impl Printed {
    #[track_caller]
    pub(super) fn ended(&self, status: i32, note: &str) -> &Self {
        assert!(
            self.status == Some(status) && self.notes.contains(note),
            "{:?}: {}",
            self.status,
            self.notes
        );
        self
    }

    fn each(&self, pointer: &str) -> Vec<&str> {
        self.objects
            .iter()
            .map(|object| {
                object
                    .pointer(pointer)
                    .and_then(Value::as_str)
                    .unwrap_or("-")
            })
            .collect()
    }
}

#[test]
fn a_file_as_people_save_it_gives_the_same_replies_as_a_clean_one() {
    let site = Site::new();
    for input in [
        "one\ntwo\n",
        "\u{feff}one\r\n\r\n \t\r\ntwo",
        "one\ntwo\r\nExit \r\nthree\n",
        "one\ntwo\n:q",
    ] {
        assert_eq!(
            site.piped(&[], input).ended(0, "").each("/answer"),
            ["one", "two"],
            "{input:?}"
        );
    }
    assert!(site.piped(&[], "").ended(0, "").objects.is_empty());
}

#[test]
fn a_bad_line_gets_an_error_and_costs_no_other_line() {
    let site = Site::new();
    let most = "x".repeat(512 << 10);
    let input = [
        b"\xff\n",
        format!("{most}\r\n{most}x\n{most}{most}{most}\n/nope\nlast").as_bytes(),
    ]
    .concat();
    let printed = site.piped(&[], input);
    printed
        .ended(1, "line 1: the line is not UTF-8")
        .ended(1, "line 4: the line is over the limit");
    assert_eq!(
        printed.each("/status"),
        ["-", "completed", "-", "-", "-", "completed"]
    );
    assert_eq!(
        printed.each("/error/code"),
        ["invalid", "-", "invalid", "invalid", "invalid", "-"]
    );
}

#[test]
fn an_approval_is_printed_as_pending_and_no_later_line_allows_it() {
    let site = Site::new();
    let printed = site.piped_live(&[], "ask it\ny\napprove\n");
    assert_eq!(
        printed.ended(0, "unanswered").each("/status"),
        ["pending_approval", "completed", "completed"]
    );
    assert_eq!(
        printed.objects[0]["pending_approval"]["arguments"]["command"],
        "make it"
    );
    assert_eq!(printed.objects[1]["answer"], "heard y");
    assert_eq!(
        (site.verdicts(), site.read("canary")),
        (vec![None], String::new())
    );
    assert!(site.inbox(&["list"]).is_empty());
}

#[test]
fn an_unnamed_folder_is_not_trusted_by_a_line() {
    let site = Site::new();
    assert_eq!(
        site.piped(&AGENT, "hello\ny\n")
            .each("/pending_approval/kind"),
        ["trust", "trust"]
    );
    assert_eq!(site.read("prompts"), "");
}

#[test]
fn wait_leaves_an_approval_to_the_inbox() {
    let site = Site::new();
    let mut command = site.sayso("chat", &["--wait"]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(b"run: ls\ny\n")
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
    let asked = next()["pending_approval"]["approval_id"].clone();

    site.inbox(&[
        "answer",
        asked.as_str().unwrap(),
        "deny",
        "--reason",
        "later",
    ]);
    assert_eq!(next()["answer"], "The answer was no: later");
    assert_eq!(next()["answer"], "y");
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_message_neither_hangs_behind_an_earlier_question_nor_ends_it() {
    let site = Site::new();
    site.chat(&[]).types("run: ls\r").at("Allow? ");
    let printed = site.piped(&["--continue"], "hello\n");
    printed.ended(1, "waits for an answer");
    assert_eq!(printed.each("/status"), ["cancelled"]);
    assert_eq!(site.inbox(&["list"]).len(), 1);
}

#[test]
fn no_line_of_utf_16_is_sent() {
    let units = "\u{feff}one\r\ntwo\r\n".encode_utf16();
    let input: Vec<_> = units.flat_map(u16::to_le_bytes).collect();
    let printed = Site::new().piped(&[], input);
    assert_eq!(printed.ended(1, "UTF-16").each("/status"), ["-"; 3]);
}

#[test]
fn a_failed_turn_exits_1_only_when_asked_to() {
    let site = Site::new();
    assert_eq!(
        site.piped_live(&[], "fail\nhello\n")
            .ended(0, "")
            .each("/status"),
        ["failed", "completed"]
    );
    site.piped_live(&["--fail-on-agent-failure"], "fail\nhello\n")
        .ended(1, "");
    site.piped_live(&["--fail-on-agent-failure"], "hello\n")
        .ended(0, "");
}

#[test]
fn max_iterations_bounds_the_calls_of_a_turn() {
    let site = Site::new();
    assert_eq!(
        site.piped_live(&["--max-iterations", "2"], "calls\n")
            .each("/error/code"),
        ["too_many_tool_calls"]
    );
    assert_eq!(
        site.piped_live(&["--max-iterations", "3"], "calls\n")
            .each("/status"),
        ["completed"]
    );
}

#[test]
fn json_keeps_control_characters_as_values_and_not_as_bytes() {
    let printed = Site::new().piped_live(&[], "escape\n");
    assert_eq!(
        printed.each("/answer"),
        ["before\x1b[2J\u{9b}\u{202e}\rafter"]
    );
}

#[test]
fn a_closed_stdout_ends_the_chat_quietly() {
    let site = Site::new();
    let mut command = site.sayso("chat", &[]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    // The input never ends, so only the closed output can end the chat.
    let mut input = child.stdin.take().unwrap();
    while input.write_all(b"hello\n").is_ok() {}
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("error"),
        "{output:?}"
    );
}
