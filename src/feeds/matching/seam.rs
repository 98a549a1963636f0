//! A day on which one download ends and another begins.
//!
//! The two may share the day's rows, or each have its own part of the day. So equal rows there are one movement only
//! where something else shows it.

use std::collections::{HashMap, HashSet};

use rust_decimal::Decimal;
use sqlx::FromRow;
use uuid::Uuid;

use crate::{feeds::identity::Hash, statements::Movement};

/// How many unlike rows two parts of a day do not repeat by chance, in one order and in any.
const MIN_ROWS_IN_ORDER: usize = 2;
const MIN_ROWS_IN_ANY_ORDER: usize = 3;

/// A movement of that day, from downloads that may all stop short of the source.
#[derive(Clone, FromRow)]
pub struct Neighbour {
    pub id: Uuid,
    pub hash: Hash,
    pub amount: Decimal,
    pub balance: Option<Decimal>,
    pub reference: Option<String>,
    pub source_id: Option<String>,
    /// Its downloads may end where the source begins.
    pub is_before: bool,
    /// Its downloads may begin where the source ends.
    pub is_after: bool,
}

/// A row of that day, and the movement that it was taken for.
pub struct Row<'a> {
    pub movement: Movement<'a>,
    pub taken_for: Option<Uuid>,
}

/// The indexes of the rows that may be a second movement like their neighbour. Both lists are oldest first.
/// `repeated` are the references that the source gives to several rows, and that so name none.
pub fn doubtful(rows: &[Row<'_>], neighbours: &[Neighbour], repeated: &HashSet<&str>) -> Vec<usize> {
    let by_id: HashMap<Uuid, &Neighbour> = neighbours.iter().map(|one| (one.id, one)).collect();
    let taken: Vec<Option<&Neighbour>> = rows.iter().map(|row| by_id.get(&row.taken_for?).copied()).collect();
    // Each side is walked from the seam outward, so at the source's end both lists are turned round.
    let own = rows.iter().map(|row| row.movement.amount).zip(taken.iter().copied());
    let overlaps_before = overlap(own.clone(), neighbours.iter(), |one| one.is_before);
    let overlaps_after = overlap(own.rev(), neighbours.iter().rev(), |one| one.is_after);
    let balances: HashSet<_> = neighbours.iter().filter_map(|one| Some((one.amount, one.balance?))).collect();
    let references: HashSet<_> =
        neighbours.iter().flat_map(|one| one.references().map(|it| (one.amount, it))).collect();
    let is_proven = |Movement { amount, balance, reference, source_id, .. }: Movement<'_>| {
        let mut own = reference.into_iter().chain(source_id).filter(|own| !repeated.contains(own));
        balance.is_some_and(|balance| balances.contains(&(amount, balance)))
            || own.any(|own| references.contains(&(amount, own)))
    };
    let is_doubtful = |&index: &usize| {
        taken[index].is_some_and(|one| !(one.is_before && overlaps_before || one.is_after && overlaps_after))
            && !is_proven(rows[index].movement)
    };
    (0..rows.len()).filter(is_doubtful).collect()
}

impl Neighbour {
    pub fn references(&self) -> impl Iterator<Item = &str> {
        self.reference.as_deref().into_iter().chain(self.source_id.as_deref())
    }
}

/// Whether the source begins with the rows that the neighbours of one side end with, or one has all of the other's.
fn overlap<'a>(
    rows: impl Iterator<Item = (Decimal, Option<&'a Neighbour>)>,
    neighbours: impl Iterator<Item = &'a Neighbour>,
    is_of_side: fn(&Neighbour) -> bool,
) -> bool {
    let (own, taken): (Vec<Decimal>, Vec<Option<&Neighbour>>) = rows.unzip();
    let theirs: Vec<Decimal> = neighbours.filter(|one| is_of_side(one)).map(|one| one.amount).collect();
    let shared: Vec<&Neighbour> = taken.into_iter().flatten().filter(|one| is_of_side(one)).collect();
    let unlike = shared.iter().map(|one| (one.hash, one.amount)).collect::<HashSet<_>>().len();
    unlike >= MIN_ROWS_IN_ORDER && theirs.ends_with(&own[..shared.len()])
        || unlike >= MIN_ROWS_IN_ANY_ORDER && [theirs.len(), own.len()].contains(&shared.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MOVEMENT: Movement<'_> = Movement {
        date: None,
        post_date: None,
        amount: Decimal::ONE,
        description: "",
        counterparty: None,
        reference: None,
        source_id: None,
        instalment: None,
        balance: None,
        pending: false,
    };

    /// A letter is a row. Answers those of the source that are in doubt.
    fn in_doubt(known: &str, source: &str, is_before: bool) -> String {
        let neighbour = |(letter, id): (u8, u128)| Neighbour {
            id: Uuid::from_u128(id),
            hash: [letter; 32],
            amount: Decimal::from(letter),
            balance: None,
            reference: None,
            source_id: None,
            is_before,
            is_after: !is_before,
        };
        let neighbours: Vec<Neighbour> = known.bytes().zip(0..).map(neighbour).collect();
        let mut free = neighbours.clone();
        let row = |letter: u8| {
            let equal = free.iter().position(|one| one.hash[0] == letter);
            Row {
                movement: Movement { amount: letter.into(), ..MOVEMENT },
                taken_for: equal.map(|index| free.remove(index).id),
            }
        };
        let rows: Vec<Row<'_>> = source.bytes().map(row).collect();
        doubtful(&rows, &neighbours, &HashSet::new()).into_iter().map(|index| &source[index..=index]).collect()
    }

    #[test]
    fn only_several_unlike_rows_show_that_two_downloads_share_a_day() {
        for (earlier, later, expected) in [
            ("a", "a", "a"),
            ("aa", "aa", "aa"),
            ("ab", "ca", "a"),
            ("ab", "ba", "ab"),
            ("abc", "ab", "ab"),
            ("abcx", "yabc", "abc"),
            ("ab", "cd", ""),
            ("ab", "abc", ""),
            ("axab", "abc", ""),
            ("abc", "cxba", ""),
        ] {
            for found in [in_doubt(earlier, later, true), in_doubt(later, earlier, false)] {
                let mut found: Vec<char> = found.chars().collect();
                found.sort_unstable();
                assert_eq!(String::from_iter(found), expected, "{earlier} then {later}");
            }
        }
    }
}
