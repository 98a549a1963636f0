//! Whether money out of one account and the same money into another are one transfer. Pure.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::NaiveDate;
use rust_decimal::Decimal;
use sqlx::FromRow;
use uuid::Uuid;

use crate::{
    feeds::days,
    matching::{
        NEAR_DAYS,
        wording::{Wording, normalized},
    },
};

const MOVES_MONEY: &str = "transf transferencia trf tef traspaso transfer ted pix";
const NAMES_AN_ACCOUNT: &str = "cuenta cta ahorro ahorros vista cuentarut conta poupanca account savings checking";
const NAMES_OWN_ACCOUNTS: [&str; 6] =
    ["entre cuentas", "entre productos", "mismo titular", "cuenta propia", "linea de credito", "own account"];
const NAMES_A_THIRD_PARTY: &str = "tercero terceros terceiros";
const PAYS: &str = "pago pagos pac abono cancelado pagamento payment";
const BUYS: &str = "compra compras debito purchase debit";
const NAMES_A_CARD: &str = "tarjeta tarj tc tdc tcredito visa mastercard amex cmr card cartao fatura";
const MIN_REFERENCE_CHARS: usize = 5;
const MIN_NUMBER_DIGITS: usize = 4;
/// Bounds the work where thousands of movements share an amount and a week.
const MAX_COMPARISONS: usize = 50;

#[derive(FromRow)]
pub struct Side {
    pub id: Uuid,
    pub date: NaiveDate,
    pub amount: Decimal,
    description: String,
    counterparty: Option<String>,
    reference: Option<String>,
    /// Its own account's, at the bank.
    account_number: Option<String>,
    is_card: bool,
    /// A rule or a person has called it a transfer.
    in_transit: bool,
    pub is_suggested: bool,
}

struct Read<'a> {
    side: &'a Side,
    text: String,
}

impl<'a> Read<'a> {
    fn of(side: &'a Side) -> Self {
        Self { side, text: normalized(&side.description.replace([':', '*', '/', '-', '.', ','], " ")) }
    }

    fn says(&self, words: &str) -> bool {
        self.text.split(' ').any(|own| words.split(' ').any(|word| word == own))
    }

    fn names_account_of(&self, other: &Self) -> bool {
        let digits: String =
            other.side.account_number.iter().flat_map(|number| number.chars()).filter(char::is_ascii_digit).collect();
        let numbers = self.side.description.replace(['-', '.'], "");
        let mut numbers = numbers.split(|c: char| !c.is_ascii_digit()).map(|number| number.trim_start_matches('0'));
        numbers.any(|number| number.len() >= MIN_NUMBER_DIGITS && digits.ends_with(number))
    }
}

/// `None` where the amounts are all that they have in common.
fn reason(out: &Read<'_>, into: &Read<'_>) -> Option<&'static str> {
    let either = |holds: &dyn Fn(&Read<'_>) -> bool| holds(out) || holds(into);
    let both_move_money = out.says(MOVES_MONEY) && into.says(MOVES_MONEY);
    let wording = |read: &Read<'_>| Wording::of(&read.side.description, read.side.counterparty.as_deref());
    let may_be_one = |read: &Read<'_>| {
        read.side.in_transit
            || read.says(MOVES_MONEY)
            || read.side.is_card && read.says(PAYS)
            || wording(read).names_nobody()
    };
    let reference =
        out.side.reference.as_deref().filter(|text| text.trim_start_matches('0').len() >= MIN_REFERENCE_CHARS);
    match () {
        () if either(&|read| read.side.in_transit) && may_be_one(out) && may_be_one(into) => {
            Some("a rule or a person calls one side a transfer")
        }
        () if reference.is_some() && reference == into.side.reference.as_deref() => {
            Some("they have the same reference")
        }
        () if out.names_account_of(into) || into.names_account_of(out) => Some("one names the other's account"),
        () if into.side.is_card
            && !out.side.is_card
            && into.says(PAYS)
            && out.says(NAMES_A_CARD)
            && !out.says(BUYS) =>
        {
            Some("it pays the card")
        }
        () if either(&|read| read.says(NAMES_A_THIRD_PARTY)) => None,
        () if either(&|read| NAMES_OWN_ACCOUNTS.iter().any(|words| read.text.contains(words))) => {
            Some("it is between own accounts, by its words")
        }
        () if both_move_money && out.says(NAMES_AN_ACCOUNT) && into.says(NAMES_AN_ACCOUNT) => {
            Some("each names an account")
        }
        () if both_move_money && wording(out).names_the_same_party(&wording(into)) => Some("both name the same party"),
        () => None,
    }
}

pub struct Pair {
    pub out: Uuid,
    pub into: Uuid,
    /// `None` for a suggestion.
    pub reason: Option<&'static str>,
}

/// One to one: those with evidence first, and of those the nearest in date. `refused` has pairs as `(out, into)`.
pub fn pair(new: &[Side], others: &[Side], refused: &HashSet<(Uuid, Uuid)>) -> Vec<Pair> {
    let mut by_amount: HashMap<Decimal, BTreeMap<(NaiveDate, Uuid), Read<'_>>> = HashMap::new();
    for side in others {
        by_amount.entry(-side.amount).or_default().insert((side.date, side.id), Read::of(side));
    }
    let mut options = Vec::new();
    for own in new.iter().map(Read::of) {
        let (first, last) = days::around(own.side.date, NEAR_DAYS).into_inner();
        let nearby = by_amount.get(&own.side.amount).into_iter().flat_map(|sides| {
            let from_its_day = sides.range((own.side.date, Uuid::nil())..=(last, Uuid::max())).take(MAX_COMPARISONS);
            from_its_day
                .chain(sides.range((first, Uuid::nil())..(own.side.date, Uuid::nil())).rev().take(MAX_COMPARISONS))
        });
        for (_, other) in nearby {
            let (out, into) = if own.side.amount.is_sign_negative() { (&own, other) } else { (other, &own) };
            let pair = Pair { out: out.side.id, into: into.side.id, reason: reason(out, into) };
            if !refused.contains(&(pair.out, pair.into))
                && (pair.reason.is_some() || !(out.side.is_suggested || into.side.is_suggested))
            {
                options.push(((pair.reason.is_none(), (out.side.date - into.side.date).abs(), out.side.date), pair));
            }
        }
    }
    options.sort_by_key(|(rank, _)| *rank);
    let mut taken = HashSet::new();
    let is_free = |pair: &Pair| !taken.contains(&pair.into) && taken.insert(pair.out) && taken.insert(pair.into);
    options.into_iter().map(|(_, pair)| pair).filter(is_free).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_settle_only_what_they_say() {
        let cases = [
            ("TRASPASO A CUENTA VISTA", "TRANSF. DESDE CTA. CORRIENTE", false, true),
            ("TRANSF A PANADERIA SUR SPA", "TRANSFERENCIA DE PANADERIA SUR", false, true),
            ("CARGO A 45678-09", "DEPOSITO", false, true),
            ("PAGO T.CREDITO VISA", "MONTO CANCELADO", true, true),
            ("TRANSF A MOLINO NORTE", "TRANSF DE CAFE CENTRAL", false, false),
            ("TRANSF A JUAN PEREZ", "TRANSF DE JUAN SOTO", false, false),
            ("TRANSFERENCIA", "TRANSFERENCIA", false, false),
            ("TRANSF A CUENTA DE TERCEROS", "TRANSF DESDE CUENTA", false, false),
            ("COMPRA TARJETA DEBITO SODIMAC", "DEVOLUCION SODIMAC", true, false),
            ("COMPRA TARJETA DEBITO SODIMAC", "PAGO RECIBIDO", true, false),
        ];
        for (out, into, is_card, is_transfer) in cases {
            let side = |description: &str, is_card, number: &str| Side {
                id: Uuid::nil(),
                date: NaiveDate::default(),
                amount: Decimal::ONE,
                description: description.into(),
                counterparty: None,
                reference: None,
                account_number: Some(number.into()),
                is_card,
                in_transit: false,
                is_suggested: false,
            };
            let sides = [side(out, false, "111222"), side(into, is_card, "00-123-45678-09")];
            assert_eq!(reason(&Read::of(&sides[0]), &Read::of(&sides[1])).is_some(), is_transfer, "{out}");
        }
    }
}
