use super::prelude::*;
use crate::access::audit::{AuditFilter, AuditRecord};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_audit))
}

/// Each change that a person or a key made, newest first
#[utoipa::path(get, path = "/api/v1/audit", params(AuditFilter, PageRequest), responses((status = 200, body = Page<AuditRecord>)))]
async fn list_audit(actor: Actor, Listing(filter, page): Listing<AuditFilter>) -> ApiResult {
    ok(operations::audit::list(&actor, &filter, &page).await)
}
