//! The protocol's deduplication hash.

use std::fmt::Write;

use chrono::{Datelike, NaiveDate};
use rust_decimal::RoundingStrategy;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{matching::wording::push_normalized, statements::Movement};

pub type Hash = [u8; 32];

/// Hashes the movements of one account.
pub struct Hasher {
    account: String,
    input: String,
}

impl Hasher {
    pub fn new(account: Uuid) -> Self {
        Self { account: account.to_string(), input: String::new() }
    }

    pub fn hash(&mut self, date: NaiveDate, movement: &Movement<'_>) -> Hash {
        Sha256::digest(self.input(date, movement)).into()
    }

    /// `date|amount|accountId|description`, and `|reference` if there is one.
    fn input(&mut self, date: NaiveDate, movement: &Movement<'_>) -> &str {
        let amount = movement.amount.abs().round_dp_with_strategy(2, RoundingStrategy::MidpointAwayFromZero);
        self.input.clear();
        // Writing to a String cannot fail.
        let _ = write!(self.input, "{date}|{amount:.2}|{}|", self.account);
        push_normalized(&mut self.input, movement.description);
        self.input.push('|');
        let reference_starts = self.input.len();
        let reference = movement.reference.unwrap_or_default();
        match movement.instalment {
            // Each instalment repeats the purchase's date, text and amount.
            Some((number, of)) => push_normalized(&mut self.input, &format!("{reference} cuota {number} de {of}")),
            None => push_normalized(&mut self.input, reference),
        }
        if self.input.len() == reference_starts {
            self.input.pop();
        }
        &self.input
    }
}

/// The protocol's `entryHash`: equal movements are told apart by their sequence number.
pub fn entry_hash(hash: &Hash, sequence: i32) -> String {
    match sequence {
        0 => hex::encode(hash),
        _ => hex::encode(Sha256::digest(format!("{}|seq:{sequence}", hex::encode(hash)))),
    }
}

/// Changes with anything that a source says of a movement.
pub fn digest(movement: &Movement<'_>) -> i64 {
    let mut hasher = Sha256::new();
    for date in [movement.date, movement.post_date] {
        hasher.update(date.map_or(0, |date| date.num_days_from_ce()).to_be_bytes());
    }
    hasher.update(movement.amount.normalize().serialize());
    for text in [Some(movement.description), movement.counterparty, movement.reference] {
        hasher.update(text.unwrap_or_default());
        hasher.update([0]);
    }
    short_digest(hasher)
}

/// The digest's first eight bytes.
pub fn short_digest(hasher: Sha256) -> i64 {
    hasher.finalize().iter().take(8).fold(0, |digest, &byte| digest << 8 | i64::from(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ACCOUNT: &str = "0b0e5d0c-6f0a-4c57-9d39-0f6a1f1b7a11";

    fn movement<'a>(amount: &str, description: &'a str) -> Movement<'a> {
        Movement {
            date: "2026-01-15".parse().ok(),
            post_date: None,
            amount: amount.parse().unwrap(),
            description,
            counterparty: Some("WALMART CHILE SA"),
            reference: None,
            source_id: Some("mov_abc123"),
            instalment: None,
            balance: None,
            pending: false,
        }
    }

    fn input(movement: &Movement<'_>) -> String {
        Hasher::new(ACCOUNT.parse().unwrap()).input(movement.date.unwrap(), movement).replace(ACCOUNT, "{accountId}")
    }

    #[test]
    fn appendix_c_of_the_protocol() {
        let purchase = movement("-45000", "COMPRA SUPERMERCADO LIDER");
        assert_eq!(input(&purchase), "2026-01-15|45000.00|{accountId}|compra supermercado lider");
        // Both from sha256sum.
        let hash = Hasher::new(ACCOUNT.parse().unwrap()).hash(purchase.date.unwrap(), &purchase);
        assert_eq!(entry_hash(&hash, 0), "637375c03033b78cc65af99dda32abf6ba2b3e7bae1d1e467d8fc2e737c8b87d");
        assert_eq!(entry_hash(&hash, 11), "019dccae970d3e09bfb00ff008500f21cb5c5dbae269e8fc3ea59043caefc96b");
    }

    #[test]
    fn text_is_normalized_and_keeps_letters_of_any_script() {
        for (text, normalized) in [
            ("  CAFÉ  Ñuñoa,\tS.A. ", "cafe nunoa sa"),
            ("PAGO - LUZ", "pago luz"),
            ("POS 青葉書店", "pos 青葉書店"),
            ("Аптека Луч", "аптека луч"),
        ] {
            assert_eq!(input(&movement("1.005", text)), format!("2026-01-15|1.01|{{accountId}}|{normalized}"));
        }
    }

    #[test]
    fn the_reference_counts_only_if_something_is_left_of_it() {
        let with = |reference, instalment| input(&Movement { reference, instalment, ..movement("5", "x") });
        assert_eq!(with(Some("N° 12"), None), "2026-01-15|5.00|{accountId}|x|n 12");
        assert_eq!(with(Some("--"), None), "2026-01-15|5.00|{accountId}|x");
        assert_eq!(with(None, Some((1, 12))), "2026-01-15|5.00|{accountId}|x|cuota 1 de 12");
    }
}
