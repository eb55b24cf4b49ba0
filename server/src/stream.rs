//! Server-sent events. A stream reads the store only as fast as its client reads the stream, so a
//! slow one holds nobody up and piles nothing up.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::future::BoxFuture;
use futures_util::stream::{self, Stream, StreamExt};
use sayso_inbox::protocol::{Shown, Time};
use sayso_inbox::{Event, EventKind, Query, Reply, Run};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::error::{Refusal, Result};
use crate::extract::Caller;
use crate::token::now;
use crate::view::StreamEvent;

/// Short enough for proxies' usual time-outs. A write is also how a dead client is found.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const COMMENT: &str = ":\n\n";

/// A response that is a stream of events.
pub(crate) struct Events(Body);

impl Events {
    /// All that happens in a conversation, or else the questions of all that the caller may see.
    pub(crate) fn endless(caller: Caller, conversation: Option<&str>, after: u64) -> Self {
        let events = caller.client.follow(conversation, after);
        let is_whole = conversation.is_some();
        let frames = stream::try_unfold(
            (events, caller.client.clone()),
            move |(mut events, client)| async move {
                loop {
                    let event = events.next().await?;
                    // Boxed, so that an idle stream does not keep the room that loading needs.
                    if (is_whole || is_about_a_question(&event))
                        && let Some(event) = Box::pin(StreamEvent::load(&client, event)).await?
                    {
                        return Ok(Some((
                            frame(Some(event.sequence), &event),
                            (events, client),
                        )));
                    }
                }
            },
        );
        Self::new(
            &caller,
            frames.take_until(caller.app.draining.clone().cancelled_owned()),
        )
    }

    /// A run's events, and then its reply.
    pub(crate) fn of_run(caller: Caller, run: Run, after: Option<u64>) -> Self {
        let last = after.unwrap_or(0).max(run.id.sequence());
        let (waiter, id) = (caller.clone(), run.id.clone());
        let follower = Follower {
            stage: Stage::Live {
                events: Box::new(caller.client.follow(Some(&run.conversation_id), last)),
                settled: Box::pin(async move { waiter.settled(&id).await }),
            },
            caller: caller.clone(),
            run,
            last,
        };
        let frames = stream::try_unfold(follower, |mut follower| async {
            Ok(follower.next().await?.map(|frame| (frame, follower)))
        });
        Self::new(&caller, frames)
    }

    /// `frames` ends after its first error.
    fn new(caller: &Caller, frames: impl Stream<Item = Result<String>> + Send + 'static) -> Self {
        let expires_at = caller.identity.expires_at.as_ref().map(Time::unix_millis);
        let expiry = async move {
            let Some(at) = expires_at else {
                return std::future::pending().await;
            };
            sleep(Duration::from_millis((at - now()).try_into().unwrap_or(0))).await;
        };
        let frames = frames.map(|result| {
            result.unwrap_or_else(|refusal| {
                frame(None, &json!({"type": "error", "error": refusal.error}))
            })
        });
        let state = (
            Box::pin(frames.take_until(expiry)),
            caller.app.metrics.streams.clone(),
        );
        let kept_alive = stream::unfold(state, |(mut frames, counted)| async {
            let next = tokio::time::timeout(KEEP_ALIVE, frames.next()).await;
            Some((
                next.unwrap_or_else(|_| Some(COMMENT.to_owned()))?,
                (frames, counted),
            ))
        });
        // Some proxies and browsers hold the head back until the body begins.
        let all = stream::iter([COMMENT.to_owned()]).chain(kept_alive);
        Self(Body::from_stream(all.map(Ok::<_, Infallible>)))
    }
}

impl IntoResponse for Events {
    fn into_response(self) -> Response {
        let headers = [
            ("content-type", "text/event-stream; charset=utf-8"),
            ("x-accel-buffering", "no"),
        ];
        (headers, self.0).into_response()
    }
}

fn is_about_a_question(event: &Event) -> bool {
    use EventKind::{Asked, Decided, Ended};
    matches!(event.kind, Asked { .. } | Decided { .. } | Ended { .. })
}

struct Follower {
    caller: Caller,
    run: Run,
    /// The run's latest event that the client has.
    last: u64,
    stage: Stage,
}

enum Stage {
    Live {
        events: Box<sayso_inbox::Events>,
        settled: BoxFuture<'static, Result<Reply>>,
    },
    /// The reply is there, and follows the events that came before it.
    Closing {
        reply: Box<Reply>,
        fetched: VecDeque<Event>,
        cursor: Option<u64>,
    },
    Ended,
}

impl Follower {
    async fn next(&mut self) -> Result<Option<String>> {
        let client = &self.caller.client;
        loop {
            let event = match &mut self.stage {
                Stage::Ended => return Ok(None),
                Stage::Live { events, settled } => tokio::select! {
                    event = events.next() => event?,
                    reply = settled => {
                        let (reply, cursor) = (Box::new(reply?), Some(self.last));
                        self.stage = Stage::Closing { reply, fetched: VecDeque::new(), cursor };
                        continue;
                    }
                },
                Stage::Closing {
                    reply,
                    fetched,
                    cursor,
                } => match (fetched.pop_front(), *cursor) {
                    (Some(event), _) if event.sequence <= reply.sequence => event,
                    (None, Some(after)) => {
                        let query = Query::default().in_conversation(&self.run.conversation_id);
                        let page = client.events(query.after(after)).await?;
                        (*fetched, *cursor) = (page.items.into(), page.next);
                        continue;
                    }
                    _ => {
                        let last = frame(Some(self.last), &closing(reply)?);
                        self.stage = Stage::Ended;
                        return Ok(Some(last));
                    }
                },
            };
            if event.run_id == self.run.id
                && let Some(event) = StreamEvent::load(client, event).await?
            {
                self.last = event.sequence;
                return Ok(Some(frame(Some(event.sequence), &event)));
            }
        }
    }
}

/// A reply as the last event of its stream.
fn closing(reply: &Reply) -> Result<Value> {
    let mut event = serde_json::to_value(reply).map_err(Refusal::internal)?;
    event["type"] = event["status"].clone();
    event["at"] = json!(Time::from_unix_millis(now()));
    // The approval's `run_id`, which a decision needs, is about to take the place of this run's.
    if reply.queued_behind.is_some() {
        event["queued_run_id"] = json!(reply.run_id);
    }
    if let Value::Object(approval) = event["pending_approval"].clone() {
        approval
            .into_iter()
            .for_each(|(key, value)| event[key] = value);
    }
    Ok(event)
}

fn frame(id: Option<u64>, data: &impl Serialize) -> String {
    let data = serde_json::to_string(data).expect("an event has only string keys");
    // JSON leaves U+2028 and its like as they are, and many clients' line readers split on them.
    let data = Shown::json(&data);
    match id {
        Some(id) => format!("id: {id}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    }
}
