//! Who is calling, and for which organization. A handler's first argument says the least role that it takes.

use std::ops::Deref;

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, header::AUTHORIZATION, request::Parts},
};
use uuid::Uuid;

use super::{
    Api,
    error::{ApiError, ApiResult},
    trace::TraceId,
};
use crate::{
    access::{
        OrganizationId,
        keys::{self, ApiKey, Presented, Role},
        organizations,
    },
    feeds::{self, Authority, Feed},
    page::PageRequest,
    queue::Origin,
};

pub const ORGANIZATION_HEADER: &str = "Habilitalo-Organization";

pub type Viewer = AtLeast<{ Role::Viewer as u8 }>;
pub type Member = AtLeast<{ Role::Member as u8 }>;
pub type Admin = AtLeast<{ Role::Admin as u8 }>;
pub type Service = AtLeast<{ Role::Service as u8 }>;
pub type Operator = AtLeast<{ Role::Operator as u8 }>;

pub struct AtLeast<const ROLE: u8>(Caller);

#[derive(Clone)]
pub struct Caller {
    pub api: Api,
    pub key: ApiKey,
    /// The key's own organization, or the one that it chose. `None` spans all.
    pub scope: Option<OrganizationId>,
    trace_id: Uuid,
}

impl<const ROLE: u8> Deref for AtLeast<ROLE> {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.0
    }
}

impl<const ROLE: u8> FromRequestParts<Api> for AtLeast<ROLE> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> ApiResult<Self> {
        // The console has put one there, from its session.
        let caller = match parts.extensions.get::<Caller>() {
            Some(caller) => caller.clone(),
            None => {
                let key = bearer(parts).ok_or_else(|| unauthorized("send a key, as `Authorization: Bearer KEY`"))?;
                let chosen = parts
                    .headers
                    .get(ORGANIZATION_HEADER)
                    .map(|name| String::from_utf8_lossy(name.as_bytes()).into_owned());
                Caller::identify(api, parts, Presented { sha256: keys::digest(key), organization: chosen }).await?
            }
        };
        Self::of(caller)
    }
}

impl<const ROLE: u8> AtLeast<ROLE> {
    pub fn of(caller: Caller) -> ApiResult<Self> {
        let refusal = || {
            ApiError::new(StatusCode::FORBIDDEN, "FORBIDDEN", format!("the role {} may not do this", caller.key.role))
        };
        if (caller.key.role as u8) < ROLE { Err(refusal()) } else { Ok(Self(caller)) }
    }
}

fn unauthorized(detail: &str) -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, "UNAUTHORIZED", detail)
}

fn bearer(parts: &Parts) -> Option<&str> {
    let (scheme, key) = parts.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}

impl Caller {
    pub async fn identify(api: &Api, parts: &Parts, presented: Presented) -> ApiResult<Self> {
        let chosen = presented.organization.clone();
        let found = api.0.keys.ask(presented).await?;
        let (key, chosen_id) =
            found.ok_or_else(|| unauthorized("the key is unknown or revoked, or its organization is suspended"))?;
        let within_reach = chosen_id.filter(|&id| key.organization_id.is_none_or(|own| own == id));
        let scope = match chosen {
            Some(name) => Some(within_reach.ok_or_else(|| organizations::missing(&name))?),
            None => key.organization_id,
        };
        let trace_id = parts.extensions.get().map_or_else(Uuid::new_v4, |&TraceId(id)| id);
        Ok(Self { api: api.clone(), key, scope, trace_id })
    }

    pub fn authority(&self) -> Authority {
        if self.key.organization_id.is_some() { Authority::Admin } else { Authority::Service }
    }

    pub fn pool(&self) -> &sqlx::PgPool {
        self.api.pool()
    }

    /// For what is done in one organization. As on the command line, it need not be named where there is only one.
    pub async fn organization(&self) -> ApiResult<OrganizationId> {
        if let Some(organization) = self.scope {
            return Ok(organization);
        }
        match &organizations::list(self.pool(), None, &PageRequest { limit: Some(2), cursor: None }).await?.items[..] {
            [only] => Ok(only.id),
            _ => Err(ApiError::malformed(
                "ORGANIZATION_REQUIRED",
                format!("name the organization in the header {ORGANIZATION_HEADER}"),
            )),
        }
    }

    pub fn origin_in(&self, organization: OrganizationId) -> Origin {
        Origin { organization, step: None, trace_id: self.trace_id, user: Some(self.key.user.clone()) }
    }

    pub async fn origin(&self) -> ApiResult<Origin> {
        Ok(self.origin_in(self.organization().await?))
    }

    pub async fn feed(&self, name: &str) -> ApiResult<Feed> {
        let organization = self.organization().await?;
        Ok(feeds::named(&mut *self.pool().acquire().await?, organization, name).await?)
    }
}
