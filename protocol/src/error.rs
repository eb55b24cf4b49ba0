//! Errors and diagnostics as they travel (E1 to E3).

use std::fmt;

use crate::codec::Members;
use crate::invalid::require;
use crate::{Id, Invalid, Shown, Text, Time};

record! {
    /// An error of a provider or of the guard (E1).
    pub struct ErrorObject "E1" {
        /// The kind of error.
        copy category "category": Category,
        /// A stable name for programs.
        get code "code": Text<120>,
        /// A sentence for people.
        get message "message": Text<4000>,
        /// What might help.
        get recovery "recovery" "E3": Recovery,
        own context "context": Option<Box<ErrorContext>>,
    }
    check: |error| require(
        !matches!(error.recovery, Recovery::WaitForQuota { quota: Some(_) })
            || matches!(error.category, Category::RateLimited | Category::QuotaExhausted),
        "E3",
        &["recovery", "quota"],
        "needs the category rate_limited or quota_exhausted",
    );
    condition: {
        "if": { "properties": { "recovery": { "required": ["quota"] } } },
        "then": { "properties": { "category": { "enum": ["rate_limited", "quota_exhausted"] } } },
    };
    max_size: 32_768, "E1";
}

impl ErrorObject {
    /// An error whose recovery is unknown.
    pub fn new(category: Category, code: &str, message: &str) -> Self {
        let (code, message) = (Text::fit(code), Text::fit(message));
        Self {
            category,
            code,
            message,
            recovery: Recovery::Unknown,
            context: None,
        }
    }

    /// Says that nothing will help: [`Recovery::None`].
    pub fn unrecoverable(self) -> Self {
        Self {
            recovery: Recovery::None,
            ..self
        }
    }

    /// Says what might help.
    pub fn with_recovery(self, recovery: Recovery) -> Result<Self, Invalid> {
        Self { recovery, ..self }.checked()
    }

    /// Says where the error arose.
    pub fn with_context(self, context: ErrorContext) -> Result<Self, Invalid> {
        Self {
            context: Some(Box::new(context)),
            ..self
        }
        .checked()
    }

    /// Where the error arose.
    pub fn context(&self) -> Option<&ErrorContext> {
        self.context.as_deref()
    }
}

/// One line that is safe to print.
impl fmt::Display for ErrorObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} ({})",
            Shown::line(&self.message),
            Shown::line(&self.code)
        )
    }
}

impl std::error::Error for ErrorObject {}

words! {
    /// The kind of an error (E2).
    pub enum Category "E2" {
        /// Too many requests in a short time.
        RateLimited = "rate_limited",
        /// An allowance is used up.
        QuotaExhausted = "quota_exhausted",
        /// A spending limit is reached.
        BudgetExhausted = "budget_exhausted",
        /// A limit on steps or time is reached.
        ExecutionLimit = "execution_limit",
        /// The conversation no longer fits the model.
        ContextLimit = "context_limit",
        /// Credentials are missing or wrong.
        Authentication = "authentication",
        /// The caller may not do this.
        Permission = "permission",
        /// The request itself is at fault.
        InvalidRequest = "invalid_request",
        /// The service is too busy.
        Overloaded = "overloaded",
        /// The connection failed.
        Transport = "transport",
        /// The provider failed.
        Provider = "provider",
        /// A peer broke the protocol.
        Protocol = "protocol",
        /// A bug.
        Internal = "internal",
        /// None of the others is known to apply.
        Unknown = "unknown",
    }
}

union! {
    /// What might help after an error (E3).
    pub enum Recovery "E3" by "kind" {
        /// Nobody knows.
        Unknown = "unknown",
        /// Nothing.
        None = "none",
        /// Trying again.
        Retry {
            /// The earliest time to do so.
            not_before "notBefore": Option<Time>,
        } = "retry",
        /// A person doing something.
        UserAction(action "action": UserAction) = "user_action",
        /// Waiting for an allowance to return.
        WaitForQuota {
            /// Which allowance.
            quota "quota": Option<Box<Quota>>,
        } = "wait_for_quota",
    }
}

words! {
    /// What a person can do about an error (E3).
    pub enum UserAction "E3" {
        /// Sign in.
        Authenticate = "authenticate",
        /// Check their permissions.
        ReviewAccess = "review_access",
        /// Change a setting.
        ChangeConfiguration = "change_configuration",
        /// Check their plan or budget.
        ReviewAllowance = "review_allowance",
    }
}

record! {
    /// An allowance that ran out (E3).
    pub struct Quota "E3" {
        /// Who reports it.
        get source_id "sourceId": Id,
        /// Which of their allowances it is.
        get pool_id "poolId": Id,
        /// Which period it covers.
        get window_id "windowId": Id,
        /// When it was seen to be spent.
        get observed_at "observedAt": Time,
        /// When it returns.
        opt reset "reset": QuotaReset,
    }
    check: |quota| require(
        (quota.reset.iter())
            .all(|reset| reset.observed_at.unix_millis() <= quota.observed_at.unix_millis()),
        "E3",
        &["reset", "observedAt"],
        "must not be later than the quota's own observedAt",
    );
}

impl Quota {
    /// A quota with no known reset.
    pub fn new(source_id: Id, pool_id: Id, window_id: Id, observed_at: Time) -> Self {
        Self {
            source_id,
            pool_id,
            window_id,
            observed_at,
            reset: None,
        }
    }

    /// Says when the allowance returns, and when that was learnt.
    pub fn with_reset(
        self,
        at: Time,
        precision: Precision,
        observed_at: Time,
    ) -> Result<Self, Invalid> {
        Self {
            reset: Some(QuotaReset {
                at,
                precision,
                observed_at,
            }),
            ..self
        }
        .checked()
    }
}

record! {
    /// When an allowance returns (E3).
    pub struct QuotaReset "E3" {
        /// The time of the reset.
        get at "at": Time,
        /// How that time is known.
        copy precision "precision": Precision,
        /// When it was learnt.
        get observed_at "observedAt": Time,
    }
}

words! {
    /// How the time of a reset is known (E3).
    pub enum Precision "E3" {
        /// The service said so.
        Reported = "reported",
        /// It was worked out.
        Estimated = "estimated",
    }
}

record! {
    /// Where an error or a diagnostic arose (E1).
    #[derive(Default)]
    pub struct ErrorContext "E1" {
        /// What was being done.
        opt operation "operation": Text<160>,
        /// The part that did it.
        opt component "component": Text<160>,
        /// That part's own status.
        opt status "status": Text<160>,
    }
}

impl ErrorContext {
    /// Names what was being done.
    pub fn with_operation(self, operation: &str) -> Self {
        Self {
            operation: Some(Text::fit(operation)),
            ..self
        }
    }

    /// Names the part that did it.
    pub fn with_component(self, component: &str) -> Self {
        Self {
            component: Some(Text::fit(component)),
            ..self
        }
    }

    /// Gives that part's own status.
    pub fn with_status(self, status: &str) -> Self {
        Self {
            status: Some(Text::fit(status)),
            ..self
        }
    }
}

record! {
    /// A warning or a note that ends nothing (T2).
    pub struct Diagnostic "T2" {
        /// A stable name for programs.
        get code "code": Text<120>,
        /// A sentence for people.
        get message "message": Text<4000>,
        /// Where it arose.
        opt context "context": ErrorContext,
    }
}

impl Diagnostic {
    /// A diagnostic without context.
    pub fn new(code: &str, message: &str) -> Self {
        Self {
            code: Text::fit(code),
            message: Text::fit(message),
            context: None,
        }
    }

    /// Says where it arose.
    pub fn with_context(self, context: ErrorContext) -> Self {
        Self {
            context: Some(context),
            ..self
        }
    }
}
