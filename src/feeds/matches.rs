//! Giving the rows of a plan their fates, by what the pure core makes of them.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use sqlx::PgConnection;
use tokio::task::spawn_blocking;
use uuid::Uuid;

use super::{
    Feed, days,
    fate::{Fate, Twin},
    identity::Hasher,
    known::{self, Loaded, Origin},
    layouts,
    plan::{Occasion, Plan, confirmed, deciding_id},
    review::{Answer, Decision},
    wordings,
};
use crate::{
    db::OrderedIds,
    matching::{self, Account, Arrival, Likeness, MAX_WAIT_DAYS, Match, Row, Settled, Source, State},
};

/// `open` are the positions of the rows that no id has decided.
pub async fn decide(
    connection: &mut PgConnection,
    mut plan: Plan,
    open: Vec<usize>,
    feed: &Feed,
    occasion: Occasion<'_>,
) -> Result<Plan> {
    if open.is_empty() {
        return Ok(plan);
    }
    let rows = open.iter().filter_map(|&at| confirmed(&*plan.records, &plan.rows[at])).map(|it| wordings::row(&it));
    let dates = rows.flat_map(|row| [Some(row.date), row.posted, row.instalment_due()]).flatten();
    let days = days::near(dates, MAX_WAIT_DAYS);
    let loaded = known::load(connection, feed.account_id, &days).await?;
    let (feed, connector) = (feed.clone(), occasion.connector.to_owned());
    let (sha256, import) = (*occasion.sha256, occasion.import);
    let decide = move || {
        Matcher { feed: &feed, connector: &connector, sha256, import }.decide(&mut plan, &open, loaded);
        plan
    };
    Ok(spawn_blocking(decide).await?)
}

struct Matcher<'a> {
    feed: &'a Feed,
    connector: &'a str,
    sha256: [u8; 32],
    import: Option<Uuid>,
}

impl Matcher<'_> {
    fn decide(&self, plan: &mut Plan, open: &[usize], mut loaded: Loaded) {
        let (records, summary) = (&*plan.records, plan.records.summary());
        let movements = || open.iter().filter_map(|&at| confirmed(records, &plan.rows[at]));
        let layout = layouts::of(
            self.connector,
            summary.form,
            summary.layout.as_ref(),
            self.feed.kind,
            summary.opening.is_some(),
        );
        let named = |retired| Origin::Named { feed: self.feed.id, retired };
        let own =
            loaded.add(named(false), Source { layout: layout.clone(), names_movements: true, overlaps: Vec::new() });
        let continues = movements().all(|it| deciding_id(records, &it).is_some()).then_some(own);
        let is_same_file = |it: &&known::KnownImport| it.sha256 == self.sha256 && Some(it.id) != self.import;
        let same_file = loaded.imports.values().filter(is_same_file).map(|it| Origin::Import(it.id)).min();
        let repeats = continues.map_or(same_file, |_| Some(named(true))).and_then(|origin| loaded.index_of(origin));

        let mut account = loaded.account(self.import);
        // A replacement may be just like the row that it replaces, and is not that one.
        account.rows.retain(|row| plan.replaces.iter().all(|replaced| replaced.movement != Some(row.movement)));
        let mut outcome = matching::Outcome::default();
        if !account.rows.is_empty() {
            let rows: Vec<Row<'_>> = movements().map(|it| wordings::row(&it)).collect();
            outcome = matching::decide(&Arrival { layout: &layout, rows: &rows, continues, repeats }, &account);
        }
        outcome.matches.resize(open.len(), None);
        // Among entries with no id, one with a new id is still none of those that the feed has named.
        let has_id: HashSet<Uuid> =
            account.rows.iter().filter(|row| row.source == own).map(|row| row.movement).collect();
        for (found, movement) in outcome.matches.iter_mut().zip(movements()).filter(|_| !has_id.is_empty()) {
            found.take_if(|found| {
                deciding_id(records, &movement).is_some() && has_id.contains(&account.rows[found.known].movement)
            });
        }

        let repeated = outcome.matches.iter().flatten().filter(|found| found.why == Likeness::Repeated);
        let repeated: BTreeSet<usize> = repeated.map(|found| account.rows[found.known].source).collect();
        plan.overlaps = repeated.into_iter().filter_map(|source| loaded.origins[source].import()).collect();
        let decision = |it: &Settled| Decision {
            review: account.rows[it.open].movement,
            answer: if it.same_as.is_some() { Answer::Same } else { Answer::Different },
            candidate: it.same_as.map(|known| account.rows[known].movement),
        };
        plan.settled = outcome.settled.iter().map(decision).collect();
        self.give_fates(plan, open, &outcome.matches, &account, &loaded);
    }

    fn give_fates(
        &self,
        plan: &mut Plan,
        open: &[usize],
        matches: &[Option<Match>],
        account: &Account<'_>,
        loaded: &Loaded,
    ) {
        let (mut hasher, mut sequences) = (Hasher::new(self.feed.account_id), loaded.sequences());
        let (mut ids, mut doubts) = (OrderedIds::new(), HashMap::new());
        // Reviews are listed by id, and those that are likelier other movements come first.
        let mut order: Vec<usize> = (0..open.len()).collect();
        order.sort_by_key(|&nth| matches[nth].map(|found| found.why).filter(|why| !why.is_sure()));
        for nth in order {
            let row = &mut plan.rows[open[nth]];
            let Some(movement) = confirmed(&*plan.records, row) else { continue };
            let learns_id = deciding_id(&*plan.records, &movement).is_some();
            let twin = matches[nth].map(|Match { known, why }| {
                let known = &account.rows[known];
                let doubt = *doubts.entry((known.source, why)).or_insert_with(Uuid::now_v7);
                Twin { movement: known.movement, in_review: matches!(known.state, State::Open { .. }), why, doubt }
            });
            row.fate = match twin {
                Some(Twin { movement, in_review, why, .. })
                    if why == Likeness::Repeated || why.is_sure() && learns_id =>
                {
                    Fate::Seen { movement, in_review, learns_id }
                }
                twin => {
                    let hash = hasher.hash(row.date, &movement);
                    Fate::New {
                        id: ids.next_id(),
                        hash,
                        sequence: sequences.next(hash, movement.amount),
                        twin: twin.map(Box::new),
                    }
                }
            };
        }
    }
}
