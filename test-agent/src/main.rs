//! An ACP agent for testing the kit.

fn main() {}
