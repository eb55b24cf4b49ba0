//! Runs the `sayso` binary as a user would.

mod check;
mod inbox;
mod manual;
mod validate;
