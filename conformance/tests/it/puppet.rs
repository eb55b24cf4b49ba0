//! The guide's adapter, with a hook for behaviour that the fake provider does not have.

use std::sync::Arc;

use sayso_conformance::{Stage, Subject};
use sayso_runtime::protocol::{Binding, Outcome};
use sayso_runtime::{Adapter, AdapterError, Declaration, Opening, Turn, async_trait};

use crate::guide::Careful;

type Hook = Arc<dyn Fn(&Stage, &Turn) + Send + Sync>;

struct Puppet(Careful, Stage, Hook);

/// A subject in real time that calls `hook` at the start of each turn.
pub(crate) fn puppet(hook: impl Fn(&Stage, &Turn) + Send + Sync + 'static) -> Subject {
    let hook: Hook = Arc::new(hook);
    Subject::new("puppet", move |stage| {
        Puppet(
            Careful {
                model: stage.model(),
            },
            stage.clone(),
            hook.clone(),
        )
    })
}

#[async_trait]
impl Adapter for Puppet {
    type Session = <Careful as Adapter>::Session;

    fn declaration(&self) -> Declaration {
        self.0.declaration()
    }

    async fn open(&self, opening: Opening) -> Result<(Self::Session, Binding), AdapterError> {
        self.0.open(opening).await
    }

    async fn turn(&self, session: &Self::Session, turn: Turn) -> Result<Outcome, AdapterError> {
        (self.2)(&self.1, &turn);
        self.0.turn(session, turn).await
    }
}
