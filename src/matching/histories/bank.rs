//! An account's true history, and the downloads that a bank would give of it.

use std::ops::Range;

use chrono::{Days, NaiveDate};
use fastrand::Rng;

use crate::matching::{Dates, Layout, Row};

pub const OPENING: i64 = 1_000_000;
const DAYS: u64 = 30;
const SHOPS: &str = "ALMACEN BOTICA CINE DULCERIA FERIA GRIFO HOSTAL IMPRENTA JUGUERIA KIOSCO LIBRERIA MOLINO";

/// Who, how much, and how many on a working day.
type Habit = (&'static str, i64, &'static [usize]);
const HABITS: [&[Habit]; 3] = [
    &[("BUS", -800, &[0, 1, 2, 2]), ("PANADERIA", -3500, &[0, 0, 1])],
    &[("PEAJE", -1150, &[2, 2, 3, 4]), ("PARQUIMETRO", -600, &[0, 1]), ("PISCINA", -4000, &[0, 0, 0, 1])],
    &[("CASINO", -5200, &[1])],
];

#[derive(Clone, Default)]
pub struct Movement {
    /// In days. An instalment was bought before the history began.
    pub bought: i64,
    pub posted: i64,
    pub amount: i64,
    pub balance: i64,
    /// As each wording writes it. The last is a person's.
    pub texts: [String; 4],
    pub reference: String,
    pub instalment: Option<u16>,
}

pub fn date(day: i64) -> NaiveDate {
    NaiveDate::from_ymd_opt(2025, 3, 3).unwrap() + Days::new((364 + day) as u64)
}

/// In the order of posting, which is up to `lag` days after the purchase.
pub fn history(random: &mut Rng, lag: i64, with_instalments: bool) -> Vec<Movement> {
    let (shops, habits) = (Vec::from_iter(SHOPS.split(' ')), HABITS[random.usize(..HABITS.len())]);
    let mut bought = Vec::new();
    for day in 0..DAYS as i64 {
        for _ in 0..[0, 1, 1, 2, 3][random.usize(..5)] {
            let (shop, amount) = (shops[random.usize(..shops.len())], -10 * random.i64(100..9000));
            bought.push((day, shop, amount));
            match random.u8(..100) {
                ..4 => bought.push((day, shop, amount)),
                95.. => bought.push((day + random.i64(0..7), shop, -amount)),
                _ => {}
            }
        }
        for &(shop, amount, counts) in habits.iter().filter(|_| day % 7 < 5) {
            bought.extend(std::iter::repeat_n((day, shop, amount), counts[random.usize(..counts.len())]));
        }
    }
    let purchase = |(bought, shop, amount): (i64, &str, i64), posted| {
        let lower = shop.to_lowercase();
        let texts =
            [format!("COMPRA {shop}"), format!("{lower} Talca"), format!("{shop} CL"), format!("pagado a {lower}")];
        Movement { bought, posted, amount, texts, ..Movement::default() }
    };
    let mut history: Vec<Movement> = bought.into_iter().map(|it| purchase(it, it.0 + random.i64(0..=lag))).collect();
    for (number, posted) in [(3, 1), (4, 32)].into_iter().filter(|_| with_instalments) {
        history.push(Movement { instalment: Some(number), ..purchase((-60, "MUEBLERIA", -99_991), posted) });
    }
    random.shuffle(&mut history);
    history.sort_by_key(|one| one.posted);
    let mut balance = OPENING;
    for (number, one) in history.iter_mut().enumerate() {
        balance += one.amount;
        (one.balance, one.reference) = (balance, (700_000 + number).to_string());
    }
    history
}

/// Downloads that cover the history between them and, unless `consecutive`, two more of any days. In any order.
pub fn spans(random: &mut Rng, history: &[Movement], in_mid_day: bool, consecutive: bool) -> Vec<Range<usize>> {
    let mut edges: Vec<usize> =
        (1..history.len()).filter(|&at| in_mid_day || history[at].posted != history[at - 1].posted).collect();
    let mut pick = |count: usize| {
        random.shuffle(&mut edges);
        edges[..count].sort_unstable();
        edges[..count].to_vec()
    };
    let cuts = [vec![0], pick(if consecutive { 3 } else { 2 }), vec![history.len()]].concat();
    let mut spans: Vec<_> = cuts.windows(2).map(|cut| cut[0]..cut[1]).collect();
    spans.extend((0..2).filter(|_| !consecutive).map(|_| pick(2)).map(|cut| cut[0]..cut[1]));
    random.shuffle(&mut spans);
    spans
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shows {
    Posted,
    Bought,
    Both,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    pub wording: usize,
    pub shows: Shows,
    /// What its heading suggests.
    pub says: Dates,
    pub balance: bool,
    pub reference: bool,
}

pub const PLAIN: Format =
    Format { wording: 0, shows: Shows::Posted, says: Dates::Unnamed, balance: false, reference: false };
pub const PROVEN: Format = Format { says: Dates::Posting, balance: true, ..PLAIN };
/// It names its date as the purchase's, and writes the posting's.
pub const MISNAMED: Format = Format { wording: 1, says: Dates::Purchase, ..PLAIN };
pub const BOUGHT: Format = Format { shows: Shows::Bought, ..MISNAMED };
pub const CARD: Format = Format { wording: 0, ..BOUGHT };
pub const BOTH: Format = Format { wording: 2, shows: Shows::Both, says: Dates::Stated, ..PLAIN };
pub const BY_HAND: Format = Format { wording: 3, says: Dates::Loose, ..BOUGHT };

impl Format {
    pub fn layout(self) -> Layout {
        let name = format!("{} {} {}", self.wording, self.balance, self.reference);
        Layout { name, dates: self.says, reference_column: self.reference.then(|| "documento".into()) }
    }

    pub fn rows<'a>(self, movements: impl Iterator<Item = &'a Movement>) -> Vec<Row<'a>> {
        let mut rows: Vec<Row<'_>> = movements.map(|one| self.row(one)).collect();
        if self.shows == Shows::Bought {
            rows.sort_by_key(|row| row.date);
        }
        rows
    }

    fn row(self, one: &Movement) -> Row<'_> {
        Row {
            date: date(if self.shows == Shows::Posted { one.posted } else { one.bought }),
            posted: (self.shows == Shows::Both).then(|| date(one.posted)),
            amount: one.amount.into(),
            balance: self.balance.then(|| one.balance.into()),
            description: &one.texts[self.wording],
            reference: self.reference.then_some(&one.reference),
            instalment: one.instalment.filter(|_| self.shows == Shows::Bought),
            ..Row::default()
        }
    }
}
