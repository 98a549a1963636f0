//! Lists are read a page at a time, each page starting after the last item of the one before.

use std::str::FromStr;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::problem::invalid;

const DEFAULT_PAGE_ITEMS: u32 = 100;
pub const MAX_PAGE_ITEMS: u32 = 1000;

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageRequest {
    /// How many items to return.
    #[param(minimum = 1, maximum = 1000, default = 100)]
    pub limit: Option<u32>,
    /// The `nextCursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}

impl PageRequest {
    /// The first of the largest pages.
    pub fn first() -> Self {
        Self { limit: Some(MAX_PAGE_ITEMS), cursor: None }
    }

    fn size(&self) -> u32 {
        self.limit.unwrap_or(DEFAULT_PAGE_ITEMS)
    }

    /// How many rows to ask for: one more than the page holds shows whether another page follows.
    pub fn rows(&self) -> Result<i64> {
        if !(1..=MAX_PAGE_ITEMS).contains(&self.size()) {
            return Err(invalid("INVALID_LIMIT", format!("limit must be from 1 to {MAX_PAGE_ITEMS}")));
        }
        Ok(i64::from(self.size()) + 1)
    }

    pub fn after<C: FromStr>(&self) -> Result<Option<C>> {
        let refused = |_| invalid("INVALID_CURSOR", "the cursor is not one that this list gave");
        self.cursor.as_deref().map(|cursor| cursor.parse().map_err(refused)).transpose()
    }

    pub fn page<T, C: ToString>(&self, mut items: Vec<T>, cursor_of: impl Fn(&T) -> C) -> Page<T> {
        let more = items.len() > self.size() as usize;
        items.truncate(self.size() as usize);
        let next_cursor = items.last().filter(|_| more).map(|last| cursor_of(last).to_string());
        Page { items, next_cursor }
    }
}

impl<T> Page<T> {
    /// A short list, whole.
    pub fn of(items: Vec<T>) -> Self {
        Self { items, next_cursor: None }
    }

    pub fn try_map<U>(self, change: impl FnMut(T) -> Result<U>) -> Result<Page<U>> {
        Ok(Page { items: self.items.into_iter().map(change).collect::<Result<_>>()?, next_cursor: self.next_cursor })
    }

    /// Moves the items into `all`, and answers how to ask for the next page.
    pub fn drain_into(self, all: &mut Vec<T>) -> Option<PageRequest> {
        all.extend(self.items);
        Some(PageRequest { cursor: Some(self.next_cursor?), ..PageRequest::first() })
    }
}
