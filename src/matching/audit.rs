//! Where an account's books differ from what its sources give when they are matched again.

use std::collections::{HashMap, HashSet, VecDeque};

use chrono::NaiveDate;
use rust_decimal::Decimal;
use uuid::Uuid;

use super::{Layout, MAX_WAIT_DAYS, Row, State, replay::Replay};

/// A source, with what the books made of each row.
pub struct Stored<'a> {
    pub layout: Layout,
    pub names_movements: bool,
    /// An earlier one with the same bytes.
    pub repeats: Option<usize>,
    pub rows: Vec<Row<'a>>,
    pub booked: Vec<Booked>,
}

impl Stored<'_> {
    /// For when an earlier source that had these amounts is undone. What a person said of them may have been of its rows.
    pub fn lapse_answers(&mut self, amounts: &HashSet<Decimal>) {
        for (_, booked) in self.rows.iter().zip(&mut self.booked).filter(|(row, _)| amounts.contains(&row.amount)) {
            booked.review.take_if(|review| *review == Asked::Answered);
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Booked {
    pub movement: Uuid,
    pub review: Option<Asked>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Asked {
    Open,
    Answered,
}

/// A source and one of its rows.
pub type Place = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Difference {
    /// The books took the row for a known movement, and it is or may be another.
    Lost(Place),
    /// The books made a movement of the row, and it is or may be this one.
    Doubled(Place, Uuid),
}

/// How many movements a row adds.
#[derive(Clone, Copy, PartialEq)]
enum Adds {
    None,
    Perhaps,
    One,
}

struct Judged {
    place: Place,
    date: NaiveDate,
    in_books: Adds,
    again: Adds,
    /// What it is or may be, by the books' own id.
    twin: Option<Uuid>,
    was_asked: bool,
}

/// What a person has answered, or is being asked, is left as it is.
pub fn differences(sources: &[Stored<'_>]) -> Vec<Difference> {
    let mut by_amount: HashMap<Decimal, Vec<Judged>> = HashMap::new();
    for row in judge(sources).into_iter().filter(|row| row.in_books != row.again) {
        by_amount.entry(sources[row.place.0].rows[row.place.1].amount).or_default().push(row);
    }
    let mut found = Vec::new();
    for mut rows in by_amount.into_values() {
        rows.sort_by_key(|row| row.date);
        // One fare for another is no difference. Nor is a row that was lost, and that a later file brought.
        trade(&mut rows, Adds::None, Adds::One);
        trade(&mut rows, Adds::None, Adds::Perhaps);
        trade(&mut rows, Adds::Perhaps, Adds::One);
        let difference = |row: Judged| match row.in_books {
            _ if row.was_asked || row.in_books == row.again => None,
            Adds::One => Some(Difference::Doubled(row.place, row.twin?)),
            _ => Some(Difference::Lost(row.place)),
        };
        found.extend(rows.into_iter().filter_map(difference));
    }
    found.sort_by_key(|(Difference::Lost(place) | Difference::Doubled(place, _))| *place);
    found
}

/// Exchanges what two near rows are found to add, where the books have the first as the greater.
fn trade(rows: &mut [Judged], less: Adds, more: Adds) {
    let (mut too_many, mut too_few) = (VecDeque::new(), VecDeque::new());
    for at in 0..rows.len() {
        match (rows[at].in_books, rows[at].again) {
            (Adds::One | Adds::Perhaps, again) if again == less && rows[at].in_books != again => too_many.push_back(at),
            (Adds::None | Adds::Perhaps, again) if again == more && rows[at].in_books != again => too_few.push_back(at),
            _ => continue,
        }
        for waiting in [&mut too_many, &mut too_few] {
            while waiting
                .pop_front_if(|first| (rows[at].date - rows[*first].date).num_days() > MAX_WAIT_DAYS.into())
                .is_some()
            {}
        }
        if let (Some(&a), Some(&b)) = (too_many.front(), too_few.front()) {
            (rows[a].again, rows[b].again) = (more, less);
            too_many.pop_front();
            too_few.pop_front();
        }
    }
}

fn judge(sources: &[Stored<'_>]) -> Vec<Judged> {
    let (mut replay, mut judged, mut knowns) = (Replay::default(), Vec::new(), Vec::new());
    let (mut booked, mut in_books) = (HashSet::new(), Vec::new());
    for (index, source) in sources.iter().enumerate() {
        replay.open(source.layout.clone(), source.names_movements);
        let mut answers = HashMap::new();
        for (at, taken) in replay.take(index, &source.rows, source.repeats).into_iter().enumerate() {
            let (Booked { movement, review }, known) = (source.booked[at], replay.account.rows[taken.known]);
            let adds = match (booked.insert(movement), review) {
                (false, _) => Adds::None,
                (true, Some(Asked::Open)) => Adds::Perhaps,
                (true, _) => Adds::One,
            };
            if let (State::Open { candidate }, Some(Asked::Answered)) = (known.state, review) {
                answers.insert(known.movement, Some(candidate).filter(|_| adds == Adds::None));
            }
            if taken.known == in_books.len() {
                in_books.push(movement);
            }
            let twin = taken.found.map(|found| in_books[found.known]).filter(|twin| *twin != movement);
            let (date, was_asked) = (source.rows[at].date, review.is_some());
            judged.push(Judged { place: (index, at), date, in_books: adds, again: Adds::None, twin, was_asked });
            knowns.push(taken.known);
        }
        replay.settle(&answers);
    }
    let mut seen = HashSet::new();
    for (row, known) in judged.iter_mut().zip(knowns.into_iter().map(|known| &replay.account.rows[known])) {
        if seen.insert(known.movement) {
            row.again = if matches!(known.state, State::Open { .. }) { Adds::Perhaps } else { Adds::One };
        }
    }
    judged
}
