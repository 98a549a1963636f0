//! Fintoc may change the form of its ids with no notice. An id that has gone then gives its movement to the one that came.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use anyhow::Result;
use chrono::NaiveDate;
use rust_decimal::Decimal;
use sqlx::PgConnection;

use super::chunk::Known;
use crate::{
    connectors::listed::Item,
    feeds::{Feed, identity},
};

/// What an old id and a new one may have in common, the surest first.
#[derive(PartialEq, Eq, Hash)]
enum Likeness<'a> {
    /// What follows the prefix.
    Stem(&'a str),
    Content(i64),
    Figures(NaiveDate, Decimal),
}

fn stem(id: &str) -> Likeness<'_> {
    Likeness::Stem(id.rsplit('_').next().unwrap_or(id))
}

/// Each old id with its new one. `listed` are all the rows of the days that `known` is of.
pub fn find(listed: &BTreeMap<&str, Item>, known: &HashMap<String, Known>) -> Vec<(String, String)> {
    let is_gone = |one: &&Known| one.is_current() && !listed.contains_key(&*one.source_id);
    let mut gone: Vec<&Known> = known.values().filter(is_gone).collect();
    gone.sort_by_key(|one| &one.source_id);
    let mut new: Vec<(&str, &Item)> = listed.iter().map(|(id, item)| (*id, item)).collect();
    new.retain(|(id, item)| !gone.is_empty() && !known.contains_key(*id) && !matches!(item, Item::Unreadable(_)));
    let still_listed = known.values().filter(|one| listed.contains_key(&*one.source_id));
    let unchanged_days: HashSet<NaiveDate> = still_listed.map(|one| one.post_date).collect();
    let mut renamed = Vec::new();
    for pass in 0..3 {
        let mut waiting: HashMap<Likeness<'_>, VecDeque<&Known>> = HashMap::new();
        for one in gone.drain(..) {
            let likeness = match pass {
                0 => stem(&one.source_id),
                1 => Likeness::Content(one.digest.unwrap_or_default()),
                _ => Likeness::Figures(one.post_date, one.amount),
            };
            waiting.entry(likeness).or_default().push_back(one);
        }
        new.retain(|(id, item)| {
            let movement = match item {
                Item::Movement(movement) if !movement.pending => Some(movement),
                _ => None,
            };
            let likeness = match pass {
                0 => Some(stem(id)),
                1 => movement.map(|it| Likeness::Content(identity::digest(&it.borrowed()))),
                _ => movement.and_then(|it| Some(Likeness::Figures(it.post_date?, it.amount))),
            };
            let old = likeness.and_then(|likeness| waiting.get_mut(&likeness)?.pop_front());
            renamed.extend(old.map(|old| (old.source_id.clone(), (*id).to_owned())));
            old.is_none()
        });
        gone = waiting.into_values().flatten().collect();
        // A change of form takes all of a day's ids. One that goes alone is a movement that the bank removed.
        gone.retain(|one| !unchanged_days.contains(&one.post_date));
        gone.sort_by_key(|one| &one.source_id);
    }
    renamed
}

pub async fn apply(connection: &mut PgConnection, feed: &Feed, renamed: &[(String, String)]) -> Result<()> {
    feed.lock_account(connection).await?;
    let (old, new): (Vec<&str>, Vec<&str>) = renamed.iter().map(|(old, new)| (&**old, &**new)).unzip();
    let rename = sqlx::query(
        "update source_ids set source_id = new, missed = false from unnest($3::text[], $4::text[]) as renamed (old, new)
         where feed_id = $1 and account_id = $2 and source_id = old
           and not exists (select from source_ids taken where (taken.feed_id, taken.account_id, taken.source_id) = ($1, $2, new))",
    );
    rename.bind(feed.id).bind(feed.account_id).bind(old).bind(new).execute(connection).await?;
    Ok(())
}
