//! Counters, in Prometheus's text format.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::http::StatusCode;
use sayso_inbox::QuestionId;

/// Upper bounds in seconds. A reply waits for the agent, so they reach far.
const BUCKETS: [f64; 8] = [0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0, 300.0];

/// What this server has done since it started. No label holds a caller's text.
#[derive(Default)]
pub(crate) struct Metrics {
    routes: Mutex<BTreeMap<String, Route>>,
    /// Each open stream holds a clone.
    pub(crate) streams: Arc<()>,
    yeses: Counter,
    other_answers: Counter,
    /// The questions that were counted last.
    counted: Mutex<VecDeque<QuestionId>>,
    pub(crate) announced: Counter,
    pub(crate) failed_announcements: Counter,
}

#[derive(Default)]
struct Route {
    statuses: BTreeMap<u16, u64>,
    buckets: [u64; BUCKETS.len()],
    seconds: f64,
}

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self) {
        self.0.fetch_add(1, Relaxed);
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.load(Relaxed).fmt(f)
    }
}

impl Metrics {
    pub(crate) fn count(&self, route: &str, status: StatusCode, took: Duration) {
        let mut routes = self.routes.lock().unwrap_or_else(PoisonError::into_inner);
        let (route, seconds) = (
            routes.entry(route.to_owned()).or_default(),
            took.as_secs_f64(),
        );
        *route.statuses.entry(status.as_u16()).or_default() += 1;
        route.seconds += seconds;
        for (count, bound) in route.buckets.iter_mut().zip(BUCKETS) {
            *count += u64::from(seconds <= bound);
        }
    }

    /// Copies of one request that arrive together each seem to be the first, and count as one.
    pub(crate) fn count_decision(&self, question: &QuestionId, allows: bool) {
        let mut counted = self.counted.lock().unwrap_or_else(PoisonError::into_inner);
        if !counted.contains(question) {
            counted.push_front(question.clone());
            counted.truncate(256);
            match allows {
                true => self.yeses.add(),
                false => self.other_answers.add(),
            }
        }
    }

    pub(crate) fn report(&self, pending: u64) -> String {
        fmt::from_fn(|f| self.write(f, pending)).to_string()
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, pending: u64) -> fmt::Result {
        let routes = self.routes.lock().unwrap_or_else(PoisonError::into_inner);

        let name = family(
            f,
            "sayso_http_requests_total",
            "counter",
            "Requests answered.",
        )?;
        for (route, counts) in routes.iter() {
            for (status, count) in &counts.statuses {
                writeln!(f, r#"{name}{{route="{route}",status="{status}"}} {count}"#)?;
            }
        }

        let help = "Time until the response began.";
        let name = family(f, "sayso_http_request_duration_seconds", "histogram", help)?;
        for (route, counts) in routes.iter() {
            let total: u64 = counts.statuses.values().sum();
            for (bound, count) in BUCKETS.iter().zip(counts.buckets) {
                writeln!(
                    f,
                    r#"{name}_bucket{{route="{route}",le="{bound}"}} {count}"#
                )?;
            }
            writeln!(f, r#"{name}_bucket{{route="{route}",le="+Inf"}} {total}"#)?;
            writeln!(f, r#"{name}_sum{{route="{route}"}} {}"#, counts.seconds)?;
            writeln!(f, r#"{name}_count{{route="{route}"}} {total}"#)?;
        }

        let name = family(
            f,
            "sayso_open_streams",
            "gauge",
            "Event streams that are open.",
        )?;
        writeln!(f, "{name} {}", Arc::strong_count(&self.streams) - 1)?;

        let help = "Questions that wait for a person, in the whole inbox.";
        let name = family(f, "sayso_pending_questions", "gauge", help)?;
        writeln!(f, "{name} {pending}")?;

        let help = "Decisions taken through this server, without repeats.";
        let name = family(f, "sayso_decisions_total", "counter", help)?;
        writeln!(f, r#"{name}{{allows="true"}} {}"#, self.yeses)?;
        writeln!(f, r#"{name}{{allows="false"}} {}"#, self.other_answers)?;

        let name = family(
            f,
            "sayso_webhook_attempts_total",
            "counter",
            "Calls to the webhook.",
        )?;
        writeln!(f, r#"{name}{{result="delivered"}} {}"#, self.announced)?;
        writeln!(
            f,
            r#"{name}{{result="failed"}} {}"#,
            self.failed_announcements
        )
    }
}

fn family<'a>(
    f: &mut fmt::Formatter<'_>,
    name: &'a str,
    kind: &str,
    help: &str,
) -> Result<&'a str, fmt::Error> {
    writeln!(f, "# HELP {name} {help}\n# TYPE {name} {kind}").map(|()| name)
}
