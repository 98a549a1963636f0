//! One request of someone who is signed in: who they are, where they are, and how to answer them.

use std::{fmt::Display, ops::Deref, sync::Arc};

use axum::{
    extract::FromRequestParts,
    http::request::Parts,
    response::{IntoResponse, Redirect},
};
use chrono::{DateTime, NaiveDate, Utc};
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    door::{NOTICE_COOKIE, set_cookie},
    form::{Fields, SEEN_FIELD},
    frame,
    locale::Locale,
};
use crate::{
    access::Organization,
    api::error::{ApiError, ApiResult},
    operations::{Action, Actor},
    page::PageRequest,
};

/// In a path, where an organization's name would be. No name begins like this.
pub const ALL: &str = "_";
const PAGE_ITEMS: u32 = 50;
const NOTICE_SECONDS: i32 = 30;

#[derive(Clone)]
pub struct Visit(pub Arc<Details>);

pub struct Details {
    pub actor: Actor,
    pub locale: Locale,
    /// `None` spans all.
    pub organization: Option<Organization>,
    /// The path after the organization.
    pub section: String,
    pub query: Fields,
    pub came_from: String,
    pub csrf_token: String,
    /// What the form that led here has to say.
    pub notice: Option<String>,
}

impl Deref for Visit {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> ApiResult<Self> {
        Ok(parts.extensions.get().cloned().ok_or_else(|| anyhow::anyhow!("a page is served without a session"))?)
    }
}

/// `format!`, in the visitor's language.
macro_rules! say {
    ($visit:expr, $english:literal, $spanish:literal $(, $argument:expr)* $(,)?) => {
        if $visit.locale.is_spanish { format!($spanish $(, $argument)*) } else { format!($english $(, $argument)*) }
    };
}
pub(super) use say;

impl Visit {
    pub fn user(&self) -> &str {
        self.actor.user()
    }

    pub fn may(&self, action: Action) -> bool {
        self.actor.may(action)
    }

    /// For a form's change, which is refused if its target is no longer as the page showed it.
    pub fn sender(&self, form: &Fields) -> Actor {
        self.actor.having_seen(form.get(SEEN_FIELD))
    }

    /// For what is about one organization.
    pub fn chosen(&self) -> ApiResult<&Organization> {
        let choose = || {
            Redirect::to(
                &self.url(format!("organizations{}", Fields::default().with("then", self.section.split('/').next()))),
            )
        };
        self.organization.as_ref().ok_or_else(|| ApiError::Early(choose().into_response().into()))
    }

    /// The actor, for a page that is about one organization.
    pub fn in_one(&self) -> ApiResult<&Actor> {
        self.chosen().map(|_| &self.actor)
    }

    pub fn paging(&self) -> PageRequest {
        PageRequest { cursor: self.query.get("cursor").map(str::to_owned), ..first_page() }
    }

    pub fn url(&self, path: impl Display) -> String {
        url_in(self.organization.as_ref().map_or(ALL, |organization| &organization.name), path)
    }

    pub fn t(&self, english: &'static str, spanish: &'static str) -> &'static str {
        self.locale.t(english, spanish)
    }

    pub fn date(&self, date: NaiveDate) -> Markup {
        html! { time datetime=(date) { (self.locale.date(date)) } }
    }

    /// In the organization's time zone.
    pub fn local(&self, at: DateTime<Utc>) -> DateTime<chrono_tz::Tz> {
        at.with_timezone(&self.organization.as_ref().map(|organization| organization.timezone).unwrap_or_default().0)
    }

    pub fn moment(&self, at: impl Into<Option<DateTime<Utc>>>) -> Markup {
        let Some(at) = at.into().map(|at| self.local(at)) else { return html! { "—" } };
        html! { time datetime=(at.to_rfc3339()) title=(at.timezone()) { (self.locale.date(at.date_naive())) " " (at.format("%H:%M:%S")) } }
    }

    pub fn page(&self, title: &str, content: Markup) -> ApiResult {
        Ok(frame::page(self, title, content).into_response())
    }

    /// Ends a form's request by leading to a page, with something to say there.
    pub fn lead_to(&self, url: &str, notice: impl AsRef<str>) -> ApiResult {
        let notice = utf8_percent_encode(notice.as_ref(), NON_ALPHANUMERIC).to_string();
        Ok(((!notice.is_empty()).then(|| set_cookie(NOTICE_COOKIE, &notice, NOTICE_SECONDS, false)), Redirect::to(url))
            .into_response())
    }

    pub fn back(&self, notice: impl AsRef<str>) -> ApiResult {
        self.lead_to(&self.came_from, notice)
    }
}

pub fn url_in(organization: &str, path: impl Display) -> String {
    format!("/console/{organization}/{path}").trim_end_matches('/').to_owned()
}

pub fn first_page() -> PageRequest {
    PageRequest { limit: Some(PAGE_ITEMS), cursor: None }
}
