//! A durable inbox where people answer coding agents.
