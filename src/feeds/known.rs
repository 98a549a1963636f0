//! Loading what an account already has, for matching.

use std::collections::HashMap;

use anyhow::Result;
use chrono::NaiveDate;
use futures_util::TryStreamExt;
use serde_json::Value;
use sqlx::{FromRow, PgConnection, types::Json};
use uuid::Uuid;

use super::{
    identity::Hash,
    layouts,
    wordings::{Said, Sequences},
};
use crate::{
    connectors::statement_files,
    matching::{Account, Dates, Known, Layout, Source, State},
    statements::AccountKind,
};

/// Where a known row comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Origin {
    Import(Uuid),
    /// The rows that a feed has given ids to. Retired ones are of an earlier link.
    Named {
        feed: i64,
        retired: bool,
    },
}

impl Origin {
    pub fn import(self) -> Option<Uuid> {
        if let Self::Import(id) = self { Some(id) } else { None }
    }
}

#[derive(FromRow)]
pub struct KnownImport {
    pub id: Uuid,
    connector: String,
    pub sha256: [u8; 32],
    form: String,
    layout: Option<Value>,
    kind: Json<AccountKind>,
    has_balances: bool,
    overlaps_with: Vec<Uuid>,
}

impl KnownImport {
    pub fn layout(&self) -> Layout {
        layouts::of(&self.connector, self.form.clone(), self.layout.as_ref(), *self.kind, self.has_balances)
    }
}

#[derive(FromRow)]
struct Wording {
    id: Uuid,
    import_id: Uuid,
    source_position: Option<i32>,
    #[sqlx(flatten)]
    said: Said,
    hash: Hash,
    sequence: i32,
    same_as: Option<Uuid>,
    in_review: bool,
    unsourced: bool,
    merged: bool,
    withdrawn: bool,
}

#[derive(FromRow)]
struct Name {
    feed_id: i64,
    retired: bool,
    connector: String,
    movement_id: Uuid,
    #[sqlx(flatten)]
    said: Said,
}

/// An account's rows of some days.
#[derive(Default)]
pub struct Loaded {
    /// Of each of the account's sources.
    pub origins: Vec<Origin>,
    pub imports: HashMap<Uuid, KnownImport>,
    sources: Vec<Source>,
    indexes: HashMap<Origin, usize>,
    wordings: Vec<Wording>,
    names: Vec<Name>,
    /// The candidate of each movement that is in review.
    candidates: HashMap<Uuid, Uuid>,
}

#[rustfmt::skip]
macro_rules! wordings_near {
    ($columns:literal) => {
        concat!(
            "select ", $columns, " from movements where account_id = $1 and date = any ($2) and voided_at is null
             union all select ", $columns, " from movements where account_id = $1 and date = any ($2) and withdrawn and voided_at is not null
             union all select ", $columns, " from movements where account_id = $1 and instalment > 1 and voided_at is null
                       and date between $2[1] - 1830 and $2[cardinality($2)] and date <> all ($2)"
        )
    };
}

/// `days` are in order. Later instalments come too, since they are dated long before they are billed.
pub async fn load(connection: &mut PgConnection, account: Uuid, days: &[NaiveDate]) -> Result<Loaded> {
    let wordings = sqlx::query_as(wordings_near!(
        "id, import_id, source_position, date, post_date, amount, balance, description, counterparty, reference, source_id,
         instalment, hash, sequence, same_as, in_review, unsourced, merged, withdrawn"
    ));
    let mut wordings: Vec<Wording> = wordings.bind(account).bind(days).fetch(&mut *connection).try_collect().await?;
    if wordings.is_empty() {
        return Ok(Loaded::default());
    }
    wordings.sort_unstable_by_key(|one| (one.import_id, one.source_position, one.id));
    let names = sqlx::query_as(concat!(
        "select s.feed_id, retired, (select connector from feeds where id = s.feed_id), movement_id,
                s.date, s.post_date, s.amount, s.source_id, null::numeric as balance,
                description, counterparty, reference, null::int as instalment
         from (",
        wordings_near!("id, description, counterparty, reference"),
        ") m join source_ids s on s.movement_id = m.id
         where digest is not null and exists (
            select from feeds f join source_ids on (feed_id, source_ids.account_id) = (f.id, $1)
            where f.organization_id = (select organization_id from accounts where id = $1))
         order by s.source_id"
    ));
    let names: Vec<Name> = names.bind(account).bind(days).fetch(&mut *connection).try_collect().await?;
    let mut ids: Vec<Uuid> = wordings.iter().map(|one| one.import_id).collect();
    ids.sort_unstable();
    ids.dedup();
    let imports = imports(connection, account, &ids, days[0], days[days.len() - 1]).await?;
    let candidates = sqlx::query_as::<_, (Uuid, Uuid)>(
        "select m.id, m.same_as from reviews r, lateral (select * from movements where id = r.movement_id offset 0) m
         where r.organization_id = (select organization_id from accounts where id = $1) and answer is null
           and account_id = $1 and in_review",
    );
    let candidates = candidates.bind(account).fetch(connection).try_collect().await?;
    Ok(Loaded::of(wordings, names, imports, candidates))
}

/// These, and the live files that reach into some days. In the order in which they came.
pub async fn imports(
    connection: &mut PgConnection,
    account: Uuid,
    ids: &[Uuid],
    from: NaiveDate,
    to: NaiveDate,
) -> Result<Vec<KnownImport>> {
    let imports = sqlx::query_as(
        "select id, connector, sha256, coalesce(form, '') as form, nullif(summary -> 'layout', 'null') as layout, overlaps_with,
                coalesce(feed_settings -> 2, '\"account\"') as kind, opening is not null as has_balances
         from (select * from imports where id = any ($2)
               union select * from imports where account_id = $1 and connector = 'csv-v1' and undone_at is null
                                             and last_day >= $3 and first_day <= $4) near
         order by id",
    );
    Ok(imports.bind(account).bind(ids).bind(from).bind(to).fetch_all(connection).await?)
}

impl Loaded {
    fn of(
        wordings: Vec<Wording>,
        names: Vec<Name>,
        imports: Vec<KnownImport>,
        candidates: HashMap<Uuid, Uuid>,
    ) -> Self {
        let mut loaded = Self { wordings, candidates, ..Self::default() };
        for import in imports {
            let overlaps = import.overlaps_with.iter().filter_map(|id| loaded.index_of(Origin::Import(*id))).collect();
            let mut layout = import.layout();
            // Of an API, only what it has no id for or took back is kept by import.
            if import.connector != statement_files::ID {
                layout.dates = Dates::Loose;
            }
            loaded.add(Origin::Import(import.id), Source { layout, names_movements: false, overlaps });
            loaded.imports.insert(import.id, import);
        }
        for name in &names {
            if loaded.index_of(name.origin()).is_none() {
                let layout = layouts::of_named(&name.connector);
                loaded.add(name.origin(), Source { layout, names_movements: true, overlaps: Vec::new() });
            }
        }
        Self { names, ..loaded }
    }

    pub fn add(&mut self, origin: Origin, source: Source) -> usize {
        *self.indexes.entry(origin).or_insert_with(|| {
            self.origins.push(origin);
            self.sources.push(source);
            self.sources.len() - 1
        })
    }

    pub fn index_of(&self, origin: Origin) -> Option<usize> {
        self.indexes.get(&origin).copied()
    }

    /// Without the rows of an import that is being matched again.
    pub fn account(&self, without: Option<Uuid>) -> Account<'_> {
        let state = |movement: Uuid| self.candidates.get(&movement).map(|&candidate| State::Open { candidate });
        let is_a_row = |one: &&Wording| {
            let is_named =
                one.said.source_id.is_some() && self.imports[&one.import_id].connector != statement_files::ID;
            !one.unsourced && Some(one.import_id) != without && (!is_named || one.withdrawn)
        };
        let worded = self.wordings.iter().filter(is_a_row).map(|one| {
            let movement = one.same_as.filter(|_| !one.in_review).unwrap_or(one.id);
            let decided = if one.merged { State::Merged } else { State::Decided };
            let state = if one.withdrawn { State::Withdrawn } else { state(movement).unwrap_or(decided) };
            Known { row: one.said.row(), source: self.indexes[&Origin::Import(one.import_id)], movement, state }
        });
        let named = self.names.iter().map(|one| Known {
            row: one.said.row(),
            source: self.indexes[&one.origin()],
            movement: one.movement_id,
            state: state(one.movement_id).unwrap_or(State::Decided),
        });
        Account { sources: self.sources.clone(), rows: worded.chain(named).collect() }
    }

    pub fn sequences(&self) -> Sequences {
        let mut sequences = Sequences::default();
        self.wordings.iter().for_each(|one| sequences.pass(one.hash, one.said.amount, one.sequence));
        sequences
    }
}

impl Name {
    fn origin(&self) -> Origin {
        Origin::Named { feed: self.feed_id, retired: self.retired }
    }
}
