use anyhow::ensure;

use super::prelude::*;
use crate::{
    access::audit::{self, AuditFilter, AuditRecord},
    app::STORING_ACTION,
    declarations::unknown,
    problem::invalid,
};

pub async fn list(actor: &Actor, filter: &AuditFilter, page: &PageRequest) -> Result<Page<AuditRecord>> {
    // An empty list for a misspelt action would read as "nobody did it".
    if let Some(given) = filter.action.as_deref() {
        let actions = || Action::ALL.iter().map(|action| action.name()).chain([STORING_ACTION]);
        let is_known = actions().any(|name| name == given || name.split('.').next() == Some(given));
        ensure!(is_known, invalid("INVALID_REQUEST", unknown("action", given, actions())));
    }
    audit::list(actor.pool(), actor.scope(), filter, page).await
}
