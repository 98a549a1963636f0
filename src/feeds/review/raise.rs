//! Putting a doubt to a person.

use anyhow::Result;
use sqlx::PgConnection;
use uuid::Uuid;

use super::ReviewKind;
use crate::{
    access::OrganizationId,
    db::{CopyRows, OrderedIds, column},
    feeds::{
        Feed,
        fate::RowStatus,
        identity::Hasher,
        restate::{Vouching, restate},
        wordings::{NewWording, NewWordings, Sequences, Standing},
    },
    statements::Movement,
};

#[derive(Clone, Copy)]
pub struct Doubt {
    pub id: Uuid,
    pub kind: ReviewKind,
    pub reason: &'static str,
}

impl Doubt {
    pub fn new(kind: ReviewKind, reason: &'static str) -> Self {
        Self { id: Uuid::now_v7(), kind, reason }
    }
}

pub enum Candidate {
    Movement(Uuid),
    Entry(Uuid),
}

pub struct NewReviews {
    organization: OrganizationId,
    rows: CopyRows,
}

impl NewReviews {
    pub fn of(organization: OrganizationId) -> Self {
        let columns = "id, organization_id, movement_id, candidate_id, entry_id, kind, reason, doubt_id";
        Self { organization, rows: CopyRows::new("reviews", columns) }
    }

    pub fn add(&mut self, id: Uuid, movement: Uuid, candidate: Candidate, doubt: Doubt) {
        let (candidate, entry) = match candidate {
            Candidate::Movement(id) => (Some(id), None),
            Candidate::Entry(id) => (None, Some(id)),
        };
        let row = self.rows.row().put(id).put(self.organization).put(movement).put(candidate).put(entry);
        row.put(doubt.kind.as_str()).put(doubt.reason).put(doubt.id);
    }

    pub async fn send(self, connection: &mut PgConnection) -> Result<()> {
        self.rows.send(connection).await
    }
}

/// A source row that was taken for `movement`.
pub struct Mistaken<'a> {
    pub import: Uuid,
    pub position: i32,
    pub said: Movement<'a>,
    pub movement: Uuid,
}

/// Takes these rows of one feed from their movements and holds them in review. The books stay as they are.
pub async fn hold(connection: &mut PgConnection, feed: &Feed, rows: &[Mistaken<'_>], doubt: Doubt) -> Result<()> {
    sqlx::query(
        "update movements m set unsourced = true, voided_at = case when same_as is null then voided_at else now() end
         from unnest($1::uuid[], $2::uuid[], $3::int[]) as row (movement, import_id, position), lateral (
            select id from movements where id = movement union all select id from movements where same_as = movement) own
         where m.id = own.id and (m.import_id, source_position) = (row.import_id, position)",
    )
    .bind(column(rows, |row| row.movement))
    .bind(column(rows, |row| row.import))
    .bind(column(rows, |row| row.position))
    .execute(&mut *connection)
    .await?;
    let days: Vec<_> = rows.iter().filter_map(|row| row.said.date).collect();
    let mut sequences = Sequences::on_days(connection, feed.account_id, &days).await?;
    let (mut hasher, mut ids, mut held) = (Hasher::new(feed.account_id), OrderedIds::new(), Vec::new());
    let (mut wordings, mut reviews) = (NewWordings::default(), NewReviews::of(feed.organization_id));
    for &Mistaken { import, position, said, movement } in rows {
        let (id, hash) = (ids.next_id(), hasher.hash(said.date.unwrap_or_default(), &said));
        let (sequence, standing) = (sequences.next(hash, said.amount), Standing::InReview(movement));
        wordings.add(feed, NewWording { id, import, position, hash, sequence, standing }, &said);
        reviews.add(id, id, Candidate::Movement(movement), doubt);
        held.push(Vouching { import_id: import, position, movement_id: id, status: RowStatus::Review, is_first: true });
    }
    wordings.send(connection).await?;
    reviews.send(connection).await?;
    restate(connection, &held, doubt.reason).await
}
