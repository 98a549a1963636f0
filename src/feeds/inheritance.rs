//! Which import counts as the first to bring a movement, once the one that did is undone.

use anyhow::Result;
use sqlx::PgConnection;
use uuid::Uuid;

use crate::access::OrganizationId;

/// An import's own counts stay as they were reported, and the feed's statistics add these. The account must be locked.
pub(super) async fn recount(connection: &mut PgConnection, organization: OrganizationId, account: Uuid) -> Result<()> {
    let update = sqlx::query(
        "with own as (select id, undone_at, inherited from imports where organization_id = $1 and account_id = $2),
         heirs as (
            select heir.import_id as id, count(*)
            from own join source_rows brought on brought.import_id = own.id and brought.status = 'staged',
                 lateral (select import_id from source_rows r where movement_id = brought.movement_id and status = 'duplicate'
                          and (select undone_at is null from imports where id = r.import_id) order by 1 limit 1) heir
            where own.undone_at is not null group by 1)
         update imports set inherited = coalesce(count, 0) from own left join heirs using (id)
         where imports.id = own.id and own.inherited <> coalesce(count, 0)",
    );
    update.bind(organization).bind(account).execute(connection).await?;
    Ok(())
}
