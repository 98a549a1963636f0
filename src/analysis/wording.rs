//! What stays the same in a description from one month to the next.

use std::{collections::HashSet, sync::LazyLock};

use crate::matching::wording::normalized;

/// Whole, and cut to three letters.
static MONTHS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let names = "enero febrero marzo abril mayo junio julio agosto septiembre setiembre octubre noviembre diciembre \
                 january february march april may june july august september sept october november december \
                 janeiro fevereiro marco maio junho julho setembro outubro novembro dezembro";
    names.split(' ').flat_map(|name| [name, &name[..3]]).collect()
});

/// Without months and words that hold a digit, unless nothing else is left.
pub fn stable(description: &str) -> String {
    let words = description.split(|c: char| c.is_whitespace() || c.is_ascii_punctuation());
    let plain =
        normalized(&words.filter(|word| !word.contains(|c: char| c.is_ascii_digit())).collect::<Vec<_>>().join(" "));
    let kept = plain.split(' ').filter(|word| !MONTHS.contains(word)).collect::<Vec<_>>().join(" ");
    if kept.is_empty() { normalized(&description.replace(|c: char| c.is_ascii_digit(), "")) } else { kept }
}

#[cfg(test)]
mod tests {
    #[test]
    fn dates_and_numbers_go() {
        let stable = ["NETFLIX.COM 05/03 *A7K2", "Netflix com marzo 2026", "VTR123"].map(super::stable);
        assert_eq!(stable, ["netflix com", "netflix com", "vtr"]);
    }
}
