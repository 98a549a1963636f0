//! A rule, and finding the first of many that matches. Pure.

use regex::{RegexBuilder, RegexSet, RegexSetBuilder};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use utoipa::ToSchema;

use crate::{db::text_enum, declarations::Fault, ledger::accounts::AccountName, money::Currency};

const MAX_RULES: usize = 1000;
const MAX_TEXT_CHARS: usize = 1000;
const MAX_PATTERN_BYTES: usize = 1 << 20;
const MAX_LIST_BYTES: usize = 16 << 20;

text_enum!(Direction { In = "in", Out = "out" });

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub r#match: Conditions,
    /// The category.
    #[schema(value_type = Option<String>, example = "expenses:groceries")]
    pub account: Option<AccountName>,
    pub counterparty: Option<String>,
}

/// All that are given must hold.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Conditions {
    /// A regular expression, found anywhere in the text, in any case and with any accents.
    pub description: Option<String>,
    /// The same.
    pub counterparty: Option<String>,
    /// Amounts are compared without their sign.
    pub amount: Option<Decimal>,
    #[serde(alias = "minAmount")]
    pub min_amount: Option<Decimal>,
    #[serde(alias = "maxAmount")]
    pub max_amount: Option<Decimal>,
    #[schema(value_type = Option<String>)]
    pub currency: Option<Currency>,
    pub direction: Option<Direction>,
    pub feed: Option<String>,
}

pub struct Subject<'a> {
    pub description: &'a str,
    pub counterparty: Option<&'a str>,
    pub amount: Decimal,
    pub currency: Currency,
    pub feed: &'a str,
}

pub struct RuleSet {
    pub rules: Vec<Rule>,
    descriptions: Patterns,
    counterparties: Patterns,
}

/// The patterns of all rules for one field, searched for in one pass.
struct Patterns {
    set: RegexSet,
    /// For each rule that has a pattern, its place in the set.
    places: Vec<Option<usize>>,
}

fn without_accents(text: &str) -> std::borrow::Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfd().filter(|&c| !is_combining_mark(c)).collect() }
}

impl Patterns {
    fn of<'a>(patterns: impl Iterator<Item = Option<&'a str>> + Clone, max_bytes: usize) -> Result<Self, regex::Error> {
        let mut next = 0..;
        let set = RegexSetBuilder::new(patterns.clone().flatten().map(without_accents))
            .case_insensitive(true)
            .size_limit(max_bytes)
            .dfa_size_limit(MAX_LIST_BYTES)
            .build()?;
        Ok(Self { set, places: patterns.map(|pattern| pattern.and_then(|_| next.next())).collect() })
    }

    fn admitting(&self, text: Option<&str>) -> impl Fn(usize) -> bool {
        let found = text.filter(|_| !self.set.is_empty()).map(|text| self.set.matches(&without_accents(text)));
        move |rule| self.places[rule].is_none_or(|place| found.as_ref().is_some_and(|found| found.matched(place)))
    }
}

impl RuleSet {
    /// Of lists that have each been checked.
    pub fn of(rules: Vec<Rule>) -> Result<Self, regex::Error> {
        Self::within(rules, usize::MAX)
    }

    fn within(rules: Vec<Rule>, max_bytes: usize) -> Result<Self, regex::Error> {
        let descriptions = Patterns::of(rules.iter().map(|rule| rule.r#match.description.as_deref()), max_bytes)?;
        let counterparties = Patterns::of(rules.iter().map(|rule| rule.r#match.counterparty.as_deref()), max_bytes)?;
        Ok(Self { rules, descriptions, counterparties })
    }

    /// The category of the first matching rule that sets one, and likewise the counterparty.
    pub fn apply(&self, subject: &Subject<'_>) -> (Option<&AccountName>, Option<&str>) {
        let (described, named) = (
            self.descriptions.admitting(Some(subject.description)),
            self.counterparties.admitting(subject.counterparty),
        );
        let (mut account, mut counterparty) = (None, None);
        for (index, rule) in self.rules.iter().enumerate() {
            if described(index) && named(index) && rule.r#match.admit(subject) {
                (account, counterparty) =
                    (account.or(rule.account.as_ref()), counterparty.or(rule.counterparty.as_deref()));
            }
        }
        (account, counterparty)
    }
}

impl Conditions {
    fn admit(&self, subject: &Subject<'_>) -> bool {
        let size = subject.amount.abs();
        self.amount.is_none_or(|amount| size == amount)
            && self.min_amount.is_none_or(|least| size >= least)
            && self.max_amount.is_none_or(|most| size <= most)
            && self.currency.is_none_or(|currency| currency == subject.currency)
            && self.direction.is_none_or(|direction| (direction == Direction::In) == subject.amount.is_sign_positive())
            && self.feed.as_ref().is_none_or(|feed| feed == subject.feed)
    }
}

impl Rule {
    fn check_values(&self) -> Result<(), Fault> {
        let Conditions { description, counterparty, amount, min_amount, max_amount, feed, .. } = &self.r#match;
        if self.account.is_none() && self.counterparty.is_none() {
            return Err(Fault::at("account", "a rule sets an `account`, a `counterparty` or both"));
        }
        let is_unfit = |text: &String| text.is_empty() || text.contains('\0') || text.chars().count() > MAX_TEXT_CHARS;
        if [description, counterparty, feed, &self.counterparty].into_iter().flatten().any(is_unfit) {
            return Err(Fault::at(
                "match",
                format!("a rule's texts have from 1 to {MAX_TEXT_CHARS} characters, and no NUL"),
            ));
        }
        if [amount, min_amount, max_amount].into_iter().flatten().any(Decimal::is_sign_negative) {
            return Err(Fault::at("match", "amounts have no sign; use `direction: out` for money out"));
        }
        Ok(())
    }

    fn check_patterns(&self) -> Result<(), Fault> {
        for (key, pattern) in [("description", &self.r#match.description), ("counterparty", &self.r#match.counterparty)]
        {
            let built = pattern
                .as_deref()
                .map(|pattern| RegexBuilder::new(&without_accents(pattern)).size_limit(MAX_PATTERN_BYTES).build());
            let cause =
                |error: regex::Error| error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
            built.transpose().map_err(|error| {
                Fault::at(key, format!("is not a regular expression: {}", cause(error))).within(&["match"])
            })?;
        }
        Ok(())
    }
}

pub fn check(rules: &[Rule]) -> Result<(), Fault> {
    if rules.len() > MAX_RULES {
        return Err(Fault::at("rules", format!("a list has up to {MAX_RULES} rules")));
    }
    let each = |check: fn(&Rule) -> Result<(), Fault>| {
        rules
            .iter()
            .enumerate()
            .try_for_each(|(index, rule)| check(rule).map_err(|fault| fault.within(&["rules", &index.to_string()])))
    };
    each(Rule::check_values)?;
    // Together is quick. One by one says which is wrong.
    if RuleSet::within(rules.into(), MAX_LIST_BYTES).is_err() {
        each(Rule::check_patterns)?;
        return Err(Fault::at("rules", "their patterns are too large together"));
    }
    Ok(())
}
