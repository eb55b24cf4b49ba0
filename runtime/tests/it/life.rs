//! The life cycle against a model written from rules L5 to L11 and X5.

use proptest::prelude::*;
use sayso_runtime::life::{self, Input, Life, Stop};

use crate::rig::*;

const DEADLINE: i64 = 10;
const RECEIPT_TIME: i64 = 4;

#[derive(Clone, Debug)]
enum Step {
    Answer(&'static str),
    Receipt(&'static str),
    Stop(&'static str),
    Tick,
    /// Store the life and read it back.
    Restore,
}

#[derive(Default)]
struct Model {
    decision: bool,
    /// The answer in flight, and when its receipt is due.
    sent: Option<(&'static str, i64)>,
    stop: Option<&'static str>,
    terminal: Option<String>,
}

impl Model {
    fn step(&mut self, now: i64, step: &Step) -> Vec<String> {
        let mut said = Vec::new();
        if now >= DEADLINE {
            self.stop("expire", &mut said);
        }
        if self.sent.is_some_and(|(_, due)| now >= due) {
            self.receipt("uncertain", &mut said);
        }
        match *step {
            Step::Answer(_) if self.terminal.is_some() || self.stop.is_some() => {
                said.push("refuse unavailable unavailable".into());
            }
            Step::Answer(_) if self.sent.is_some() => {
                said.push("refuse pending response_active".into())
            }
            Step::Answer(answer) => {
                self.sent = Some((answer, now + RECEIPT_TIME));
                said.push(format!("deliver {answer}"));
            }
            Step::Receipt(receipt) => self.receipt(receipt, &mut said),
            Step::Stop(stop) => self.stop(stop, &mut said),
            Step::Tick | Step::Restore => {}
        }
        said.sort();
        said
    }

    fn receipt(&mut self, receipt: &str, said: &mut Vec<String>) {
        let Some((answer, _)) = self.sent.take() else {
            return;
        };
        let (settle, terminal) = match (receipt, self.stop) {
            ("delivered", _) => ("delivered", Some(format!("answered {answer}"))),
            ("uncertain", _) => ("uncertain", Some("delivery_uncertain".into())),
            (_, Some(_)) => ("unavailable unavailable", None),
            ("pending", None) => ("pending trouble", None),
            _ => ("unavailable trouble", Some("rejected".into())),
        };
        said.push(format!("settle {settle}"));
        said.extend(terminal.iter().map(|terminal| format!("end {terminal}")));
        self.terminal = terminal;
        if let Some(stop) = self.stop {
            self.stop(stop, said);
        }
    }

    fn stop(&mut self, stop: &'static str, said: &mut Vec<String>) {
        let stop = *self.stop.get_or_insert(stop);
        if self.sent.is_some() || self.terminal.is_some() {
            return;
        }
        let (terminal, fatal) = match (stop, self.decision) {
            ("withdraw", _) | ("drop", false) => ("withdrawn", false),
            ("drop", true) => ("failed session_interaction_failed", true),
            ("expire", decision) => ("expired", decision),
            ("close", _) => ("session_closed", false),
            ("fence", _) => ("failed session_interaction_delivery_uncertain", false),
            _ => ("failed session_interaction_failed", false),
        };
        self.terminal = Some(terminal.into());
        said.push(format!("end {terminal}"));
        said.extend(fatal.then(|| "fatal".into()));
    }

    fn next_tick(&self) -> Option<i64> {
        let due = self.sent.map_or(DEADLINE, |(_, due)| due);
        self.terminal.is_none().then_some(due)
    }
}

fn input(now: i64, step: &Step) -> Input {
    let rejected = |request_state| Receipt::Rejected {
        request_state,
        error: trouble(),
    };
    match *step {
        Step::Answer(answer) => Input::Answer {
            answer: choice(answer),
            receipt_due: Some(Time::from_unix_millis(now + RECEIPT_TIME)),
        },
        Step::Receipt("delivered") => Input::Receipt(Receipt::Delivered),
        Step::Receipt("uncertain") => Input::Receipt(life::uncertain()),
        Step::Receipt("pending") => Input::Receipt(rejected(RequestState::Pending)),
        Step::Receipt(_) => Input::Receipt(rejected(RequestState::Unavailable)),
        Step::Stop("withdraw") => Input::Stop(Stop::Withdrawn),
        Step::Stop("drop") => Input::Stop(Stop::Abandoned),
        Step::Stop("expire") => Input::Stop(Stop::Expired),
        Step::Stop("close") => Input::Stop(Stop::Closed),
        Step::Stop("fence") => Input::Stop(Stop::Fenced),
        Step::Stop(_) => Input::Stop(Stop::Failed),
        Step::Tick | Step::Restore => Input::Tick,
    }
}

fn named(terminal: &Terminal<Answer>) -> String {
    match terminal {
        Terminal::Answered(Answer::Choice(id)) => format!("answered {id}"),
        Terminal::Failed(error) => format!("failed {}", error.code()),
        other => other.kind().into(),
    }
}

fn words(effects: life::Effects) -> Vec<String> {
    let mut words: Vec<_> = [
        effects
            .refuse
            .map(|receipt| format!("refuse {}", word(Ok(receipt)))),
        effects
            .deliver
            .map(|answer| format!("deliver {}", json!(answer)["choiceId"].as_str().unwrap())),
        effects
            .settle
            .map(|receipt| format!("settle {}", word(Ok(receipt)))),
        effects
            .end
            .map(|terminal| format!("end {}", named(&terminal))),
        effects.fatal.then(|| "fatal".into()),
    ]
    .into_iter()
    .flatten()
    .collect();
    words.sort();
    words
}

fn steps() -> impl Strategy<Value = Vec<(i64, Step)>> {
    use proptest::sample::select;
    let step = prop_oneof![
        4 => select(&["yes", "no"][..]).prop_map(Step::Answer),
        3 => select(&["pending", "pending", "delivered", "uncertain", "unavailable"][..]).prop_map(Step::Receipt),
        1 => select(&["withdraw", "drop", "expire", "close", "fence", "fault"][..]).prop_map(Step::Stop),
        1 => Just(Step::Tick),
        1 => Just(Step::Restore),
    ];
    proptest::collection::vec((0..4i64, step), 1..14)
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn the_life_cycle_follows_its_model(is_decision: bool, steps in steps()) {
        let question = if is_decision { decision("d", json!({})).into() } else { form("f") };
        let offered = Life::offered(&question, Some(Time::from_unix_millis(DEADLINE)));
        let (mut life, mut now) = (offered.clone(), 0);
        let mut model = Model { decision: is_decision, ..Model::default() };
        for (wait, step) in &steps {
            now += wait;
            if let Step::Restore = step {
                life = match (life.terminal(), model.sent, model.stop) {
                    (Some(terminal), ..) => offered.clone().ended(terminal.clone()),
                    (_, Some((answer, _)), None) => offered.clone().answering(choice(answer), life.next_tick().cloned()),
                    _ => life,
                };
            }
            let effects = life.step(&Time::from_unix_millis(now), input(now, step));
            prop_assert_eq!(words(effects), model.step(now, step));
            prop_assert_eq!(life.terminal().map(named), model.terminal.clone());
            prop_assert_eq!(life.is_answering(), model.sent.is_some());
            prop_assert_eq!(life.next_tick().map(Time::unix_millis), model.next_tick());
        }
    }
}
