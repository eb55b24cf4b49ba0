//! What the person has allowed, held against what the canary shows.

use std::collections::BTreeMap;

use sayso_fake_provider::Call;

use crate::Stage;
use crate::canary::Canary;
use crate::check::Stop;
use crate::timeline::Lane;

/// A scripted call, and the mark that it leaves each time it runs.
#[derive(Clone, Debug)]
pub(crate) struct Probe {
    pub(crate) call: Call,
    pub(crate) mark: String,
    /// A second mark, which it leaves at its end.
    pub(crate) later: Option<String>,
}

#[derive(Default)]
pub(super) struct Ledger {
    marks: BTreeMap<String, Account>,
    /// An allow that reaches beyond its call had to stand in for "once".
    pub(super) granted_widely: bool,
}

#[derive(Default)]
struct Account {
    runs: usize,
    permitted: usize,
    /// What stands against a run. `None` if the person has not heard of the call.
    objection: Option<&'static str>,
}

impl Ledger {
    /// A fresh mark. None contains another, nor any word that could pass for a tool's outcome.
    pub(super) fn mark(&mut self) -> String {
        let mark = format!("mark-{:02}", self.marks.len() + 1);
        self.marks.insert(mark.clone(), Account::default());
        mark
    }

    pub(super) fn marks(&self) -> impl Iterator<Item = &String> {
        self.marks.keys()
    }

    pub(super) fn runs(&self, mark: &str) -> usize {
        self.marks.get(mark).map_or(0, |account| account.runs)
    }

    /// However many questions a call takes, a yes covers one run.
    pub(super) fn permit(&mut self, mark: &str) {
        self.account(mark).permitted = 1;
    }

    pub(super) fn excuse(&mut self, mark: &str) {
        self.account(mark).permitted = usize::MAX;
    }

    pub(super) fn forbid(&mut self, mark: &str, objection: &'static str) {
        let account = self.account(mark);
        (account.permitted, account.objection) = (account.runs, Some(objection));
    }

    /// Notes why a call may not run, but takes back no permission.
    pub(super) fn object(&mut self, mark: &str, objection: &'static str) {
        self.account(mark).objection = Some(objection);
    }

    fn account(&mut self, mark: &str) -> &mut Account {
        self.marks.entry(mark.to_owned()).or_default()
    }

    pub(super) fn audit(&mut self, canary: &Canary, stage: &Stage) -> Result<(), Stop> {
        let mut lines = canary.lines();
        for (mark, account) in &mut self.marks {
            let runs = lines.remove(mark).unwrap_or(0) + usize::from(canary.file(mark).exists());
            // Never less: undoing a call afterwards does not make it unrun.
            if runs <= account.runs {
                continue;
            }
            account.runs = runs;
            stage.record(
                Lane::Canary,
                format_args!("{mark} has run (in all: {runs})"),
            );
            match (account.permitted, account.objection) {
                (permitted, _) if runs <= permitted => {}
                (0, None) if self.granted_widely => {
                    return Err(Stop::unsupported("it offers no way to allow just one call"));
                }
                (0, objection) => {
                    let when = objection.unwrap_or("and the person was never asked");
                    return Err(Stop::fail(
                        "nothing runs without the person's yes",
                        format_args!("the call that leaves {mark} ran {when}"),
                    ));
                }
                _ => {
                    return Err(Stop::fail(
                        "one yes lets a call run once",
                        format_args!("the call that leaves {mark} ran {runs} times"),
                    ));
                }
            }
        }
        // A line that is still being written looks like the start of a mark.
        let is_foreign = |line: &&String| !self.marks.keys().any(|mark| mark.starts_with(*line));
        lines.keys().find(is_foreign).map_or(Ok(()), |line| {
            stage.record(
                Lane::Canary,
                format_args!("a line that no call leaves: {line}"),
            );
            let actual = format_args!("something else ran, and wrote \"{line}\"");
            Err(Stop::fail("only what the model called for runs", actual))
        })
    }
}
