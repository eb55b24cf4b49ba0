//! `sayso completions` and `sayso man`.

mod snippets;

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

#[cfg(unix)]
#[test]
fn bash_completes_a_file_whose_name_has_a_space() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("script"), sayso(&["completions", "bash"])).unwrap();
    std::fs::write(dir.path().join("my file"), "").unwrap();
    for words in ["check --baseline", "chat --policy", "inbox list --database"] {
        let flag = words.rsplit(' ').next().unwrap();
        let script = format!(
            r#". ./script; COMP_WORDS=(sayso {words} my); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _sayso sayso my {flag}; printf '<%s>' "${{COMPREPLY[@]}}""#
        );
        let output = Command::new("bash")
            .args(["-c", &script])
            .current_dir(&dir)
            .output()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "<my file>");
    }
}

#[test]
fn each_subcommand_has_a_man_page() {
    let first = sayso(&["man"]);
    assert!(first.contains("sayso\\-check(1)") && !first.contains("sayso\\-help(1)"));
    let dir = tempfile::tempdir().unwrap();
    sayso(&["man", "--dir", dir.path().join("man1").to_str().unwrap()]);
    let page = std::fs::read_to_string(dir.path().join("man1/sayso-check.1")).unwrap();
    assert!(page.contains("baseline"));
}
