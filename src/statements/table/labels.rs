//! The words around the movements: titles, and the labels of balances and totals.

use super::vocabulary::{BALANCE, CREDIT, DEBIT};
use crate::statements::{
    Refusal, amounts, dates,
    grid::GridRow,
    refusal::quote,
    words::{self, Words},
};

const MAX_LABEL_BYTES: usize = 80;
pub const SKIPPED_AS_ASKED: &str = "skipped by `rows` in the feed's config";

pub const PENDING: Words = Words("pending|pendiente|pendientes|pendente|pendentes|en proceso|por confirmar|retenido");
/// How one of a label's first two words begins.
const CUES: [&str; 10] =
    ["sald", "tota", "subt", "sum", "balan", "solde", "kontost", "anfangss", "endsal", "schlusssal"];
const OPENING: Words = Words(
    "ancien|precedent|iniziale|alter|anfangssaldo|inicial|anterior|initial|opening|beginning|starting|previous|brought|apertura",
);
const CLOSING: Words =
    Words("nouveau|finale|neuer|endsaldo|schlusssaldo|final|closing|ending|carried|cierre|nuevo|new");
const CURRENT: Words = Words("actual|atual|contable|current|ledger");
const DAILY: Words = Words("dia|diario|day|daily");
const OTHER_BALANCE: Words = Words("disponible|disponivel|available|retenido|bloqueado|promedio|total|parcial");
const TOTAL: Words = Words("total|totales|totals|totais|subtotal|suma|sumas|sum");
const WHOLE_DEBITS: Words = Words("cargo|cargos|debito|debitos|debits|egresos|saidas|salidas|money out|paid out");
const WHOLE_CREDITS: Words = Words("abono|abonos|credito|creditos|credits|ingresos|entradas|money in|paid in");
const KINDS_OF_ROW: Words = Words("compras|pagos|cheques");
const FILLERS: Words = Words(
    "au|du|am|vom|de|del|do|da|al|a|el|en|em|y|e|o|of|the|as|at|on|and|forward|periodo|period|mes|general|grand|geral|us|r|pesos|\
     money|paid|in",
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Opening,
    Closing,
    /// The balance on the day of the download, which may be after the last row.
    Current,
    /// The balance at this point of the table.
    Interim,
    OtherBalance,
    /// `is_whole` is false for what may be a part: `Total giros` leaves out the fees.
    Debits {
        is_whole: bool,
    },
    Credits {
        is_whole: bool,
    },
    Total {
        is_whole: bool,
    },
}

impl Label {
    pub fn is_balance(self) -> bool {
        !matches!(self, Self::Debits { .. } | Self::Credits { .. } | Self::Total { .. })
    }
}

/// The label, and whether the text is nothing else. `Balance transfer` and `Total Energies` are more than labels.
pub fn of(text: &str) -> Option<(Label, bool)> {
    let text = if text.eq_ignore_ascii_case("s a l d o") { "saldo" } else { text };
    // This runs on every description, so most must be turned away before they are folded.
    let starts = |word: &str, start: &str| word.get(..start.len()).is_some_and(|w| w.eq_ignore_ascii_case(start));
    let is_cue = |word: &str| CUES.iter().any(|start| starts(word, start));
    if text.len() > MAX_LABEL_BYTES || !text.split([' ', '_', '\u{a0}']).take(2).any(is_cue) {
        return None;
    }
    let folded = words::fold(text);
    let says = |words: Words| words.occur_in(&folded);
    let is_made_of = |sets: &[Words]| {
        let is_noise = |word| FILLERS.has(word) || words::has_digit(word) || amounts::currency_named(word).is_some();
        folded.split(' ').all(|word| sets.iter().any(|set| set.has(word)) || is_noise(word))
    };
    if says(BALANCE) {
        let is_pure = is_made_of(&[BALANCE, OPENING, CLOSING, CURRENT, DAILY, OTHER_BALANCE]);
        let kinds = [
            (OTHER_BALANCE, Label::OtherBalance),
            (DAILY, Label::Interim),
            (OPENING, Label::Opening),
            (CLOSING, Label::Closing),
            (CURRENT, Label::Current),
        ];
        let label = kinds.into_iter().find(|(words, _)| says(*words)).map_or(Label::Interim, |(_, label)| label);
        return Some((if is_pure { label } else { Label::OtherBalance }, is_pure));
    }
    let is_pure = is_made_of(&[TOTAL, DEBIT, CREDIT, DAILY, KINDS_OF_ROW]);
    let is_whole = is_pure && !says(DAILY) && !says(Words("subtotal|mes")) && !words::has_digit(&folded);
    let label = match (says(DEBIT), says(CREDIT) || says(WHOLE_CREDITS)) {
        (true, false) => Label::Debits { is_whole: is_whole && says(WHOLE_DEBITS) },
        (false, true) => Label::Credits { is_whole: is_whole && says(WHOLE_CREDITS) },
        _ => Label::Total { is_whole: is_whole && !says(KINDS_OF_ROW) },
    };
    says(TOTAL).then_some((label, is_pure))
}

/// `TOTAL` is also a chain of filling stations, `New Balance` a shop, and `Saldo` the rest of a bill.
pub fn may_be_a_movement(label: &str) -> bool {
    Words("total|suma|sum|saldo|s a l d o|balance|new balance").has(&words::fold(label))
}

/// Of a row that may not be a movement.
pub fn doubt(description: &str, why: &str) -> Refusal {
    let key: String = words::fold(description).chars().take(MAX_LABEL_BYTES).collect();
    let message = format!(
        "{} {why}; in the feed's config, set `rows: {{ \"{key}\": skip }}` if it is no movement, or \
         `rows: {{ \"{key}\": movement }}` if it is one",
        quote(description)
    );
    Refusal::new("AMBIGUOUS_ROW", message)
}

/// The folded text of a row that has only one.
pub fn title(row: GridRow<'_>) -> Option<String> {
    let mut filled = row.filled();
    let (_, cell) = filled.next().filter(|_| filled.next().is_none())?;
    (cell.text.len() <= MAX_LABEL_BYTES && !dates::is_date(cell.text)).then(|| words::fold(cell.text))
}

/// A title over rows that repeat movements or are not movements.
pub fn is_summary(title: &str) -> bool {
    Words(
        "resumen|resumo|summary|fee summary|saldos diarios|daily balance|daily balances|retenciones|\
         detalle de comisiones|proximos|lancamentos futuros|scheduled|upcoming",
    )
    .begin(title)
}

pub fn is_page_mark(title: &str) -> bool {
    Words("pagina|page|hoja|continua|continued|fin|fim|end").begin(title)
}

pub fn announces_pending(title: &str) -> bool {
    let is_only_pending = PENDING.has(title);
    is_only_pending || PENDING.occur_in(title) && announces_movements(title) && title.split(' ').count() <= 4
}

pub fn announces_movements(title: &str) -> bool {
    Words("movimientos|transacciones|transactions|compras|lancamentos|posted").occur_in(title)
}

#[cfg(test)]
mod tests {
    use super::{Label::*, *};

    #[test]
    fn labels_are_told_from_descriptions() {
        for (text, expected) in [
            ("SALDO ANTERIOR AL 28/02/2026", Some((Opening, true))),
            ("Balance carried forward", Some((Closing, true))),
            ("SALDO DO DIA", Some((Interim, true))),
            ("Saldo inicial línea de crédito", Some((OtherBalance, false))),
            ("Balance transfer", Some((OtherBalance, false))),
            ("Total Cargos (CLP)", Some((Debits { is_whole: true }, true))),
            ("Total depósitos", Some((Credits { is_whole: false }, true))),
            ("TOTAL", Some((Total { is_whole: true }, true))),
            ("Total Energies", Some((Total { is_whole: false }, false))),
            ("SUMUP * KIOSCO", None),
        ] {
            assert_eq!(of(text), expected, "{text}");
        }
    }
}
