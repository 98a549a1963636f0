//! Deciding which rows of a source are movements that the account already has. Pure.

use std::collections::{HashMap, HashSet};

use chrono::NaiveDate;
use rust_decimal::Decimal;
use sqlx::FromRow;
use uuid::Uuid;

use super::identity::Hash;

/// A live movement of the account.
#[derive(Clone, Debug, FromRow)]
pub struct Known {
    pub id: Uuid,
    pub date: NaiveDate,
    pub amount: Decimal,
    pub hash: Hash,
    pub sequence: i32,
    /// This feed has given it an id, so a row with another id is another movement.
    pub has_id: bool,
}

/// A row that is a movement, new or not.
#[derive(Clone, Copy, Debug)]
pub struct Incoming {
    pub amount: Decimal,
    pub hash: Hash,
    /// It has an id that decides, and that the feed has not seen.
    pub has_new_id: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match {
    New { sequence: i32 },
    Same(Uuid),
}

/// Matches one day's rows to that day's movements, one to one: N equal rows are N movements.
/// Those in `taken` have been matched by id already.
pub fn match_day(rows: &[Incoming], known: &[Known], taken: &HashSet<Uuid>) -> Vec<Match> {
    #[derive(Default)]
    struct Equals {
        /// Oldest last, apart by whether they have an id.
        unmatched: [Vec<Uuid>; 2],
        next_sequence: i32,
    }
    let mut groups: HashMap<(Hash, Decimal), Equals> = HashMap::with_capacity(rows.len().max(known.len()));
    let mut newest_first: Vec<&Known> = known.iter().collect();
    newest_first.sort_by_key(|movement| -movement.sequence);
    for movement in newest_first {
        let equals = groups.entry((movement.hash, movement.amount)).or_default();
        if !taken.contains(&movement.id) {
            equals.unmatched[usize::from(movement.has_id)].push(movement.id);
        }
        equals.next_sequence = equals.next_sequence.max(movement.sequence + 1);
    }
    let decide = |row: &Incoming| {
        let Equals { unmatched: [without_id, with_id], next_sequence } =
            groups.entry((row.hash, row.amount)).or_default();
        let same = if row.has_new_id { without_id.pop() } else { without_id.pop().or_else(|| with_id.pop()) };
        same.map_or_else(|| Match::New { sequence: std::mem::replace(next_sequence, *next_sequence + 1) }, Match::Same)
    };
    rows.iter().map(decide).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn match_day(rows: &[Incoming], known: &[Known]) -> Vec<Match> {
        super::match_day(rows, known, &HashSet::new())
    }

    fn row(amount: i64, has_new_id: bool) -> Incoming {
        Incoming { amount: amount.into(), hash: [7; 32], has_new_id }
    }

    fn known(amount: i64, sequence: i32, has_id: bool) -> Known {
        let id = Uuid::from_u128(sequence as u128);
        Known { id, date: NaiveDate::MIN, amount: amount.into(), hash: [7; 32], sequence, has_id }
    }

    #[test]
    fn a_third_equal_row_is_a_third_movement() {
        let matches = match_day(&[row(-5, false); 3], &[known(-5, 1, false), known(-5, 0, false)]);
        assert_eq!(
            matches,
            [Match::Same(Uuid::from_u128(0)), Match::Same(Uuid::from_u128(1)), Match::New { sequence: 2 }]
        );
    }

    #[test]
    fn a_refund_is_not_its_purchase() {
        assert_eq!(match_day(&[row(5, false)], &[known(-5, 0, false)]), [Match::New { sequence: 0 }]);
    }

    #[test]
    fn another_id_is_another_movement() {
        assert_eq!(match_day(&[row(-5, true)], &[known(-5, 0, true)]), [Match::New { sequence: 1 }]);
        assert_eq!(match_day(&[row(-5, true)], &[known(-5, 0, false)]), [Match::Same(Uuid::from_u128(0))]);
    }
}
