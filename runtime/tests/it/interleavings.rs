//! Whole sessions under random orders of offer, answer, withdraw, expire, drop and close.

use std::collections::HashMap;

use futures_util::FutureExt;
use proptest::prelude::*;

use crate::rig::*;

#[derive(Clone, Copy, Debug)]
enum Move {
    OfferDecision,
    OfferApproval,
    Say(bool),
    Take,
    Accept,
    Refuse,
    LoseDelivery,
    Withdraw,
    DropHandle,
    Wait(u32),
    Interrupt,
    Close,
}

/// One question, with all that either side holds and has seen of it.
#[derive(Default)]
struct Asked {
    id: Option<InteractionId>,
    handle: Option<Interaction>,
    offer: Option<Offer>,
    delivery: Option<Delivery>,
    /// What the host said while the question was open.
    given: Vec<Answer>,
    /// What the provider was told to act on.
    acted_on: Option<Answer>,
}

struct World {
    rig: Rig,
    turn: Turn,
    asked: Vec<Asked>,
    terminals: HashMap<InteractionId, Terminal<Answer>>,
}

impl World {
    async fn play(&mut self, which: usize, action: Move) {
        let id = self.asked.len().to_string();
        let mut none = Asked::default();
        let index = which % self.asked.len().max(1);
        let asked = self.asked.get_mut(index).unwrap_or(&mut none);
        match action {
            Move::OfferDecision | Move::OfferApproval => {
                let _ = self.turn.emit(item("item.started", &id, "pending")).await;
                let question = match action {
                    Move::OfferDecision => decision(&id, json!({})).into(),
                    _ => approval(&id, json!({})),
                };
                let offer = Some(self.turn.offer(question).await);
                self.asked.push(Asked {
                    offer,
                    ..Asked::default()
                });
            }
            Move::Say(yes) => {
                if let Some(handle) = &asked.handle {
                    let answer = match (handle.question().allow_once(), yes) {
                        (allow, true) => allow.unwrap_or(choice("yes")),
                        (_, false) => handle.question().deny(None).unwrap(),
                    };
                    // An answer that comes back at once was refused by the guard.
                    match handle.answer(answer.clone()).now_or_never() {
                        Some(receipt) => assert!(matches!(receipt, Ok(Receipt::Rejected { .. }))),
                        None => asked.given.push(answer),
                    }
                }
            }
            Move::Take => {
                if let Some(delivery) = asked.offer.as_mut().and_then(FutureExt::now_or_never) {
                    (asked.offer, asked.delivery) = (None, delivery);
                }
            }
            Move::Accept => {
                let answer = asked.delivery.take().map(Delivery::accept);
                if let Some(answer) = answer.filter(|answer| *answer != Answer::Canceled) {
                    assert_eq!(asked.acted_on.replace(answer), None, "a second answer");
                }
            }
            Move::Refuse => {
                if let Some(delivery) = asked.delivery.take() {
                    asked.offer = Some(delivery.refuse(trouble()));
                }
            }
            Move::LoseDelivery => asked.delivery = None,
            Move::Withdraw => asked.offer = None,
            Move::DropHandle => asked.handle = None,
            Move::Wait(seconds) => sleep(seconds * SECOND).await,
            Move::Interrupt => drop(self.rig.session.interrupt(stop(&self.turn)).now_or_never()),
            Move::Close => drop(self.rig.session.close(None).now_or_never()),
        }
        self.catch_up().await;
    }

    async fn catch_up(&mut self) {
        while let Some(call) = self.rig.back.next_call().await {
            match call {
                Call::Close(_, reply) => reply.ok(()),
                Call::Interrupt(reply) => reply.ok(InterruptResult::Accepted),
                _ => panic!("an unexpected call"),
            }
        }
        while let Some(Ok(Some(event))) = self.rig.session.next().now_or_never() {
            match event {
                SessionEvent::Interaction(handle) => {
                    let asked =
                        &mut self.asked[handle.question().request_id().parse::<usize>().unwrap()];
                    (asked.id, asked.handle) = (Some(handle.id()), Some(handle));
                }
                SessionEvent::Ended { id, terminal, .. } => {
                    assert_eq!(
                        self.terminals.insert(id, terminal),
                        None,
                        "a second terminal"
                    );
                }
                _ => {}
            }
        }
    }
}

async fn run(moves: Vec<(usize, Move)>) {
    let mut rig = Rig::with(everything(), create().with_request_timeout(40 * SECOND)).await;
    let (turn, reply) = rig.turn().await;
    let mut world = World {
        rig,
        turn,
        asked: Vec::new(),
        terminals: HashMap::new(),
    };
    for (which, action) in moves {
        world.play(which, action).await;
    }
    world.play(0, Move::Close).await;
    for which in 0..world.asked.len() {
        world.play(which, Move::Take).await;
        world.play(which, Move::Accept).await;
    }
    reply.ok(Outcome::Canceled);
    let first = soon(world.rig.session.close(None)).await;
    assert!(!matches!(first, Err(Error::Cleanup { .. })));
    soon(world.rig.session.close(None)).await.unwrap();
    world.catch_up().await;
    assert_eq!(world.rig.back.live_sessions(), 0);

    for asked in &world.asked {
        let terminal = asked.id.map(|id| &world.terminals[&id]);
        if let Some(handle) = &asked.handle {
            assert_eq!(handle.terminal(), terminal);
        }
        let answered = terminal.and_then(|terminal| match terminal {
            Terminal::Answered(answer) => Some(answer),
            _ => None,
        });
        assert_eq!(asked.acted_on.as_ref(), answered);
        assert!(answered.is_none() || answered == asked.given.last());
        assert!(asked.offer.is_none(), "the provider still waits");
    }
}

fn moves() -> impl Strategy<Value = Vec<(usize, Move)>> {
    let action = prop_oneof![
        2 => Just(Move::OfferDecision),
        4 => Just(Move::OfferApproval),
        12 => any::<bool>().prop_map(Move::Say),
        12 => Just(Move::Take),
        8 => Just(Move::Accept),
        4 => Just(Move::Refuse),
        1 => Just(Move::LoseDelivery),
        2 => Just(Move::Withdraw),
        2 => Just(Move::DropHandle),
        2 => proptest::sample::select(&[1, 15, 29, 300][..]).prop_map(Move::Wait),
        1 => proptest::sample::select(&[Move::Interrupt, Move::Close][..]),
    ];
    proptest::collection::vec((0..4usize, action), 1..60)
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn the_provider_acts_on_exactly_the_answers_that_end_as_answered(moves in moves()) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        runtime.unwrap().block_on(run(moves));
    }
}
