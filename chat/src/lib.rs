//! A terminal client for any coding agent, on the Sayso inbox.
