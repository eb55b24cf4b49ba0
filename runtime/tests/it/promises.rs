//! The six promises of the crate's documentation.

use futures_util::FutureExt;

use crate::rig::*;
use crate::tools::lend;

#[tokio::test(start_paused = true)]
async fn only_a_well_formed_offered_answer_allows_anything() {
    for what in [
        "allow",
        "deny",
        "cancel",
        "unoffered",
        "silence",
        "dropped handle",
        "lost host",
        "error",
    ] {
        let mut rig = Rig::with(everything(), create().with_request_timeout(60 * SECOND)).await;
        let (turn, _reply) = rig.turn().await;
        turn.emit(item("item.started", "i", "pending"))
            .await
            .unwrap();
        let verdict =
            tokio::spawn(async move { turn.approve(&"i".parse().unwrap(), action()).await });
        let handle = interaction(&mut rig.session).await;
        match what {
            "allow" => drop(handle.allow_once().await.unwrap()),
            "deny" => drop(handle.deny("").await.unwrap()),
            "cancel" => drop(handle.answer(Answer::Canceled).await.unwrap()),
            "unoffered" => drop(handle.answer(select("yes")).await.unwrap_err()),
            "dropped handle" => drop(handle),
            "lost host" => drop(rig.session),
            "error" => rig.link.fail(trouble()),
            _ => {}
        }
        let expected = match what {
            "allow" => Verdict::Allowed,
            "deny" => Verdict::Denied { reason: None },
            _ => Verdict::Canceled,
        };
        assert_eq!(verdict.await.unwrap(), expected, "{what}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_interaction_has_one_terminal_and_an_unknown_delivery_is_never_retried() {
    let mut rig = Rig::new().await;
    let (turn, _reply) = rig.turn().await;
    let (offer, handle) = rig.ask(&turn, "a").await;
    let answer = begin(handle.allow_once());
    drop(offer.await.unwrap());
    assert_eq!(word(answer.await), "uncertain");
    assert_eq!(word(handle.allow_once().await), "unavailable unavailable");
    drop(begin(rig.session.close(None)));
    assert_eq!(ending(&handle), "delivery_uncertain");
    assert_eq!(rig.read().await, ["delivery_uncertain", "turn.completed"]);
}

#[tokio::test(start_paused = true)]
async fn an_answer_is_bound_to_what_was_shown() {
    let mut rig = Rig::new().await;
    let (turn, _reply) = rig.turn().await;
    let (first, stale) = rig.ask(&turn, "a").await;
    drop(first);
    let mut second = turn
        .offer(approval("a", json!({"prompt": "Run something else?"})))
        .await;
    let fresh = interaction(&mut rig.session).await;
    assert_eq!(word(stale.allow_once().await), "unavailable unavailable");
    assert_ne!(stale.id(), fresh.id());
    assert_ne!(stale.question().digest(), fresh.question().digest());
    drop(stale);
    assert!((&mut second).now_or_never().is_none());
    assert_eq!(ending(&fresh), "open");
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_panics_hangs_floods_or_lies_costs_only_its_own_session() {
    let mut rig = Rig::new().await;
    let mut bystander = rig.back.open(create()).unwrap();
    rig.back.opening().await.1.ok(binding("c"));

    let (turn, reply) = rig.turn().await;
    let flood = tokio::spawn(async move {
        let mut sent = 0;
        while turn.emit(delta("m")).await.is_ok() {
            sent += 1;
        }
        sent
    });
    sleep(60 * SECOND).await;
    reply.panic();
    assert!(flood.await.unwrap() < 256);
    let (_, _hung_close) = rig.back.close().await;
    let error = rig.session.close(None).await.unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("the provider broke rule P4: turn panicked: as told; then closing"),
        "{error}"
    );

    bystander.prompt("go").unwrap();
    rig.back.turn().await.1.ok(Outcome::Completed);
    while bystander.next().await.unwrap().unwrap().outcome() != Some(&Outcome::Completed) {}
    assert_eq!(bystander.breaches(), []);
}

#[tokio::test(start_paused = true)]
async fn a_panic_anywhere_in_the_provider_is_a_breach() {
    let mut back = Backstage::new(everything());
    let mut session = back.open(create()).unwrap();
    back.opening().await.1.panic();
    assert!(matches!(session.next().await, Err(Error::Breach(breach)) if breach.rule() == "P4"));

    let mut rig = Rig::new().await;
    let (turn, _reply) = rig.turn().await;
    let _interrupt = begin(rig.session.interrupt(stop(&turn)));
    rig.back.interrupt().await.panic();
    rig.back.close().await.1.panic();
    settle().await;
    assert_eq!(rig.broken_rules(), ["P4", "P4"]);
}

#[tokio::test(start_paused = true)]
async fn every_future_can_be_dropped_at_any_await() {
    let mut rig = Rig::new().await;
    let (turn, reply) = rig.turn().await;
    let (offer, handle) = rig.ask(&turn, "a").await;
    drop(begin(rig.session.next()));
    drop(begin(handle.ended()));
    drop(begin(handle.deny("")));
    drop(handle);
    assert_eq!(offer.answer().await, select("deny"));

    drop(begin(rig.session.interrupt(stop(&turn))));
    rig.back.interrupt().await.ok(InterruptResult::Accepted);
    soon(turn.cancelled()).await;
    reply.ok(Outcome::Canceled);
    assert_eq!(rig.read().await, ["answered", "turn.completed"]);

    drop(begin(rig.session.close(None)));
    rig.back.close().await.1.ok(());
    settle().await;
    assert_eq!(rig.back.live_sessions(), 0);
}

#[tokio::test(start_paused = true)]
async fn dropping_a_session_closes_the_provider_and_drops_what_will_not_end() {
    for close in ["works", "fails", "hangs"] {
        let (open, tools) = lend(create());
        let mut rig = Rig::with(everything(), open).await;
        let (_turn, hung_turn) = rig.turn().await;
        drop(rig.session);
        let (reason, reply) = rig.back.close().await;
        assert_eq!(reason, Some(CloseReason::Other));
        match close {
            "works" => reply.ok(()),
            "fails" => reply.err("no"),
            _ => {}
        }
        sleep(31 * SECOND).await;
        assert!(hung_turn.was_dropped(), "{close}");
        assert_eq!(
            (rig.back.live_sessions(), tools.log()),
            (0, vec!["release"]),
            "{close}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_guard_records_each_breach_that_it_contains() {
    let mut rig = Rig::new().await;
    let (old, reply) = rig.turn().await;
    drop(old.offer(form("f")).await);
    reply.ok(Outcome::Completed);
    rig.outcome().await;

    let (turn, reply) = rig.turn().await;
    for _ in 0..100 {
        old.emit(delta("late")).await.unwrap_err();
    }
    assert!(old.offer(form("late")).await.await.is_none());
    rig.link.report(Breach::new("WIRE", "a stray line"));
    assert_eq!(rig.read().await, ["turn.started"]);
    drop(turn.offer(form("f")).await);
    reply.ok(Outcome::Completed);
    assert_eq!(rig.outcome().await, Outcome::Completed);
    assert_eq!(
        rig.broken_rules(),
        [vec!["T4"; 16], vec!["WIRE", "T6"]].concat()
    );
}
