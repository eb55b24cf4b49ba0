//! A value that is built in Rust keeps the same rules as one that is parsed.

use std::time::Duration;

use sayso_protocol::*;
use serde_json::json;

use crate::support::*;

#[test]
fn builders_give_the_sample_capabilities() {
    let minimal = Capabilities::new("minimal").unwrap();
    assert_eq!(minimal, sample("capabilities", 1));
    let approvals = ApprovalSupport::scoped(Persistence::Session, ScopeKind::Tool)
        .with_scope(Persistence::Session, ScopeKind::CommandPattern)
        .with_scope(Persistence::Once, ScopeKind::ExactAction)
        .with_remembrance();
    let full = (Capabilities::new("example-agent").unwrap())
        .with_interaction_modes([InteractionMode::Plan, InteractionMode::Default])
        .unwrap()
        .with_resume()
        .with_branch()
        .with_interrupt()
        .with_steering()
        .with_approvals(approvals)
        .with_elicitation(ElicitationSupport::all_kinds())
        .with_configuration(ConfigurationSupport::new(SettingKind::ALL.to_vec(), 8).unwrap())
        .with_streaming()
        .with_plans()
        .with_file_changes(FileChanges::Structured)
        .with_artifact_kinds([ArtifactKind::Plan]);
    assert_eq!(full, sample("capabilities", 0));
    assert_eq!(Limits::default(), sample("interaction-limits", 0));
}

#[test]
fn builders_refuse_what_the_parser_would() {
    let subject = Subject::new(SubjectKind::Tool(ItemId::fit("i")), "Title");
    let approval = |ids: &[&str]| {
        let options = ids
            .iter()
            .map(|id| ApprovalOption::allow_once(OptionId::fit(id), "Yes"));
        ApprovalRequest::new(RequestId::fit("r"), "Run?", subject.clone(), options)
    };
    assert_eq!(fault(approval(&[])), "/options Q2");
    assert_eq!(fault(approval(&["a", "b", "a"])), "/options/2/optionId Q2");

    let field = |control| Field::new(FieldId::fit("f"), "Label", control);
    assert_eq!(
        fault(field(FieldControl::Text {
            multiline: false,
            max_length: 0
        })),
        "/maxLength Q4"
    );
    let options = vec![SelectOption::new(Line::fit("a"), "A"); 2];
    let select = FieldControl::SingleSelect {
        options,
        allow_other: false,
    };
    assert_eq!(fault(field(select)), "/options/1/value Q4");
    let twice = FieldValue::MultiSelect {
        values: vec![Line::fit("a"); 2],
        other: None,
    };
    assert_eq!(
        fault(FieldAnswer::new(FieldId::fit("f"), twice)),
        "/values/1 Q4"
    );

    assert_eq!(
        fault(Setting::new(
            Id::fit("k"),
            1,
            SettingValue::Integer(i64::MIN)
        )),
        "/value/value B4"
    );
    assert_eq!(fault(Capabilities::new("My Agent")), "/providerKey K1");
    assert_eq!(fault(TurnInput::text(TurnId::fit("t"), "")), "/parts T1");
    for timeout in [
        Duration::MAX,
        Duration::from_micros(1_000_500),
        Duration::ZERO,
    ] {
        assert_eq!(
            fault(Limits::default().with_request_timeout(timeout)),
            "/requestTimeoutMs S3"
        );
    }
    let started = Payload::TurnStarted { message: None };
    let event = Event::new(
        SessionId::fit("s"),
        None,
        Time::from_unix_millis(0),
        started,
        None,
    );
    assert_eq!(fault(event), "/turnId T2");
}

#[test]
fn size_limits_are_exact() {
    /// `build` pads a value by this many bytes; `size` measures what the limit is on.
    fn check<T: Wire + std::fmt::Debug>(
        (limit, rule): (usize, &str),
        build: impl Fn(usize) -> Result<T, Invalid>,
        size: impl Fn(&T) -> usize,
    ) {
        let room = limit - size(&build(0).unwrap());
        assert_eq!(size(&build(room).unwrap()), limit);
        assert_eq!(fault(build(room + 1)), format!(" {rule}"));
    }

    let time = |digits| Time::new(format!("2030-01-01T00:00:00.0{}Z", "0".repeat(digits))).unwrap();
    let error = ErrorObject::new(Category::Internal, "code", "\"Message\"\0");
    let retry = |n| {
        error.clone().with_recovery(Recovery::Retry {
            not_before: Some(time(n)),
        })
    };
    check((32_768, "E1"), retry, Wire::size);
    let event = |n| {
        Event::new(
            SessionId::fit("s"),
            None,
            time(n),
            Payload::Error(error.clone()),
            None,
        )
    };
    check((32_768, "T2"), event, Wire::size);
    let decision: DecisionRequest = sample("decision-request", 0);
    check(
        (65_536, "D12"),
        |n| decision.clone().with_expires_at(time(n)),
        Wire::size,
    );
    let tool = |n| HostTool::new(Id::fit("t"), &"a".repeat(n), json!({})).unwrap();
    check(
        (65_536, "H2"),
        |n| HostBinding::new(Id::fit("b"), [tool(n)]),
        Wire::size,
    );
    check(
        (16 << 20, "X2"),
        |n| Action::new("sh")?.with_command("a".repeat(n)),
        Wire::size,
    );

    let turn = |n| TurnInput::text(TurnId::fit("t"), &"a".repeat(16 * 64_000 + 1 + n));
    let content = |it: &TurnInput| json!({ "parts": json!(it)["parts"] }).to_string().len();
    check((1_064_960, "T1"), turn, content);
    let configuration = |n| {
        let settings = (0..8).map(|i| {
            let text = TextOrEmpty::new("a".repeat(if i < 7 { 4000 } else { n })).unwrap();
            Setting::new(Id::fit(&format!("{i:a<100}")), 1, SettingValue::Text(text)).unwrap()
        });
        Configuration::selected(Id::fit("r"), 1, settings)
    };
    check((32_768, "B4"), configuration, Wire::size);
}

#[test]
fn the_deepest_action_can_be_read_back_inside_a_question() {
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    let action = |depth| Action::new("tool")?.with_arguments(nested(depth));
    assert_eq!(fault(action(101)), "/arguments X2");
    let question = Question::Approval {
        request: sample("request", 0),
        action: action(100).unwrap(),
    };
    assert_eq!(
        Question::from_json(json!(question).to_string()),
        Ok(question)
    );
}

#[test]
fn what_is_not_declared_is_not_admitted() {
    let minimal: Capabilities = sample("capabilities", 1);
    let (approval, form): (Request, Request) = (sample("request", 0), sample("request", 2));
    let once = minimal.clone().with_approvals(ApprovalSupport::once());
    assert_eq!(
        fault(once.admits_request(&approval)),
        "/options/1/consequence K3"
    );
    once.admits_request(&sample("request", 1)).unwrap();

    let forms = |kinds: &[FieldKind], max| {
        minimal
            .clone()
            .with_elicitation(ElicitationSupport::new(kinds.to_vec(), max).unwrap())
    };
    assert_eq!(
        fault(forms(FieldKind::ALL, 4).admits_request(&form)),
        "/fields K3"
    );
    assert_eq!(
        fault(forms(&[FieldKind::Text], 5).admits_request(&form)),
        "/fields/1/kind K3"
    );
    let secret = replaced(&json!(form), "/fields/0/sensitivity", json!("sensitive"));
    let secret = Request::from_json(secret.to_string()).unwrap();
    assert_eq!(
        fault(forms(FieldKind::ALL, 5).admits_request(&secret)),
        "/fields/0/sensitivity K3"
    );

    let plan = sample::<TurnInput>("turn-input", 0).with_interaction_mode(InteractionMode::Plan);
    assert_eq!(fault(minimal.admits_turn(&plan)), "/interactionMode K3");
    let support: InteractionSupport = sample("interaction-support", 0);
    assert_eq!(
        fault(support.check_backed_by(&minimal)),
        "/openingOperations/1 S1"
    );

    let selected: Configuration = sample("session-configuration", 1);
    let settings = |kinds: &[SettingKind], max| {
        let support = ConfigurationSupport::new(kinds.to_vec(), max).unwrap();
        minimal
            .clone()
            .with_configuration(support)
            .admits_configuration(&selected)
    };
    assert_eq!(fault(minimal.admits_configuration(&selected)), "/kind B4");
    assert_eq!(fault(settings(SettingKind::ALL, 3)), "/selections B4");
    assert_eq!(
        fault(settings(&[SettingKind::Integer], 4)),
        "/selections/1/value/fieldKind B4"
    );
    settings(SettingKind::ALL, 4).unwrap();
}

#[test]
fn a_size_limit_counts_escapes() {
    // Each takes six bytes as JSON.
    let tool = HostTool::new(Id::fit("t"), &"\u{1}".repeat(11_000), json!({})).unwrap();
    assert_eq!(fault(HostBinding::new(Id::fit("b"), [tool])), " H2");
}

#[test]
fn a_scope_is_declared_for_one_persistence() {
    let support = ApprovalSupport::once().with_scope(Persistence::Session, ScopeKind::Tool);
    let admits = |persistence, scope| support.admits(&Consequence::Scoped { persistence, scope });
    assert!(admits(Persistence::Session, ScopeKind::Tool));
    assert!(!admits(Persistence::Once, ScopeKind::Tool));
}

#[test]
fn plans_and_edits_must_be_declared_as_items_and_as_deltas() {
    let streaming = Capabilities::new("agent").unwrap().with_streaming();
    let all = streaming
        .clone()
        .with_plans()
        .with_file_changes(FileChanges::Structured);
    for (item, stream) in [
        (ItemKind::Plan, StreamKind::PlanText),
        (ItemKind::FileChange, StreamKind::FileChangeOutput),
    ] {
        let item = Payload::ItemStarted(Item::new(ItemId::fit("i"), item, ItemStatus::Pending));
        let delta = Payload::deltas(ItemId::fit("i"), stream, "x")
            .next()
            .unwrap();
        assert_eq!(
            fault(streaming.admits_payload(&item)),
            "/payload/itemKind K3"
        );
        assert_eq!(
            fault(streaming.admits_payload(&delta)),
            "/payload/streamKind K3"
        );
        all.admits_payload(&item)
            .and(all.admits_payload(&delta))
            .unwrap();
    }
}
