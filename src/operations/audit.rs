use super::prelude::*;
use crate::access::audit::{self, AuditFilter, AuditRecord};

pub async fn list(actor: &Actor, filter: &AuditFilter, page: &PageRequest) -> Result<Page<AuditRecord>> {
    audit::list(actor.pool(), actor.scope(), filter, page).await
}
