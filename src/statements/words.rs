//! Text as it is compared and as it is kept.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Lower-case words with no accents or punctuation: `N° Operación` becomes `n operacion`.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    let mut push = |c: char| {
        if c.is_alphanumeric() {
            folded.extend(c.to_lowercase());
        } else if !folded.is_empty() && !folded.ends_with(' ') {
            folded.push(' ');
        }
    };
    if text.is_ascii() {
        text.chars().for_each(&mut push);
    } else {
        text.nfkd().filter(|c| !is_combining_mark(*c)).for_each(&mut push);
    }
    folded.truncate(folded.trim_end().len());
    folded
}

/// The same text however it was saved: composed accents, single spaces, and nothing invisible.
pub fn clean(text: &str) -> Cow<'_, str> {
    let text = text.trim();
    let is_plain = |c: char| matches!(c, ' '..='~' | '\u{a1}'..='\u{ac}' | '\u{ae}'..='\u{2ff}');
    if text.chars().all(is_plain) && !text.contains("  ") {
        return Cow::Borrowed(text);
    }
    let visible: String = text.chars().filter(|c| !matches!(c, '\u{ad}' | '\u{200b}' | '\u{feff}')).nfc().collect();
    let words = visible.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    Cow::Owned(words.collect::<Vec<_>>().join(" "))
}

pub fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

/// Whether folded text begins with the whole words of a phrase.
pub fn begins_with(folded: &str, phrase: &str) -> bool {
    folded.strip_prefix(phrase).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
}

/// Folded words and phrases, separated by `|`, the best first.
#[derive(Clone, Copy)]
pub struct Words(pub &'static str);

impl Words {
    fn phrases(self) -> impl Iterator<Item = &'static str> {
        self.0.as_bytes().split(|byte| *byte == b'|').scan(0, move |start, phrase| {
            let from = std::mem::replace(start, *start + phrase.len() + 1);
            Some(&self.0[from..from + phrase.len()])
        })
    }

    pub fn has(self, folded: &str) -> bool {
        self.phrases().any(|phrase| phrase == folded)
    }

    pub fn begin(self, folded: &str) -> bool {
        self.phrases().any(|phrase| begins_with(folded, phrase))
    }

    pub fn occur_in(self, folded: &str) -> bool {
        self.rank_in(folded).is_some()
    }

    /// The position in this list of the first phrase that occurs in the text.
    pub fn rank_in(self, folded: &str) -> Option<usize> {
        let later_words = || (1..folded.len()).filter(|at| folded.as_bytes()[at - 1] == b' ');
        let mut initials = [false; 256];
        let starts = || std::iter::once(0).chain(later_words()).filter(|at| *at < folded.len());
        starts().for_each(|at| initials[usize::from(folded.as_bytes()[at])] = true);
        self.phrases().position(|phrase| {
            initials[usize::from(phrase.as_bytes()[0])] && starts().any(|at| begins_with(&folded[at..], phrase))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folding_drops_case_accents_and_punctuation() {
        for (text, folded) in
            [("N° Operación ", "n operacion"), ("Cargos （CLP）", "cargos clp"), ("POST_DATE", "post date"), ("$", "")]
        {
            assert_eq!(fold(text), folded);
        }
    }

    #[test]
    fn cleaning_gives_one_text_however_it_was_saved() {
        for text in ["Café Sur", " Cafe\u{301}\u{a0}Sur\0", "Café\r\nSur", "Café   Sur", "\u{feff}Café\tSur"] {
            assert_eq!(clean(text), "Café Sur");
        }
    }

    #[test]
    fn phrases_match_whole_words() {
        let words = Words("money out|cargo");
        assert_eq!(words.rank_in("monto cargo clp"), Some(1));
        assert_eq!(words.rank_in("encargo cargos"), None);
        assert!(words.begin("money out gbp") && !words.begin("money outside"));
    }
}
