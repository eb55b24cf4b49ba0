//! Wire types for the moments when a coding agent needs a person's decision.
//!
//! The JSON is that of protocol version 11. A value that exists is valid, whether it was parsed or
//! built in Rust, and a refusal names the place and the rule:
//!
//! ```
//! use sayso_protocol::{Receipt, Wire};
//!
//! assert_eq!(Receipt::from_json(r#"{"status": "delivered"}"#)?, Receipt::Delivered);
//!
//! let invalid = Receipt::from_json(r#"{"status": "delivered", "ok": true}"#).unwrap_err();
//! assert_eq!((invalid.pointer(), invalid.rule()), ("/ok", "W1"));
//! # Ok::<(), sayso_protocol::Invalid>(())
//! ```
//!
//! Constructors take ids as checked types. They take titles, labels and messages as `&str` and fit
//! them to their limits (see [`Line::fit`]), since such text comes from agents and is only shown.
//! What a person decides on, an [`Action`] or a [`WorkspacePath`], is never altered.
//!
//! An enum is exhaustive where version 11 lists all its values and this crate covers them.
//!
//! Rule ids such as W1 or D13 are those of the protocol reference, `docs/protocol.md`.

#[macro_use]
mod codec;

mod action;
mod approval;
mod capabilities;
mod configuration;
mod decision;
mod digest;
mod error;
mod event;
mod form;
mod host;
mod invalid;
mod limits;
mod opening;
mod question;
mod receipt;
mod request;
mod shown;
#[cfg(feature = "proptest")]
pub mod strategy;
mod string;
mod support;
mod time;
mod turn;

pub use action::{Action, FileChange};
pub use approval::{
    ApprovalOption, ApprovalRequest, Consequence, Decision, Persistence, ScopeKind, Subject,
    SubjectKind,
};
pub use capabilities::{ArtifactKind, Capabilities, FileChanges};
pub use codec::Wire;
pub use configuration::{Configuration, SelectedConfiguration, Setting, SettingKind, SettingValue};
pub use decision::{Choice, ChoiceConsequence, DecisionRequest, DecisionResponse};
pub use digest::Digest;
pub use error::{
    Category, Diagnostic, ErrorContext, ErrorObject, Precision, Quota, QuotaReset, Recovery,
    UserAction,
};
pub use event::{
    Event, Item, ItemKind, ItemStatus, Outcome, Payload, ProviderRefs, StreamKind, TurnState,
};
pub use form::{
    ElicitationRequest, Field, FieldAnswer, FieldControl, FieldKind, FieldValue, SelectOption,
    Selection, Sensitivity,
};
pub use host::{
    HostBinding, HostBindingSupport, HostTool, HostToolCall, HostToolResult, Instructions,
    Placement, ToolTransport,
};
pub use invalid::Invalid;
pub use limits::Limits;
pub use opening::{Binding, BranchSource, CloseReason, OpenInput, Operation};
pub use question::{Answer, Question};
pub use receipt::{Receipt, RequestState, Terminal};
pub use request::{Request, Resolution};
pub use shown::Shown;
pub use string::{
    ChoiceId, FieldId, Id, ItemId, Line, NonBlank, NonEmpty, OptionId, Para, ProviderKey, Ref,
    RequestId, SessionId, Str, Text, TextOrEmpty, TurnId, WorkspacePath,
};
pub use support::{
    ApprovalMode, ApprovalSupport, ConfigurationSupport, ElicitationSupport, InteractionSupport,
};
pub use time::Time;
pub use turn::{
    InteractionMode, InterruptInput, InterruptReason, InterruptResult, SteeringInput,
    SteeringResult, ThinkingLevel, TurnInput,
};

/// The version of the wire format that this crate reads and writes.
pub const PROTOCOL_VERSION: u32 = 11;
