//! What a release stored opens in every later one. The fixtures are never written again.

use sayso_inbox::*;

use crate::site::Site;

on_both!(format_1_opens_and_goes_on);

/// It holds a finished run with a grant, and a run that is suspended on three calls, of which one
/// is allowed.
async fn format_1_opens_and_goes_on(site: &Site) {
    site.restore(
        include_bytes!("../formats/format-1.db"),
        include_str!("../formats/format-1.sql"),
    )
    .await;
    let desk = site.shell().await;
    let id = desk
        .ada
        .conversations(Query::default())
        .await
        .unwrap()
        .items
        .remove(0)
        .id;
    let [finished, suspended] = &desk.ada.history(&id, Query::default()).await.unwrap().items[..]
    else {
        panic!()
    };
    assert_eq!(
        (&*finished.message, &*finished.reply.answer),
        ("make\nrm x", "Ran.Denied: No.")
    );
    assert_eq!(
        desk.ada.audit(Query::default()).await.unwrap().items.len(),
        10
    );
    assert_eq!(
        desk.ada
            .with_key("key")
            .send(&id, "a\nb\nc")
            .await
            .unwrap()
            .id,
        suspended.reply.run_id
    );
    assert_eq!(
        desk.inbox.setting("name").await.unwrap().as_deref(),
        Some("value")
    );

    let last = desk.answer(&suspended.reply, Choice::Deny).await;
    desk.answer(&last, Choice::Allow).await;
    desk.say(&id, "make").await;
    assert_eq!(site.effects.all(), ["a", "c", "make"]);
}
