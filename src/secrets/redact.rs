//! What counts as a secret in things that people are shown: the tokens in a URL, and whatever the declarations took
//! from the environment.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use regex::{Captures, Regex};
use serde_json::{Value, value::RawValue};
use url::{Position, Url};

pub use super::spellings::without;
use crate::problem::invalid;

pub const HIDDEN: &str = "[secret]";
/// A shorter text turns up by chance, and hiding it there would garble what is no secret.
pub const MIN_SECRET_CHARS: usize = 6;
const MAX_WORD_CHARS: usize = 15;
const MAX_NUMBER_DIGITS: usize = 4;

static JSON_STRING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*""#).expect("it is valid"));
/// Without the punctuation of a sentence that it ends.
static URL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"[A-Za-z][A-Za-z0-9+]*://[^\s"<>\\]*[^\s"<>\\.,;:)'`]"#).expect("it is valid"));

/// Such as `hooks`, `v2`, `Orders` or `2026`.
fn is_word(text: &str) -> bool {
    let letters = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let rest = letters.strip_prefix(|c: char| c.is_ascii_uppercase()).unwrap_or(letters);
    let most_digits = if letters.is_empty() { MAX_NUMBER_DIGITS } else { 2 };
    rest.bytes().all(|byte| byte.is_ascii_lowercase())
        && letters.len() <= MAX_WORD_CHARS
        && text.len() - letters.len() <= most_digits
}

fn is_token(segment: &str) -> bool {
    segment.len() >= MIN_SECRET_CHARS && !segment.split(['-', '_', '.']).all(is_word)
}

/// The parts of a URL that a reply may echo and that must not be kept: its path's tokens and its query's values.
pub fn tokens_of(url: &Url) -> Vec<String> {
    let in_path = url.path().split('/').filter(|segment| is_token(segment)).map(str::to_owned);
    let in_query = url.query_pairs().map(|(name, value)| if value.is_empty() { name } else { value });
    let others = in_query.map(String::from).chain(url.password().map(str::to_owned));
    in_path.chain(others.filter(|value| value.len() >= MIN_SECRET_CHARS)).collect()
}

/// Those of each URL in a text.
pub fn tokens_in(text: &str) -> Vec<String> {
    URL.find_iter(text).flat_map(|found| Url::parse(found.as_str())).flat_map(|url| tokens_of(&url)).collect()
}

/// What was read with a secret hidden must not be stored in the secret's place.
pub fn refuse_hidden(field: &str, given: &str) -> Result<()> {
    let message = format!("{field}: `{HIDDEN}` stands for a part that is not shown; give its real value");
    ensure!(!given.contains(HIDDEN), invalid("INVALID_REQUEST", message));
    Ok(())
}

/// What to hide of a variable. One that is a whole URL may have its token anywhere in the path.
pub fn secrets_of(variable: &str) -> impl Iterator<Item = String> + use<> {
    let url = Url::parse(variable).ok().filter(Url::has_host);
    let path = url.map(|url| url.path().trim_matches('/').to_owned());
    path.into_iter().chain([variable.to_owned()]).filter(|secret| secret.len() >= MIN_SECRET_CHARS)
}

/// Knows the values that a project's declarations took from the environment.
#[derive(Clone, Default)]
pub struct Redactor(Arc<[String]>);

impl Redactor {
    pub fn new(variables: impl IntoIterator<Item = String>) -> Self {
        Self(variables.into_iter().flat_map(|variable| secrets_of(&variable)).collect())
    }

    /// One that also knows these.
    pub fn and(&self, variables: &[String]) -> Self {
        Self(self.0.iter().chain(variables).cloned().collect())
    }

    fn without_variables(&self, text: &str) -> String {
        without(text, self.0.iter().map(String::as_str))
    }

    pub fn text(&self, text: &str) -> String {
        let (mut shown, mut done) = (String::new(), 0);
        for found in URL.find_iter(text) {
            shown += &self.without_variables(&text[done..found.start()]);
            shown += &self.url(found.as_str());
            done = found.end();
        }
        shown + &self.without_variables(&text[done..])
    }

    /// It keeps its host, the words of its path and the names in its query.
    fn url(&self, text: &str) -> String {
        let Ok(url) = Url::parse(text) else { return self.without_variables(text) };
        let path = url.path().split('/').map(|segment| if is_token(segment) { HIDDEN } else { segment });
        let mut rest = path.collect::<Vec<_>>().join("/");
        for (nth, pair) in url.query().into_iter().flat_map(|query| query.split('&')).enumerate() {
            rest.push(if nth == 0 { '?' } else { '&' });
            rest += pair.find('=').map_or("", |at| &pair[..=at]);
            rest += HIDDEN;
        }
        rest += &url.fragment().map(|_| format!("#{HIDDEN}")).unwrap_or_default();
        let rest = self.without_variables(&rest);
        let is_plain = rest == url[Position::BeforePath..] && url.username().is_empty() && url.password().is_none();
        let host = &url[Position::BeforeHost..Position::BeforePath];
        if is_plain { text.to_owned() } else { format!("{}://{host}{rest}", url.scheme()) }
    }

    /// Every string of a JSON text. Its numbers keep their digits.
    pub fn json(&self, json: &str) -> String {
        let redacted = |quoted: &Captures<'_>| {
            let text = serde_json::from_str::<String>(&quoted[0]).ok();
            let changed = text.and_then(|text| Some(self.text(&text)).filter(|shown| *shown != text));
            changed.map_or_else(|| quoted[0].to_owned(), |shown| Value::from(shown).to_string())
        };
        JSON_STRING.replace_all(json, redacted).into_owned()
    }

    pub fn raw(&self, json: &RawValue) -> Result<Box<RawValue>> {
        Ok(RawValue::from_string(self.json(json.get()))?)
    }

    pub fn value(&self, value: &Value) -> Result<Value> {
        Ok(self.json(&value.to_string()).parse()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_keeps_its_words_and_loses_its_tokens() {
        let redactor = Redactor::new(["open-sesame", "api", "https://a.example/whole/url"].map(str::to_owned));
        for (url, shown) in [
            ("https://a.example", "https://a.example"),
            ("https://a.example/api/v2/customer-17/Orders.json", "https://a.example/api/v2/customer-17/Orders.json"),
            ("https://a.example/services/T0A1B2C3/x9YzQ2mN8pLk", "https://a.example/services/[secret]/[secret]"),
            ("https://a.example/h/0198c0de-7a11-7bbb-8ccc-0123456789ab", "https://a.example/h/[secret]"),
            ("http://a.example:81/h?token=x&bare#y", "http://a.example:81/h?token=[secret]&[secret]#[secret]"),
            ("postgres://me:pass@db.example/books", "postgres://db.example/books"),
            (
                "See https://a.example/a?t=x, (https://b.example/b).",
                "See https://a.example/a?t=[secret], (https://b.example/b).",
            ),
            ("https://a.example/[secret]?t=[secret]", "https://a.example/[secret]?t=[secret]"),
            ("https://a.example/whole/url", "https://a.example/[secret]"),
            ("https://me:pass@a.example/open-sesame/in", "https://a.example/[secret]/in"),
        ] {
            assert_eq!(redactor.text(url), shown);
        }
    }

    #[test]
    fn json_changes_only_in_its_secrets() {
        let json =
            r#"{"a":9007199254740993.10, "b\"":"Bearer open-sesame","c":["https:\/\/a.example\/?k=1","\u00f1"]}"#;
        assert_eq!(
            Redactor::new(["open-sesame".to_owned()]).json(json),
            r#"{"a":9007199254740993.10, "b\"":"Bearer [secret]","c":["https://a.example/?k=[secret]","\u00f1"]}"#
        );
    }
}
