//! `keys` and `secret-key`

use anyhow::Result;
use serde_json::json;
use uuid::Uuid;

use super::{
    Session,
    output::{Tabular, moment, or_blank, row, tell},
};
use crate::{
    access::keys::{ApiKey, Role},
    declarations::Name,
    operations::keys::{self, KeyRequest},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a key, which is shown this once
    Create {
        #[arg(long, value_name = "NAME")]
        user: String,
        #[arg(long)]
        role: Role,
        /// A group that the user belongs to; may be repeated
        #[arg(long)]
        group: Vec<Name>,
    },
    /// Keys, the revoked ones too
    List,
    /// Revoke a key, by its id
    Revoke { id: Uuid },
}

#[derive(clap::Subcommand)]
pub enum SecretKeyCommand {
    /// Change it to HABILITALO_NEW_SECRET_KEY, or for the private database to a generated one
    Rotate,
}

pub async fn run(Session { actor, output, .. }: &Session, command: Command) -> Result<()> {
    match command {
        Command::Create { user, role, group } => {
            let created = keys::create(actor, KeyRequest { user, role, organization: None, groups: group }).await?;
            output.result(&created, || {
                tell("Keep this key, which is not shown again. Send it as `Authorization: Bearer KEY`.");
                created.key.clone()
            })
        }
        Command::List => output.list(None, async |page| keys::list(actor, page).await).await,
        Command::Revoke { id } => {
            let key = keys::revoke(actor, id).await?;
            output.result(&key, || format!("Revoked {}…, a key of {}.", key.hint, key.user))
        }
    }
}

pub async fn rotate_secret_key(session: &Session) -> Result<()> {
    keys::rotate_secret_key(&session.actor).await?;
    let next_step = || "Rotated. Restart every server and worker with the new key.".into();
    session.output.result(&json!({ "rotated": true }), next_step)
}

impl Tabular for ApiKey {
    const COLUMNS: &[&str] = &["id", "key", "user", "role", "organization", "groups", "revoked"];
    const WHEN_EMPTY: &str = "No keys. Make one with `habilitalo keys create --user NAME --role ROLE`.";

    fn rows(&self) -> Vec<Vec<String>> {
        let (organization, revoked) =
            (self.organization.as_deref().unwrap_or("(all)"), or_blank(self.revoked_at.map(moment)));
        vec![row![
            self.id,
            format!("{}…", self.hint),
            self.user,
            self.role,
            organization,
            self.groups.join(","),
            revoked
        ]]
    }
}
