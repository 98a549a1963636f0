//! An API takes back or corrects a movement that a file shows too. Neither overrules the other unasked.

use std::collections::HashMap;

use anyhow::Result;
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use super::{
    Feed,
    books::Books,
    feed,
    review::{
        self, ReviewKind,
        raise::{self, Candidate, Doubt, Mistaken, NewReviews},
    },
    voiding,
    wordings::Said,
};
use crate::connectors::fintoc;

const UNLISTED: &str = "its API no longer lists this movement, though a statement shows it. \
                        `same` keeps it, and `different` takes it out of the books";
const TAKEN_BACK: &str = "its API took this movement back, though a proven statement shows it. \
                          `same` leaves it out of the books, and `different` posts it";
const CORRECTED: &str = "its API has changed the amount that a proven statement shows. \
                         `same` keeps the API's, and `different` posts the statement's too";

/// A file's row of the movement.
#[derive(FromRow)]
pub struct Shown {
    feed_id: i64,
    import_id: Uuid,
    source_position: i32,
    is_proven: bool,
    #[sqlx(flatten)]
    said: Said,
}

/// That of a proven statement, if there is one.
pub async fn shown_by_a_file(connection: &mut PgConnection, movement: Uuid) -> Result<Option<Shown>> {
    let shown = sqlx::query_as(
        "select w.*, (summary -> 'proven')::boolean as is_proven from wordings_of($1) w join imports i on i.id = import_id
         where connector = 'csv-v1' and undone_at is null and not unsourced and source_position is not null
         order by is_proven desc, w.id limit 1",
    );
    Ok(shown.bind(movement).fetch_optional(connection).await?)
}

/// `feed` is the API's.
pub async fn take_back(
    connection: &mut PgConnection,
    books: &mut Books<'_>,
    feed: &Feed,
    movement: Uuid,
    why: &str,
) -> Result<()> {
    let Some(shown) = shown_by_a_file(connection, movement).await? else {
        return voiding::take_back(connection, books, movement, why).await;
    };
    // The file's row may as well be an equal movement that the API still has, such as the original of a copy.
    let equal = sqlx::query_scalar(
        "select other.id from movements m
         join movements other on (other.account_id, other.date, other.amount) = (m.account_id, m.date, m.amount) and other.id <> m.id
         where m.id = $1 and other.voided_at is null and other.same_as is null
           and exists (select from source_ids where movement_id = other.id and feed_id = $2 and digest is not null and not retired)
           and not exists (select from wordings_of(other.id) w join imports i on i.id = w.import_id where connector = 'csv-v1')
         order by other.id limit 1",
    );
    if let Some(equal) = equal.bind(movement).bind(feed.id).fetch_optional(&mut *connection).await? {
        let unname = sqlx::query("delete from source_ids where movement_id = $1 and feed_id = $2");
        unname.bind(movement).bind(feed.id).execute(&mut *connection).await?;
        return review::merge(connection, books, &HashMap::from([(movement, equal)]), &[movement], why).await;
    }
    if why == fintoc::NO_LONGER_LISTED {
        let mut reviews = NewReviews::of(feed.organization_id);
        reviews.add(
            Uuid::now_v7(),
            movement,
            Candidate::Movement(movement),
            Doubt::new(ReviewKind::Unlisted, UNLISTED),
        );
        return reviews.send(connection).await;
    }
    hold(connection, feed, shown, movement, TAKEN_BACK).await?;
    voiding::take_back(connection, books, movement, why).await
}

/// For a movement whose amount has just been changed.
pub async fn ask_of_amount(
    connection: &mut PgConnection,
    feed: &Feed,
    movement: Uuid,
    amount: rust_decimal::Decimal,
) -> Result<()> {
    match shown_by_a_file(connection, movement).await?.filter(|shown| shown.said.amount != amount) {
        Some(shown) => hold(connection, feed, shown, movement, CORRECTED).await,
        None => Ok(()),
    }
}

/// A file with no proof may well be older than the API's news, and is not asked about.
async fn hold(
    connection: &mut PgConnection,
    api: &Feed,
    shown: Shown,
    movement: Uuid,
    reason: &'static str,
) -> Result<()> {
    if !shown.is_proven {
        return Ok(());
    }
    let feed = feed::filling(&mut *connection, shown.feed_id, api.account_id).await?;
    let row =
        Mistaken { import: shown.import_id, position: shown.source_position, said: shown.said.movement(), movement };
    raise::hold(connection, &feed, &[row], Doubt::new(ReviewKind::Withdrawn, reason)).await
}
