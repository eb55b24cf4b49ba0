//! Holds what the inbox stored against the ledger.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};
use sayso_inbox::protocol::Terminal;
use sayso_inbox::{Actor, AuditKind, Client, Entry, Error, Page, Query, RunId, RunState};

use crate::agents::{LIVE, PHASE};
use crate::ledger::Fact;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Promise {
    /// An acknowledged decision is stored and audited, and reaches its agent unless the record says otherwise
    NoneLost,
    /// A question has one winner, and its answer arrives at most once; only a phase may read a no again
    DeliveredOnce,
    /// A call runs only after a person's yes, which is the stored decision
    OnlyAllowedRuns,
    /// Every question ends, and every run of a phase completes
    #[value(skip)]
    AllEnds,
}

/// Prints what happened, and returns each broken promise with its evidence.
pub(crate) async fn judge(
    client: &Client,
    runs: &[RunId],
    facts: &[Fact],
) -> Result<Vec<(Promise, String)>> {
    let entries = all(async |query| client.questions(query).await).await?;
    let by_id: HashMap<_, _> = entries.iter().map(|entry| (&entry.id, entry)).collect();
    let by_call: HashMap<_, _> = entries
        .iter()
        .map(|entry| (entry.question.title(), entry))
        .collect();
    let mut audited: HashMap<_, Vec<_>> = HashMap::new();
    for record in all(async |query| client.audit(query).await).await? {
        if matches!(record.event, AuditKind::Allowed | AuditKind::Denied) {
            audited
                .entry(record.question_id)
                .or_default()
                .push((record.by, record.event == AuditKind::Allowed));
        }
    }

    let mut broken = Vec::new();
    let mut require = |promise, holds: bool, evidence: std::fmt::Arguments<'_>| {
        broken.extend((!holds).then(|| (promise, evidence.to_string())));
    };
    let (mut tried, mut won, mut received, mut races) =
        (HashSet::new(), HashSet::new(), HashSet::new(), 0);
    for fact in facts {
        match fact {
            Fact::Trying { call, by, yes } => {
                tried.insert((call.as_str(), by.as_str(), *yes));
            }
            Fact::Won { question, by, yes } => {
                let stored = by_id.get(question).and_then(|entry| decided(entry));
                require(
                    Promise::NoneLost,
                    stored == Some((by, *yes)),
                    format_args!("{fact:?}, but stored is {stored:?}"),
                );
                require(
                    Promise::DeliveredOnce,
                    won.insert(question),
                    format_args!("{question} had two winners"),
                );
            }
            Fact::Told { question, decision } => {
                let stored = by_id
                    .get(question)
                    .and_then(|entry| entry.decision.as_ref());
                require(
                    Promise::NoneLost,
                    stored == Some(decision),
                    format_args!("{fact:?}, but stored is {stored:?}"),
                );
                races += 1;
            }
            Fact::Received { call, yes } => {
                let entry = by_call.get(call.as_str());
                let stored = entry.and_then(|entry| decided(entry));
                let backed = stored
                    .is_some_and(|(by, said)| said == *yes && tried.contains(&(call, by, said)));
                let promise = if *yes {
                    Promise::OnlyAllowedRuns
                } else {
                    Promise::NoneLost
                };
                require(
                    promise,
                    backed,
                    format_args!("{fact:?}, but stored is {stored:?}"),
                );
                let may_replay = !yes && entry.is_some_and(|entry| entry.agent == PHASE);
                let is_first = received.insert(call.as_str());
                require(
                    Promise::DeliveredOnce,
                    is_first || may_replay,
                    format_args!("{fact:?} again"),
                );
            }
        }
    }

    let mut counts = BTreeMap::new();
    for entry in &entries {
        let (id, call, ending) = (
            &entry.id,
            entry.question.title(),
            entry.terminal.as_ref().map(Terminal::kind),
        );
        require(
            Promise::AllEnds,
            ending.is_some(),
            format_args!("{id} is still {}", entry.state),
        );
        require(
            Promise::DeliveredOnce,
            by_call[call].id == *id,
            format_args!("{call} was asked twice"),
        );
        let stored: Vec<(Actor, bool)> = entry
            .decision
            .iter()
            .map(|it| (it.by.clone(), it.allows))
            .collect();
        let audit = audited.remove(id).unwrap_or_default();
        require(
            Promise::NoneLost,
            audit == stored,
            format_args!("{id} has {stored:?}, and its audit {audit:?}"),
        );
        let accounted = match ending {
            Some("answered") => received.contains(call),
            // Of a phase's answers, only a yes may go missing with a worker.
            Some("delivery_uncertain") => {
                decided(entry).is_some_and(|(_, yes)| yes || entry.agent == LIVE)
            }
            _ => entry.agent == LIVE && !received.contains(call),
        };
        let seen = if received.contains(call) {
            "received"
        } else {
            "never received"
        };
        require(
            Promise::NoneLost,
            accounted,
            format_args!("{id} was {}, and {seen}", entry.summary()),
        );
        *counts
            .entry((entry.agent.as_str(), ending.unwrap_or("open")))
            .or_insert(0) += 1;
    }
    for run in runs {
        let run = client.run(run).await?;
        let lost_its_agent = run.agent == LIVE
            && run
                .error
                .as_ref()
                .is_some_and(|error| **error.code() == *"worker_lost");
        require(
            Promise::AllEnds,
            run.state == RunState::Completed || lost_its_agent,
            format_args!("{run:?}"),
        );
    }

    let effects = facts
        .iter()
        .filter(|fact| matches!(fact, Fact::Received { yes: true, .. }))
        .count();
    println!(
        "{} runs, {} questions, {} decisions acknowledged",
        runs.len(),
        entries.len(),
        won.len()
    );
    println!("{races} races lost, {effects} calls ran");
    counts
        .iter()
        .for_each(|((agent, ending), count)| println!("{count:>8} {agent} {ending}"));
    let struck = counts.keys().any(|(_, ending)| *ending != "answered");
    let worked = [PHASE, LIVE]
        .iter()
        .all(|agent| counts.contains_key(&(agent, "answered")));
    let tested = struck && worked && races > 0 && effects > 0;
    ensure!(
        tested || !broken.is_empty(),
        "too little happened to prove anything; raise --kills"
    );
    Ok(broken)
}

/// Which person said yes or no.
fn decided(entry: &Entry) -> Option<(&str, bool)> {
    let decision = entry.decision.as_ref()?;
    let Actor::Person(name) = &decision.by else {
        return None;
    };
    Some((name, decision.allows))
}

async fn all<T>(read: impl AsyncFn(Query) -> Result<Page<T>, Error>) -> Result<Vec<T>> {
    let (mut items, mut cursor) = (Vec::new(), None);
    loop {
        let page = read(Query::default().with_limit(1000).after(cursor)).await?;
        items.extend(page.items);
        cursor = page.next;
        if cursor.is_none() {
            return Ok(items);
        }
    }
}
