//! A grant, with its text ready to display.

use sayso_inbox::Grant;
use schemars::JsonSchema;
use serde::Serialize;

use super::line;

/// A standing yes.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Grant")]
pub(crate) struct GrantView {
    #[serde(flatten)]
    grant: Grant,
    shown: ShownGrant,
}

#[derive(Serialize, JsonSchema)]
struct ShownGrant {
    title: String,
    folder: String,
    by: String,
}

impl From<Grant> for GrantView {
    fn from(grant: Grant) -> Self {
        let (title, folder) = (line(&grant.title), line(&grant.folder.to_string_lossy()));
        Self {
            shown: ShownGrant {
                title,
                folder,
                by: grant.by.to_string(),
            },
            grant,
        }
    }
}
