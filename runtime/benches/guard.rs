//! What the guard costs: time beside the same provider on bare channels, and memory and CPU while
//! questions wait. The method is in `docs/performance.md`.

use std::error::Error;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use sayso_runtime::protocol::{
    Action, Answer, ApprovalOption, ApprovalRequest, ApprovalSupport, Binding, Capabilities, Item,
    ItemKind, ItemStatus, Limits, Outcome, Payload, Question, Receipt, StreamKind, Subject,
    SubjectKind,
};
use sayso_runtime::{
    Adapter, AdapterError, Declaration, Open, Opening, Provider, SessionEvent, Turn, async_trait,
};
use tokio::runtime::Builder;
use tokio::sync::{mpsc, oneshot};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const EVENTS: usize = 500_000;
const ANSWERS: usize = 20_000;
const ROUNDS: usize = 9;
const SESSIONS: usize = 10_000;
const OPEN_IN_EACH: usize = 10;

/// What a provider does in one turn. It is built before the clock starts.
enum Work {
    Stream(Payload),
    AskInTurn(Vec<Question>),
    AskAtOnce(Vec<Question>),
}

struct Bench(Capabilities, Mutex<Vec<Work>>);

#[async_trait]
impl Adapter for Bench {
    type Session = ();

    fn declaration(&self) -> Declaration {
        Declaration::new(self.0.clone()).with_concurrent_requests()
    }

    async fn open(&self, _: Opening) -> std::result::Result<((), Binding), AdapterError> {
        Ok(((), Binding::new("c".parse()?)))
    }

    async fn turn(&self, _: &(), turn: Turn) -> std::result::Result<Outcome, AdapterError> {
        let call = Item::new(
            "call".parse()?,
            ItemKind::CommandExecution,
            ItemStatus::Pending,
        );
        turn.emit(Payload::ItemStarted(call)).await?;
        let work = self.1.lock().expect("no turn panics").pop();
        match work.expect("there is work for every turn") {
            Work::Stream(delta) => {
                for _ in 0..EVENTS {
                    turn.emit(delta.clone()).await?;
                }
            }
            Work::AskInTurn(questions) => {
                for question in questions {
                    assert_ne!(turn.offer(question).await.answer().await, Answer::Canceled);
                }
            }
            Work::AskAtOnce(questions) => {
                let mut offers = Vec::new();
                for question in questions {
                    offers.push(turn.offer(question).await.answer());
                }
                futures_util::future::join_all(offers).await;
            }
        }
        Ok(Outcome::Completed)
    }
}

fn provider(work: Vec<Work>) -> Result<Provider> {
    let capabilities = Capabilities::new("bench")?.with_streaming();
    let capabilities = capabilities.with_approvals(ApprovalSupport::once());
    Ok(Provider::new(Bench(capabilities, Mutex::new(work)))?)
}

fn stream() -> Result<Work> {
    Ok(Work::Stream(Payload::Delta {
        item_id: "message".parse()?,
        stream_kind: StreamKind::AssistantText,
        delta: "A few words of an answer, as they stream. ".parse()?,
    }))
}

fn questions(count: usize) -> Result<Vec<Question>> {
    let question = |n| {
        let subject = Subject::new(SubjectKind::Command("call".parse()?), "cargo test");
        let options = [
            ApprovalOption::allow_once("allow".parse()?, "Allow once"),
            ApprovalOption::deny_once("deny".parse()?, "Deny"),
        ];
        Ok(Question::Approval {
            request: ApprovalRequest::new(format!("r{n}").parse()?, "Run it?", subject, options)?,
            action: Action::new("shell")?.with_command("cargo test")?,
        })
    };
    (0..count).map(question).collect()
}

async fn guarded(work: Work) -> Result<Duration> {
    let mut session = provider(vec![work])?.open(Open::create("/w"))?;
    let start = Instant::now();
    session.prompt("go")?;
    while let Some(event) = session.next().await? {
        match event {
            SessionEvent::Interaction(ask) => {
                assert_eq!(ask.allow_once().await?, Receipt::Delivered)
            }
            event if event.outcome().is_some() => break,
            _ => {}
        }
    }
    let time = start.elapsed();
    session.close(None).await?;
    Ok(time)
}

/// The same provider and host on bare channels, with nothing stamped, checked or timed.
async fn unguarded(work: Work) -> Result<Duration> {
    enum Message {
        Event(#[expect(dead_code, reason = "the host only receives it")] Payload),
        Ask(
            Question,
            oneshot::Sender<(Answer, oneshot::Sender<Receipt>)>,
        ),
    }
    let (sender, mut messages) = mpsc::channel(256);
    let start = Instant::now();
    tokio::spawn(async move {
        match work {
            Work::Stream(delta) => {
                for _ in 0..EVENTS {
                    sender.send(Message::Event(delta.clone())).await.ok()?;
                }
            }
            Work::AskInTurn(questions) | Work::AskAtOnce(questions) => {
                for question in questions {
                    let (reply, answer) = oneshot::channel();
                    sender.send(Message::Ask(question, reply)).await.ok()?;
                    answer.await.ok()?.1.send(Receipt::Delivered).ok()?;
                }
            }
        }
        Some(())
    });
    while let Some(message) = messages.recv().await {
        if let Message::Ask(question, reply) = message {
            let (sender, receipt) = oneshot::channel();
            let _ = reply.send((question.allow_once().ok_or("no allow")?, sender));
            receipt.await?;
        }
    }
    Ok(start.elapsed())
}

async fn compare(what: &str, count: usize, work: impl Fn() -> Result<Work>) -> Result<()> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        times[0].push(unguarded(work()?).await?);
        times[1].push(guarded(work()?).await?);
    }
    let [bare, guarded] = times.map(|mut times| {
        times.sort();
        times[ROUNDS / 2].as_secs_f64() * 1e6 / count as f64
    });
    let added = guarded - bare;
    println!("  {what}: {bare:.2} µs unguarded, {guarded:.2} µs guarded, {added:.2} µs added");
    Ok(())
}

/// Reads the process's memory and CPU time from `/proc`, so it needs Linux.
async fn waiting() -> Result<()> {
    let work = (0..SESSIONS).map(|_| questions(OPEN_IN_EACH).map(Work::AskAtOnce));
    let provider = provider(work.collect::<Result<_>>()?)?;
    let limits = Limits::default().with_max_retained_requests(OPEN_IN_EACH)?;
    let before = resident_kib()?;
    let (mut sessions, mut handles) = (Vec::new(), Vec::new());
    for _ in 0..SESSIONS {
        let open = Open::create("/w").with_limits(limits);
        let mut session = provider.open(open.with_request_timeout(Duration::from_secs(3600)))?;
        session.prompt("go")?;
        let wanted = handles.len() + OPEN_IN_EACH;
        while handles.len() < wanted {
            if let Some(SessionEvent::Interaction(ask)) = session.next().await? {
                handles.push(ask);
            }
        }
        sessions.push(session);
    }
    tokio::time::sleep(Duration::from_secs(1)).await;
    let each = (resident_kib()? - before) / handles.len() as f64;
    let cpu = cpu_ms()?;
    tokio::time::sleep(Duration::from_secs(5)).await;
    let cpu = cpu_ms()? - cpu;
    assert!(handles.iter().all(|handle| handle.terminal().is_none()));
    println!("{} open interactions in {SESSIONS} sessions", handles.len());
    println!("  {each:.2} KiB each beyond the payload; {cpu:.2} ms of CPU in 5 s of waiting");
    Ok(())
}

fn resident_kib() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    Ok(line
        .ok_or("no VmRSS")?
        .trim_end_matches("kB")
        .trim()
        .parse()?)
}

fn cpu_ms() -> Result<f64> {
    let mut total = 0.0;
    for thread in std::fs::read_dir("/proc/self/task")? {
        let stat = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        total += stat
            .split(' ')
            .next()
            .ok_or("no run time")?
            .parse::<f64>()?
            / 1e6;
    }
    Ok(total)
}

fn main() -> Result<()> {
    let two_threads = Builder::new_multi_thread()
        .worker_threads(2)
        .enable_time()
        .build()?;
    // First, while the allocator has no freed memory to reuse.
    two_threads.block_on(waiting())?;
    let one_thread = Builder::new_current_thread().enable_time().build()?;
    for (name, runtime) in [
        ("one thread", one_thread),
        ("host and provider on two threads", two_threads),
    ] {
        println!("{name}");
        runtime.block_on(compare("streamed event", EVENTS, stream))?;
        let ask = || questions(ANSWERS).map(Work::AskInTurn);
        runtime.block_on(compare("offer and answer", ANSWERS, ask))?;
    }
    Ok(())
}
