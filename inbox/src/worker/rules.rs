//! What a worker answers without a person.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sayso_protocol::Question;

use crate::Actor;
use crate::policy::{Policy, Ruling};
use crate::store::{Ask, Ruled};

#[derive(Clone, Debug, Default)]
pub(crate) struct Rules {
    pub(super) policy: Policy,
    pub(crate) auto: bool,
    pub(super) trusted: Vec<PathBuf>,
}

impl Rules {
    pub(crate) fn version(&self) -> &str {
        self.policy.version()
    }

    pub(crate) fn judge(&self, question: &Question, folder: &Path) -> Ruled {
        match question {
            Question::Approval { action, .. } => match self.policy.judge(action, folder) {
                Ruling::Deny { rule, reason } => {
                    Ruled::Deny(Actor::Rule(rule), reason.map(|reason| reason.to_string()))
                }
                Ruling::Allow { rule } => Ruled::Allow(Actor::Rule(rule)),
                Ruling::Ask { rule: None } if self.auto => Ruled::Allow(Actor::Auto),
                Ruling::Ask { .. } => Ruled::Ask,
            },
            Question::Decision(request) => {
                match Path::new(request.path().as_str()).canonicalize() {
                    Ok(path) if self.trusted.iter().any(|trusted| path.starts_with(trusted)) => {
                        Ruled::Allow(Actor::Rule("trusted folder".to_owned()))
                    }
                    _ => Ruled::Ask,
                }
            }
            Question::Form(_) => Ruled::Ask,
        }
    }

    pub(crate) fn ask(&self, question: Question, folder: &Path, expiry: Option<Duration>) -> Ask {
        Ask {
            ruled: self.judge(&question, folder),
            policy_version: self.version().to_owned(),
            question,
            expiry,
            fingerprint: None,
            carries_reason: true,
        }
    }
}
