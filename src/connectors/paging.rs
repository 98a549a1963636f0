//! How a polled API leads from page to page. A walk ends only where a reply shows that it is the last.

use serde::Deserialize;
use serde_json::{Value, json};

use super::transport::{at, follow};
use crate::declarations::Fault;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    pub by: By,
    pub parameter: Option<String>,
    /// Where the reply has the cursor or the next URL. With none, a link is that of the `Link` header.
    pub from: Option<String>,
    /// The first page's number, or the first record's.
    first: Option<u64>,
    /// Where the reply says whether there are more pages.
    has_more: Option<String>,
    /// The records on a full page, if the request does not say.
    size: Option<usize>,
    /// The API leaves out its cursor or link on the last page, even if that is full.
    #[serde(default)]
    ends_when_missing: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum By {
    Link,
    Page,
    Offset,
    Cursor,
    /// None is declared.
    #[default]
    #[serde(skip)]
    Nothing,
}

/// One reply of a walk.
pub struct Page<'a> {
    /// The URL, number or cursor that it was asked with. `None` for the first.
    pub place: Option<&'a Value>,
    pub body: &'a Value,
    pub records: usize,
    /// The `Link` header's `next`, which is null if the header has none.
    pub link: Option<Value>,
    /// The size that the request asks for, or that of an earlier page if that was smaller.
    pub full_size: Option<usize>,
    /// The path of the reply's place for the next sync, which leads to no page.
    pub bookmark: Option<&'a str>,
}

impl Paging {
    pub(super) fn check(&self) -> Result<(), Fault> {
        let (needs, may_have): (&[&str], &[&str]) = match self.by {
            By::Link | By::Nothing => (&[], &["from"]),
            By::Page | By::Offset => (&["parameter"], &["first"]),
            By::Cursor => (&["parameter", "from"], &[]),
        };
        for (key, is_given) in
            [("parameter", self.parameter.is_some()), ("from", self.from.is_some()), ("first", self.first.is_some())]
        {
            match (is_given, needs.contains(&key)) {
                (false, true) => return Err(Fault::at(key, "this way of paging needs it")),
                (true, false) if !may_have.contains(&key) => {
                    return Err(Fault::at(key, "is not for this way of paging"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// What the first page is asked with, if anything.
    pub fn start(&self) -> Option<Value> {
        match self.by {
            By::Page => Some(self.first.unwrap_or(1).into()),
            By::Offset => Some(self.first.unwrap_or(0).into()),
            _ => None,
        }
    }

    /// The next page's place, or `None` after the last. An error says why records may be left unread.
    pub fn after(&self, page: &Page<'_>) -> Result<Option<Value>, String> {
        let has_more = match &self.has_more {
            Some(path) if page.records > 0 => Some(
                at(page.body, path)
                    .and_then(Value::as_bool)
                    .ok_or_else(|| format!("the reply has no true or false at `{path}`"))?,
            ),
            path => path.as_ref().and_then(|path| at(page.body, path)?.as_bool()),
        };
        let number = || page.place.cloned().or(self.start()).and_then(|place| place.as_u64()).unwrap_or(0);
        let next = match (self.by, &self.from) {
            (By::Page, _) => (page.records > 0 || has_more == Some(true)).then(|| number().saturating_add(1).into()),
            (By::Offset, _) => (page.records > 0).then(|| number().saturating_add(page.records as u64).into()),
            (_, Some(path)) => follow(page.body, path).cloned(),
            (_, None) => page.link.clone().filter(|link| self.by == By::Link || link.is_null()),
        };
        let is_stated_end = next.as_ref().is_some_and(is_nothing);
        match (has_more, next.filter(|next| !is_stated_end && Some(next) != page.place)) {
            (Some(false), _) => Ok(None),
            (_, Some(next)) => Ok(Some(next)),
            (Some(true), None) => Err(format!("the reply says that there is more, but {}", self.lack())),
            (None, None) => {
                let looks_last = is_stated_end || page.records == 0 || self.ends_when_missing;
                let sign = self.says_more(page).or_else(|| self.sign_of_more(page).filter(|_| !looks_last));
                sign.map_or(Ok(None), |sign| Err(format!("{sign}, but {}", self.lack())))
            }
        }
    }

    fn lack(&self) -> String {
        match (self.by, &self.from) {
            (_, Some(path)) => format!("there is no new value at `{path}`"),
            (By::Link, None) => "it has no `Link` header".into(),
            (By::Nothing, None) => "no paging is declared".into(),
            _ => "it has no records".into(),
        }
    }

    /// What counts even in a reply that looks like the last: a flag, a total that is not reached, or an error.
    fn says_more(&self, page: &Page<'_>) -> Option<String> {
        let is_flag = |name: &str, value: &Value| {
            matches!(name, "hasmore" | "more" | "hasnext" | "hasnextpage") && *value == true
        };
        // Only a walk of one page is known to have read no more than this.
        let is_total = |name: &str, value: &Value| {
            let is_a_count =
                matches!(name, "total" | "count" | "totalcount" | "totalitems" | "totalresults" | "totalrecords");
            is_a_count
                && !self.ends_when_missing
                && page.place.is_none()
                && page.records > 0
                && value.as_u64().is_some_and(|total| total > page.records as u64)
        };
        let is_error = |name: &str, value: &Value| {
            let is_empty = is_nothing(value) || *value == 0 || *value == json!([]) || *value == json!({});
            matches!(name, "error" | "errors") && page.records == 0 && !is_empty
        };
        let more = find(page.body, "", &|_, name, value| is_flag(name, value) || is_total(name, value));
        let error = || find(page.body, "", &|_, name, value| is_error(name, value));
        more.map(|path| format!("the reply's `{path}` shows that there is more"))
            .or_else(|| error().map(|path| format!("the reply has an error at `{path}`")))
    }

    /// For a reply with no way on.
    fn sign_of_more(&self, page: &Page<'_>) -> Option<String> {
        let is_repeated = self.from.as_ref().is_some_and(|path| at(page.body, path).is_some());
        let is_into_an_array = |path: &String| path.split('.').any(|key| key.parse::<isize>().is_ok());
        let is_full = match self.size.or(page.full_size) {
            Some(size) => page.records >= size,
            // The sizes that APIs choose by themselves are round.
            None => self.by != By::Nothing && page.records >= 10 && page.records.is_multiple_of(5),
        };
        if is_full {
            return Some(format!("the page of {} records may be full", page.records));
        }
        if self.from.as_ref().is_some_and(is_into_an_array) && !is_repeated {
            return Some("the page has records".into());
        }
        let speaks_of_a_next = |path: &str, name: &str, value: &Value| {
            // Later pages may only repeat the cursor that they were asked with.
            let is_first = page.place.is_none() && self.by == By::Cursor;
            let is_cursor = is_first && ["cursor", "token", "continuation"].iter().any(|word| name.contains(word));
            let speaks = name.starts_with("next") || name.ends_with("more") || name.ends_with("nextpage") || is_cursor;
            let has_value =
                !is_nothing(value) && *value != 0 && !value.is_array() && (!value.is_object() || !is_cursor);
            speaks && has_value && !name.contains("sync") && page.bookmark != Some(path)
        };
        let hint = page.link.as_ref().map(|_| "Link".into()).or_else(|| find(page.body, "", &speaks_of_a_next));
        hint.filter(|_| !is_repeated).map(|path| format!("the reply's `{path}` leads on"))
    }
}

fn is_nothing(value: &Value) -> bool {
    value.is_null() || *value == "" || *value == false
}

/// The path of a member, outside the records, that fits by its path, its name in plain letters and its value.
fn find(value: &Value, above: &str, fits: &dyn Fn(&str, &str, &Value) -> bool) -> Option<String> {
    value.as_object()?.iter().find_map(|(key, value)| {
        let path = format!("{above}{key}");
        if fits(&path, &letters(key), value) { Some(path) } else { find(value, &format!("{path}."), fits) }
    })
}

fn letters(name: &str) -> String {
    name.to_lowercase().chars().filter(char::is_ascii_alphabetic).collect()
}

/// Whether a parameter of a request is the size of its pages.
pub fn names_a_size(parameter: &str) -> bool {
    let name = letters(parameter);
    ["limit", "size", "perpage", "count", "maxresults", "top", "take"]
        .iter()
        .any(|word| name == *word || name == format!("page{word}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_ends_only_where_the_reply_shows_the_last_page() {
        const CURSOR: &str = "{ by: cursor, parameter: after, from: meta.next }";
        const LAST_ID: &str = "{ by: cursor, parameter: after, from: data.-1.id, has_more: more }";
        for (paging, body, records, size, expected) in [
            (CURSOR, json!({ "meta": { "next": "b" } }), 3, Some(3), "b"),
            (CURSOR, json!({ "meta": { "next": null } }), 3, Some(3), "end"),
            (CURSOR, json!({ "meta": null }), 3, Some(3), "end"),
            (CURSOR, json!({ "meta": {} }), 2, Some(3), "end"),
            (CURSOR, json!({ "meta": {} }), 0, None, "end"),
            (CURSOR, json!({ "object": "list" }), 7, None, "end"),
            (CURSOR, json!({ "meta": {} }), 3, Some(3), "fails"),
            (CURSOR, json!({}), 100, None, "fails"),
            (CURSOR, json!({ "meta": { "next_cursor": "b" } }), 2, Some(3), "fails"),
            (CURSOR, json!({ "has_more": true }), 2, Some(3), "fails"),
            ("{ by: cursor, parameter: a, from: next, ends_when_missing: true }", json!({}), 3, Some(3), "end"),
            ("{ by: cursor, parameter: a, from: next, size: 50 }", json!({}), 20, None, "end"),
            ("{ by: cursor, parameter: a, from: data.-1.key }", json!({ "data": [{ "id": 1 }] }), 1, None, "fails"),
            (LAST_ID, json!({ "data": [{ "id": "a" }, { "id": "b" }], "more": true }), 2, None, "b"),
            (LAST_ID, json!({ "data": [{ "id": "a" }], "more": false }), 1, Some(1), "end"),
            (LAST_ID, json!({ "data": [{ "key": "a" }], "more": true }), 1, None, "fails"),
            (LAST_ID, json!({ "data": [{ "id": "a" }] }), 1, None, "fails"),
            ("{ by: offset, parameter: skip }", json!([]), 7, Some(9), "7"),
            ("{ by: offset, parameter: skip }", json!([]), 0, None, "end"),
            ("{ by: page, parameter: page, has_more: more }", json!({ "more": false }), 3, Some(3), "end"),
            ("{ by: link }", json!([]), 3, Some(3), "fails"),
            ("", json!([]), 3, Some(3), "fails"),
            ("", json!([]), 20, None, "end"),
            ("", json!({ "total": 7 }), 3, None, "fails"),
            ("", json!({ "total": 3 }), 3, None, "end"),
            (CURSOR, json!({ "meta": { "next": null, "hasMore": true } }), 3, None, "fails"),
            (CURSOR, json!({ "meta": { "continuation": "b" } }), 3, None, "fails"),
            (CURSOR, json!({ "errors": ["slow down"] }), 0, None, "fails"),
            (CURSOR, json!({ "errors": [] }), 0, None, "end"),
        ] {
            let declared: Paging =
                if paging.is_empty() { Paging::default() } else { serde_yaml::from_str(paging).unwrap() };
            let page = Page { place: None, body: &body, records, link: None, full_size: size, bookmark: None };
            let found =
                declared.after(&page).map(|next| next.as_ref().map_or("end".into(), super::super::transport::as_text));
            assert_eq!(found.as_deref().unwrap_or("fails"), expected, "{paging} {body}");
        }
    }
}
