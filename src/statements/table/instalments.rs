//! The counter that tells one month's instalment from the next, whose date, text and amount may be the same.

use rust_decimal::{Decimal, prelude::ToPrimitive};

use crate::statements::words::{self, Words};

/// `02/06` or `2 de 6`. A bare number is the instalment's own only under a singular name: `Cuotas` is their count.
pub fn in_cell(text: &str, is_numbered: bool) -> Option<(u16, u16)> {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|part| !part.is_empty()).map(str::parse::<u16>);
    match (numbers.next()?.ok()?, numbers.next(), numbers.next()) {
        (number, Some(Ok(of)), None) => (of > 1 && number <= of).then_some((number, of)),
        (number, None, _) => (is_numbered && number > 1).then_some((number, 0)),
        _ => None,
    }
}

/// `Parcela 2/6` or `cuota 2 de 6` inside a description.
pub fn in_description(text: &str) -> Option<(u16, u16)> {
    let is_cue = |word: &[u8]| [b"cuot", b"parc", b"inst"].iter().any(|cue| word.eq_ignore_ascii_case(*cue));
    if !text.as_bytes().windows(4).any(is_cue) {
        return None;
    }
    let folded = words::fold(text);
    let words: Vec<_> = folded.split(' ').filter(|word| !matches!(*word, "de" | "of" | "n")).collect();
    let counter = words.windows(3).find(|window| {
        Words("cuota|parcela|parc|instalment|installment").has(window[0]) && window[1..].iter().all(|w| w.len() <= 2)
    })?;
    in_cell(&counter[1..].join("/"), false).filter(|(_, of)| *of > 0)
}

/// From the count of instalments left, and the whole purchase and this month's charge where the row has both.
pub fn from_remaining(left: u16, whole: Option<Decimal>, charge: Decimal) -> Option<(u16, u16)> {
    let of = whole.and_then(|whole| whole.checked_div(charge)?.abs().round().to_u16()).unwrap_or(0);
    if of > left.max(1) {
        return Some((of - left, of));
    }
    // The number cannot be known, but the count of those left differs from month to month just as well.
    (left > 0).then_some((left, 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_are_read_in_every_form() {
        for (text, expected) in [("02/06", Some((2, 6))), ("2 de 6", Some((2, 6))), ("01/01", None), ("6", None)] {
            assert_eq!(in_cell(text, false), expected, "{text}");
        }
        assert_eq!(in_description("Livraria - Parcela 3/12"), Some((3, 12)));
        assert_eq!(in_description("Cuota social 2026"), None);
    }

    #[test]
    fn each_month_of_a_purchase_has_its_own_counter() {
        let month = |left, whole: i64| from_remaining(left, Some(whole.into()), 10_000.into());
        assert_eq!([month(2, 30_000), month(1, 30_000), month(0, 30_000)], [Some((1, 3)), Some((2, 3)), Some((3, 3))]);
        assert_eq!([month(3, 27_000), month(0, 10_000)], [Some((3, 0)), None]);
    }
}
