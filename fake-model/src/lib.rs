//! A scripted model server on loopback, for running agents with no account and no network.
//!
//! It speaks OpenAI chat completions, OpenAI responses, Anthropic messages and Gemini, streamed or
//! not, and picks the dialect from the path. Each request becomes one neutral [`Request`]. A script
//! gives the [`Reply`] to those of the main turn; the server answers titles, classifiers, token
//! counts and model lists by itself. Everything is recorded.
//!
//! ```
//! use sayso_fake_model::{Intent, Message, Reply, Server};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> std::io::Result<()> {
//! let server = Server::builder().start(|request| async move {
//!     if matches!(request.history().last(), Some(Message::Result { .. })) {
//!         return Some(Reply::say("done"));
//!     }
//!     let call = request.call("call_1", &Intent::Shell("echo hello".into()))?;
//!     Some(Reply::calls([call]))
//! })?;
//! // Start the agent with `server.environment()`, then read `server.exchanges()`.
//! # Ok(()) }
//! ```

mod dialect;
mod ledger;
mod plan;
mod reply;
mod request;
mod schema;
mod server;
mod side;
mod tools;
mod words;

pub use dialect::Dialect;
pub use ledger::Exchange;
pub use reply::{Call, Reply};
pub use request::{Message, Request};
pub use server::{Builder, Server};
pub use side::Side;
pub use tools::Intent;
