//! Workspace trust. A folder's own settings can make an agent run programs as it starts, and ACP
//! has no question for that, so the adapter asks before the agent is started there.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use sayso_runtime::{
    AdapterError, Opening,
    protocol::{Category, Choice, DecisionRequest, ErrorObject, Question, Time, WorkspacePath},
};

/// Who remembers the trusted folders.
#[derive(Clone)]
pub(super) enum Trust {
    Adapter(Arc<Mutex<HashSet<PathBuf>>>),
    Host(Arc<dyn Fn(&Path) -> bool + Send + Sync>),
}

impl Trust {
    /// Returns only if the opening's folder is trusted.
    pub(super) async fn obtain(&self, opening: &Opening) -> Result<(), AdapterError> {
        let (folder, link) = (opening.working_directory(), opening.link());
        let known = match self {
            Self::Adapter(folders) => folders
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .contains(folder),
            Self::Host(is_trusted) => is_trusted(folder),
        };
        if known {
            return Ok(());
        }
        let untrusted = |why: &str| {
            let message = format!("the agent was not started in {}: {why}", folder.display());
            Err(ErrorObject::new(Category::Permission, "workspace_not_trusted", &message).into())
        };
        if !link.takes_decisions() {
            return untrusted("the folder is not trusted, and the host takes no decisions");
        }
        let Ok(path) = WorkspacePath::new(folder.to_string_lossy()) else {
            return untrusted("its path has characters that a trust question cannot show");
        };
        let wait = i64::try_from(link.limits().request_timeout().as_millis())?;
        let expiry = Time::from_unix_millis(link.now().unix_millis() + wait);
        let choices = [
            Choice::grant(
                "trust".parse()?,
                "Trust",
                "Start the agent here. The folder's own settings may run programs unasked.",
            ),
            Choice::decline(
                "decline".parse()?,
                "Decline",
                "Do not start the agent here.",
            ),
        ];
        let session = opening.input().session_id().clone();
        let request = DecisionRequest::new(
            "trust".parse()?,
            session,
            "Trust this workspace?",
            path,
            expiry,
            choices,
        )?;
        let answer = link.offer(request.clone()).answer().await;
        if !Question::Decision(request).allows(&answer) {
            return untrusted("the person did not trust the folder");
        }
        if let Self::Adapter(folders) = self {
            folders
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(folder.to_owned());
        }
        Ok(())
    }
}
