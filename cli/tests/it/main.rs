//! Runs the `sayso` binary as a user would.

mod agents;
mod check;
mod inbox;
mod manual;
mod real;
mod serve;
mod validate;
