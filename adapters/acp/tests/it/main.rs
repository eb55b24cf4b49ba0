//! The crate's tests, as one program.

mod approvals;
mod framing;
mod mock;
mod processes;
mod profiles;
mod sessions;
mod turns;
