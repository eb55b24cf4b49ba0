//! The protocol, through its public API.

mod accessors;
mod answers;
mod building;
mod fixtures;
mod parsing;
mod properties;
mod support;
mod text;
