//! `sayso completions` and `sayso man`.

use std::process::Command;

fn sayso(args: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_sayso"))
        .args(args)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn completions_know_the_flags_of_subcommands() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            sayso(&["completions", shell]).contains("baseline"),
            "{shell}"
        );
    }
}

#[test]
fn each_subcommand_has_a_man_page() {
    assert!(sayso(&["man"]).contains("sayso\\-check(1)"));
    let dir = tempfile::tempdir().unwrap();
    sayso(&["man", "--dir", dir.path().join("man1").to_str().unwrap()]);
    let page = std::fs::read_to_string(dir.path().join("man1/sayso-check.1")).unwrap();
    assert!(page.contains("baseline"));
}
