//! Announces new questions, signed as the Standard Webhooks specification describes.
//!
//! The servers of one inbox share one stored [`Progress`]. So questions go out in order, one server
//! sends each, and a restart loses none.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{Request, StatusCode, Uri, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, Mac};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use sayso_inbox::protocol::Shown;
use sayso_inbox::{Client, Entry, Error, EventKind, Principal, Query, QuestionId};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::time::{sleep, timeout};

use crate::token::{hex, now};
use crate::{App, OPERATOR, SetupError};

const CALL_TIME: Duration = Duration::from_secs(10);
/// After this many milliseconds, a server that began a call is taken to have died.
const CLAIM: i64 = 15_000;
/// How often a receiver that is up may refuse a question, which holds up all later ones.
const REFUSALS: u32 = 5;
/// The longest sleep, so that a server notices what another has done.
const NAP: Duration = Duration::from_secs(1);

/// Where new questions are announced. `Debug` shows neither the secret nor the URL.
pub struct Webhook {
    url: Uri,
    signer: Hmac<Sha256>,
    http: hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    /// The questions up to this sequence number are done with.
    after: u64,
    /// Nobody calls before this time: a call is under way, or has just failed.
    not_before: i64,
    /// The question that the two counts are about.
    question: Option<QuestionId>,
    failures: u32,
    refusals: u32,
}

/// What to do after a step.
enum Then {
    GoOn,
    Sleep(Duration),
    /// Nothing is left to announce up to this sequence number.
    Watch(u64),
}

impl Webhook {
    /// Calls `url`. A secret that starts with `whsec_` is Base64 after that; any other is the key.
    ///
    /// # Errors
    /// If the URL is not `http` or `https`, or has a user name; if the key has under 16 bytes; or
    /// if `https` is asked for and the system has no root certificates.
    pub fn new(url: &str, secret: &str) -> Result<Self, SetupError> {
        let refuse =
            |why: &dyn fmt::Display| SetupError(format!("the webhook cannot be used: {why}"));
        let url: Uri = url
            .parse()
            .map_err(|error| refuse(&format_args!("bad URL: {error}")))?;
        if url
            .authority()
            .is_some_and(|authority| authority.as_str().contains('@'))
        {
            return Err(refuse(&"its URL has a user name, which would not be sent"));
        }
        if !matches!(url.scheme_str(), Some("http" | "https")) {
            return Err(refuse(&"its URL must start with http:// or https://"));
        }
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        if roots.is_empty() && url.scheme_str() == Some("https") {
            return Err(refuse(&"the system has no root certificates"));
        }
        #[allow(
            deprecated,
            reason = "the inbox uses it too, and its successor is slow to build"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let tls = rustls::ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(|error| refuse(&error))?;
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls.with_root_certificates(roots).with_no_client_auth());
        let key = match secret.strip_prefix("whsec_") {
            Some(encoded) => BASE64_STANDARD
                .decode(encoded)
                .map_err(|_| refuse(&"its secret is not Base64 after whsec_"))?,
            None => secret.into(),
        };
        if key.len() < 16 {
            return Err(refuse(&"its secret must have at least 16 bytes"));
        }
        let signer = Hmac::new_from_slice(&key).map_err(|error| refuse(&error))?;
        let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_max_idle_per_host(0)
            .build(connector.https_or_http().enable_http1().build());
        Ok(Self { url, signer, http })
    }

    pub(crate) async fn run(self, app: Arc<App>) {
        let operator = Principal::operator(OPERATOR).expect("the name is valid");
        let client = app.server.inbox.client(operator);
        let key = format!("webhook/{}", hex(&Sha256::digest(self.url.to_string())));
        loop {
            let waited = match self.step(&app, &client, &key).await {
                Ok(Then::GoOn) => Ok(()),
                Ok(Then::Sleep(time)) => {
                    sleep(time.min(NAP)).await;
                    Ok(())
                }
                Ok(Then::Watch(after)) => next_question(&client, after).await,
                Err(error) => Err(error),
            };
            if let Err(error) = waited {
                tracing::warn!("the webhook cannot read the inbox: {error}");
                sleep(5 * NAP).await;
            }
        }
    }

    /// Makes at most one call.
    async fn step(&self, app: &App, client: &Client, key: &str) -> Result<Then, Error> {
        let inbox = &app.server.inbox;
        let stored = inbox.setting(key).await?;
        let progress = stored
            .as_deref()
            .and_then(|json| serde_json::from_str(json).ok());
        let mut progress: Progress = progress.unwrap_or_default();
        if let Ok(left @ 1..) = u64::try_from(progress.not_before - now()) {
            return Ok(Then::Sleep(Duration::from_millis(left)));
        }
        let page = client
            .pending(Query::default().after(progress.after).with_limit(1))
            .await?;
        let Some(entry) = page.items.first() else {
            return Ok(Then::Watch(page.sequence));
        };

        if progress.question.replace(entry.id.clone()).as_ref() != Some(&entry.id) {
            (progress.failures, progress.refusals) = (0, 0);
        }
        progress.not_before = now() + CLAIM;
        let claim = json!(progress).to_string();
        if !inbox
            .swap_setting(key, stored.as_deref(), &claim, None)
            .await?
        {
            return Ok(Then::GoOn);
        }

        let answered = self.call(entry).await;
        let is_delivered = answered.as_ref().is_ok_and(StatusCode::is_success);
        if is_delivered {
            app.metrics.announced.add();
        } else {
            app.metrics.failed_announcements.add();
            progress.refusals +=
                u32::from(answered.as_ref().is_ok_and(|&status| !is_outage(status)));
            let cause = answered.map_or_else(|cause| cause, |status| status.to_string());
            let next = if progress.refusals < REFUSALS {
                "will try again"
            } else {
                "gives up"
            };
            tracing::warn!("the webhook failed for {} ({cause}), and {next}", entry.id);
        }
        if is_delivered || progress.refusals >= REFUSALS {
            progress = Progress {
                after: page.next.unwrap_or(page.sequence),
                ..Progress::default()
            };
        } else {
            progress.not_before = now() + (500 << progress.failures.min(7));
            progress.failures += 1;
        }
        inbox
            .swap_setting(key, Some(&claim), &json!(progress).to_string(), None)
            .await?;
        Ok(Then::GoOn)
    }

    /// The receiver's status, or why there is none. A redirect is not followed.
    async fn call(&self, entry: &Entry) -> Result<StatusCode, String> {
        let body = json!({
            "type": "question.asked",
            "timestamp": entry.asked_at,
            "data": {
                "approval_id": entry.id,
                "conversation_id": entry.conversation_id,
                "run_id": entry.run_id,
                "kind": entry.kind,
                "agent_id": entry.agent,
                "owner": entry.owner,
                "title": Shown::line(entry.question.title()).to_string(),
                "digest": entry.digest,
                "expires_at": entry.expires_at,
            },
        });
        let (body, seconds) = (body.to_string(), now() / 1000);
        let request = Request::post(&self.url)
            .header(header::CONTENT_TYPE, "application/json")
            .header(
                header::USER_AGENT,
                concat!("sayso/", env!("CARGO_PKG_VERSION")),
            )
            .header("webhook-id", &*entry.id)
            .header("webhook-timestamp", seconds)
            .header("webhook-signature", self.sign(&entry.id, seconds, &body))
            .body(body)
            .map_err(|error| error.to_string())?;
        match timeout(CALL_TIME, self.http.request(request)).await {
            Ok(Ok(response)) => Ok(response.status()),
            Ok(Err(error)) => {
                let causes =
                    std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
                Err(causes
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(": "))
            }
            Err(_) => Err("no answer in time".to_owned()),
        }
    }

    fn sign(&self, id: &str, seconds: i64, body: &str) -> String {
        let signer = self
            .signer
            .clone()
            .chain_update(format!("{id}.{seconds}.{body}"));
        format!(
            "v1,{}",
            BASE64_STANDARD.encode(signer.finalize().into_bytes())
        )
    }
}

/// Whether the receiver would have said the same of any question.
fn is_outage(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 502..=504)
}

async fn next_question(client: &Client, after: u64) -> Result<(), Error> {
    let mut events = client.follow(None, after);
    while !matches!(events.next().await?.kind, EventKind::Asked { .. }) {}
    Ok(())
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected value is that of the reference library, `standardwebhooks` on PyPI.
    #[test]
    fn the_signature_is_that_of_standard_webhooks() {
        let secret = "whsec_dHdlbnR5LWZvdXIgYnl0ZXMgb2Yga2V5";
        let webhook = Webhook::new("http://127.0.0.1/", secret).unwrap();
        assert_eq!(
            webhook.sign("q5-9f3c01ab", 1893499200, r#"{"title":"é"}"#),
            "v1,47xARHf6kzFFC3KcdNamZS72XHLe8oPRzaGe7FsN1Pk="
        );
    }
}
