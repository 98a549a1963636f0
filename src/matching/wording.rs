//! Whether two descriptions name the same party.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Words that say how money moved, and not to whom. In order, to be searched.
#[rustfmt::skip]
const COMMON_WORDS: [&str; 46] = [
    "a", "abono", "al", "card", "cargo", "compra", "compras", "credit", "da", "de", "debit", "del", "deposito", "desde",
    "do", "el", "em", "en", "from", "giro", "internacional", "internet", "la", "las", "los", "nacional", "of", "pac",
    "pagamento", "pago", "para", "pat", "payment", "pix", "por", "pos", "purchase", "redcompra", "tef", "the", "to",
    "transf", "transfer", "transferencia", "traspaso", "web",
];
const MIN_CUT_WORD_CHARS: usize = 4;
const MAX_WORDS: usize = 16;

pub struct Wording {
    text: String,
    /// The other words, with a space between them.
    telling: String,
}

impl Wording {
    pub fn of(description: &str, counterparty: Option<&str>) -> Self {
        let spaced = [description, " ", counterparty.unwrap_or_default()].concat();
        let spaced = normalized(&spaced.replace([':', '*', '/', '-', ','], " "));
        let is_telling = |word: &&str| !matches!(*word, "" | "y") && COMMON_WORDS.binary_search(word).is_err();
        let telling: Vec<&str> = spaced.split(' ').filter(is_telling).take(MAX_WORDS).collect();
        Self { text: normalized(description), telling: telling.join(" ") }
    }

    pub fn telling(&self) -> &str {
        &self.telling
    }

    fn words(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.telling.split_terminator(' ')
    }

    /// The same text, but for letter case, accents and punctuation.
    pub fn is_written_as(&self, other: &Self) -> bool {
        self.text == other.text
    }

    pub fn is_like(&self, other: &Self) -> bool {
        !self.text.is_empty() && self.is_written_as(other) || self.names_the_same_party(other)
    }

    /// Every telling word of one is in the other, numbers aside. A first name or a trade in common is not enough.
    pub fn names_the_same_party(&self, other: &Self) -> bool {
        let is_within = |few: &Self, many: &Self| {
            let is_cut_end = |word: &str| {
                few.telling.rsplit_once(' ').is_some_and(|(_, last)| last == word)
                    && many.words().any(|whole| whole.starts_with(word))
            };
            let mut words = few.words().filter(|word| !word.starts_with(char::is_numeric)).peekable();
            words.peek().is_some() && words.all(|word| many.has(word) || is_cut_end(word))
        };
        is_within(self, other) || is_within(other, self)
    }

    pub fn shares_a_word_with(&self, other: &Self) -> bool {
        self.words().any(|word| other.has(word))
    }

    pub fn names_nobody(&self) -> bool {
        self.words().all(|word| word.starts_with(char::is_numeric))
    }

    fn has(&self, word: &str) -> bool {
        self.words().any(|own| is_same_word(word, own))
    }
}

/// Banks cut descriptions at a fixed width, in mid-word.
fn is_same_word(a: &str, b: &str) -> bool {
    a == b
        || a.len().min(b.len()) >= MIN_CUT_WORD_CHARS
            && (a.starts_with(b) || b.starts_with(a))
            && !a.starts_with(char::is_numeric)
}

pub fn normalized(text: &str) -> String {
    let mut output = String::new();
    push_normalized(&mut output, text);
    output
}

/// Lower case, with no accents or punctuation, and single spaces. Letters of any script stay.
pub fn push_normalized(output: &mut String, text: &str) {
    let start = output.len();
    let mut space_is_due = false;
    let mut push = |c: char| {
        let is_accent = ('\u{300}'..='\u{36f}').contains(&c);
        if c.is_whitespace() {
            space_is_due = output.len() > start;
        } else if !is_accent && (c.is_alphanumeric() || is_combining_mark(c)) {
            output.extend(std::mem::take(&mut space_is_due).then_some(' '));
            output.push(c);
        }
    };
    match text.is_ascii() {
        true => text.bytes().for_each(|byte| push(byte.to_ascii_lowercase().into())),
        false => text.to_lowercase().nfd().for_each(push),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_words_are_in_order() {
        assert!(COMMON_WORDS.is_sorted());
    }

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
