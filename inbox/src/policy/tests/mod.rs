mod allow;
mod deny;
mod properties;

use std::fs;
use std::os::unix::fs::symlink;

use sayso_protocol::FileChange;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

/// A workspace beside a folder that is not part of it, with links that lead there.
struct Place(TempDir);

impl Place {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for folder in ["work/src", "work/secrets", "outside"] {
            fs::create_dir_all(root.path().join(folder)).unwrap();
        }
        let links = [
            ("out", "../../outside"),
            ("dangling", "../../outside/new"),
            ("key", "../.env"),
            ("loop", "loop"),
        ];
        for (name, target) in links {
            symlink(target, root.path().join("work/src").join(name)).unwrap();
        }
        symlink("work", root.path().join("alias")).unwrap();
        Self(root)
    }

    fn path(&self, below: &str) -> String {
        self.0.path().join(below).to_str().unwrap().to_owned()
    }

    fn judge(&self, policy: &str, action: &Action) -> &'static str {
        match policy
            .parse::<Policy>()
            .unwrap()
            .judge(action, &self.0.path().join("work"))
        {
            Ruling::Allow { .. } => "allow",
            Ruling::Deny { .. } => "deny",
            Ruling::Ask { .. } => "ask",
        }
    }

    #[track_caller]
    fn expect(&self, policy: &str, ruling: &str, commands: &[&str]) {
        for command in commands {
            assert_eq!(self.judge(policy, &shell(command)), ruling, "{command:?}");
        }
    }
}

fn shell(command: &str) -> Action {
    Action::new("Bash").unwrap().with_command(command).unwrap()
}

fn call(tool: &str, arguments: Value) -> Action {
    Action::new(tool)
        .unwrap()
        .with_arguments(arguments)
        .unwrap()
}

fn edit(paths: &[&str]) -> Action {
    let changes = paths.iter().map(|path| FileChange::new(*path, None, "new"));
    Action::new("Edit").unwrap().with_changes(changes).unwrap()
}

#[test]
fn deny_wins_then_ask_then_allow_and_no_match_asks() {
    let policy = "allow = [{command = 'git *'}]\nask = [{command = 'git push'}]\ndeny = [{command = 'git push -f'}]";
    let place = Place::new();
    place.expect(policy, "allow", &["git log"]);
    place.expect(policy, "ask", &["git push", "ls"]);
    place.expect(policy, "deny", &["git push -f"]);
    place.expect("", "ask", &["git log"]);
}

#[test]
fn ruling_names_its_rule_and_reason() {
    let policy: Policy =
        "deny = [{command = 'rm', reason = 'No.'}]\nask = [{name = 'net', command = 'curl'}]"
            .parse()
            .unwrap();
    let judge = |command| policy.judge(&shell(command), Path::new("."));
    assert_eq!(
        judge("rm x"),
        Ruling::Deny {
            rule: "deny command = \"rm\"".into(),
            reason: Some(Text::fit("No."))
        }
    );
    assert_eq!(
        judge("curl x"),
        Ruling::Ask {
            rule: Some("net".into())
        }
    );
    assert_eq!(judge("ls"), Ruling::Ask { rule: None });
}

#[test]
fn mistakes_are_errors_with_their_line() {
    let cases = [
        ("[[alow]]", 2, "alow"),
        ("[allow]\ntool = 'a'", 2, "two brackets"),
        ("allow = ['ls']", 2, "two brackets"),
        ("[[deny]]\ncomand = 'rm'", 3, "comand"),
        ("[[deny]]\nname = 'x'", 2, "needs `tool`"),
        ("[[deny]]\ncommand = []", 3, "empty list"),
        ("[[deny]]\ncommand = ' '", 3, "empty string"),
        (
            "[[allow]]\ncommand = ['git', 'diff', '*']",
            3,
            "alternatives",
        ),
        ("[[allow]]\ntool = ['read', ' * ']", 3, "alternatives"),
        ("[[deny]]\ncommand = 1", 3, "expected a string"),
        ("[[deny]]\ncommand = 'curl * | sh'", 3, "one command"),
        ("[[deny]]\ncommand = 'rm:*'", 3, "`:*`"),
        ("[[deny]]\ntool = 'Bash(rm *)'", 3, "`tool` is a name"),
        ("[[deny]]\npath = '../x'", 3, "`..`"),
        ("[[deny]]\npath = '*.{a,b}'", 3, "list"),
        ("[[deny]]\npath = '**.rs'", 3, "stand alone"),
        ("[[allow]]\ncommand = 'a && b'", 3, "one plain command"),
        (
            "[[allow]]\ncommand = 'git * status'",
            3,
            "one plain command",
        ),
        ("[[allow]]\ncommand = 'cat ../x'", 3, "`..`"),
        ("[[allow]]\ncommand = 'ls'\npath = 'src'", 2, "final `*`"),
        ("[[allow]]\ntool = 'a'\nreason = 'b'", 4, "only a deny rule"),
    ];
    for (text, line, words) in cases {
        let error = format!("# rules\n{text}").parse::<Policy>().unwrap_err();
        assert_eq!(error.line(), Some(line), "{error}");
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn version_follows_the_rules_and_not_their_layout() {
    let place = Place::new();
    let file = place.path("policy.toml");
    assert!(
        Policy::from_file(&file)
            .unwrap_err()
            .to_string()
            .contains("policy.toml")
    );
    fs::write(
        &file,
        "\u{feff}# mine\r\n\r\n[[deny]]\r\ncommand = \"rm\"\r\n",
    )
    .unwrap();
    let saved = Policy::from_file(&file).unwrap();
    let version = |text: &str| text.parse::<Policy>().unwrap().version().to_owned();
    assert_eq!(saved.version(), version("deny = [{command = 'rm'}]"));
    assert_ne!(saved.version(), version("ask = [{command = 'rm'}]"));
    assert_ne!(saved.version(), version("deny = [{command = 'mv'}]"));
    assert_eq!(Policy::default().version(), version(""));
}

#[test]
fn policy_in_the_manual_does_what_it_says() {
    let manual =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/policy.md")).unwrap();
    let policy = manual
        .split("```")
        .find_map(|block| block.strip_prefix("toml"))
        .unwrap();
    let place = Place::new();
    place.expect(policy, "allow", &["git status", "cargo test -p x"]);
    place.expect(policy, "ask", &["git status; rm x", "git push"]);
    place.expect(policy, "deny", &["sudo rm -fr x", "cat .env"]);
    assert_eq!(place.judge(policy, &edit(&["src/a.rs"])), "allow");
}
