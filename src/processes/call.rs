//! `process.call`: sends a service task's request to its destination, and gives the instance the answer.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::{Arc, OnceLock},
};

use anyhow::Result;
use reqwest::{
    Request,
    header::{ACCEPT, CONTENT_TYPE, HeaderValue},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::PgConnection;
use uuid::Uuid;

use super::{
    advance::{Mover, Push, Snapshot},
    destinations::Approved,
    model,
    timer::Waiting,
};
use crate::{
    access::OrganizationId,
    bpmn::{
        self, Value,
        engine::{self, Answer, Phase, Stimulus},
        model::Kind,
    },
    db::Batcher,
    declarations::{Span, check_nesting},
    feeds::Gateway,
    outbound::{CallError, Reach, Reply},
    queue::{Attempt, Job, NewJob, Origin, Outcome, Overrides, RetryOverrides},
    secrets::redact,
};

const MAX_REPLY_BYTES: usize = 1 << 20;
const MAX_CODE_CHARS: usize = 200;

#[derive(Serialize, Deserialize)]
pub struct Call(Waiting);

/// What a worker's calls share.
pub struct Caller {
    gateway: Gateway,
    orders: OnceLock<Batcher<(Waiting, Uuid), Option<Order>>>,
    mover: Mover,
}

/// A call that its instance still waits for.
struct Order {
    method: String,
    request: engine::Request,
    destination_name: String,
    destination: Option<Arc<Approved>>,
}

impl Caller {
    pub fn new(gateway: Gateway) -> Self {
        Self { gateway, orders: OnceLock::new(), mover: Mover::default() }
    }
}

impl Call {
    pub(super) fn job(waiting: Waiting, call: &bpmn::model::Call, origin: &Origin) -> Result<NewJob> {
        let retry = call.retries.map(|(attempts, wait)| RetryOverrides {
            attempts: Some(attempts),
            first: Some(Span(wait)),
            factor: Some(1.0),
            max: Some(Span(wait.mul_f64(1.25))),
        });
        let mut job =
            NewJob { overrides: Overrides { retry, ..Overrides::default() }, ..NewJob::of(&Self(waiting), origin)? };
        // A lane for each destination, so that a slow one cannot fill a worker.
        let place = Sha256::digest(format!("{} {}", origin.organization.0, call.destination));
        job.placement.lane = place.first_chunk().copied().map(Uuid::from_bytes);
        Ok(job)
    }

    fn request(&self, order: &Order, destination: &Approved, attempt: &Attempt) -> Result<Request> {
        let mut request = Request::new(order.method.parse()?, destination.url_of(&order.request.path)?);
        let (headers, json) = (request.headers_mut(), HeaderValue::from_static("application/json"));
        headers.extend(order.request.body.as_ref().map(|_| (CONTENT_TYPE, json.clone())));
        headers.insert(ACCEPT, json);
        headers.insert("idempotency-key", format!("{}-{}", self.0.instance, self.0.token).try_into()?);
        headers.insert("traceparent", attempt.origin.traceparent().try_into()?);
        *request.body_mut() = order.request.body.clone().map(Into::into);
        Ok(request)
    }
}

/// Read before every attempt, so that nothing is sent for a token that was withdrawn or to a destination that was.
async fn orders(connection: &mut PgConnection, calls: &[(Waiting, Uuid)]) -> Result<Vec<Option<Order>>> {
    let rows = sqlx::query_as::<_, (Uuid, OrganizationId, Uuid, String)>(
        "select id, organization_id, definition_id, snapshot from process_instances where id = any ($1)",
    );
    let mut instances = HashMap::new();
    let ids: Vec<Uuid> = calls.iter().map(|(waiting, _)| waiting.instance).collect();
    for (id, organization, definition, snapshot) in rows.bind(ids).fetch_all(&mut *connection).await? {
        instances
            .insert(id, (organization, model(&mut *connection, definition).await?, Snapshot::try_from(&*snapshot)?));
    }
    let (mut destinations, mut orders) = (HashMap::new(), Vec::new());
    for (Waiting { instance, element, token }, job) in calls {
        let awaited = instances.get(instance).filter(|(.., snapshot)| snapshot.jobs.get(token) == Some(job));
        let mut order = None;
        if let Some((organization, model, snapshot)) = awaited
            && let Some(Phase::Calling(request)) = snapshot.state.phase(*token)
            && let Some(Kind::Call(call)) = model.node(element).map(|node| &node.kind)
        {
            let destination = match destinations.entry((*organization, &call.destination)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    new.insert(Approved::find(&mut *connection, *organization, &call.destination).await?.map(Arc::new))
                }
            };
            let (method, destination_name) = (call.method.clone(), call.destination.clone());
            order =
                Some(Order { method, request: request.clone(), destination_name, destination: destination.clone() });
        }
        orders.push(order);
    }
    Ok(orders)
}

/// A server may echo what it was sent, and no secret may reach a variable.
fn body_of(reply: &Reply, secrets: &[String]) -> Result<Value, String> {
    if reply.is_cut {
        return Err(format!("the reply is larger than {} MiB", MAX_REPLY_BYTES >> 20));
    }
    let text = reply.text_without(secrets.iter().map(String::as_str));
    let text = text.trim_start_matches('\u{feff}').trim();
    check_nesting(text.as_bytes()).map_err(|cause| format!("the reply is refused: {cause}"))?;
    Ok(serde_json::from_str(text).unwrap_or_else(|_| Some(text).filter(|text| !text.is_empty()).into()))
}

/// The tokens of the URL are kept out of errors only, since in an answer such a text may be the id of something.
fn answer_of(reply: &Reply, secrets: &[String], url_tokens: &[String]) -> Result<Answer, Outcome> {
    let detail = || reply.complaint(secrets.iter().chain(url_tokens).map(String::as_str));
    match reply.status {
        status if status.is_success() => body_of(reply, secrets).map(Answer::Success).map_err(Outcome::Fail),
        _ if reply.is_transient() => Err(Outcome::Retry { error: detail(), not_before: reply.retry_after() }),
        status if status.is_client_error() => {
            let own = match body_of(reply, secrets) {
                Ok(Value::Map(members)) => members.get("code").map(Value::to_string),
                _ => None,
            };
            let own = own.filter(|code| (1..=MAX_CODE_CHARS).contains(&code.len()));
            Ok(Answer::Error { code: own.unwrap_or_else(|| format!("HTTP_{}", status.as_u16())), detail: detail() })
        }
        _ => Err(Outcome::Fail(detail())),
    }
}

impl Job for Call {
    const KIND: &str = "process.call";
    type Needs = Caller;

    async fn run(self, attempt: &Attempt, caller: &Caller) -> Result<Outcome> {
        let start = || Batcher::reading(attempt.pool(), |connection, calls| Box::pin(orders(connection, calls)));
        let Some(order) =
            caller.orders.get_or_init(start).ask(attempt.pool(), (self.0.clone(), attempt.job_id())).await?
        else {
            return Ok(Outcome::Cancel("the instance no longer waits for this call".into()));
        };
        let Some(destination) = &order.destination else {
            return Ok(Outcome::Fail(format!("the destination `{}` has no approved version", order.destination_name)));
        };
        let (credentials, secrets) = destination.authorization(&caller.gateway.vault)?;
        let mut request = self.request(&order, destination, attempt)?;
        request.headers_mut().extend(credentials);
        let (reach, patience) = (Reach::Of(&destination.organization), attempt.patience());
        let reply = match caller.gateway.outbound.call(request, reach, patience, MAX_REPLY_BYTES).await {
            Err(refusal @ CallError::Refused(_)) => return Ok(Outcome::Fail(refusal.to_string())),
            called => called?,
        };
        attempt.report(&serde_json::json!({ "status": reply.status.as_u16() }))?;
        match answer_of(&reply, &secrets, &redact::tokens_of(&destination.url_of("")?)) {
            Ok(answer) => {
                caller
                    .mover
                    .push(attempt.pool(), Push::new(self.0.instance, Stimulus::Answered(self.0.token, answer)))
                    .await?
            }
            Err(outcome) => return Ok(outcome),
        }
        Ok(Outcome::Done)
    }
}
