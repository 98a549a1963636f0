//! Whether a file is for the feed's account and currency.

use super::{
    Options, amounts,
    refusal::{Refusal, quote, quote_all},
    words::{self, Words},
};
use crate::money::Currency;

/// The shortest ending by which a masked or local number is matched with a full one.
const MIN_SHARED_CHARS: usize = 4;
const MAX_ACCOUNTS: usize = 1000;

/// Whether two spellings name one account: `00-123-45` and `12345`, an IBAN and its number, `****2345`.
pub fn same(one: &str, other: &str) -> bool {
    let key = |number: &str| {
        let lower = number.to_lowercase();
        let shown = lower.rsplit('*').next().and_then(|rest| rest.rsplit("xx").next()).unwrap_or_default();
        shown.trim_start_matches('x').chars().filter(|c| c.is_alphanumeric()).collect::<String>()
    };
    let (one, other) = (key(one), key(other));
    let ends_with = |long: &str, short: &str| short.len() >= MIN_SHARED_CHARS && long.ends_with(short);
    let (bare_one, bare_other) = (one.trim_start_matches('0'), other.trim_start_matches('0'));
    bare_one == bare_other || ends_with(&one, &other) || ends_with(&other, &one)
}

/// The one to read of the accounts that a file states, which may repeat.
pub fn choose<'a>(stated: impl Iterator<Item = &'a str>, options: &Options<'_>) -> Result<Option<&'a str>, Refusal> {
    let mut accounts = Vec::new();
    for number in stated {
        if !accounts.contains(&number) {
            accounts.push(number);
        }
        if accounts.len() > MAX_ACCOUNTS {
            break;
        }
    }
    let wanted = options.settings.account_number.as_deref().or(options.known_account_number);
    let mut matching = accounts.clone();
    if let Some(wanted) = wanted {
        let is_listed = accounts.contains(&wanted);
        matching.retain(|number| if is_listed { *number == wanted } else { same(number, wanted) });
    }
    let listed = quote_all(accounts.iter().copied());
    match (matching.as_slice(), wanted) {
        ([only], _) => Ok(Some(only)),
        ([], Some(wanted)) if !accounts.is_empty() => Err(Refusal::new(
            "OTHER_ACCOUNT",
            format!(
                "the file is for account {listed}, and this feed is for {}; import it into that account's feed, or \
                 set `account_number` in the feed's config if the number has changed",
                quote(wanted)
            ),
        )),
        ([], _) => Ok(None),
        _ => Err(Refusal::new(
            "SEVERAL_ACCOUNTS",
            format!(
                "the file holds {} accounts ({listed}); give each a feed of its own, with its `account_number` in the config",
                accounts.len()
            ),
        )),
    }
}

pub fn other_currency(found: &str, feed: Currency) -> Refusal {
    Refusal::new("OTHER_CURRENCY", format!("the amounts are in {found}, and this feed is in {feed}"))
}

/// The currency that a heading such as `Cargos (US$)` or `Pesos chilenos` names.
pub fn currency_in(heading: &str) -> Option<Currency> {
    // Codes that are also ordinary words.
    const WORDS: Words = Words("all|top|try|cup|gel|mad|sos|mop|che");
    let lower = heading.to_lowercase();
    let symbols = lower.split([' ', '(', ')']).filter(|word| word.contains(['$', '€', '£']));
    let folded = words::fold(heading);
    symbols.chain(folded.split(' ').filter(|word| !WORDS.has(word))).find_map(amounts::currency_named)
}

/// What a cell of the currency column names, if that is not the feed's. It may be no ISO currency, such as `BTC`.
pub fn other_in_cell(text: &str, feed: Currency) -> Option<String> {
    const LOCAL: Words = Words("peso|pesos|real|sol|local|nac");
    let is_code = (3..=5).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphabetic());
    match currency_in(text).or_else(|| text.parse().ok()) {
        Some(found) => (found != feed).then(|| found.code().into()),
        None => (is_code && !LOCAL.has(&words::fold(text))).then(|| text.into()),
    }
}

/// Refuses a heading that names a currency other than the feed's.
pub fn check_heading(heading: &str, feed: Currency) -> Result<(), Refusal> {
    const PESOS: Words = Words("ARS|CLP|COP|CUP|DOP|MXN|PHP|UYU");
    let found = match currency_in(heading) {
        Some(found) if found != feed => found.code(),
        None if Words("pesos").occur_in(&words::fold(heading)) && !PESOS.has(feed.code()) => "pesos",
        _ => return Ok(()),
    };
    Err(file_in_other_currency(found, feed))
}

pub fn file_in_other_currency(found: &str, feed: Currency) -> Refusal {
    let mut refusal = other_currency(found, feed);
    refusal.message.push_str("; import the file into a feed of its own currency");
    refusal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_account_has_many_spellings() {
        for (one, other, expected) in [
            ("00-123-45678-90", "1234567890", true),
            ("NL71RABO0123456789", "123456789", true),
            ("XXXX XXXX 3438", "4111222233333438", true),
            ("****0012", "99990012", true),
            ("1234567890", "1234567891", false),
            ("9100", "100", false),
        ] {
            assert_eq!(same(one, other), expected, "{one} and {other}");
        }
    }

    #[test]
    fn headings_name_currencies() {
        for (heading, code) in [("Cargos (CLP)", Some("CLP")), ("Monto US$", Some("USD")), ("Monto ($)", None)] {
            assert_eq!(currency_in(heading).map(Currency::code), code, "{heading}");
        }
    }
}
