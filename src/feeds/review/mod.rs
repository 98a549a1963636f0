//! The review queue: what the sources leave in doubt, until a person or a later source says.
//!
//! An answer stays with the row's wording, so every later import of that row gets it too.

mod answers;
pub(super) mod raise;

pub(super) use answers::{Decision, apply, merge};
pub use answers::{Reach, answer};
use anyhow::Result;
use chrono::{DateTime, NaiveDate, Utc};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgExecutor};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{
    access::OrganizationId,
    db::text_enum,
    page::{Page, PageRequest},
    problem::not_found,
};

text_enum!(Answer {
    /// The row is what the account has.
    Same = "same",
    /// It is not.
    Different = "different",
});

text_enum!(ReviewKind {
    /// The row may be a known movement, and is out of the books. `different` posts it.
    Repeat = "repeat",
    /// Its id is that of a movement with another amount or date. `same` corrects that one, and `different` posts it.
    Changed = "changed",
    /// Another source took its movement back, or corrected it. `different` posts it.
    Withdrawn = "withdrawn",
    /// An API no longer lists a movement that a statement shows. `different` takes it out of the books.
    Unlisted = "unlisted",
    /// It is in the books, and may be another movement over again. `same` takes it out.
    Doubled = "doubled",
    /// It may be what a person's own entry books. `same` counts the two once, and `different` counts both.
    OwnEntry = "own_entry",
    /// The statements give another opening balance than the books have. `different` puts it right.
    Opening = "opening",
});

impl ReviewKind {
    /// What an answer does to the books.
    pub fn effect_of(self, answer: Answer) -> &'static str {
        let (same, different) = match self {
            Self::Repeat => ("leaves the row out", "posts it"),
            Self::Changed => ("gives the movement the figures of the file that reaches further", "posts a second one"),
            Self::Withdrawn => ("follows the API", "posts the file's row"),
            Self::Unlisted => ("keeps the movement", "takes it out"),
            Self::Doubled => ("takes the row out", "keeps both"),
            Self::OwnEntry => ("counts the two once", "counts both"),
            Self::Opening => ("keeps the books' opening", "posts the statements'"),
        };
        if answer == Answer::Same { same } else { different }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ReviewSide)]
pub struct Side {
    /// A movement's, or a journal entry's.
    pub id: Uuid,
    pub date: NaiveDate,
    pub amount: Decimal,
    pub description: String,
    /// The name of a file that has it, or the entry's number.
    pub source: String,
}

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    pub id: Uuid,
    #[serde(skip)]
    pub organization_id: OrganizationId,
    pub organization: String,
    pub feed: String,
    pub kind: ReviewKind,
    pub amount: Decimal,
    pub currency: String,
    #[sqlx(json)]
    pub row: Side,
    /// What it may be.
    #[sqlx(json)]
    pub candidate: Side,
    pub reason: String,
    /// The reviews of one doubt, such as whether two files share some rows, can be answered at once.
    pub doubt_id: Uuid,
    /// How many of them wait.
    pub doubt_size: i64,
    pub answer: Option<Answer>,
    /// Null where a later import or an undo decided it.
    pub answered_by: Option<String>,
    pub answered_at: Option<DateTime<Utc>>,
}

macro_rules! select_reviews {
    ($condition:literal) => {
        concat!(
            "with sides as not materialized (
                select id, date, amount::text, description, coalesce(
                    (select name from imports where id = import_id and undone_at is null),
                    (select min(name) from source_rows r join imports i on i.id = r.import_id
                     where movement_id = movements.id and status = 'duplicate' and undone_at is null),
                    (select name from imports where id = import_id)) as source
                from movements),
             found as materialized (
                select r.*, m.feed_id, m.account_id, m.currency, m.amount as its_amount
                from reviews r, lateral (select * from movements where id = r.movement_id offset 0) m
                where ($1::bigint is null or r.organization_id = $1) and ",
            $condition,
            "),
             sizes as materialized (
                select doubt_id, (select count(*) from reviews where doubt_id = doubts.doubt_id and answer is null) as doubt_size
                from (select distinct doubt_id from found) doubts)
             select id, organization_id, kind, reason, doubt_id, doubt_size, answer, answered_by, answered_at, currency,
                    coalesce(amount, its_amount) as amount, (select name from feeds where id = feed_id) as feed,
                    (select name from organizations o where o.id = r.organization_id) as organization,
                    (select to_jsonb(sides) || case when kind = 'opening' then jsonb_build_object(
                                'amount', r.amount::text, 'description', 'Opening balance, by the statements') else '{}' end
                     from sides where id = movement_id) as row,
                    coalesce((select to_json(sides) from sides where id = candidate_id), (
                        select json_build_object('id', e.id, 'date', e.date, 'description', e.description, 'source', 'entry ' || number,
                                                 'amount', case when kind = 'opening' then l.amount else its_amount end::text)
                        from journal_entries e join journal_lines l on (l.organization_id, entry_number) = (e.organization_id, number)
                        where e.id = entry_id and l.account_id = r.account_id limit 1)) as candidate
             from found r join sizes using (doubt_id) order by id"
        )
    };
}

/// Those that wait, oldest first. Of one import, those that are likelier other movements come first.
pub async fn list(
    db: impl PgExecutor<'_>,
    organization: Option<OrganizationId>,
    request: &PageRequest,
) -> Result<Page<Review>> {
    let query =
        sqlx::query_as(select_reviews!("answer is null and ($2::uuid is null or r.id > $2) order by r.id limit $3"));
    let reviews = query.bind(organization).bind(request.after::<Uuid>()?).bind(request.rows()?).fetch_all(db).await?;
    Ok(request.page(reviews, |review: &Review| review.id))
}

pub async fn get(db: impl PgExecutor<'_>, organization: Option<OrganizationId>, id: Uuid) -> Result<Review> {
    let found = sqlx::query_as(select_reviews!("r.id = $2")).bind(organization).bind(id).fetch_optional(db).await?;
    found.ok_or_else(|| not_found(format!("there is no review {id}")))
}

/// In the order of each doubt's first review.
pub fn by_doubt(reviews: &[Review]) -> impl Iterator<Item = Vec<&Review>> {
    let mut doubts: indexmap::IndexMap<Uuid, Vec<&Review>> = indexmap::IndexMap::new();
    reviews.iter().for_each(|review| doubts.entry(review.doubt_id).or_default().push(review));
    doubts.into_values()
}

/// Whether some of a doubt's rows stand for one another, as fares do.
pub fn has_equal_rows(doubt: &[&Review]) -> bool {
    let mut amounts = std::collections::HashSet::new();
    doubt.iter().any(|review| review.kind == ReviewKind::Repeat && !amounts.insert(review.row.amount))
}
