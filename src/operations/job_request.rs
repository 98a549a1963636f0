//! Jobs asked for from outside.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::Actor;
use crate::{
    declarations::{Fault, Span},
    feeds,
    problem::invalid,
    queue::{NewJob, Origin},
};

const MAX_ARGS_BYTES: usize = 256 << 10;
const MAX_KEY_BYTES: usize = 255;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct JobRequest {
    #[schema(example = "noop")]
    pub kind: String,
    /// Up to 256 KiB. They can be read by anyone who can see the job.
    #[schema(value_type = Option<Object>)]
    pub args: Option<Box<RawValue>>,
    /// Not before this time.
    pub run_at: Option<DateTime<Utc>>,
    /// Not before this much has passed, such as `30s`.
    #[schema(value_type = Option<String>)]
    pub delay: Option<Span>,
    /// Within the organization, higher goes first. 0 by default.
    #[schema(minimum = -2147483648, maximum = 2147483647)]
    pub priority: Option<i32>,
    /// The organization's jobs that share a key run one at a time.
    pub key: Option<String>,
    /// While a job of this kind with this key is unfinished, that job is the answer and no other is added.
    pub unique_key: Option<String>,
}

impl JobRequest {
    pub(super) fn check(self, actor: &Actor, origin: &Origin) -> Result<NewJob> {
        let kind = actor.project().kinds.public(&self.kind).map_err(|message| invalid("UNKNOWN_KIND", message))?;
        actor.admit_to(&kind.name)?;
        let wrong = |key, message: &str| Fault::at(key, message).into_problem("INVALID_JOB");
        let args = self.args.as_deref().map_or("{}", RawValue::get);
        if args.len() > MAX_ARGS_BYTES {
            return Err(wrong("args", &format!("have up to {} KiB", MAX_ARGS_BYTES >> 10)));
        }
        let parsed = serde_json::from_str(args)
            .ok()
            .filter(Value::is_object)
            .ok_or_else(|| wrong("args", "must be an object"))?;
        let placement =
            kind.handler.accept(&parsed).map_err(|fault| fault.within(&["args"]).into_problem("INVALID_JOB"))?;
        for (name, key) in [("key", &self.key), ("uniqueKey", &self.unique_key)] {
            if key.as_ref().is_some_and(|key| key.len() > MAX_KEY_BYTES || key.contains('\0')) {
                return Err(wrong(name, &format!("has up to {MAX_KEY_BYTES} bytes, and no NUL")));
            }
        }
        let placement = placement.keyed(self.key).map_err(|fault| fault.into_problem("INVALID_JOB"))?;
        let run_at = match (self.run_at, self.delay) {
            (Some(_), Some(_)) => return Err(wrong("delay", "give either this or runAt")),
            (Some(at), _) if !(0..253_402_300_800).contains(&at.timestamp()) => {
                return Err(wrong("runAt", "is not between 1970 and 9999"));
            }
            (at, delay) => at.or(delay.map(|delay| Utc::now() + delay.0)),
        };
        let job = NewJob::named(&kind.name, args.into(), placement, origin);
        Ok(NewJob { run_at, priority: self.priority.unwrap_or(0), unique_key: self.unique_key, ..job })
    }
}

/// The part of the check that needs the database: a feed that a job names must be one that can be pulled.
pub(super) async fn check_feeds(connection: &mut PgConnection, jobs: &[NewJob]) -> Result<()> {
    let named = jobs.iter().filter_map(|job| Some((job.origin.organization, job.placement.feed.as_deref()?)));
    for (organization, feed) in named.collect::<BTreeSet<_>>() {
        feeds::named(connection, organization, feed).await?.pullable()?;
    }
    Ok(())
}
