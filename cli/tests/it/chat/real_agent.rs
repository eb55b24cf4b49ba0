//! A real agent on the scripted model.

use super::Pty;
use crate::real::with_claude;

#[test]
#[ignore = "needs claude-agent-acp on PATH"]
fn a_real_agent_is_denied_and_then_approved() {
    with_claude(|rig| {
        let mut pty = Pty::spawn(rig.sayso().args(["chat", "--agent", "claude"]));
        pty.at("> ").types(&format!("{}\r", rig.prompt("A")));
        pty.at("Trust? ").types("y\r");
        pty.at("Allow? ").sees("Command   echo A >> canary");
        pty.types("n\r").sees("Denied by operator").idle();
        assert_eq!(rig.canary(), "");

        pty.types(&format!("{}\r", rig.prompt("B")));
        pty.at("Allow? ").sees("Command   echo B >> canary");
        pty.types("y\r").sees("Allowed by operator").idle();
        assert_eq!(pty.types("exit\r").exit(), Some(0));
        assert_eq!(rig.canary(), "B\n");
    });
}
