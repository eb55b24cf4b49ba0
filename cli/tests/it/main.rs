//! Runs the `sayso` binary as a user would.

mod check;
mod manual;
mod validate;
