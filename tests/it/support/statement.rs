//! Seeded account histories, written as statements.

use std::ops::RangeBounds;

use chrono::{Days, NaiveDate};

pub struct Row {
    pub day: u64,
    pub date: NaiveDate,
    pub text: String,
    pub amount: i64,
    pub balance: i64,
}

/// Few texts and few amounts, so that many rows are exactly alike.
pub fn history(seed: u64, rows: u64, days: u64) -> Vec<Row> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut balance = 0;
    let row = |index| {
        let day = index * days / rows;
        let amount = random.i64(1..=6) * 1150 * if random.u8(..4) == 0 { 3 } else { -1 };
        balance += amount;
        let date = NaiveDate::from_ymd_opt(2025, 1, 1).unwrap() + Days::new(day);
        Row { day, date, text: format!("PEAJE {}", random.u8(..8)), amount, balance }
    };
    (0..rows).map(row).collect()
}

/// The rows of those days.
pub fn csv(history: &[Row], days: impl RangeBounds<u64>) -> String {
    let rows = history.iter().filter(|row| days.contains(&row.day));
    let lines =
        rows.map(|row| format!("{};{};{};{}\n", row.date.format("%d/%m/%Y"), row.text, row.amount, row.balance));
    std::iter::once("Fecha;Glosa;Monto;Saldo\n".to_owned()).chain(lines).collect()
}

/// As `Site::movements` gives them.
pub fn movements(history: &[Row]) -> Vec<(String, String)> {
    history.iter().map(|row| (row.date.to_string(), row.amount.to_string())).collect()
}

pub fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}
