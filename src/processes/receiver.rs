//! Signed requests from declared sources, each of which starts one instance.

use anyhow::{Result, ensure};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use sqlx::PgConnection;
use uuid::Uuid;

use super::{
    definitions,
    start::{NewInstance, Once, StartProcess, Started, start_one},
};
use crate::{
    access::OrganizationId,
    bpmn::{Value, engine::Entrance},
    connectors::Registry,
    connectors::signature::{self, Incoming, Verification},
    db::Pool,
    declarations::{Fault, check_nesting},
    events::webhooks::KNOWN_TYPES,
    feeds::{Gateway, receiver::Unverified},
    problem::{forbidden, invalid},
    queue::Origin,
    secrets::{Secret, Vault},
};

const SIGNATURE_HEADER: &str = "X-Finora-Signature";
const ID_HEADER: &str = "X-Finora-Webhook-Id";
const TYPE_HEADER: &str = "X-Finora-Event-Type";
const MAX_ID_BYTES: usize = 255;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    secret: Secret,
}

fn purpose(name: &str) -> String {
    format!("source {name}")
}

impl Source {
    pub fn check(&self) -> Result<(), Fault> {
        if self.secret.0.trim().is_empty() { Err(Fault::at("secret", "is empty")) } else { Ok(()) }
    }

    pub async fn declare(
        &self,
        connection: &mut PgConnection,
        vault: &Vault,
        organization: OrganizationId,
        name: &str,
    ) -> Result<()> {
        let insert = sqlx::query("insert into signed_sources values ($1, $2, $3)").bind(name).bind(organization);
        Ok(insert.bind(vault.seal(&purpose(name), self.secret.0.as_bytes())?).execute(connection).await.map(drop)?)
    }
}

pub async fn undeclare_all(connection: &mut PgConnection) -> Result<()> {
    Ok(sqlx::query("delete from signed_sources").execute(connection).await.map(drop)?)
}

async fn verify(pool: &Pool, vault: &Vault, source: &str, incoming: &Incoming<'_>) -> Result<OrganizationId> {
    let query = sqlx::query_as(
        "select organization_id, sealed_secret from signed_sources s join organizations o on o.id = organization_id
         where s.name = $1 and suspended_at is null",
    );
    let (organization, sealed): (_, Vec<u8>) = query.bind(source).fetch_optional(pool).await?.ok_or(Unverified)?;
    let secret = String::from_utf8(vault.open(&purpose(source), &sealed)?)?;
    ensure!(Verification::TimestampedHmac { header: SIGNATURE_HEADER.into() }.accepts(&secret, incoming), Unverified);
    Ok(organization)
}

pub(super) fn is_own_event(connectors: &Registry, message: &str) -> bool {
    KNOWN_TYPES.contains(&message)
        || connectors.manifests().any(|manifest| manifest.outbound.events.iter().any(|event| event == message))
}

pub async fn receive(
    pool: &Pool,
    gateway: &Gateway,
    [source, message]: [&str; 2],
    incoming: &Incoming<'_>,
    trace_id: Uuid,
) -> Result<Started> {
    let organization = verify(&pool.quick(), &gateway.vault, source, incoming).await?;
    ensure!(
        !is_own_event(&gateway.connectors, message),
        forbidden(
            "RESERVED_MESSAGE",
            format!("`{message}` is one of Habilitalo's own events, and no source may send it")
        )
    );
    let header = |name| incoming.headers.get(name).and_then(|value| value.to_str().ok());
    let webhook_id = header(ID_HEADER).filter(|id| (1..=MAX_ID_BYTES).contains(&id.len())).ok_or_else(|| {
        invalid(
            "INVALID_WEBHOOK_ID",
            format!("send {ID_HEADER}, of up to {MAX_ID_BYTES} characters and the same in every retry"),
        )
    })?;
    let malformed = |cause: String| invalid("MALFORMED_JSON", format!("the body is refused: {cause}"));
    check_nesting(incoming.body).map_err(malformed)?;
    let event: Value = serde_json::from_slice(incoming.body).map_err(|error| malformed(error.to_string()))?;
    let variables = [
        ("evento", event),
        ("eventType", header(TYPE_HEADER).unwrap_or(message).into()),
        ("webhookId", webhook_id.into()),
        ("source", source.into()),
    ];

    // Neither the id nor the message is signed, so what is signed must be new too.
    let (body_sha256, time) =
        (Sha256::digest(incoming.body), header(SIGNATURE_HEADER).and_then(signature::signed_time));
    let signed = format!("signed {source} {} {}", time.unwrap_or_default(), hex::encode(body_sha256));
    let mut tx = pool.of(organization).begin().await?;
    if let Some(first) = first_with_signature(&mut tx, organization, &signed).await? {
        return Ok(first);
    }
    let process = definitions::started_by(&mut *tx, organization, message).await?.unwrap_or_default();
    let request = StartProcess {
        process,
        variables: variables.map(|(name, value)| (name.to_owned(), value)).into(),
        business_key: None,
    };
    let once = Once { key: format!("webhook {source} {webhook_id}"), request_sha256: Some(body_sha256.into()) };
    let new = NewInstance::plain(request, Origin { trace_id, ..Origin::new(organization) }, Some(once));
    let started = start_one(&mut tx, NewInstance { entrance: Entrance::Message(message.to_owned()), ..new }).await?;
    // Another body under a used id is not remembered, or sending it so would shut its true delivery out.
    if started.repeats_same != Some(false) {
        let remember = sqlx::query("insert into process_starts values ($1, $2, $3)").bind(organization).bind(signed);
        remember.bind(started.id).execute(&mut *tx).await?;
    }
    tx.commit().await?;
    Ok(started)
}

/// A twin that is under way is waited for.
async fn first_with_signature(
    connection: &mut PgConnection,
    organization: OrganizationId,
    key: &str,
) -> Result<Option<Started>> {
    sqlx::query("select pg_advisory_xact_lock(hashtextextended($1, 0))").bind(key).execute(&mut *connection).await?;
    let query = sqlx::query_as(
        "select id, state from process_instances
         where id = (select instance_id from process_starts where organization_id = $1 and key = $2)",
    );
    let first = query.bind(organization).bind(key).fetch_optional(connection).await?;
    Ok(first.map(|(id, state)| Started { id, state, repeats_same: Some(true) }))
}
