//! What became of an answer, and of an interaction (D14, D15).

use crate::{Answer, ChoiceId, ErrorObject};

union! {
    /// Whether an answer reached the provider (D14).
    pub enum Receipt "D14" by "status" {
        /// It did.
        Delivered = "delivered",
        /// It did not.
        Rejected {
            /// Whether the request can take another answer.
            request_state "requestState": RequestState,
            /// Why not.
            error "error": ErrorObject,
        } = "rejected",
        /// Nobody knows, so it must not be sent again.
        DeliveryUncertain {
            /// What went wrong.
            error "error": ErrorObject,
        } = "delivery_uncertain",
    }
}

words! {
    /// The state of a request whose answer was rejected (D14).
    pub enum RequestState "D14" {
        /// It can take another answer.
        Pending = "pending",
        /// It is gone.
        Unavailable = "unavailable",
    }
}

/// How an interaction ended (D15).
///
/// On the wire only a decision has a terminal, and its answer is a choice. `Terminal<Answer>` serves
/// every kind of question (X5); its JSON has `answer` in place of `choiceId`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Terminal<A = ChoiceId> {
    /// This answer was delivered.
    Answered(A),
    /// The provider refused the answer, and the request is gone.
    Rejected(ErrorObject),
    /// A fault ended the interaction.
    Failed(ErrorObject),
    /// An answer may or may not have arrived.
    DeliveryUncertain(ErrorObject),
    /// The provider no longer asks.
    Withdrawn,
    /// The deadline passed.
    Expired,
    /// The session closed first.
    SessionClosed,
}

impl<A> Terminal<A> {
    /// The terminal's name on the wire.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Answered(_) => "answered",
            Self::Rejected(_) => "rejected",
            Self::Failed(_) => "failed",
            Self::DeliveryUncertain(_) => "delivery_uncertain",
            Self::Withdrawn => "withdrawn",
            Self::Expired => "expired",
            Self::SessionClosed => "session_closed",
        }
    }

    /// The error, for the three terminals that have one.
    pub fn error(&self) -> Option<&ErrorObject> {
        match self {
            Self::Rejected(error) | Self::Failed(error) | Self::DeliveryUncertain(error) => {
                Some(error)
            }
            _ => None,
        }
    }
}

macro_rules! terminal {
    ($name:ty, $key:tt: $answer:ty) => {
        tagged! {
            $name, "D15" by "kind" {
                Answered(answer $key: $answer) = "answered",
                Rejected(error "error": ErrorObject) = "rejected",
                Failed(error "error": ErrorObject) = "failed",
                DeliveryUncertain(error "error": ErrorObject) = "delivery_uncertain",
                Withdrawn = "withdrawn",
                Expired = "expired",
                SessionClosed = "session_closed",
            }
        }
        object!($name, ["How an interaction ended (D15)."]);
    };
}

terminal!(Terminal, "choiceId": ChoiceId);
terminal!(Terminal<Answer>, "answer": Answer);
