//! Incoming webhooks. What one brings is committed before it is acknowledged.

use anyhow::{Result, ensure};
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    Gateway, Source, feed,
    fintoc::notice::{self, Audience},
    submit,
};
use crate::{
    connectors::{
        ReadOptions,
        credentials::Credentials,
        fintoc,
        signature::{Incoming, SECRET_FIELD, Verification},
    },
    db::Pool,
    queue::Origin,
};

/// The same for a wrong signature and for a feed that does not exist.
#[derive(Debug, thiserror::Error)]
#[error("the signature or token is missing or wrong")]
pub struct Unverified;

#[derive(Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    /// Null for a repeat, and for Fintoc's events.
    pub import_id: Option<Uuid>,
    pub syncs: usize,
}

fn verify(verification: &Verification, credentials: &Credentials, incoming: &Incoming<'_>) -> Result<()> {
    ensure!(credentials.get(SECRET_FIELD).is_some_and(|secret| verification.accepts(&secret.0, incoming)), Unverified);
    Ok(())
}

async fn from_fintoc(
    pool: &Pool,
    audience: Audience<'_>,
    credentials: &Credentials,
    incoming: &Incoming<'_>,
    trace_id: Uuid,
) -> Result<Receipt> {
    verify(&Verification::TimestampedHmac { header: "Fintoc-Signature".into() }, credentials, incoming)?;
    let mut tx = pool.begin().await?;
    let syncs = notice::take(&mut tx, audience, incoming.body, trace_id).await?;
    tx.commit().await?;
    Ok(Receipt { syncs, import_id: None })
}

pub async fn for_shared_key(
    pool: &Pool,
    gateway: &Gateway,
    name: &str,
    incoming: &Incoming<'_>,
    trace_id: Uuid,
) -> Result<Receipt> {
    let shared = gateway.connectors.shared(name, fintoc::ID).map_err(|_| Unverified)?;
    from_fintoc(pool, Audience::Sharing(name), &shared.values, incoming, trace_id).await
}

pub async fn for_feed(
    pool: &Pool,
    gateway: &Gateway,
    [organization, name]: [&str; 2],
    incoming: &Incoming<'_>,
    trace_id: Uuid,
) -> Result<Receipt> {
    let feed = feed::find_by_names(&pool.quick(), organization, name).await?.ok_or(Unverified)?;
    let pool = &pool.of(feed.organization_id);
    let (_, credentials) = gateway.credentials(&feed)?;
    if feed.connector == fintoc::ID {
        return from_fintoc(pool, Audience::Feed(feed.id), &credentials, incoming, trace_id).await;
    }
    let connector = gateway.connectors.get(&feed.connector).map_err(anyhow::Error::msg)?;
    verify(
        connector.transport().and_then(|declared| declared.verify.as_ref()).ok_or(Unverified)?,
        &credentials,
        incoming,
    )?;
    let (origin, source) =
        (Origin { trace_id, ..Origin::new(feed.organization_id) }, Source::new("webhook", incoming.body.into()));
    let mut tx = pool.begin().await?;
    let submitted =
        submit::unless_repeated(&mut tx, &origin, &feed, &source, ReadOptions::default(), submit::Repeat::OfAny)
            .await?;
    tx.commit().await?;
    Ok(Receipt { import_id: submitted.map(|submitted| submitted.import_id), syncs: 0 })
}
