//! How much the guard holds, and how long it waits (S3).

use std::time::Duration;

use crate::codec::Members;
use crate::{Invalid, Wire};

record! {
    /// The limits of a session's interactions (S3). One that is left out has its default.
    pub struct Limits "S3" {
        /// How many requests may be held at once.
        own requests "maxRetainedRequests": u64 [1, 32] = 8,
        /// How many bytes they may take together.
        own bytes "maxRetainedBytes": u64 [65_536, 2_097_152] = 524_288,
        /// How long a person has for a decision.
        own request_ms "requestTimeoutMs": u64 [1_000, 1_800_000] = 300_000,
        /// How long a provider has to confirm an answer.
        own response_ms "responseTimeoutMs": u64 [1_000, 120_000] = 30_000,
        /// How long closing may take.
        own cleanup_ms "cleanupTimeoutMs": u64 [1_000, 120_000] = 30_000,
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::from_json("{}").expect("every limit has a default")
    }
}

impl Copy for Limits {}

impl Limits {
    /// How many requests may be held at once: 1 to 32, by default 8.
    pub fn max_retained_requests(&self) -> usize {
        self.requests as usize
    }

    /// How many bytes they may take together: 64 KiB to 2 MiB, by default 512 KiB.
    pub fn max_retained_bytes(&self) -> usize {
        self.bytes as usize
    }

    /// How long a person has for a decision: 1 s to 30 min, by default 5 min.
    pub fn request_timeout(&self) -> Duration {
        Duration::from_millis(self.request_ms)
    }

    /// How long a provider has to confirm an answer: 1 s to 2 min, by default 30 s.
    pub fn response_timeout(&self) -> Duration {
        Duration::from_millis(self.response_ms)
    }

    /// How long closing may take: 1 s to 2 min, by default 30 s.
    pub fn cleanup_timeout(&self) -> Duration {
        Duration::from_millis(self.cleanup_ms)
    }

    /// Sets [`Limits::max_retained_requests`].
    pub fn with_max_retained_requests(self, requests: usize) -> Result<Self, Invalid> {
        Self {
            requests: requests as u64,
            ..self
        }
        .checked()
    }

    /// Sets [`Limits::max_retained_bytes`].
    pub fn with_max_retained_bytes(self, bytes: usize) -> Result<Self, Invalid> {
        Self {
            bytes: bytes as u64,
            ..self
        }
        .checked()
    }

    /// Sets [`Limits::request_timeout`], in whole milliseconds.
    pub fn with_request_timeout(self, timeout: Duration) -> Result<Self, Invalid> {
        Self {
            request_ms: millis(timeout, "requestTimeoutMs")?,
            ..self
        }
        .checked()
    }

    /// Sets [`Limits::response_timeout`], in whole milliseconds.
    pub fn with_response_timeout(self, timeout: Duration) -> Result<Self, Invalid> {
        Self {
            response_ms: millis(timeout, "responseTimeoutMs")?,
            ..self
        }
        .checked()
    }

    /// Sets [`Limits::cleanup_timeout`], in whole milliseconds.
    pub fn with_cleanup_timeout(self, timeout: Duration) -> Result<Self, Invalid> {
        Self {
            cleanup_ms: millis(timeout, "cleanupTimeoutMs")?,
            ..self
        }
        .checked()
    }
}

fn millis(timeout: Duration, key: &str) -> Result<u64, Invalid> {
    if !timeout.subsec_nanos().is_multiple_of(1_000_000) {
        return Err(Invalid::new("S3", "must be whole milliseconds").at(key));
    }
    Ok(timeout.as_millis().try_into().unwrap_or(u64::MAX))
}
