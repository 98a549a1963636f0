//! `audit`

use std::num::NonZeroUsize;

use anyhow::Result;

use super::{
    Session,
    output::{Tabular, moment, or_blank, row},
};
use crate::{
    access::audit::{AuditFilter, AuditRecord},
    operations::audit,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: AuditFilter,
    /// Show no more than this many; 50 by default, or all with --json
    #[arg(long)]
    limit: Option<NonZeroUsize>,
}

pub async fn run(Session { actor, output, .. }: &Session, Args { filter, limit }: Args) -> Result<()> {
    output.list(output.screenful(limit), async |page| audit::list(actor, &filter, page).await).await
}

impl Tabular for AuditRecord {
    const COLUMNS: &[&str] = &["at", "organization", "user", "door", "action", "target", "details"];
    const WHEN_EMPTY: &str = "No changes.";

    fn rows(&self) -> Vec<Vec<String>> {
        let erased = self.erased_organization.map(|number| format!("(erased {number})"));
        let organization = or_blank(self.organization.clone().or(erased));
        let given = self.details.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let details = given.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ");
        let [user, target] = [&self.user, &self.target].map(|text| or_blank(text.as_ref()));
        vec![row![moment(self.at), organization, user, self.door, self.action, target, details]]
    }
}
