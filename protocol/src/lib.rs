//! Wire types for the moments when a coding agent needs a person's decision.
