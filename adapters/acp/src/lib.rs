//! Any [Agent Client Protocol](https://agentclientprotocol.com) agent as a Sayso provider.

pub mod frame;
mod launch;
pub mod process;
mod profile;

pub use launch::{Launch, LaunchError};
pub use profile::{Offline, Profile, ProfileError, Scratch};
