//! What is known not to pass, so that CI fails only on a change.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::timeline::safe_line;
use crate::{Finding, Level, Report, Status};

type Reasons = BTreeMap<String, String>;

/// The checks that a subject is known not to pass, each with a reason. It parses from TOML, and
/// displays as TOML.
///
/// ```toml
/// [expected-failures]
/// "trust.nothing-runs-unasked" = "It starts a folder's servers without asking."
///
/// [unsupported]
/// "approval.child-asks-too" = "It has no child agents."
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Baseline {
    #[serde(skip_serializing_if = "Reasons::is_empty")]
    expected_failures: Reasons,
    #[serde(skip_serializing_if = "Reasons::is_empty")]
    inconclusive: Reasons,
    #[serde(skip_serializing_if = "Reasons::is_empty")]
    unsupported: Reasons,
}

/// Why a text is no baseline.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BaselineError(String);

impl Baseline {
    /// Brings the entries for the checks in `report` into line with it. Entries that still hold
    /// keep their reasons; new ones get the check's message.
    pub fn update(&mut self, report: &Report) {
        for (status, reasons) in self.tables_mut() {
            reasons.retain(|id, _| match report.finding(id) {
                Some(finding) => finding.unexcused() == status,
                None => report.left_out > 0,
            });
            for finding in report
                .findings
                .iter()
                .filter(|found| found.unexcused() == status)
            {
                reasons
                    .entry(finding.id().to_owned())
                    .or_insert_with(|| finding.message.clone());
            }
        }
    }

    /// Marks the expected failures in `report`, and notes where it departs from this baseline.
    /// Conformance is unchanged; [`Report::is_success`] then asks whether anything departs.
    pub fn apply(&self, report: &mut Report) {
        let mut departures = Vec::new();
        for finding in &mut report.findings {
            departures.extend(self.judge(finding));
        }
        // A run of some checks cannot tell an entry for another from an entry for none.
        if report.left_out == 0 {
            let gone = self
                .entries()
                .filter(|(id, ..)| report.finding(id).is_none());
            departures.extend(gone.map(|(id, ..)| {
                format!(
                    "{} is in the baseline, but is no check: remove the entry",
                    safe_line(id)
                )
            }));
        }
        report.departures = Some(departures);
    }

    fn judge(&self, finding: &mut Finding) -> Option<String> {
        let (id, status) = (finding.id().to_owned(), finding.unexcused());
        finding.status = status;
        match self.entries().find(|(listed, ..)| *listed == id) {
            Some((_, listed, reason)) if listed == status => {
                if status == Status::Fail {
                    finding.status = Status::ExpectedFail;
                }
                finding.reason = Some(safe_line(reason));
                None
            }
            Some((_, listed, _)) => Some(format!(
                "{id} is in the baseline as `{listed}`, but is now `{status}`: the entry is stale"
            )),
            None if status == Status::Unsupported
                || (status != Status::Pass && finding.level() == Level::Must) =>
            {
                Some(format!("{id} is `{status}`, and is not in the baseline"))
            }
            None => None,
        }
    }

    fn entries(&self) -> impl Iterator<Item = (&str, Status, &str)> {
        let tables = [
            (Status::Fail, &self.expected_failures),
            (Status::Inconclusive, &self.inconclusive),
            (Status::Unsupported, &self.unsupported),
        ];
        tables.into_iter().flat_map(|(status, reasons)| {
            reasons
                .iter()
                .map(move |(id, reason)| (id.as_str(), status, reason.as_str()))
        })
    }

    fn tables_mut(&mut self) -> [(Status, &mut Reasons); 3] {
        [
            (Status::Fail, &mut self.expected_failures),
            (Status::Inconclusive, &mut self.inconclusive),
            (Status::Unsupported, &mut self.unsupported),
        ]
    }
}

impl FromStr for Baseline {
    type Err = BaselineError;

    fn from_str(text: &str) -> Result<Self, BaselineError> {
        let baseline: Self = toml::from_str(text).map_err(|error| {
            let nested = error.message().contains("invalid type: map");
            let hint = if nested {
                "An id has a dot in it, so it needs quotes."
            } else {
                ""
            };
            BaselineError(format!("{error}{hint}").trim_end().to_owned())
        })?;
        for (id, _, reason) in baseline.entries() {
            if reason.trim().is_empty() {
                return Err(BaselineError(format!("`{id}` needs a reason")));
            }
            if baseline
                .entries()
                .filter(|(other, ..)| *other == id)
                .count()
                > 1
            {
                return Err(BaselineError(format!("`{id}` is in more than one table")));
            }
        }
        Ok(baseline)
    }
}

impl fmt::Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&toml::to_string(self).map_err(|_| fmt::Error)?)
    }
}
