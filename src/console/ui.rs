//! The pieces that pages are made of. maud escapes every text that goes into them.

use std::fmt::Display;

use maud::{Markup, Render, html};
use rust_decimal::Decimal;
use uuid::Uuid;

use super::{
    form::{CSRF_FIELD, SEEN_FIELD},
    visit::{Visit, url_in},
};
use crate::{operations::Action, page::Page};

const MAX_EXCERPT_CHARS: usize = 200;

/// `columns` are parted by `|`, and a leading `>` aligns one to the right.
pub fn table(columns: &str, rows: Markup) -> Markup {
    html! {
        div.scroll tabindex="0" { table {
            thead { tr { @for column in columns.split('|') {
                th.number[column.starts_with('>')] scope="col" { (column.trim_start_matches('>')) }
            } } }
            tbody { (rows) }
        } }
    }
}

/// A table of one page of a list, or what to do about its being empty.
pub fn listing<T>(
    v: &Visit,
    page: &Page<T>,
    columns: &str,
    when_empty: impl Render,
    row: impl Fn(&T) -> Markup,
) -> Markup {
    html! {
        @if page.items.is_empty() { (empty(when_empty)) } @else { (table(columns, html! { @for item in &page.items { tr { (row(item)) } } })) }
        (pager(v, page))
    }
}

pub fn empty(advice: impl Render) -> Markup {
    html! { p.empty { (advice) } }
}

pub fn pager<T>(v: &Visit, page: &Page<T>) -> Markup {
    let at = |cursor| v.url(&v.section) + &v.query.clone().with("cursor", cursor).to_string();
    html! {
        p.pager {
            @if v.query.get("cursor").is_some() { a.button href=(at(None)) { (v.t("First page", "Primera página")) } }
            @if let Some(cursor) = &page.next_cursor { a.button rel="next" href=(at(Some(cursor))) { (v.t("Next page", "Página siguiente")) } }
        }
    }
}

/// How many a first page holds, with a `+` if there are more.
pub fn count<T>(page: &Page<T>) -> String {
    format!("{}{}", page.items.len(), if page.next_cursor.is_some() { "+" } else { "" })
}

pub fn badge(v: &Visit, stored: impl ToString) -> Markup {
    let (word, tone) = v.locale.word_and_tone(&stored.to_string());
    html! { span class={ "badge " (tone) } { (word) } }
}

pub fn money(v: &Visit, amount: Decimal, currency: impl Display) -> Markup {
    html! { span.money { (v.locale.money(amount, currency)) } }
}

pub fn excerpt(text: &str) -> String {
    text.char_indices().nth(MAX_EXCERPT_CHARS).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// The end of an id, since ids that are made together begin alike.
pub fn short(id: Uuid) -> String {
    id.simple().to_string()[24..].to_owned()
}

/// Where a list spans organizations, whose a row is.
pub fn owner(v: &Visit, organization: &str) -> Markup {
    html! { @if v.organization.is_none() { " " a.owner href=(url_in(organization, "")) { (organization) } } }
}

pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Markup)>) -> Markup {
    html! { dl.facts { @for (name, value) in facts { @if !value.0.is_empty() { div { dt { (name) } dd { (value) } } } } } }
}

pub fn text(value: Option<impl Display>) -> Markup {
    html! { @if let Some(value) = value { (value) } }
}

/// A message of ours or of a remote system, under the gist of its code.
pub fn trouble(v: &Visit, code: &str, message: &str) -> Markup {
    html! { p.notice.bad role="alert" { strong { (v.locale.gist(code)) } br; span lang="en" { (message) } } }
}

/// The page's content is fetched again every so many seconds while this is on it.
pub fn live(seconds: u8) -> Markup {
    html! { span hidden data-live=(seconds) {} }
}

pub fn token(v: &Visit) -> Markup {
    hidden(CSRF_FIELD, &v.csrf_token)
}

pub fn hidden(name: &str, value: impl Display) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// The state in which the page shows what a form would change.
pub fn seen(state: impl Display) -> Markup {
    hidden(SEEN_FIELD, state)
}

pub fn form(v: &Visit, url: String, content: Markup) -> Markup {
    html! { form method="post" action=(url) { (token(v)) (content) } }
}

/// A form, shown only to those whose role may send it.
pub fn action(v: &Visit, needed: Action, url: String, content: Markup) -> Markup {
    html! { @if v.may(needed) { (form(v, url, content)) } }
}

pub fn button(v: &Visit, needed: Action, path: String, label: &str) -> Markup {
    action(v, needed, v.url(path), html! { button { (label) } })
}

/// For what cannot be taken back: it asks first.
pub fn grave_button(v: &Visit, needed: Action, path: String, label: &str, question: &str) -> Markup {
    action(v, needed, v.url(path), html! { button.danger data-confirm=(question) { (label) } })
}

pub fn drop_zone(v: &Visit, needed: Action, path: String, label: &str, submit: &str) -> Markup {
    html! {
        @if v.may(needed) {
            form.drop method="post" action=(v.url(path)) enctype="multipart/form-data" data-one-file=(v.t("One file at a time", "Un archivo a la vez")) {
                (token(v))
                label { (label) input type="file" name="file" required; }
                button.primary { (submit) }
            }
        }
    }
}

/// Each option is its value and its label. The first, with no value, is `blank`.
pub fn options(
    blank: Option<&str>,
    options: impl IntoIterator<Item = (String, String)>,
    chosen: Option<&str>,
) -> Markup {
    html! {
        @if let Some(blank) = blank { option value="" { (blank) } }
        @for (value, label) in options { option value=(value) selected[chosen == Some(&value)] { (label) } }
    }
}

/// Stored words, each with its translation.
pub fn words<T: ToString>(v: &Visit, stored: &[T]) -> Vec<(String, String)> {
    stored.iter().map(|word| (word.to_string(), v.locale.word(word.to_string()))).collect()
}

pub fn names<T: ToString>(names: impl IntoIterator<Item = T>) -> impl Iterator<Item = (String, String)> {
    names.into_iter().map(|name| (name.to_string(), name.to_string()))
}

pub fn filters(v: &Visit, controls: Markup) -> Markup {
    html! { form.filters method="get" action=(v.url(&v.section)) { (controls) button { (v.t("Show", "Mostrar")) } } }
}

pub fn select_filter(
    v: &Visit,
    label: &str,
    name: &str,
    choices: impl IntoIterator<Item = (String, String)>,
) -> Markup {
    html! { label { (label) select name=(name) { (options(Some(v.t("any", "todos")), choices, v.query.get(name))) } } }
}

pub fn input_filter(v: &Visit, label: &str, name: &str, r#type: &str) -> Markup {
    html! { label { (label) input type=(r#type) name=(name) value=[v.query.get(name)]; } }
}
