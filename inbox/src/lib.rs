//! A durable inbox where people answer coding agents.

pub mod policy;
