//! The busiest write: plain jobs that arrive one to a request, and share a commit.

use anyhow::Result;
use axum::http::StatusCode;
use sqlx::{Connection, PgConnection};

use super::write::{Answer, reply_of};
use crate::{
    access::idempotency::{self, IdempotentRequest},
    queue::{self, Enqueued, JobState, NewJob},
    secrets::Vault,
};

/// Its answer is known before it is stored: the job has no unique key, and needs no further check.
pub struct Request {
    pub job: NewJob,
    pub idempotency: Option<IdempotentRequest>,
    pub vault: Vault,
}

pub async fn enqueue(connection: &mut PgConnection, requests: &[Request]) -> Result<Vec<Result<Answer>>> {
    let reply =
        |request: &Request| reply_of(StatusCode::ACCEPTED, Enqueued { id: request.job.id, state: JobState::Waiting });
    let replies = requests.iter().map(reply).collect::<Result<Vec<_>>>()?;
    let keyed =
        requests.iter().zip(&replies).filter_map(|(request, reply)| Some((request.idempotency.as_ref()?, Some(reply))));
    let keyed: Vec<_> = keyed.collect();
    if keyed.is_empty() {
        queue::enqueue(connection, &requests.iter().map(|request| request.job.clone()).collect::<Vec<_>>()).await?;
        return Ok(replies.into_iter().map(Answer::First).map(Ok).collect());
    }
    let mut tx = connection.begin().await?;
    let mut earlier = idempotency::claim(&mut tx, &requests[0].vault, &keyed).await?.into_iter();
    let (mut jobs, mut answers) = (Vec::new(), Vec::new());
    for (request, reply) in requests.iter().zip(replies) {
        match request.idempotency.as_ref().and_then(|_| earlier.next()?) {
            Some(first) => answers.push(first.map(Answer::Replayed)),
            None => {
                jobs.push(request.job.clone());
                answers.push(Ok(Answer::First(reply)));
            }
        }
    }
    queue::enqueue(&mut tx, &jobs).await?;
    tx.commit().await?;
    Ok(answers)
}
