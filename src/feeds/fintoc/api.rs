//! Fintoc's `/v1` routes, and what their errors ask of us.

use anyhow::Result;
use reqwest::{Method, Request, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    feeds::remote::{Remote, next_link, set_header, trouble::Trouble},
    outbound::Reply,
    problem::invalid,
};

/// Without it, replies follow whichever version is pinned on the key's organization.
const VERSION: &str = "2026-02-01";
const PER_PAGE: &str = "300";
pub const RECONNECT: &str = "have its holder connect it again, and give the feed the new linkToken";

pub struct Api<'a>(pub Remote<'a>);

pub struct Page<T> {
    pub rows: Vec<T>,
    pub total: Option<usize>,
    pub has_next: bool,
}

impl Api<'_> {
    pub async fn link<T: DeserializeOwned>(&self) -> Result<T> {
        let found = self.find(&["links", self.0.credential("linkToken")?], &[]).await?;
        parse(
            &found
                .ok_or_else(|| Trouble::attention("INVALID_LINK", format!("Fintoc has no such link; {RECONNECT}")))?,
        )
    }

    pub async fn one<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>> {
        self.find(path, &[("link_token", self.0.credential("linkToken")?)]).await?.as_ref().map(parse).transpose()
    }

    /// We number the pages ourselves, so no URL in a reply is ever sent the key.
    pub async fn page<T: DeserializeOwned>(
        &self,
        path: &[&str],
        filters: &[(&str, &str)],
        number: u32,
    ) -> Result<Page<T>> {
        let paging =
            [("link_token", self.0.credential("linkToken")?), ("per_page", PER_PAGE), ("page", &number.to_string())];
        let reply = self.find(path, &[filters, &paging].concat()).await?;
        let reply = reply.ok_or_else(|| invalid("NO_SUCH_ACCOUNT", "the link no longer has this account"))?;
        let total = reply.headers.get("x-total-count").and_then(|count| count.to_str().ok()?.parse().ok());
        let rows: Vec<T> = parse(&reply)?;
        Ok(Page { has_next: next_link(&reply).is_some() && !rows.is_empty(), total, rows })
    }

    async fn find(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Option<Reply>> {
        let mut request = Request::new(Method::GET, self.0.url(["v1"].iter().chain(path).copied()));
        if !query.is_empty() {
            request.url_mut().query_pairs_mut().extend_pairs(query);
        }
        set_header(&mut request, "authorization", self.0.credential("secretKey")?)?;
        set_header(&mut request, "fintoc-version", VERSION)?;
        set_header(&mut request, "content-type", "application/json")?;
        let reply = self.0.send(request).await?;
        if reply.status.is_success() {
            return Ok(Some(reply));
        }
        let (body, told) = (serde_json::from_slice::<Value>(&reply.body).unwrap_or_default(), self.0.describe(&reply));
        let attention = |code, advice: &str| Err(Trouble::attention(code, format!("{advice} ({told})")).into());
        match (body["error"]["code"].as_str().unwrap_or_default(), reply.status) {
            ("unavailable_institution", _) => Err(Trouble::later(told).into()),
            ("invalid_link_token", _) => {
                attention("INVALID_LINK", &format!("Fintoc refused the link's token; {RECONNECT}"))
            }
            ("institution_credentials_invalid" | "locked_credentials", _) => {
                attention("LOGIN_REQUIRED", &format!("the bank refused the link's login; {RECONNECT}"))
            }
            (_, StatusCode::UNAUTHORIZED) => {
                attention("INVALID_CREDENTIALS", "Fintoc refused the key; give the feed a valid secretKey")
            }
            (_, StatusCode::PAYMENT_REQUIRED | StatusCode::FORBIDDEN) => attention(
                "ACCESS_DENIED",
                "Fintoc denies this key access; check the plan and the allowed addresses in its dashboard",
            ),
            (_, StatusCode::NOT_FOUND) => Ok(None),
            _ => Err(invalid("REQUEST_REFUSED", told)),
        }
    }
}

/// Only the place of a fault is told, since the reply may hold the token.
fn parse<T: DeserializeOwned>(reply: &Reply) -> Result<T> {
    let unreadable = |error: serde_json::Error| {
        Trouble::later(format!("Fintoc's reply cannot be read at column {}", error.column()))
    };
    Ok(serde_json::from_slice(&reply.body).map_err(unreadable)?)
}
