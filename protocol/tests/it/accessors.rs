//! What a builder is given is what goes on the wire, and what a getter gives back.

use std::time::Duration;

use sayso_protocol::*;
use serde_json::{Value, json};

use crate::support::*;

fn time(text: &str) -> Time {
    Time::new(text).unwrap()
}

fn far() -> Time {
    time("2999-01-01T00:00:00.000Z")
}

/// The members at these pointers of a value's JSON.
fn at<const N: usize>(value: &impl serde::Serialize, pointers: [&str; N]) -> Value {
    let value = json!(value);
    json!(pointers.map(|pointer| value.pointer(pointer)).as_slice())
}

#[test]
fn an_action_keeps_every_part() {
    let build = || -> Result<Action, Invalid> {
        Action::new("shell")?
            .with_command("make")?
            .with_arguments(json!({"jobs": 2}))?
            .with_working_directory("/w")?
            .with_paths(["a"])?
            .with_changes([FileChange::new("b", Some("old".into()), "new")])?
            .with_notes(["note"])
    };
    let action = build().unwrap();
    assert_eq!(
        (action.tool(), action.command(), action.working_directory()),
        ("shell", Some("make"), Some("/w"))
    );
    assert_eq!(action.arguments(), Some(&json!({"jobs": 2})));
    assert_eq!([action.paths(), action.notes()], [["a"], ["note"]]);
    let change = &action.changes()[0];
    assert_eq!(
        (change.path(), change.old_text(), change.new_text()),
        ("b", Some("old"), "new")
    );

    let bare = Action::new("shell").unwrap();
    assert_eq!(
        bare.clone().with_paths([""; 0]).unwrap().digest(),
        bare.digest()
    );
}

#[test]
fn a_digest_is_a_string_of_64_digits() {
    let digest = Action::new("shell").unwrap().digest();
    assert_eq!(digest.size(), json!(digest).to_string().len());
    assert!(format!("{digest:?}").contains(&digest.to_string()));
    let schema = jsonschema::validator_for(&Digest::schema()).unwrap();
    assert!(schema.is_valid(&json!(digest)) && !schema.is_valid(&json!("abc")));
}

#[test]
fn a_built_decline_grants_nothing() {
    let (id, session) = (RequestId::fit("r"), SessionId::fit("s"));
    let request = DecisionRequest::trust(id, session, "/w".parse().unwrap(), far()).unwrap();
    let request = request.with_description("Why.").unwrap();
    assert_eq!(
        at(
            &request,
            [
                "/description",
                "/choices/0/consequence/kind",
                "/choices/1/consequence/kind"
            ]
        ),
        json!(["Why.", "grant", "decline"])
    );
    let question = Question::from(request.clone());
    assert_eq!(
        question.deny(None),
        Some(Answer::Choice(ChoiceId::fit("decline")))
    );
    assert_eq!(
        (question.title(), question.expires_at()),
        ("Trust this workspace?", Some(&far()))
    );
    assert_eq!(
        (question.request_size(), question.to_request()),
        (request.size(), None)
    );
}

#[test]
fn builders_give_the_sample_approval() {
    let item = ItemId::fit("item-2");
    let subject = Subject::new(SubjectKind::Command(item.clone()), "cargo test")
        .with_description("Builds and runs the tests.");
    assert_eq!(subject.item_id(), Some(&item));
    let lasting =
        Consequence::remembered("The agent decides how long this lasts and what it covers.");
    let options = [
        ApprovalOption::allow_once(OptionId::fit("allow"), "Allow once"),
        ApprovalOption::new(
            OptionId::fit("always"),
            "Always allow",
            Decision::Approved,
            lasting,
        )
        .with_description("Stop asking."),
        ApprovalOption::deny_once(OptionId::fit("deny"), "Deny"),
    ];
    let request =
        ApprovalRequest::new(RequestId::fit("req-2"), "Run cargo test?", subject, options);
    let request = request.unwrap().with_expires_at(far());
    let wire: Request = sample("request", 0);
    assert_eq!(wire.expires_at(), Some(&far()));
    let action = Action::new("shell").unwrap();
    let question = Question::Approval { request, action };
    assert_eq!(question.to_request(), Some(wire));
    assert_eq!(
        question.allow_once(),
        Some(Answer::selected(OptionId::fit("allow")))
    );
}

#[test]
fn a_form_keeps_its_optional_members() {
    let options = vec![SelectOption::new(Line::fit("a"), "A").with_description("First.")];
    let control = FieldControl::SingleSelect {
        options,
        allow_other: false,
    };
    let field = Field::new(FieldId::fit("f"), "Pick", control).unwrap();
    let field = field
        .with_description("One.")
        .with_required(false)
        .with_sensitivity(Sensitivity::Sensitive);
    assert_eq!(
        at(
            &field,
            [
                "/description",
                "/required",
                "/sensitivity",
                "/options/0/description"
            ]
        ),
        json!(["One.", false, "sensitive", "First."])
    );
    let form = ElicitationRequest::new(RequestId::fit("r"), "Well?", [field]).unwrap();
    assert_eq!(form.with_expires_at(far()).expires_at(), Some(&far()));
    assert!(
        ElicitationSupport::all_kinds()
            .with_sensitive_fields()
            .sensitive_fields()
    );
}

#[test]
fn builders_give_the_sample_errors() {
    let context = ErrorContext::default()
        .with_operation("turn")
        .with_component("stdio")
        .with_status("eof");
    let error = ErrorObject::new(
        Category::Transport,
        "pipe_closed",
        "The agent closed its output.",
    );
    assert_eq!(
        error.to_string(),
        "The agent closed its output. (pipe_closed)"
    );
    assert_eq!(*error.clone().unrecoverable().recovery(), Recovery::None);
    let error = error.with_recovery(Recovery::Retry {
        not_before: Some(far()),
    });
    let error = error.unwrap().with_context(context.clone()).unwrap();
    assert_eq!(
        (&error, error.context()),
        (&sample("error", 0), Some(&context))
    );
    let diagnostic = Diagnostic::new("code", "Hm.").with_context(context.clone());
    assert_eq!(diagnostic.context(), Some(&context));

    let seen = time("2030-01-01T10:00:00Z");
    let quota = Quota::new(
        Id::fit("account"),
        Id::fit("default"),
        Id::fit("day"),
        seen.clone(),
    );
    let quota = quota.with_reset(time("2030-01-02T00:00:00Z"), Precision::Reported, seen);
    assert_eq!(
        json!(quota.unwrap()),
        named("error").samples()[2]["recovery"]["quota"]
    );
}

#[test]
fn kinds_are_the_words_on_the_wire() {
    for (place, wire) in named("event").samples().iter().enumerate() {
        let event: Event = sample("event", place);
        assert_eq!(event.payload().kind(), wire["type"]);
        if let Payload::TurnCompleted { outcome, .. } = event.payload() {
            assert_eq!(outcome.kind(), wire["payload"]["outcome"]);
        }
    }
    for (place, wire) in named("terminal").samples().iter().enumerate() {
        let terminal: Terminal = sample("terminal", place);
        assert_eq!(terminal.kind(), wire["kind"]);
        assert_eq!(json!(terminal.error()), wire["error"]);
    }
}

#[test]
fn an_item_and_its_refs_keep_their_members() {
    let item = Item::new(ItemId::fit("i"), ItemKind::Plan, ItemStatus::Pending);
    let item = item
        .with_status(ItemStatus::Failed)
        .with_title("T")
        .with_summary("S");
    assert_eq!(
        at(&item, ["/status", "/title", "/summary"]),
        json!(["failed", "T", "S"])
    );
    let ended = ItemStatus::ALL.iter().filter(|status| status.is_final());
    assert_eq!(
        json!(ended.collect::<Vec<_>>()),
        json!(["completed", "failed", "canceled"])
    );

    let refs = ProviderRefs::default()
        .with_conversation_id(Ref::fit("c"))
        .with_history_anchor(Ref::fit("h"))
        .with_turn_id(Ref::fit("t"))
        .with_item_id(Ref::fit("i"))
        .with_request_id(Ref::fit("r"));
    assert_eq!(
        json!(refs),
        json!({"conversationId": "c", "historyAnchor": "h", "turnId": "t", "itemId": "i", "requestId": "r"})
    );
}

#[test]
fn declarations_say_what_they_hold() {
    let can = |it: &Capabilities| {
        [
            it.supports_resume(),
            it.supports_branch(),
            it.supports_interrupt(),
            it.supports_steering(),
        ]
    };
    let (full, minimal) = (sample("capabilities", 0), sample("capabilities", 1));
    assert_eq!((can(&full), can(&minimal)), ([true; 4], [false; 4]));
    assert_eq!(full.interaction_modes(), InteractionMode::ALL);
    assert_eq!(full.artifact_kinds(), [ArtifactKind::Plan]);

    let decisions = InteractionSupport::new([Operation::Resume, Operation::Create]);
    assert_eq!(decisions, sample("interaction-support", 0));
    assert!(decisions.is_supported() && !InteractionSupport::new([]).is_supported());
    assert!(decisions.supports(Operation::Resume) && !decisions.supports(Operation::Branch));
}

#[test]
fn limits_keep_what_they_are_set_to() {
    let [request, response, cleanup] = [2, 3, 4].map(Duration::from_secs);
    let build = || {
        Limits::default()
            .with_max_retained_requests(5)?
            .with_max_retained_bytes(70_000)?
            .with_request_timeout(request)?
            .with_response_timeout(response)?
            .with_cleanup_timeout(cleanup)
    };
    let limits = build().unwrap();
    assert_eq!(
        (limits.max_retained_requests(), limits.max_retained_bytes()),
        (5, 70_000)
    );
    assert_eq!(
        [
            limits.request_timeout(),
            limits.response_timeout(),
            limits.cleanup_timeout()
        ],
        [request, response, cleanup]
    );
}

#[test]
fn an_opening_names_where_it_starts() {
    let binding = Binding::new(Ref::fit("conv-81")).with_history_anchor(Ref::fit("msg-12"));
    let [create, resume, branch]: [OpenInput; 3] =
        [0, 1, 2].map(|place| sample("session-open-input", place));
    assert_eq!((create.binding(), resume.binding()), (None, Some(&binding)));
    assert_eq!(branch.source().unwrap().binding(), &binding);
    let selected: Configuration = sample("session-configuration", 1);
    assert_eq!(selected.settings()[0].value(), &SettingValue::Integer(40));
}

#[test]
fn a_turn_and_its_steering_keep_their_text() {
    let (id, text, summary) = (TurnId::fit("turn-1"), "Fix the failing test.", "Fix a test");
    let turn = TurnInput::text(id.clone(), text)
        .unwrap()
        .with_summary(summary)
        .unwrap();
    let turn = turn.with_deadline_at(far());
    assert_eq!(turn, sample("turn-input", 0));
    assert_eq!(
        (&*turn.prompt(), turn.summary().map(|it| &**it)),
        (text, Some(summary))
    );
    let steering = SteeringInput::text(id, text)
        .unwrap()
        .with_summary(summary)
        .unwrap();
    assert_eq!(
        (&*steering.prompt(), steering.summary()),
        (text, turn.summary())
    );
}

#[test]
fn a_host_binding_is_admitted_only_as_declared() {
    let tool = |name| HostTool::new(Id::fit(name), "Does it.", json!({})).unwrap();
    let bare = HostBinding::new(Id::fit("b"), [tool("one"), tool("two")]).unwrap();
    assert_eq!(
        (bare.tool("two"), bare.tool("three")),
        (Some(&tool("two")), None)
    );
    assert_eq!(tool("one").description(), "Does it.");
    let told = |placement| {
        bare.clone()
            .with_instructions(placement, "Be brief.")
            .unwrap()
    };
    assert_eq!(
        told(Placement::System).instructions().unwrap().text(),
        "Be brief."
    );

    let support: HostBindingSupport = sample("host-binding-support", 0);
    assert_eq!(support.tool_transport(), Some(ToolTransport::Mcp));
    support.admits(&told(Placement::System)).unwrap();
    assert_eq!(
        fault(support.admits(&told(Placement::Developer))),
        "/instructions/placement H1"
    );
    assert_eq!(fault(HostBindingSupport::default().admits(&bare)), " H1");
    assert_eq!(
        HostToolResult::success(json!(1)).unwrap().as_result(),
        Ok(&json!(1))
    );
}

#[test]
fn a_refusal_lists_up_to_32_faults() {
    let unknown = |count: usize| {
        (0..count)
            .map(|n| (format!("m{n}"), json!(1)))
            .collect::<Value>()
    };
    let subject =
        json!({"subject": unknown(20), "options": vec![unknown(20); 2], "requestKind": "approval"});
    for document in [unknown(50), subject] {
        let invalid = ApprovalRequest::from_json(document.to_string()).unwrap_err();
        assert_eq!(invalid.iter().count(), 32);
        let last = invalid.iter().last().unwrap();
        assert!(format!("{invalid:?}").contains(&last.to_string()));
    }
}

#[test]
fn a_system_time_converts_on_both_sides_of_the_epoch() {
    let (epoch, second) = (std::time::UNIX_EPOCH, Duration::from_secs(1));
    assert_eq!(
        format!("{:?}", [epoch - second, epoch + second].map(Time::from)),
        "[1969-12-31T23:59:59.000Z, 1970-01-01T00:00:01.000Z]"
    );
}

#[test]
fn a_schema_describes_each_member_in_one_paragraph() {
    let schema = Event::schema();
    assert_eq!(schema["description"], "One event of a session (T2).");
    assert!(
        !Capabilities::schema()["description"]
            .to_string()
            .contains("```")
    );
}

#[test]
fn cut_text_keeps_all_that_fits() {
    assert_eq!(Line::<4>::fit("ééééé"), "ééé…");
}
