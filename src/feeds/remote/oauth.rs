//! OAuth 2 access tokens, by client credentials or by a refresh token (RFC 6749).

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, TimeDelta, Utc};
use reqwest::{Method, Request};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::form_urlencoded;

use super::{Remote, set_header, trouble::Trouble};
use crate::{
    connectors::transport::{Oauth2, as_text},
    feeds::Feed,
    outbound::{Reach, parse_url},
    secrets::Secret,
};

const PURPOSE: &str = " token";
const MARGIN_SECONDS: i64 = 30;

#[derive(Serialize, Deserialize)]
struct Stored {
    /// Of the credentials that it was issued for.
    fingerprint: [u8; 32],
    access: Secret,
    expires_at: Option<DateTime<Utc>>,
    /// A server may replace the refresh token at each use.
    refresh: Option<Secret>,
    /// `None` in a token that was stored before grants were kept.
    grant: Option<Grant>,
}

/// What a line of refresh tokens belongs to. It outlives the client's secret.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Grant {
    /// Of the API and the client's id.
    client: [u8; 32],
    /// Of the refresh token that the feed was given. `None` for client credentials.
    first_token: Option<[u8; 32]>,
}

#[derive(Deserialize)]
struct Issued {
    access_token: Secret,
    expires_in: Option<Value>,
    refresh_token: Option<Secret>,
}

pub struct Tokens<'a> {
    feed: &'a Feed,
    declared: &'a Oauth2,
    fingerprint: [u8; 32],
    grant: Grant,
    stored: Option<Stored>,
}

impl<'a> Tokens<'a> {
    pub fn load(remote: &Remote<'_>, feed: &'a Feed, declared: &'a Oauth2) -> Result<Self> {
        let vault = &remote.gateway.vault;
        let fingerprint = vault.fingerprint(&serde_json::to_vec(&(remote.base.as_str(), &remote.credentials))?);
        let stored: Option<Stored> = feed.unseal(vault, PURPOSE, feed.sealed_token.as_deref())?;
        let given = remote.credentials.get("refreshToken");
        let client =
            vault.fingerprint(&serde_json::to_vec(&(remote.base.as_str(), remote.credentials.get("clientId")))?);
        let mut grant = Grant { client, first_token: given.map(|token| vault.fingerprint(token.0.as_bytes())) };
        let goes_on =
            |old: &Grant| old.client == client && grant.first_token.is_none_or(|it| old.first_token == Some(it));
        let stored =
            stored.filter(|stored| stored.fingerprint == fingerprint || stored.grant.as_ref().is_some_and(goes_on));
        grant = stored.as_ref().and_then(|stored| stored.grant).unwrap_or(grant);
        Ok(Self { feed, declared, fingerprint, grant, stored })
    }

    /// A new one if the stored one has expired, is of other credentials or `was_refused`.
    pub async fn access(&mut self, remote: &Remote<'_>, was_refused: bool) -> Result<Secret> {
        let is_good = |stored: &&Stored| {
            let is_current = stored.fingerprint == self.fingerprint && stored.grant.is_some();
            is_current && !was_refused && stored.expires_at.is_none_or(|at| at > Utc::now())
        };
        if let Some(stored) = self.stored.as_ref().filter(is_good) {
            return Ok(stored.access.clone());
        }
        let live = self
            .stored
            .as_ref()
            .and_then(|stored| stored.refresh.as_ref())
            .filter(|_| self.grant.first_token.is_some());
        let refresh = live.or(remote.credentials.get("refreshToken")).cloned();
        let issued = self.request(remote, refresh.as_ref()).await?;
        let lifetime = issued.expires_in.and_then(|seconds| as_text(&seconds).parse::<i32>().ok());
        let stored = self.stored.insert(Stored {
            fingerprint: self.fingerprint,
            access: issued.access_token,
            expires_at: lifetime.map(|seconds| Utc::now() + TimeDelta::seconds(i64::from(seconds) - MARGIN_SECONDS)),
            refresh: issued.refresh_token.or(refresh),
            grant: Some(self.grant),
        });
        // Whatever becomes of the job: the old refresh token may be dead already.
        let sealed = self.feed.seal(&remote.gateway.vault, PURPOSE, stored)?;
        sqlx::query("update feeds set sealed_token = $2 where id = $1")
            .bind(self.feed.id)
            .bind(sealed)
            .execute(remote.pool)
            .await?;
        Ok(stored.access.clone())
    }

    async fn request(&self, remote: &Remote<'_>, refresh: Option<&Secret>) -> Result<Issued> {
        let (id, secret) = (remote.credential("clientId")?, remote.credential("clientSecret")?);
        let mut form = match refresh {
            Some(token) => vec![("grant_type", "refresh_token"), ("refresh_token", &token.0)],
            None => vec![("grant_type", "client_credentials")],
        };
        form.extend(self.declared.scope.as_deref().map(|scope| ("scope", scope)));
        let whole = parse_url(&self.declared.token_url).ok();
        let below_base = || remote.url(self.declared.token_url.trim_start_matches('/').split('/'));
        let mut request = Request::new(Method::POST, whole.clone().unwrap_or_else(below_base));
        if self.declared.credentials_in_body {
            form.extend([("client_id", id), ("client_secret", secret)]);
        } else {
            let pair =
                [id, secret].map(|text| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>()).join(":");
            set_header(&mut request, "authorization", &format!("Basic {}", BASE64_STANDARD.encode(pair)))?;
        }
        set_header(&mut request, "content-type", "application/x-www-form-urlencoded")?;
        set_header(&mut request, "accept", "application/json")?;
        *request.body_mut() = Some(serde_urlencoded::to_string(form)?.into());
        let reply = if whole.is_some() {
            remote.send_as(request, Reach::Declared).await?
        } else {
            remote.send(request).await?
        };
        // The reply is not quoted, since it may hold a token.
        let refused = |_| {
            let message =
                format!("the API gave no access token (HTTP {}); renew the feed's credentials", reply.status.as_u16());
            Trouble::attention("INVALID_CREDENTIALS", message)
        };
        Ok(serde_json::from_slice(&reply.body).map_err(refused)?)
    }
}
