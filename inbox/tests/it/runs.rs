//! Conversations, queues, keys, revisions, events and lists.

use futures_util::future::join_all;
use sayso_inbox::protocol::{Action, ThinkingLevel, Time};
use sayso_inbox::*;
use serde_json::json;

use crate::site::*;

on_both!(
    a_run_goes_through_its_states,
    messages_run_in_order_behind_a_paused_run,
    a_worker_takes_only_its_own_runs,
    a_reserved_run_is_left_to_its_conversations_own_worker,
    a_repeated_key_returns_the_first_result,
    updates_compare_revisions,
    too_much_is_refused_as_busy,
    bad_input_is_refused_with_its_cause,
    any_text_survives,
    a_reader_in_another_instance_misses_no_event,
    a_user_sees_only_their_own,
    lists_are_paged_in_both_directions,
    a_page_of_large_questions_ends_early,
    the_reply_has_its_fixed_shape_and_masks_secrets,
    settings_are_swapped_atomically,
    instances_can_create_the_inbox_at_once,
);

async fn a_run_goes_through_its_states(site: &Site) {
    let desk = site.shell().await;
    let done = desk.answer(&desk.ask("ls").await, Choice::Allow).await;
    let (mut events, mut states) = (desk.ada.follow(None, 0), Vec::new());
    while states.last() != Some(&RunState::Completed) {
        if let EventKind::State { state } = events.next().await.unwrap().kind {
            states.push(state);
        }
    }
    use RunState::*;
    assert_eq!(
        states,
        [Queued, Running, InputRequired, Queued, Running, Completed]
    );
    assert_eq!(
        (statuses(&done), site.effects.all()),
        (vec![ToolStatus::Completed], vec!["ls".into()])
    );
}

async fn messages_run_in_order_behind_a_paused_run(site: &Site) {
    let desk = site.shell().await;
    let one = desk.ask("one").await;
    let send = |text: &str| {
        desk.ada.send(
            &one.conversation_id,
            Message::new(text).with_thinking_level(ThinkingLevel::High),
        )
    };
    let [two, three, four] =
        [send("two").await, send("three").await, send("four").await].map(Result::unwrap);
    assert_eq!(two.thinking_level, Some(ThinkingLevel::High));
    let waiting = desk.ada.reply(&two.id).await.unwrap();
    assert_eq!(
        (waiting.status, waiting.queued_behind),
        (ReplyStatus::Queued, Some(one.run_id.clone()))
    );
    assert_eq!(
        desk.ada.cancel(&three.id).await.unwrap().state,
        RunState::Cancelled
    );
    assert_eq!(
        desk.ada.run(&four.id).await.unwrap().state,
        RunState::Queued
    );

    for run in [&one.run_id, &two.id, &four.id] {
        desk.answer(&desk.wait(run).await, Choice::Allow).await;
    }
    assert_eq!(site.effects.all(), ["one", "two", "four"]);
    let history = desk
        .ada
        .history(&one.conversation_id, Query::default())
        .await
        .unwrap()
        .items;
    let history: Vec<_> = history
        .iter()
        .map(|step| (&*step.message, &*step.reply.answer))
        .collect();
    assert_eq!(
        history,
        [
            ("one", "Ran."),
            ("two", "Ran."),
            ("three", ""),
            ("four", "Ran.")
        ]
    );
}

async fn a_worker_takes_only_its_own_runs(site: &Site) {
    let desk = site.open().await;
    let (mine, other) = (desk.start().await, desk.start().await);
    let foreign = desk
        .ada
        .start(NewConversation::new("another", site.folder()))
        .await
        .unwrap()
        .id;
    let other = desk.ada.send(&other, "hi").await.unwrap();
    let foreign = desk.ada.send(&foreign, "hi").await.unwrap();

    let desk = desk.with(echo().for_conversation(&mine));
    assert_eq!(desk.say(&mine, "hi").await.answer, "hi");
    assert_eq!(
        desk.ada.run(&other.id).await.unwrap().state,
        RunState::Queued
    );
    let _general = site.open().await.with(echo());
    assert_eq!(desk.wait(&other.id).await.answer, "hi");
    assert_eq!(
        desk.ada.run(&foreign.id).await.unwrap().state,
        RunState::Queued
    );
}

async fn a_reserved_run_is_left_to_its_conversations_own_worker(site: &Site) {
    let server = site
        .open()
        .await
        .with(site.shell_worker().with_dangerous_auto());
    let id = server.start().await;
    let run = server
        .ada
        .send(&id, Message::new("ls").reserved())
        .await
        .unwrap();
    assert_eq!(
        server.ada.run(&run.id).await.unwrap().state,
        RunState::Queued
    );
    let terminal = site
        .open()
        .await
        .with(site.shell_worker().for_conversation(&id));
    assert_eq!(
        terminal.wait(&run.id).await.status,
        ReplyStatus::PendingApproval
    );
    assert!(site.effects.is_empty());
}

async fn a_repeated_key_returns_the_first_result(site: &Site) {
    let (desk, elsewhere) = (site.shell().await, site.open().await);
    let new = NewConversation::new("agent", site.folder());
    let id = desk
        .ada
        .with_key("start")
        .start(new.clone())
        .await
        .unwrap()
        .id;
    assert_eq!(
        elsewhere
            .ada
            .with_key("start")
            .start(new.clone())
            .await
            .unwrap()
            .id,
        id
    );

    let (here, there) = (desk.ada.with_key("send"), elsewhere.ada.with_key("send"));
    let (run, again) = tokio::join!(here.send(&id, "ls"), there.send(&id, "ls"));
    assert_eq!(run.as_ref().unwrap(), again.as_ref().unwrap());
    assert!(matches!(here.send(&id, "rm").await, Err(Error::KeyReused)));
    assert!(matches!(
        here.start(new.clone()).await,
        Err(Error::KeyReused)
    ));
    assert_eq!(
        desk.ada
            .history(&id, Query::default())
            .await
            .unwrap()
            .items
            .len(),
        1
    );

    let asked = desk.wait(&run.unwrap().id).await;
    let (keyed, allow) = (
        desk.ada.with_key("decide"),
        Decide::new(first(&asked), Choice::Allow),
    );
    assert!(
        keyed
            .decide(Decide::new("q1-0", Choice::Allow))
            .await
            .is_err()
    );
    let decided = keyed.decide(allow.clone()).await.unwrap();
    desk.wait(&asked.run_id).await;
    assert_eq!(keyed.decide(allow).await.unwrap(), decided);

    let bob = desk.inbox.client(Principal::user("bob").unwrap());
    assert_ne!(bob.with_key("start").start(new).await.unwrap().id, id);
}

async fn updates_compare_revisions(site: &Site) {
    let desk = site.shell().await;
    let id = desk.start().await;
    let inner = site.folder().join("inner");
    std::fs::create_dir(&inner).unwrap();
    let moved = desk
        .ada
        .update(
            &id,
            1,
            Change::default().with_folder(inner.join("../inner")),
        )
        .await
        .unwrap();
    assert_eq!((moved.revision, &moved.folder), (2, &inner));
    let stale = desk
        .ada
        .update(&id, 1, Change::default().with_metadata(json!(1)))
        .await;
    assert!(matches!(stale, Err(Error::Stale("revision"))));

    let newer = desk
        .ada
        .start(NewConversation::new("agent", &inner))
        .await
        .unwrap();
    assert_eq!(desk.ada.latest("agent", &inner).await.unwrap(), Some(newer));
    desk.say(&id, "ls").await;
    assert_eq!(desk.ada.latest("agent", &inner).await.unwrap(), Some(moved));
    assert_eq!(
        desk.ada.latest("agent", &site.folder()).await.unwrap(),
        None
    );
    let under_a_run = desk
        .ada
        .update(&id, 2, Change::default().with_folder(site.folder()))
        .await;
    assert!(matches!(under_a_run, Err(Error::Invalid(_))));
}

async fn too_much_is_refused_as_busy(site: &Site) {
    let desk = site.open().await;
    let inbox = desk
        .inbox
        .clone()
        .with_max_queued(1)
        .with_max_live_agents(1);
    let (ada, one, two) = (
        inbox.client(Principal::operator("ada").unwrap()),
        desk.start().await,
        desk.start().await,
    );
    ada.send(&one, "a").await.unwrap();
    let last = ada.send(&one, "b").await.unwrap();
    assert!(matches!(
        ada.send(&one, "c").await,
        Err(Error::Busy {
            what: "queued messages",
            ..
        })
    ));
    assert!(matches!(
        ada.send(&two, "a").await,
        Err(Error::Busy {
            what: "live agents",
            ..
        })
    ));
    let desk = desk.with(echo());
    desk.wait(&last.id).await;
    ada.send(&two, "a").await.unwrap();
}

async fn bad_input_is_refused_with_its_cause(site: &Site) {
    let desk = site.open().await;
    let (ada, id) = (&desk.ada, desk.start().await);
    let new = NewConversation::new("agent", site.folder());
    let deep = (0..200).fold(json!(0), |inner, _| json!([inner]));
    for (error, cause) in [
        (ada.send(&id, " \r\n").await.unwrap_err(), "blank"),
        (
            ada.send(&id, "x".repeat(600_000)).await.unwrap_err(),
            "524288 bytes",
        ),
        (
            ada.with_key(&"k".repeat(300))
                .send(&id, "x")
                .await
                .unwrap_err(),
            "idempotency key",
        ),
        (
            ada.send("c1-\0'; --", "x").await.unwrap_err(),
            "no conversation",
        ),
        (ada.run("é").await.unwrap_err(), "no run"),
        (
            ada.follow(Some(""), 0).next().await.unwrap_err(),
            "no conversation",
        ),
        (
            ada.start(NewConversation::new("a\0", "."))
                .await
                .unwrap_err(),
            "control characters",
        ),
        (
            ada.start(NewConversation::new("a", "/no/such/folder"))
                .await
                .unwrap_err(),
            "/no/such/folder",
        ),
        (
            ada.start(new.with_metadata(deep)).await.unwrap_err(),
            "100 levels",
        ),
        (
            desk.inbox.spawn(echo().with_concurrency(0)).unwrap_err(),
            "concurrency",
        ),
    ] {
        assert!(
            error.to_string().contains(cause),
            "{error} does not say {cause}"
        );
    }
    assert!(
        ada.history(&id, Query::default().after(u64::MAX))
            .await
            .unwrap()
            .items
            .is_empty()
    );
}

async fn any_text_survives(site: &Site) {
    let desk = site.shell().await;
    let text = "a\0b \u{202e}\u{1b}[2K\\u0000 '?1' $1 😀";
    let new = NewConversation::new("agent", site.folder()).with_metadata(json!({ text: text }));
    let conversation = desk.ada.with_key(text).start(new).await.unwrap();
    let asked = desk.say(&conversation.id, text).await;
    desk.ada
        .decide(Decide::new(first(&asked), Choice::Deny).with_reason(text))
        .await
        .unwrap();

    assert_eq!(asked.pending_approvals[0].arguments["command"], text);
    assert_eq!(
        desk.wait(&asked.run_id).await.answer,
        format!("Denied: {text}")
    );
    assert_eq!(
        desk.ada.exchange(&asked.run_id).await.unwrap().message,
        text
    );
    assert_eq!(
        desk.ada
            .conversation(&conversation.id)
            .await
            .unwrap()
            .metadata[text],
        text
    );
}

async fn a_reader_in_another_instance_misses_no_event(site: &Site) {
    let writers = [
        site.open().await.with(echo()),
        site.open().await.with(echo()),
    ];
    let reader = site.open().await;
    let mut events = reader.ada.follow(None, 0);
    let writing = join_all((0..60).map(|n| writers[n % 2].ask("hello")));
    let reading = async {
        let mut seen = Vec::new();
        // Queued, running, the text and completed.
        while seen.len() < 60 * 4 {
            seen.push(events.next().await.unwrap());
        }
        seen
    };
    let (_, seen) = tokio::join!(writing, reading);
    assert!(seen.is_sorted_by(|a, b| a.sequence < b.sequence));
    let mut resumed = reader.ada.follow(None, seen[16].sequence);
    for event in &seen[17..] {
        assert_eq!(resumed.next().await.unwrap(), *event);
    }
}

async fn a_user_sees_only_their_own(site: &Site) {
    let desk = site.shell().await;
    let bob = desk.inbox.client(Principal::user("bob").unwrap());
    let hers = desk.ask("secret").await;
    let new = NewConversation::new("agent", site.folder());
    let his = desk
        .ada
        .start(new.clone().with_owner("bob"))
        .await
        .unwrap()
        .id;
    let asked = bob
        .wait(&bob.send(&his, "ls").await.unwrap().id)
        .await
        .unwrap();

    let all = Query::default;
    assert_eq!(bob.conversations(all()).await.unwrap().items.len(), 1);
    assert_eq!(bob.pending(all()).await.unwrap().items.len(), 1);
    assert_eq!(
        bob.questions(all()).await.unwrap().items[0].id,
        *first(&asked)
    );
    assert_eq!(bob.audit(all()).await.unwrap().items.len(), 1);
    assert_eq!(
        bob.follow(None, 0).next().await.unwrap().conversation_id,
        his
    );
    let mute = desk
        .inbox
        .client(Principal::user("bob").unwrap().with_chatting(false));
    for error in [
        bob.start(new.with_owner("ada")).await.unwrap_err(),
        bob.conversation(&hers.conversation_id).await.unwrap_err(),
        bob.update(&hers.conversation_id, 1, Change::default())
            .await
            .unwrap_err(),
        bob.send(&hers.conversation_id, "hi").await.unwrap_err(),
        bob.history(&hers.conversation_id, all()).await.unwrap_err(),
        bob.memory(&hers.conversation_id).await.unwrap_err(),
        bob.pending(all().in_conversation(&hers.conversation_id))
            .await
            .unwrap_err(),
        bob.follow(Some(&hers.conversation_id), 0)
            .next()
            .await
            .unwrap_err(),
        bob.wait(&hers.run_id).await.unwrap_err(),
        bob.cancel(&hers.run_id).await.unwrap_err(),
        bob.question(first(&hers)).await.unwrap_err(),
        bob.audit_of(first(&hers), all()).await.unwrap_err(),
        mute.send(&his, "hi").await.unwrap_err(),
    ] {
        assert_eq!(error.code(), "forbidden");
    }
}

async fn lists_are_paged_in_both_directions(site: &Site) {
    let desk = site.shell().await;
    let asked = desk.ask("a\nb\nc\nd\ne").await;
    desk.ask("f").await;
    desk.answer(&asked, Choice::Deny).await;
    let titles = async |query: Query| {
        let (mut pages, mut cursor) = (Vec::new(), None);
        loop {
            let page = desk
                .ada
                .pending(query.clone().with_limit(2).after(cursor))
                .await
                .unwrap();
            pages.push(
                page.items
                    .iter()
                    .map(|entry| entry.question.title())
                    .collect::<String>(),
            );
            cursor = page.next;
            if cursor.is_none() {
                return pages;
            }
        }
    };
    assert_eq!(titles(Query::default()).await, ["bc", "de", "f"]);
    assert_eq!(
        titles(Query::default().newest_first()).await,
        ["fe", "dc", "b"]
    );
    assert_eq!(
        titles(Query::default().in_conversation(&asked.conversation_id)).await,
        ["bc", "de"]
    );
    assert_eq!(desk.inbox.pending_count().await.unwrap(), 5);
}

async fn a_page_of_large_questions_ends_early(site: &Site) {
    let desk = site.open().await.with(phase!(|step| {
        let _ = step.permission("large", shell("ls").with_notes(["x".repeat(2 << 20)])?)?;
        let _ = step.permission("small", shell("ls"))?;
        Ok(Next::Suspend(json!(1)))
    }));
    desk.ask("go").await;
    let page = desk.ada.pending(Query::default()).await.unwrap();
    assert_eq!(page.items.len(), 1);
    assert_eq!(
        desk.ada
            .pending(Query::default().after(page.next))
            .await
            .unwrap()
            .items
            .len(),
        1
    );
}

async fn the_reply_has_its_fixed_shape_and_masks_secrets(site: &Site) {
    let desk = site.open().await.with(phase!(|step| {
        let arguments = json!({ "API-Key": "s3cret", "env": { "GH_TOKEN": "s3cret" }, "token_command": "cat k", "max_tokens": 5 });
        let action = Action::new("mcp__hub__push")?.with_command("push --token t")?;
        let _ = step.permission("call", action.with_arguments(arguments)?)?;
        Ok(Next::Suspend(json!(1)))
    }));
    let asked = desk.ask("go").await;
    let reply = json!(asked);
    assert!(!reply.to_string().contains("s3cret"));
    let arguments = json!({
        "API-Key": "***", "env": { "GH_TOKEN": "***" }, "token_command": "cat k", "max_tokens": 5, "command": "push --token t",
    });
    for (pointer, expected) in [
        ("/answer", json!("")),
        ("/visited", json!(["agent"])),
        ("/run_id", json!(asked.run_id)),
        ("/status", json!("pending_approval")),
        ("/used_tools/0/name", json!("mcp__hub__push")),
        ("/used_tools/0/provider", json!("agent")),
        ("/used_tools/0/status", json!("pending")),
        ("/used_tools/0/error", json!(null)),
        ("/pending_approval/run_id", json!(asked.run_id)),
        ("/pending_approval/approval_id", json!(first(&asked))),
        ("/pending_approval/agent_id", json!("agent")),
        ("/pending_approval/tool_name", json!("mcp__hub__push")),
        ("/pending_approval/description", json!("push --token t")),
        ("/pending_approval/provider", json!("agent")),
        ("/pending_approval/server_id", json!("hub")),
        ("/pending_approval/arguments", arguments),
        ("/pending_approvals/0/options/1/id", json!("deny")),
    ] {
        assert_eq!(reply.pointer(pointer), Some(&expected), "{pointer}");
    }
}

async fn settings_are_swapped_atomically(site: &Site) {
    let (one, two) = (site.open().await.inbox, site.open().await.inbox);
    let (a, b) = tokio::join!(
        one.swap_setting("k", None, "a", None),
        two.swap_setting("k", None, "b", None)
    );
    let winner = if *a.as_ref().unwrap() { "a" } else { "b" };
    assert_ne!(a.unwrap(), b.unwrap());
    assert_eq!(two.setting("k").await.unwrap().as_deref(), Some(winner));
    assert!(
        one.swap_setting("k", Some(winner), "", Some(Time::from_unix_millis(0)))
            .await
            .unwrap()
    );
    assert_eq!(two.setting("k").await.unwrap(), None);
}

async fn instances_can_create_the_inbox_at_once(site: &Site) {
    let missing = Inbox::open(site.database.clone().existing_only()).await;
    assert!(matches!(
        missing,
        Err(Error::Storage {
            fault: Fault::Missing,
            ..
        })
    ));
    let desks = join_all((0..4).map(|_| site.open())).await;
    join_all(desks.iter().map(Desk::start)).await;
    assert_eq!(
        desks[0]
            .ada
            .conversations(Query::default())
            .await
            .unwrap()
            .items
            .len(),
        4
    );
}
