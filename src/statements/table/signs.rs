//! Which way each row's money went: by its column, by a flag, or by the sign of a single amount.

use std::collections::BTreeMap;

use rust_decimal::Decimal;

use super::{
    columns::Columns,
    notation::Notation,
    vocabulary::{CREDIT, DEBIT},
};
use crate::statements::{
    AccountKind, Direction, Options, Refusal, Role, Sign,
    amounts::{self, Tag},
    grid::{Cell, GridRow},
    refusal::quote,
    words::{self, Words},
};

const OUT_FLAGS: Words = Words("d|dr|db|dbit|deb|expense|despesa|ausgang|uscita|-");
const IN_FLAGS: Words = Words("a|h|cr|crdt|cred|in|income|receita|eingang|entrata|+");
/// The roles that a column of flags may have been given by its name.
const FLAG_STAND_INS: [Role; 3] = [Role::Description, Role::Status, Role::Reference];
const MAX_FLAG_VALUES: usize = 8;
const PURCHASE: Words = Words("compra|compras|giro|retiro|saque|pac|purchase|card purchase|withdrawal|cash withdrawal");
const CARD_PAYMENT: Words = Words(
    "pago tarjeta|pago de tarjeta|pago pesos|pago dolar|monto cancelado|su pago|pago recibido|gracias por su pago|\
     pagamento recebido|pagamento de fatura|pagamento efetuado|payment received|payment thank you|payment from|\
     autopay|auto pay|automatic payment|online payment|mobile payment",
);
const MAYBE_MONEY_IN: Words = Words(
    "pago|payment|pagamento|abono|devolucion|estorno|refund|return|credit|cashback|reembolso|reversa|reverso|anulacion",
);
const REFUND: Words = Words("refund|devolucion|estorno|reembolso");
const REVERSAL: Words = Words("reversa|reverso|reversal|anulacion|storno|nota de credito");

pub enum Signs {
    /// Each amount is on a side: in the debit or credit column, or beside a flag.
    Sided {
        flags: Option<BTreeMap<String, Direction>>,
        /// Whether each side is normally written with a minus. The other sign is a reversal.
        negative_debits: bool,
        negative_credits: bool,
    },
    Signed {
        is_inverted: bool,
        /// Unsigned amounts are money out, and money in has a plus.
        is_plus_credit: bool,
        /// Nothing but custom says that positive is money in, so the balances may overrule it.
        is_assumed: bool,
    },
}

#[derive(Default)]
pub struct Money {
    pub amount: Decimal,
    pub reversed: Decimal,
}

pub fn ambiguous(what: &str) -> Refusal {
    Refusal::new("AMBIGUOUS_SIGN", what)
}

pub fn is_purchase(description: &str) -> bool {
    PURCHASE.begin(&words::fold(description))
}

/// A cell that says "debit", as a type of movement may.
pub fn says_money_out(text: &str) -> bool {
    text.len() < 32 && DEBIT.has(&flag_key(text))
}

pub fn is_reversal(description: &str) -> bool {
    let folded = words::fold(description);
    REFUND.occur_in(&folded) || REVERSAL.occur_in(&folded)
}

pub fn may_be_money_in(text: &str) -> bool {
    MAYBE_MONEY_IN.occur_in(&words::fold(text))
}

fn flag_key(text: &str) -> String {
    if text.len() <= 2 && !text.contains(char::is_alphabetic) {
        return text.into();
    }
    let folded = words::fold(text);
    ["nota de ", "nota "]
        .iter()
        .find_map(|lead| folded.strip_prefix(lead))
        .map_or_else(|| folded.clone(), str::to_owned)
}

/// The amount column, or this period's instalment where the row has one.
fn amount_cell<'a>(row: GridRow<'a>, columns: &Columns) -> Cell<'a> {
    let instalment = columns.cell(row, Role::InstalmentAmount);
    if amounts::is_nothing(instalment) { columns.cell(row, Role::Amount) } else { instalment }
}

fn is_negative(cell: Cell<'_>) -> Option<bool> {
    amounts::glance(cell).filter(|found| !found.value.is_zero()).map(|found| found.value.is_sign_negative())
}

impl Signs {
    /// Also finds a flag column that has no telling name, and notes it in `columns`.
    pub fn decide<'a>(
        rows: impl Iterator<Item = GridRow<'a>> + Clone,
        names: &[String],
        columns: &mut Columns,
        options: &Options<'_>,
    ) -> Result<Self, Refusal> {
        let flags = columns.has(Role::Amount).then(|| find_flags(rows.clone(), names, columns, options)).flatten();
        columns.set(Role::Direction, flags.as_ref().map(|(column, _)| *column));
        if columns.has(Role::Amount) && flags.is_none() {
            return Self::of_single_column(rows, columns, options);
        }
        let flags = flags.map(|(_, flags)| flags);
        // Positive and negative amounts among the debits, and among the credits.
        let mut counts = [[0_usize; 2]; 2];
        for row in rows {
            for (side, cell) in sides(row, columns, flags.as_ref()).into_iter().flatten().enumerate() {
                is_negative(cell).inspect(|negative| counts[side][usize::from(*negative)] += 1);
            }
        }
        let [debits, credits] = counts;
        let negative_debits = match options.settings.sign {
            Some(sign) => sign == Sign::MoneyOutNegative && debits[1] > 0,
            None if debits[0] == debits[1] && debits[0] > 0 && !columns.has(Role::Balance) => {
                return Err(ambiguous(
                    "as many debits have a minus as lack it, so either may be the reversals; set \
                     `sign: money_out_positive` or `sign: money_out_negative` in the feed's config",
                ));
            }
            None => debits[1] > debits[0],
        };
        let negative_credits = options.kind == AccountKind::Card && credits[1] > credits[0];
        Ok(Self::Sided { flags, negative_debits, negative_credits })
    }

    fn of_single_column<'a>(
        rows: impl Iterator<Item = GridRow<'a>> + Clone,
        columns: &Columns,
        options: &Options<'_>,
    ) -> Result<Self, Refusal> {
        let signed =
            |is_inverted, is_plus_credit, is_assumed| Ok(Self::Signed { is_inverted, is_plus_credit, is_assumed });
        if let Some(sign) = options.settings.sign {
            return signed(sign == Sign::MoneyOutPositive, false, false);
        }
        let written = rows.clone().filter_map(|row| amounts::glance(amount_cell(row, columns)));
        let (mut has_minus, mut seen) = (false, [false; 4]);
        for amount in written.filter(|amount| !amount.value.is_zero()) {
            seen[amount.tag as usize] = true;
            has_minus = amount.value.is_sign_negative();
            if has_minus {
                break;
            }
        }
        let has = |tag: Tag| !has_minus && seen[tag as usize];
        match options.kind {
            _ if has(Tag::Debit) => signed(false, false, false),
            _ if has(Tag::Credit) => signed(true, false, false),
            _ if has(Tag::Plus) && has(Tag::None) => signed(true, true, false),
            AccountKind::Account => signed(false, false, true),
            AccountKind::Card => signed(purchases_are_positive(rows, columns, options)?, false, false),
        }
    }

    /// `None` for a row that its flag says to skip.
    pub fn read(&self, row: GridRow<'_>, columns: &Columns, notation: Notation) -> Result<Option<Money>, Refusal> {
        match self {
            Self::Signed { is_inverted, is_plus_credit, .. } => {
                let written = notation.read(amount_cell(row, columns))?;
                let is_literal =
                    matches!(written.tag, Tag::Credit | Tag::Debit) || written.tag == Tag::Plus && *is_plus_credit;
                let amount = if *is_inverted && !is_literal { -written.value } else { written.signed() };
                Ok(Some(Money { amount, ..Money::default() }))
            }
            Self::Sided { flags, negative_debits, negative_credits } => {
                if columns.has_two_of_a_side(row) {
                    return Err(ambiguous("the row has two debits or two credits"));
                }
                let flag = columns.cell(row, Role::Direction).text;
                let Some([debit, credit]) = sides(row, columns, flags.as_ref()) else {
                    let is_skipped = flags.as_ref().is_some_and(|flags| flags.contains_key(&flag_key(flag)));
                    let what = "does not say whether the money came in or went out (in the feed's config, list each flag, as in `directions: { X: out, Y: in }`)";
                    return if is_skipped {
                        Ok(None)
                    } else {
                        Err(ambiguous(&format!("the flag {} {what}", quote(flag))))
                    };
                };
                let value = |cell: Cell<'_>, is_negated: bool| match cell.is_blank() {
                    true => Ok(Decimal::ZERO),
                    false => notation.read(cell).map(|found| if is_negated { -found.value } else { found.value }),
                };
                let (debit, credit) = (value(debit, *negative_debits)?, value(credit, *negative_credits)?);
                if !debit.is_zero() && !credit.is_zero() && columns.cell(row, Role::Balance).is_blank() {
                    return Err(ambiguous(&format!("the row has both a debit of {debit} and a credit of {credit}")));
                }
                let reversed = -debit.min(credit).min(Decimal::ZERO);
                Ok(Some(Money { amount: credit - debit, reversed }))
            }
        }
    }
}

/// The row's debit and credit cells. `None` if its flag is neither in nor out.
fn sides<'a>(
    row: GridRow<'a>,
    columns: &Columns,
    flags: Option<&BTreeMap<String, Direction>>,
) -> Option<[Cell<'a>; 2]> {
    let Some(flags) = flags else { return Some([columns.cell(row, Role::Debit), columns.cell(row, Role::Credit)]) };
    match flags.get(&flag_key(columns.cell(row, Role::Direction).text))? {
        Direction::Out => Some([amount_cell(row, columns), Cell::default()]),
        Direction::In => Some([Cell::default(), amount_cell(row, columns)]),
        Direction::Skip => None,
    }
}

/// The flag column, and what each of its values means.
fn find_flags<'a>(
    rows: impl Iterator<Item = GridRow<'a>> + Clone,
    names: &[String],
    columns: &Columns,
    options: &Options<'_>,
) -> Option<(usize, BTreeMap<String, Direction>)> {
    let settings = options.settings;
    let is_declared = |text: &str| settings.directions.keys().any(|value| flag_key(value) == flag_key(text));
    let meanings = |column: usize, is_named: bool| {
        let mut values = Vec::new();
        for text in rows.clone().map(|row| row.cell(column).text) {
            if !values.contains(&text) && values.len() < MAX_FLAG_VALUES {
                let is_flag = is_declared(text) || meaning(&flag_key(text), Some(Direction::Out)).is_some();
                if !is_named && !text.is_empty() && !is_flag {
                    return None;
                }
                values.push(text);
            }
        }
        Some(interpret(&values, names.get(column).map_or("", String::as_str), options))
    };
    if let Some(column) = columns.get(Role::Direction) {
        let is_declared = settings.columns.contains_key(&Role::Direction);
        return meanings(column, true).filter(|flags| is_declared || !flags.is_empty()).map(|flags| (column, flags));
    }
    // Beside signed amounts, `Débito` and `Crédito` are more likely kinds of card.
    let is_signed = rows.clone().any(|row| is_negative(amount_cell(row, columns)) == Some(true));
    let is_ruled_out = settings.sign.is_some() || settings.columns.contains_key(&Role::Direction);
    if (is_signed || is_ruled_out) && settings.directions.is_empty() {
        return None;
    }
    let width = rows.clone().map(GridRow::width).max()?.min(64);
    let is_listed = |column: usize| {
        !settings.directions.is_empty() && rows.clone().take(100).any(|row| is_declared(row.cell(column).text))
    };
    let is_free = |column: &usize| {
        !columns.is_taken(*column)
            || FLAG_STAND_INS.iter().any(|role| columns.get(*role) == Some(*column)) && is_listed(*column)
    };
    (0..width).filter(is_free).find_map(|column| {
        let flags = meanings(column, false)?;
        let has = |direction| flags.values().any(|found| *found == direction);
        let is_telling = is_listed(column)
            || settings.directions.is_empty() && has(Direction::Out) && (has(Direction::In) || !flags.contains_key(""));
        // A column of nothing but `C` is a flag that cannot be read, unless the balances make it needless.
        let is_lone_c = || !columns.has(Role::Balance) && rows.clone().all(|row| row.cell(column).text == "C");
        (is_telling || options.kind == AccountKind::Account && is_lone_c()).then_some((column, flags))
    })
}

fn meaning(key: &str, of_c: Option<Direction>) -> Option<Direction> {
    match key {
        "c" => of_c,
        _ if OUT_FLAGS.has(key) || DEBIT.has(key) => Some(Direction::Out),
        _ => (IN_FLAGS.has(key) || CREDIT.has(key)).then_some(Direction::In),
    }
}

fn interpret(values: &[&str], heading: &str, options: &Options<'_>) -> BTreeMap<String, Direction> {
    let keys: Vec<_> = values.iter().map(|text| flag_key(text)).collect();
    // `C` is a cargo beside `A`, and a credit beside `D`.
    let context = format!("{} {}", keys.join(" "), words::fold(heading));
    let of_c = match (Words("a|cargo|cargos").occur_in(&context), Words("d|dc|credit|credito").occur_in(&context)) {
        (true, false) => Some(Direction::Out),
        (false, true) => Some(Direction::In),
        _ => None,
    };
    let mut flags: BTreeMap<_, _> = keys.iter().filter_map(|key| Some((key.clone(), meaning(key, of_c)?))).collect();
    // Where only one side is ever marked, as with `CR`, the unmarked rows are the other.
    if let (Some((key, marked)), true, 2) = (flags.first_key_value(), values.contains(&""), values.len())
        && key.len() > 1
    {
        flags.insert(String::new(), if *marked == Direction::In { Direction::Out } else { Direction::In });
    }
    flags.extend(options.settings.directions.iter().map(|(value, direction)| (flag_key(value), *direction)));
    flags
}

/// A card's payments and refunds have one sign, and its purchases the other. Without their words, only a clear majority tells.
fn purchases_are_positive<'a>(
    rows: impl Iterator<Item = GridRow<'a>>,
    columns: &Columns,
    options: &Options<'_>,
) -> Result<bool, Refusal> {
    const SAMPLE_ROWS: usize = 5000;
    const CLEAR_LEAD: usize = 2;
    let declared: Vec<_> = options.settings.money_in.iter().map(|phrase| words::fold(phrase)).collect();
    let is_typed_as_payment = |row: GridRow<'_>| {
        let mut unclaimed = row.filled().filter(|(column, cell)| !columns.is_taken(*column) && cell.text.len() < 10);
        unclaimed
            .any(|(_, cell)| Words("pago|payment|pagamento|abono|refund|return|estorno").has(&words::fold(cell.text)))
    };
    // By sign, positive first.
    let (mut others, mut doubtful, mut payments) = ([0_usize; 2], [0_usize; 2], [None; 2]);
    let mut named_purchases = [false; 2];
    for row in rows.take(SAMPLE_ROWS) {
        let Some(sign) = is_negative(amount_cell(row, columns)).map(usize::from) else { continue };
        let description = words::fold(columns.description(row).text);
        match () {
            _ if declared.iter().any(|phrase| words::begins_with(&description, phrase)) => {}
            // Where payments must be listed, so must refunds.
            _ if CARD_PAYMENT.occur_in(&description)
                || is_typed_as_payment(row)
                || !declared.is_empty() && is_reversal(&description) =>
            {
                payments[sign] = payments[sign].or(Some(row))
            }
            _ if MAYBE_MONEY_IN.begin(&description) || REFUND.occur_in(&description) => doubtful[sign] += 1,
            _ => {
                others[sign] += 1;
                named_purchases[sign] |= PURCHASE.begin(&description);
            }
        }
    }
    let has = |sign: usize| others[sign] + doubtful[sign] > 0 || payments[sign].is_some();
    let weight = |sign: usize| {
        let doubted = doubtful[if has(0) && has(1) { 1 - sign } else { sign }];
        2 * others[sign] + doubted + 3 * usize::from(payments[1 - sign].is_some())
    };
    let is_among_purchases = |sign: usize| others[sign] > others[1 - sign] && payments[1 - sign].is_none();
    if let Some(row) = (0..2).find_map(|sign| payments[sign].filter(|_| is_among_purchases(sign))) {
        let message = format!(
            "{} looks like money in, but has the same sign as the purchases; list how such rows begin under \
             `money_in` in the feed's config, or set `sign` if it is a purchase",
            quote(columns.description(row).text)
        );
        return Err(ambiguous(&message).at(row.line));
    }
    let (purchases, rest) = if weight(0) >= weight(1) { (0, 1) } else { (1, 0) };
    let is_told =
        doubtful[rest] > 0 || payments[rest].is_some() || named_purchases[purchases] && !named_purchases[rest];
    let is_clear = is_told || others[purchases] >= 2 * others[rest] + CLEAR_LEAD;
    if (weight(0) == weight(1) || has(0) && has(1) && !is_clear) && (has(0) || has(1)) {
        return Err(ambiguous(
            "nothing shows whether this card's purchases are positive or negative; set `sign: money_out_positive` or \
             `sign: money_out_negative` in the feed's config",
        ));
    }
    Ok(weight(0) >= weight(1))
}
