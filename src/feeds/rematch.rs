//! Matching an account's stored sources again, and asking about each difference from the books. It changes no figure.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};
use chrono::{NaiveDate, TimeDelta};
use rust_decimal::Decimal;
use serde::Serialize;
use sqlx::{FromRow, PgConnection};
use tokio::task::spawn_blocking;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    Feed,
    books::Books,
    days,
    imports::Import,
    known, layouts, opening, own_entries,
    plan::{Plan, confirmed, deciding_id},
    rereading,
    review::{
        ReviewKind,
        raise::{self, Candidate, Doubt, Mistaken, NewReviews},
    },
    wordings::{self, Said},
};
use crate::{
    connectors::Registry,
    db::{self, OrderedIds},
    matching::{
        Layout, MAX_WAIT_DAYS,
        audit::{self, Asked, Booked, Difference, Stored},
    },
    problem::conflict,
    queue::Origin,
    statements::Movement,
};

const MAY_BE_LOST: &str = "it was taken for a movement that the account had, and may be another one";
const MAY_BE_DOUBLED: &str = "it is in the books, and may be this other movement over again. `same` takes it out";

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rematched {
    pub account: String,
    /// The files and sets of entries that were read again.
    pub imports: usize,
    /// The names of those that no longer read as they did, and were left out.
    pub unread: Vec<String>,
    /// How many reviews it opened.
    pub in_review: usize,
}

/// Every account that has imports, or those of one feed.
pub async fn rematch(
    connection: &mut PgConnection,
    connectors: &Registry,
    origin: &Origin,
    feed: Option<&Feed>,
) -> Result<Vec<Rematched>> {
    db::go_bulk(connection).await?;
    let accounts = sqlx::query_as(
        "select a.id, a.name, revision from accounts a join account_revisions r on r.account_id = a.id
         where a.organization_id = $1
           and a.id in (select account_id from imports where organization_id = $1 and feed_id = coalesce($2, feed_id))
         order by a.name",
    );
    let accounts: Vec<(Uuid, String, i64)> =
        accounts.bind(origin.organization).bind(feed.map(|feed| feed.id)).fetch_all(&mut *connection).await?;
    // The reading takes long, so it is done before anything is locked.
    let mut audits = Vec::new();
    for (account, ..) in &accounts {
        audits.push(Audit::of(connection, connectors, *account, days::ever(), None).await?);
    }
    let (books, mut rematched) = (Books::lock(connection, origin).await?, Vec::new());
    for ((id, account, revision), audit) in accounts.into_iter().zip(audits) {
        let lock =
            sqlx::query("update account_revisions set revision = revision + 1 where account_id = $1 and revision = $2");
        let is_unchanged = lock.bind(id).bind(revision).execute(&mut *connection).await?.rows_affected() > 0;
        ensure!(
            is_unchanged,
            conflict("ACCOUNT_CHANGED", format!("{account} changed while it was being read; try again"))
        );
        let in_review = audit.ask(connection).await? + own_entries::ask_about_all(connection, &books, id).await?;
        // The answers to those may put the opening balance right.
        let in_review = if in_review == 0 { opening::ask_if_wrong(connection, id).await?.into() } else { in_review };
        rematched.push(Rematched { account, imports: audit.files.len(), unread: audit.unread, in_review });
    }
    Ok(rematched)
}

/// Later imports were matched with the undone one's help. Answers how many of their rows are in doubt without it.
pub(super) async fn after_undo(connection: &mut PgConnection, connectors: &Registry, undone: &Import) -> Result<usize> {
    let Some((first, last)) = undone.first_day.zip(undone.last_day) else { return Ok(0) };
    let days = first - TimeDelta::days(MAX_WAIT_DAYS.into())..=last + TimeDelta::days(MAX_WAIT_DAYS.into());
    let near = known::imports(connection, undone.account_id, &[], *days.start(), *days.end()).await?;
    if near.len() < 2 || near.iter().all(|import| import.id < undone.id) {
        return Ok(0);
    }
    let amounts = sqlx::query_scalar(
        "select distinct (select amount from movements where id = movement_id) from source_rows where import_id = $1 and movement_id is not null",
    );
    let amounts = amounts.bind(undone.id).fetch_all(&mut *connection).await?.into_iter().collect();
    Audit::of(connection, connectors, undone.account_id, days, Some((undone.id, amounts))).await?.ask(connection).await
}

/// What the books made of a row.
#[derive(FromRow)]
struct Standing {
    movement_id: Uuid,
    in_review: bool,
    was_asked: bool,
}

impl Standing {
    fn booked(&self) -> Booked {
        let review = if self.in_review { Some(Asked::Open) } else { self.was_asked.then_some(Asked::Answered) };
        Booked { movement: self.movement_id, review }
    }
}

#[rustfmt::skip]
macro_rules! standings {
    ($columns:literal, $rows:literal) => {
        concat!(
            "with asked as materialized (
                select unnest(array[coalesce(m.same_as, m.id), m.id]) as id from reviews r join movements m on m.id = movement_id
                where r.organization_id = (select organization_id from accounts where id = $1) and account_id = $1 and r.entry_id is null)
             select ", $columns, ", movement_id, in_review, (m.id in (table asked)) is true as was_asked
             from ", $rows, ", lateral (select * from movements where id = movement_id and voided_at is null offset 0) m"
        )
    };
}

#[derive(FromRow)]
struct Placed {
    position: i32,
    #[sqlx(flatten)]
    standing: Standing,
}

#[derive(FromRow)]
struct Name {
    feed_id: i64,
    retired: bool,
    connector: String,
    #[sqlx(flatten)]
    said: Said,
    #[sqlx(flatten)]
    standing: Standing,
}

/// A file or a set of entries, read again.
struct File {
    import: Import,
    layout: Layout,
    plan: Plan,
    /// Its rows that are movements, but for those that an id names.
    rows: Vec<Placed>,
}

impl File {
    fn said(&self, row: &Placed) -> Option<Movement<'_>> {
        confirmed(&*self.plan.records, self.plan.rows.get(row.position as usize)?)
    }
}

#[derive(Default)]
struct Audit {
    files: Vec<File>,
    unread: Vec<String>,
    /// Each names one of `files`.
    differences: Vec<Difference>,
}

impl Audit {
    /// `undone` is an import that was just undone, with its amounts.
    async fn of(
        connection: &mut PgConnection,
        connectors: &Registry,
        account: Uuid,
        days: std::ops::RangeInclusive<NaiveDate>,
        undone: Option<(Uuid, HashSet<Decimal>)>,
    ) -> Result<Self> {
        let names = sqlx::query_as(standings!(
            "s.feed_id, retired, connector, s.date, s.post_date, s.amount, s.source_id, null::numeric as balance, description,
             counterparty, reference, null::int as instalment",
            "(select s.*, connector from feeds f join source_ids s on (feed_id, s.account_id) = (f.id, $1)
              where f.organization_id = (select organization_id from accounts where id = $1) and digest is not null
                and post_date between $2 and $3 order by feed_id, retired desc, source_id) s"
        ));
        let names: Vec<Name> =
            names.bind(account).bind(days.start()).bind(days.end()).fetch_all(&mut *connection).await?;
        let by_hand = sqlx::query_scalar(
            "select id from imports where organization_id = (select organization_id from accounts where id = $1) and account_id = $1
               and connector = 'manual-v1' and undone_at is null and last_day >= $2 and first_day <= $3",
        );
        let by_hand: Vec<Uuid> =
            by_hand.bind(account).bind(days.start()).bind(days.end()).fetch_all(&mut *connection).await?;

        let mut audit = Self::default();
        for known in known::imports(connection, account, &by_hand, *days.start(), *days.end()).await? {
            audit.read(connection, connectors, known.id, known.layout()).await?;
        }
        Ok(spawn_blocking(move || audit.compare(&names, undone)).await?)
    }

    async fn read(
        &mut self,
        connection: &mut PgConnection,
        connectors: &Registry,
        id: Uuid,
        layout: Layout,
    ) -> Result<()> {
        let import = Import::get(&mut *connection, id).await?;
        let plan = rereading::as_then(connection, connectors, &import).await?;
        let Some(plan) = plan.filter(|plan| import.row_count == Some(plan.rows.len() as i32)) else {
            self.unread.push(import.name);
            return Ok(());
        };
        let rows = sqlx::query_as(standings!(
            "position",
            "(select * from source_rows where import_id = $2 order by position) r"
        ));
        let rows = rows.bind(import.account_id).bind(id).fetch_all(connection).await?;
        let mut file = File { import, layout, plan, rows };
        let mut rows = std::mem::take(&mut file.rows);
        rows.retain(|row| file.said(row).is_some_and(|said| deciding_id(&*file.plan.records, &said).is_none()));
        self.files.push(File { rows, ..file });
        Ok(())
    }

    /// The APIs' rows go first, so that every difference is of a file's row.
    fn compare(mut self, names: &[Name], undone: Option<(Uuid, HashSet<Decimal>)>) -> Self {
        let (mut sources, mut firsts) = (Vec::new(), HashMap::new());
        for own in names.chunk_by(|a, b| (a.feed_id, a.retired) == (b.feed_id, b.retired)) {
            let layout = layouts::of_named(&own[0].connector);
            let (rows, booked) = own.iter().map(|name| (name.said.row(), name.standing.booked())).unzip();
            sources.push(Stored { layout, names_movements: true, repeats: None, rows, booked });
        }
        let api_count = sources.len();
        for file in &self.files {
            let first = *firsts.entry(file.import.sha256).or_insert(sources.len());
            let (rows, booked) = file
                .rows
                .iter()
                .filter_map(|row| Some((wordings::row(&file.said(row)?), row.standing.booked())))
                .unzip();
            let repeats = Some(first).filter(|&first| first < sources.len());
            let mut stored = Stored { layout: file.layout.clone(), names_movements: false, repeats, rows, booked };
            if let Some((_, amounts)) = undone.as_ref().filter(|(undone, _)| *undone < file.import.id) {
                stored.lapse_answers(amounts);
            }
            sources.push(stored);
        }
        let of_a_file = |difference| match difference {
            Difference::Lost((source, at)) => Some(Difference::Lost((usize::checked_sub(source, api_count)?, at))),
            Difference::Doubled((source, at), twin) => {
                Some(Difference::Doubled((usize::checked_sub(source, api_count)?, at), twin))
            }
        };
        self.differences = audit::differences(&sources).into_iter().filter_map(of_a_file).collect();
        self
    }

    /// The account must be locked. Answers how many reviews it opened.
    async fn ask(&self, connection: &mut PgConnection) -> Result<usize> {
        let mut by_file: BTreeMap<usize, Vec<Difference>> = BTreeMap::new();
        for &difference @ (Difference::Lost((file, _)) | Difference::Doubled((file, _), _)) in &self.differences {
            by_file.entry(file).or_default().push(difference);
        }
        for (file, differences) in by_file {
            let (file, mut ids, mut lost) = (&self.files[file], OrderedIds::new(), Vec::new());
            let feed = file.import.feed(&mut *connection).await?;
            let (mut doubled, doubt) =
                (NewReviews::of(feed.organization_id), Doubt::new(ReviewKind::Doubled, MAY_BE_DOUBLED));
            for difference @ (Difference::Lost((_, at)) | Difference::Doubled((_, at), _)) in differences {
                let (row, import) = (&file.rows[at], file.import.id);
                let (position, movement) = (row.position, row.standing.movement_id);
                match difference {
                    Difference::Doubled(_, twin) => {
                        doubled.add(ids.next_id(), movement, Candidate::Movement(twin), doubt)
                    }
                    Difference::Lost(_) => {
                        lost.extend(file.said(row).map(|said| Mistaken { import, position, said, movement }))
                    }
                }
            }
            doubled.send(connection).await?;
            raise::hold(connection, &feed, &lost, Doubt::new(ReviewKind::Repeat, MAY_BE_LOST)).await?;
        }
        Ok(self.differences.len())
    }
}
