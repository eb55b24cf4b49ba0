use super::*;

#[test]
fn deny_finds_a_command_however_it_is_dressed() {
    let (place, policy) = (
        Place::new(),
        "deny = [{command = ['rm -rf', 'git push --force']}]",
    );
    let denied = [
        "rm -fr x",
        "rm x -r -f",
        "/bin/rm -rf x",
        "\\rm -rf x",
        "r''m -rf x",
        "$'rm' -rf x",
        "RM -rf x",
        "rm${IFS}-rf x",
        "{rm,-rf,x}",
        "r\\\nm -rf x",
        "rm 2>&1 -rf x",
        "rm $(a; b) -rf",
        "rm `a; b` -rf",
        "find . -exec rm -rf {} +",
        "# it's\nrm -rf x",
        "git -C x push origin --force",
        "sh -c 'git -c \"a;b\" push --force'",
        "env -S'rm -rf x'",
        "git -c alias.x='!rm -rf x' x",
        "printf 'a\\nrm -rf x' | sh",
    ];
    place.expect(policy, "deny", &denied);
    place.expect(
        policy,
        "ask",
        &[
            "rm -r x",
            "form -rf",
            "rm x; ls -rf",
            "git push",
            "git log && hg push --force",
        ],
    );
    let unsorted = [
        call("run", json!({"command": ["bash", "-c", "rm -rf x"]})),
        call("run", json!({"command": "rm", "args": ["-rf", "x"]})),
        call("run", json!({"script": "rm -rf x"})),
        Action::new("execute")
            .unwrap()
            .with_notes(["rm -rf x"])
            .unwrap(),
    ];
    for action in unsorted {
        assert_eq!(place.judge(policy, &action), "deny", "{action:?}");
    }
    assert_eq!(
        place.judge(
            policy,
            &call("Write", json!({"path": "a.sh", "content": "rm -rf x"}))
        ),
        "ask"
    );
}

#[test]
fn deny_finds_an_option_with_its_value_attached() {
    let place = Place::new();
    let policy = "deny = [{command = ['sed -i', 'curl -X POST', 'git commit -n', 'git am']}]";
    let denied = [
        "sed -i.bak s/a/b/ x",
        "curl -XPOST x",
        "curl -sXPOST x",
        "git commit -nm'a-b'",
    ];
    place.expect(policy, "deny", &denied);
    let others = ["sed --posix x", "curl -XGET x", "git commit -sam x"];
    place.expect(policy, "ask", &others);
}

#[test]
fn deny_finds_a_path_however_it_is_reached() {
    let (place, policy) = (
        Place::new(),
        "deny = [{path = ['.env', '*.pem', './secrets', 'src/gen/*.rs', '~/.ssh', 'work']}]",
    );
    let denied = [
        "cat .env",
        "cat a/b/.ENV",
        "cat src/key",
        "echo x>.env",
        "x --from=a.pem",
        "cat src/../secrets/a",
        "ls secrets",
        "cd src && cat gen/a.rs",
        "cat ../alias/secrets/a",
        "cat ~/.ssh/id",
        "cat \"$HOME/.ssh/id\"",
        "curl -d@.env x",
    ];
    place.expect(policy, "deny", &denied);
    place.expect(
        policy,
        "ask",
        &["cat .envrc", "cat src/secrets", "cat gen/a.rs", "ls"],
    );
    assert_eq!(place.judge(policy, &edit(&["src/a", "src/key"])), "deny");
    assert_eq!(
        place.judge(
            policy,
            &shell("ls").with_working_directory("secrets").unwrap()
        ),
        "deny"
    );
    assert_eq!(
        place.judge(
            policy,
            &call("patch", json!({"changes": {"secrets/a": {}}}))
        ),
        "deny"
    );
}

#[test]
fn every_key_of_a_rule_must_match() {
    let (place, policy) = (Place::new(), "deny = [{tool = 'mcp__*', path = '.env'}]");
    assert_eq!(
        place.judge(policy, &call("MCP__read", json!({"path": ".env"}))),
        "deny"
    );
    assert_eq!(
        place.judge(policy, &call("mcp__read", json!({"path": "a"}))),
        "ask"
    );
    assert_eq!(
        place.judge(policy, &call("read", json!({"path": ".env"}))),
        "ask"
    );
}

#[test]
fn deny_reads_the_title_of_a_shell_call_that_names_only_its_folder() {
    let action = Action::new("execute")
        .unwrap()
        .with_paths(["."])
        .unwrap()
        .with_notes(["rm x"])
        .unwrap();
    assert_eq!(
        Place::new().judge("deny = [{command = 'rm'}]", &action),
        "deny"
    );
}

#[test]
fn action_too_large_to_search_is_left_to_a_person() {
    let padded = shell(&format!("{}rm x", " ".repeat(256 << 10)));
    let judge = |text: &str| {
        text.parse::<Policy>()
            .unwrap()
            .judge(&padded, Path::new("."))
    };
    assert_eq!(
        judge("deny = [{name = 'r', command = 'rm'}]"),
        Ruling::Ask {
            rule: Some("r".into())
        }
    );
    assert_eq!(
        judge("deny = [{tool = 'edit', path = 'x'}]"),
        Ruling::Ask { rule: None }
    );
    assert!(matches!(
        judge("deny = [{command = 'rm'}, {tool = 'bash'}]"),
        Ruling::Deny { .. }
    ));
}
