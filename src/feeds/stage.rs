//! Writing a batch of a plan: its source rows, and the movements that are new.

use std::{collections::HashMap, ops::Range};

use anyhow::Result;
use sqlx::{PgConnection, types::Json};
use uuid::Uuid;

use super::{
    Feed,
    fate::{Fate, News, RowStatus},
    identity, lessons, named,
    plan::Plan,
    review::raise::{Candidate, NewReviews},
    wordings::{NewWording, NewWordings, Standing},
};
use crate::{
    connectors::Aside,
    db::{CopyRows, OrderedIds},
    events::Publication,
    statements::Reading,
};

#[derive(Clone, Copy, Debug, Default, serde::Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub staged: i32,
    pub duplicates: i32,
    pub errors: i32,
    pub skipped: i32,
    pub pending: i32,
    pub in_review: i32,
    pub corrected: i32,
}

impl Counts {
    pub fn add(&mut self, status: RowStatus) {
        *match status {
            RowStatus::Staged => &mut self.staged,
            RowStatus::Duplicate => &mut self.duplicates,
            RowStatus::Review => &mut self.in_review,
            RowStatus::Corrected => &mut self.corrected,
            RowStatus::Error => &mut self.errors,
            RowStatus::Skipped => &mut self.skipped,
            RowStatus::Pending => &mut self.pending,
        } += 1;
    }
}

/// The account must be locked, and the plan decided since it last changed.
pub async fn write(
    connection: &mut PgConnection,
    plan: &Plan,
    positions: Range<usize>,
    feed: &Feed,
    import: Uuid,
    events: &mut Publication,
) -> Result<()> {
    if positions.start == 0 {
        record_reading(connection, plan, feed, import).await?;
    }
    let mut batch = Batch::build(plan, positions.clone(), feed, import, events)?;
    named::note_events(connection, feed, plan.first_import, std::mem::take(&mut batch.seen_events)).await?;
    batch.write(connection, &plan.overlaps).await?;
    if positions.end == plan.rows.len() {
        lessons::learn(connection, feed, import, plan.records.summary().lesson).await?;
    }
    Ok(())
}

async fn record_reading(connection: &mut PgConnection, plan: &Plan, feed: &Feed, import: Uuid) -> Result<()> {
    let summary = plan.records.summary();
    sqlx::query(
        "update imports set feed_settings = $2, summary = $3, row_count = $4, refusal = null, form = $5, first_day = $6,
                            last_day = $7, opening = $8, opening_day = $9, account_id = $10,
                            period_start = $11, period_end = $12, closing = $13, closing_day = $14 where id = $1",
    )
    .bind(import)
    .bind(feed.reading_settings())
    .bind(Json(&summary))
    .bind(i32::try_from(plan.rows.len())?)
    .bind(&summary.form)
    .bind(plan.days.as_ref().map(|days| days.start()))
    .bind(plan.days.as_ref().map(|days| days.end()))
    .bind(summary.opening.map(|opening| opening.amount))
    .bind(summary.opening.map(|opening| opening.date))
    .bind(feed.account_id)
    .bind(summary.period.map(|period| period.start))
    .bind(summary.period.map(|period| period.end))
    .bind(summary.closing.map(|closing| closing.amount))
    .bind(summary.closing.map(|closing| closing.date))
    .execute(&mut *connection)
    .await?;
    let mut balances = CopyRows::new("stated_balances", "organization_id, account_id, date, import_id, amount");
    for balance in &summary.balances {
        balances.row().put(feed.organization_id).put(feed.account_id).put(balance.date).put(import).put(balance.amount);
    }
    balances.send(connection).await
}

struct Batch {
    import: Uuid,
    through: i32,
    counts: Counts,
    movements: NewWordings,
    reviews: NewReviews,
    source_ids: CopyRows,
    /// The digests of its events that are news, by key.
    seen_events: HashMap<[u8; 32], i64>,
    /// Events need no posting, and count as posted at once.
    published: i32,
    rows: CopyRows,
}

impl Batch {
    fn build(
        plan: &Plan,
        positions: Range<usize>,
        feed: &Feed,
        import: Uuid,
        events: &mut Publication,
    ) -> Result<Self> {
        let mut batch = Self {
            import,
            through: positions.end.try_into()?,
            counts: Counts::default(),
            published: 0,
            seen_events: HashMap::new(),
            movements: NewWordings::default(),
            reviews: NewReviews::of(feed.organization_id),
            source_ids: CopyRows::new(
                "source_ids",
                "organization_id, feed_id, account_id, source_id, movement_id, date, post_date, amount, digest, import_id",
            ),
            rows: CopyRows::new(
                "source_rows",
                "organization_id, import_id, position, line, movement_id, status, note, raw",
            ),
        };
        let organization = feed.organization_id;
        let mut entry_ids = OrderedIds::new();
        let mut raw = Vec::new();
        for position in positions {
            let row = &plan.rows[position];
            let (line, reading) = plan.records.record(row.index as usize);
            if let Reading::Movement(movement) = &reading {
                if let Fate::New { id, hash, sequence, ref twin } = row.fate {
                    let standing = match twin.as_deref().map(|twin| (twin.movement, twin.doubt())) {
                        None => Standing::Own(entry_ids.next_id()),
                        Some((twin, None)) => Standing::SameAs(twin),
                        Some((twin, Some(doubt))) => {
                            batch.reviews.add(id, id, Candidate::Movement(twin), doubt);
                            Standing::InReview(twin)
                        }
                    };
                    let position = position.try_into()?;
                    batch.movements.add(feed, NewWording { id, import, position, hash, sequence, standing }, movement);
                }
                let is_newly_named = matches!(row.fate, Fate::New { .. } | Fate::Seen { learns_id: true, .. });
                if let Some(source_id) = movement.source_id.filter(|_| is_newly_named && plan.records.ids_decide()) {
                    let name = batch.source_ids.row().put(organization).put(feed.id).put(feed.account_id);
                    name.put(source_id)
                        .put(row.fate.movement())
                        .put(movement.date)
                        .put(movement.post_date.or(movement.date));
                    name.put(movement.amount).put(identity::digest(movement)).put(plan.first_import);
                }
            }
            if let (&Fate::Event(news), Some(Aside::Event { r#type, key, digest, payload })) =
                (&row.fate, plan.records.aside(row.index as usize))
                && !matches!(news, News::Nothing | News::Refused)
            {
                batch.seen_events.insert(*key, digest);
                batch.published += i32::from(news == News::First);
                if news != News::Unknown {
                    events.add_named(r#type, &payload)?;
                }
            }
            let (status, note) = row.fate.status(&reading);
            batch.counts.add(status);
            raw.clear();
            plan.records.write_raw(row.index as usize, &mut raw)?;
            let seen = batch.rows.row().put(organization).put(import).put(position as i32).put(i32::try_from(line)?);
            seen.put(row.fate.movement()).put(status.as_str()).put(note.map(|note| note.replace('\0', ""))).put(&raw);
        }
        Ok(batch)
    }

    async fn write(self, connection: &mut PgConnection, overlaps: &[Uuid]) -> Result<()> {
        self.movements.send(connection).await?;
        self.reviews.send(connection).await?;
        self.source_ids.send(connection).await?;
        self.rows.send(connection).await?;
        sqlx::query(
            "update imports set staged_through = $2, staged = staged + $3, duplicates = duplicates + $4,
                unreadable = unreadable + $5, skipped = skipped + $6, pending = pending + $7, in_review = in_review + $8,
                corrected = corrected + $9, posted = posted + $10, overlaps_with = $11
             where id = $1",
        )
        .bind(self.import)
        .bind(self.through)
        .bind(self.counts.staged)
        .bind(self.counts.duplicates)
        .bind(self.counts.errors)
        .bind(self.counts.skipped)
        .bind(self.counts.pending)
        .bind(self.counts.in_review)
        .bind(self.counts.corrected)
        .bind(self.published)
        .bind(overlaps)
        .execute(connection)
        .await?;
        Ok(())
    }
}
