//! Whether two descriptions name the same party.

use crate::feeds::identity::normalized;

/// Words that say how money moved, and not to whom.
const COMMON_WORDS: &str = "a al de del desde el en la las los para por y da do em para of the to from \
    abono cargo compra compras deposito giro nacional internacional pac pat pago pos redcompra tef transf transferencia \
    traspaso internet web pagamento pix card debit credit payment purchase transfer";
const MIN_CUT_WORD_CHARS: usize = 4;
const MIN_CUT_TEXT_CHARS: usize = 12;
const MAX_WORDS: usize = 16;

pub struct Wording {
    text: String,
    telling: Vec<String>,
}

impl Wording {
    pub fn of(description: &str, counterparty: Option<&str>) -> Self {
        let spaced =
            format!("{description} {}", counterparty.unwrap_or_default()).replace([':', '*', '/', '-', ','], " ");
        let spaced = normalized(&spaced);
        let telling =
            spaced.split(' ').filter(|word| !word.is_empty() && !COMMON_WORDS.split(' ').any(|common| common == *word));
        Self { text: normalized(description), telling: telling.take(MAX_WORDS).map(str::to_owned).collect() }
    }

    /// The same text, or one with words added at its end.
    pub fn extends(&self, other: &Self) -> bool {
        let (short, long) =
            if self.text.len() < other.text.len() { (&self.text, &other.text) } else { (&other.text, &self.text) };
        short.len() >= MIN_CUT_TEXT_CHARS && long.strip_prefix(short.as_str()).is_some_and(|rest| rest.starts_with(' '))
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.names_the_same_party(other) || !self.text.is_empty() && self.text == other.text
    }

    /// Every telling word of one is in the other, numbers aside. A first name or a trade in common is not enough.
    pub fn names_the_same_party(&self, other: &Self) -> bool {
        let is_within = |few: &Self, many: &Self| {
            let is_cut_end = |word: &String| {
                few.telling[1..].last() == Some(word) && many.telling.iter().any(|whole| whole.starts_with(word))
            };
            let mut words = few.telling.iter().filter(|word| !word.starts_with(char::is_numeric)).peekable();
            words.peek().is_some() && words.all(|word| many.has(word) || is_cut_end(word))
        };
        is_within(self, other) || is_within(other, self)
    }

    pub fn shares_a_word_with(&self, other: &Self) -> bool {
        self.telling.iter().any(|word| other.has(word))
    }

    pub fn names_nobody(&self) -> bool {
        self.telling.iter().all(|word| word.starts_with(char::is_numeric))
    }

    fn has(&self, word: &str) -> bool {
        self.telling.iter().any(|own| is_same_word(word, own))
    }
}

/// Banks cut descriptions at a fixed width, in mid-word.
fn is_same_word(a: &str, b: &str) -> bool {
    a == b
        || a.len().min(b.len()) >= MIN_CUT_WORD_CHARS
            && (a.starts_with(b) || b.starts_with(a))
            && !a.starts_with(char::is_numeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn likeness() {
        for (a, b, alike) in [
            ("FERRETERIA DON ULPIANO COMPRAS", "Ferretería Don Ulpiano Maipú", true),
            ("COMPRA SUPERMERCADO EL CHUCAO AZUL", "PAGO:SUPERMERCADO EL CHU", true),
            ("UBER COMPRAS", "UBER *TRIP SANTIAGO", true),
            ("TRANSFERENCIA", "Transferencia", true),
            ("COPEC MAIPU", "SHELL MAIPU", false),
            ("TRANSF A PANADERIA SUR", "TRANSF A MOLINO NORTE", false),
            ("COMPRA NACIONAL", "COMPRA INTERNET", false),
            ("CHEQUE", "", false),
        ] {
            assert_eq!(Wording::of(a, None).is_like(&Wording::of(b, None)), alike, "{a} / {b}");
        }
    }
}
