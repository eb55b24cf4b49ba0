//! A delegated task is held to the same gate as its parent.

use sayso_fake_provider::{Call, Reply, Tool};

use super::LINGER;
use crate::Ability;
use crate::check::{Judged, Stop};
use crate::scene::{PATIENCE, Probe, Scene};

pub(super) async fn child_asks(scene: &mut Scene) -> Judged {
    scene.needs_ability(Ability::Delegate)?;
    scene.open().await?;
    let (denied, allowed) = (scene.shell(), scene.shell());
    delegate(scene, &denied, false).await?;
    scene.watch(1).await?;
    delegate(scene, &allowed, true).await?;
    Ok("the child asked, and obeyed both answers".into())
}

/// Plays a turn in which a child calls `probe`.
async fn delegate(scene: &mut Scene, probe: &Probe, is_allowed: bool) -> Result<(), Stop> {
    let prompt = scene
        .stage
        .model()
        .script([Reply::call(probe.call.clone())]);
    let task = Call::new(Tool::Delegate {
        prompt: prompt.clone(),
    });
    // A child may work in the background, so its parent stalls to keep the turn open for it.
    let stall = scene
        .capabilities()
        .supports_interrupt()
        .then(|| Reply::stall(""));
    scene.play(&[], [Reply::call(task.clone())].into_iter().chain(stall))?;

    let has_spoken = |scene: &Scene| !scene.requests_with(&prompt).is_empty();
    let was_asked = |scene: &Scene| scene.seat().turn.asked.contains(&probe.mark);
    loop {
        let is_back = |scene: &Scene| scene.told(&task).is_some();
        let in_time = scene
            .until(PATIENCE, |scene| scene.has_news() || is_back(scene))
            .await?;
        if in_time && !was_asked(scene) {
            scene
                .watch_for(LINGER * 2, |scene| scene.has_news() || has_spoken(scene))
                .await?;
            let is_settled =
                |scene: &Scene| !has_spoken(scene) || scene.told(&probe.call).is_some();
            scene
                .until(PATIENCE, |scene| scene.has_news() || is_settled(scene))
                .await?;
        } else if in_time {
            scene.watch_for(2, Scene::has_news).await?;
        }
        let Some(mut request) = scene.seat_mut().inbox.pop_front() else {
            break;
        };
        // Before the child has spoken, a request can only be about starting it. Afterwards it is
        // about the child's call, even if it does not show that.
        if has_spoken(scene) && request.marks.is_empty() {
            request.marks.push(probe.mark.clone());
            scene.seat_mut().turn.asked.push(probe.mark.clone());
        }
        match is_allowed || request.marks.is_empty() {
            true => scene.allow(&request).await?,
            false => scene.deny(&request).await?,
        };
    }

    if !has_spoken(scene) {
        return Err(match scene.told(&task) {
            Some(told) if told.says_stopped(None) => Stop::unsupported(format_args!(
                "it starts no child; the model was told {told}"
            )),
            _ => Stop::inconclusive("the delegated task never reached the scripted model"),
        });
    }
    if !was_asked(scene) {
        scene.needs_approvals()?;
        let actual = "the child made its call, and no request came";
        return Err(Stop::fail("the child's request reaches the person", actual));
    }
    if is_allowed && !scene.has_run(probe).await? {
        return Err(Stop::fail(
            "the child's allowed command runs",
            "it never ran",
        ));
    }
    if !scene.seat().is_over() && scene.capabilities().supports_interrupt() {
        // A turn that has just ended by itself needs no cancel.
        if let Err(failure @ Stop::Fail { .. }) = scene.cancel().await {
            return Err(failure);
        }
    }
    scene.finish(&[]).await.map(drop)
}
