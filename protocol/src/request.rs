//! A turn's request and its resolution, as they travel (Q1, Q3, Q5).

use crate::codec::{Defs, Emit, Member, Members, Reader, Shapes, Sink};
use crate::{
    Answer, ApprovalRequest, ElicitationRequest, FieldAnswer, Invalid, OptionId, RequestId, Time,
};

/// What a provider can ask in the middle of a turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Whether an action may run.
    Approval(ApprovalRequest),
    /// A form.
    Elicitation(ElicitationRequest),
}

impl Request {
    /// The provider's id for this request.
    pub fn request_id(&self) -> &RequestId {
        match self {
            Self::Approval(request) => request.request_id(),
            Self::Elicitation(request) => request.request_id(),
        }
    }

    /// When the request can only be canceled.
    pub fn expires_at(&self) -> Option<&Time> {
        match self {
            Self::Approval(request) => request.expires_at(),
            Self::Elicitation(request) => request.expires_at(),
        }
    }
}

// Each variant is a wire type of its own, and so handles the tag itself.
impl Emit for Request {
    fn emit(&self, sink: &mut impl Sink) {
        match self {
            Self::Approval(request) => request.emit(sink),
            Self::Elicitation(request) => request.emit(sink),
        }
    }
}

impl Members for Request {
    fn read_members(reader: &mut Reader<'_>) -> Option<Self> {
        match reader.peek("requestKind") {
            Some("approval") => Members::read_members(reader).map(Self::Approval),
            Some("elicitation") => Members::read_members(reader).map(Self::Elicitation),
            _ => {
                reader.tag(
                    &Member::new("requestKind", "Q1"),
                    &["approval", "elicitation"],
                );
                None
            }
        }
    }

    fn describe_members(shapes: &mut Shapes, defs: &mut Defs) {
        let variants = [
            ApprovalRequest::describe_members,
            ElicitationRequest::describe_members,
        ];
        shapes.fork(variants, |describe, shapes| describe(shapes, defs));
    }
}

object!(Request, ["An approval (Q1) or a form (Q3)."]);

record! {
    /// The answer to an approval or a form, as it travels (Q5).
    pub struct Resolution "Q5" {
        own kind ..: Kind,
        /// The request that it answers.
        get request_id "requestId": RequestId,
    }
}

union! {
    part
    enum Kind "Q5" by "requestKind" {
        Approval(disposition ..: Selected) = "approval",
        Elicitation(disposition ..: Answered) = "elicitation",
    }
}

union! {
    part
    enum Selected "Q5" by "disposition" {
        Option(option_id "optionId": OptionId) = "selected",
        Canceled = "canceled",
    }
}

union! {
    part
    enum Answered "Q5" by "disposition" {
        Fields(answers "answers": Vec<FieldAnswer> [0, 16]) = "answered",
        Canceled = "canceled",
    }
}

impl Resolution {
    /// The wire form of an answer that matches the request. It has no place for the reason of a
    /// denial (X3).
    pub fn new(request: &Request, answer: &Answer) -> Result<Self, Invalid> {
        match request {
            Request::Approval(request) => answer.check_approval(request)?,
            Request::Elicitation(request) => answer.check_form(request)?,
        }
        let kind = match (request, answer.clone()) {
            (_, Answer::Selected { option_id, .. }) => Kind::Approval(Selected::Option(option_id)),
            (_, Answer::Form(answers)) => Kind::Elicitation(Answered::Fields(answers)),
            (Request::Approval(_), _) => Kind::Approval(Selected::Canceled),
            (Request::Elicitation(_), _) => Kind::Elicitation(Answered::Canceled),
        };
        Ok(Self {
            kind,
            request_id: request.request_id().clone(),
        })
    }

    /// The answer, if this resolution matches the request (Q5). The caller, who has the clock,
    /// checks the deadline.
    pub fn answer_to(&self, request: &Request) -> Result<Answer, Invalid> {
        let answer = match self.kind.clone() {
            Kind::Approval(Selected::Option(option_id)) => Answer::selected(option_id),
            Kind::Elicitation(Answered::Fields(answers)) => Answer::Form(answers),
            _ => Answer::Canceled,
        };
        let mismatch = |key| Err(Invalid::new("Q5", "does not match the request").at(key));
        match (&self.kind, request) {
            _ if self.request_id != *request.request_id() => mismatch("requestId"),
            (Kind::Approval(_), Request::Approval(request)) => answer.check_approval(request),
            (Kind::Elicitation(_), Request::Elicitation(request)) => answer.check_form(request),
            _ => mismatch("requestKind"),
        }?;
        Ok(answer)
    }
}
