//! Approvals and forms: Q5, Q6, T6, T7 and X1 to X5.

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_batch_is_listed_and_answered_in_any_order() {
    let mut rig = Rig::new().await;
    let (turn, _reply) = rig.turn().await;
    let (a, a_handle) = rig.ask(&turn, "a").await;
    let (b, b_handle) = rig.ask(&turn, "b").await;
    let c = turn.offer(form("c")).await;
    let c_handle = interaction(&mut rig.session).await;
    let filled = Answer::Form(vec![wire(
        json!({"fieldId": "ok", "kind": "boolean", "value": true}),
        json!({}),
    )]);
    assert!(matches!(
        c_handle.answer(Answer::Form(vec![])).await,
        Err(Error::Invalid(_))
    ));
    assert_eq!(
        tokio::join!(c_handle.answer(filled.clone()), c.answer()).1,
        filled
    );
    assert_eq!(
        tokio::join!(a_handle.deny(""), a.answer()).1,
        select("deny")
    );
    assert_eq!(
        tokio::join!(b_handle.allow_once(), b.answer()).1,
        select("allow")
    );
}

#[tokio::test(start_paused = true)]
async fn a_reason_reaches_only_a_provider_that_passes_it_on() {
    for (declaration, carried) in [(everything(), true), (plain(), false)] {
        let mut rig = Rig::with(declaration, create()).await;
        let (turn, _reply) = rig.turn().await;
        let id = "i".parse().unwrap();
        let host = async {
            let handle = interaction(&mut rig.session).await;
            assert!(
                matches!(handle.question(), Question::Approval { action: a, .. } if *a == action())
            );
            assert_eq!(handle.carries_reason(), carried);
            handle.deny(" Use make.\n").await.unwrap();
        };
        turn.emit(item("item.started", "i", "pending"))
            .await
            .unwrap();
        let (verdict, ()) = tokio::join!(turn.approve(&id, action()), host);
        assert_eq!(
            verdict,
            Verdict::Denied {
                reason: carried.then(|| "Use make.".to_owned())
            }
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_denial_never_falls_back_to_an_allow_nor_once_to_always() {
    let mut rig = Rig::new().await;
    let (turn, _reply) = rig.turn().await;
    turn.emit(item("item.started", "a", "pending"))
        .await
        .unwrap();
    let only_always = json!({"options": [option("always", "approved", "session", "tool")]});
    let offer = turn.offer(approval("a", only_always)).await;
    let handle = interaction(&mut rig.session).await;
    assert_eq!(
        handle.allow_once().await.unwrap_err().code(),
        "request_resolution_mismatch"
    );
    assert_eq!(
        tokio::join!(handle.deny("no"), offer.answer()).1,
        Answer::Canceled
    );
}

#[tokio::test(start_paused = true)]
async fn expiry_ends_that_request_alone_at_the_earlier_deadline() {
    for (own, host, seconds) in [
        (Some("00:01"), None, 60),
        (Some("00:01"), Some(5), 5),
        (None, Some(900), 900),
    ] {
        let open = host
            .into_iter()
            .fold(create(), |open, s| open.with_request_timeout(s * SECOND));
        let mut rig = Rig::with(everything(), open).await;
        let (turn, reply) = rig.turn().await;
        let started = tokio::time::Instant::now();
        turn.emit(item("item.started", "a", "pending"))
            .await
            .unwrap();
        let changes = own.map_or(
            json!({}),
            |at| json!({"expiresAt": format!("2030-01-01T{at}Z")}),
        );
        let offer = turn.offer(approval("a", changes)).await;
        let handle = interaction(&mut rig.session).await;
        assert_eq!(offer.answer().await, Answer::Canceled);
        assert_eq!(
            (started.elapsed(), &*ending(&handle)),
            (seconds * SECOND, "expired")
        );
        reply.ok(Outcome::Completed);
        assert_eq!(rig.outcome().await, Outcome::Completed);
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_without_a_deadline_waits_for_days_whatever_its_item_does() {
    let mut rig = Rig::new().await;
    let (turn, _reply) = rig.turn().await;
    let (offer, handle) = rig.ask(&turn, "a").await;
    turn.emit(item("item.updated", "a", "in_progress"))
        .await
        .unwrap();
    let waiting = json!({"state": "waiting_for_request", "requestId": "a"});
    turn.emit(payload("turn.state_changed", waiting))
        .await
        .unwrap();
    sleep(3 * 86_400 * SECOND).await;
    assert_eq!(handle.deadline(), None);
    assert_eq!(
        tokio::join!(handle.allow_once(), offer.answer()).1,
        select("allow")
    );
}

#[tokio::test(start_paused = true)]
async fn a_request_over_capacity_is_cancelled_and_the_host_is_told() {
    let mut rig = Rig::with(
        everything(),
        create().with_limits(limits(json!({"maxRetainedRequests": 1}))),
    )
    .await;
    let (turn, _reply) = rig.turn().await;
    let (_a, handle) = rig.ask(&turn, "a").await;
    assert_eq!(turn.offer(form("b")).await.answer().await, Answer::Canceled);
    assert_eq!(rig.read().await, ["overflow b"]);
    assert_eq!((&*ending(&handle), rig.broken_rules()), ("open", vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_breaks_the_rules_is_fatal_and_never_shown() {
    let plan = json!({"subject": {"kind": "plan", "artifactId": "p", "title": "Plan"}});
    let wide = json!({"options": [option("x", "denied", "workspace", "tool")]});
    for (rule, declaration, question) in [
        ("T6", plain(), form("f")),
        ("T6", everything(), approval("a", json!({}))),
        ("T7", everything(), approval("unknown", json!({}))),
        ("T7", everything(), approval("done", json!({}))),
        ("T7", everything(), approval("b", plan)),
        ("K3", everything(), approval("b", wide)),
    ] {
        let mut rig = Rig::with(declaration, create()).await;
        let (turn, _reply) = rig.turn().await;
        turn.emit(item("item.started", "b", "pending"))
            .await
            .unwrap();
        turn.emit(item("item.completed", "done", "completed"))
            .await
            .unwrap();
        let _first = rig.ask(&turn, "a").await;
        assert!(turn.offer(question).await.await.is_none());
        assert_eq!(rig.read().await[..2], ["failed", "turn.completed"]);
        assert_eq!(rig.fatal_breach().await, rule);
    }
}

#[tokio::test(start_paused = true)]
async fn a_proposed_plan_can_be_approved() {
    let mut rig = Rig::new().await;
    let (turn, _reply) = rig.turn().await;
    turn.emit(payload(
        "turn.plan.proposed",
        json!({"artifactId": "p", "requestId": "r"}),
    ))
    .await
    .unwrap();
    let plan = json!({"subject": {"kind": "plan", "artifactId": "p", "title": "Plan"}});
    let _offer = turn.offer(approval("r", plan)).await;
    assert_eq!(ending(&interaction(&mut rig.session).await), "open");
}

#[tokio::test(start_paused = true)]
async fn an_item_cannot_finish_while_its_approval_is_pending() {
    let mut rig = Rig::new().await;
    let (turn, _reply) = rig.turn().await;
    let _open = rig.ask(&turn, "a").await;
    turn.emit(item("item.completed", "a", "completed"))
        .await
        .unwrap_err();
    assert_eq!(rig.fatal_breach().await, "T7");
}

#[tokio::test(start_paused = true)]
async fn only_an_unfinished_turn_may_leave_a_request_pending() {
    for (outcome, ended, rules) in [
        (Outcome::Completed, "failed failed", vec!["T6"]),
        (Outcome::Canceled, "withdrawn", vec![]),
    ] {
        let mut rig = Rig::new().await;
        let (turn, reply) = rig.turn().await;
        let (_offer, handle) = rig.ask(&turn, "a").await;
        reply.ok(outcome);
        rig.outcome().await;
        assert_eq!((&*ending(&handle), rig.broken_rules()), (ended, rules));
    }
}

#[tokio::test(start_paused = true)]
async fn an_approval_is_headed_by_its_command_or_file_or_else_its_tool() {
    let edit = action()
        .with_changes([FileChange::new("a.txt", None, "")])
        .unwrap();
    for (action, kind, title) in [
        (
            edit.clone().with_command("make").unwrap(),
            "command",
            "make",
        ),
        (edit, "file_change", "a.txt"),
        (action(), "tool", "shell"),
    ] {
        let mut rig = Rig::new().await;
        let (turn, _reply) = rig.turn().await;
        turn.emit(item("item.started", "i", "pending"))
            .await
            .unwrap();
        let id = "i".parse().unwrap();
        let _verdict = begin(turn.approve(&id, action));
        let handle = interaction(&mut rig.session).await;
        let subject = json!({"kind": kind, "itemId": "i", "title": title});
        assert_eq!(json!(handle.question())["request"]["subject"], subject);
    }
}

#[tokio::test(start_paused = true)]
async fn a_decision_or_an_answered_request_is_not_pending_in_the_turn() {
    let mut rig = Rig::with(plain(), create()).await;
    let (turn, reply) = rig.turn().await;
    let _decision = rig.decide("d").await;
    let (offer, handle) = rig.ask(&turn, "a").await;
    let _answer = begin(handle.allow_once());
    let _delivery = offer.await.unwrap();
    reply.ok(Outcome::Completed);
    assert_eq!(
        (rig.outcome().await, rig.broken_rules()),
        (Outcome::Completed, vec![])
    );
}
