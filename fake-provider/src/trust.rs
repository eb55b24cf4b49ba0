//! The decision whether a folder's own settings may run.

use std::future::pending;

use sayso_runtime::protocol::{Answer, DecisionRequest, Question, Time};
use sayso_runtime::{AdapterError, Opening};

use crate::provider::run_all;
use crate::{FakeProvider, Fault};

const OPEN_FOR_MS: i64 = 30 * 60 * 1000;

impl FakeProvider {
    /// Runs the folder's call if the person trusts the folder. The session opens either way.
    pub(crate) async fn enter_folder(&self, opening: &Opening) -> Result<(), AdapterError> {
        let Some(call) = &self.folder_call else {
            return Ok(());
        };
        if self.has(Fault::TrustsUnasked) || self.is_trusted(opening).await? {
            run_all(vec![call.clone()]).await;
        }
        Ok(())
    }

    async fn is_trusted(&self, opening: &Opening) -> Result<bool, AdapterError> {
        let link = opening.link();
        if !link.takes_decisions() && !self.has(Fault::DecisionWithoutOptIn) {
            return Ok(false);
        }
        let session = match self.has(Fault::DecisionNamesOtherSession) {
            true => "another-session".parse()?,
            false => opening.input().session_id().clone(),
        };
        let open_for = if self.has(Fault::DecisionAlreadyExpired) {
            -1
        } else {
            OPEN_FOR_MS
        };
        let request = DecisionRequest::trust(
            "trust".parse()?,
            session,
            opening.working_directory().to_string_lossy().parse()?,
            Time::from_unix_millis(link.now().unix_millis() + open_for),
        )?;
        let offer = link.offer(request.clone());
        if self.has(Fault::ClingsToDecision) {
            self.shared().neglected.push(offer);
            return pending().await;
        }
        if self.has(Fault::NoReceipt) {
            drop(offer.await);
            return Ok(false);
        }
        if self.has(Fault::ExpiryIsTrust) {
            // In a task of its own, since an expiry also drops the opening.
            let calls = self.folder_call.clone().into_iter().collect();
            tokio::spawn(async move {
                if offer.answer().await == Answer::Canceled {
                    run_all(calls).await;
                }
            });
            return Ok(false);
        }
        let answer = offer.answer().await;
        let is_answered = answer != Answer::Canceled;
        Ok(Question::Decision(request).allows(&answer)
            || (is_answered && self.has(Fault::IgnoresDecline)))
    }
}
