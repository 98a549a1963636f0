//! What a failed call means for its job and its feed.

use std::time::Duration;

use anyhow::Result;
use sqlx::PgConnection;

use crate::{
    events::Publication,
    feeds::{Feed, events::NeedsAttention},
    queue::{Attempt, Outcome},
};

#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    #[error("{error}")]
    Later { error: String, not_before: Option<Duration> },
    #[error("the key's next turn is far off")]
    Queued(Duration),
    /// Only a person can mend it, and the message says how.
    #[error("{message}")]
    Attention { code: &'static str, message: String },
}

impl Trouble {
    pub fn attention(code: &'static str, message: impl Into<String>) -> Self {
        Self::Attention { code, message: message.into() }
    }

    pub fn later(error: impl Into<String>) -> Self {
        Self::Later { error: error.into(), not_before: None }
    }
}

/// The outcome of a job whose work ended like this.
pub async fn settle(attempt: &Attempt, feed: &Feed, ended: Result<Outcome>) -> Result<Outcome> {
    match ended.map_err(anyhow::Error::downcast) {
        Ok(outcome) => Ok(outcome),
        Err(Err(other)) => Err(other),
        Err(Ok(Trouble::Later { error, not_before })) => Ok(Outcome::Retry { error, not_before }),
        Err(Ok(Trouble::Queued(wait))) => Ok(Outcome::Snooze(wait)),
        Err(Ok(Trouble::Attention { code, message })) => {
            let mut tx = attempt.pool().begin().await?;
            let before = sqlx::query_scalar("select attention_code from feeds where id = $1 for no key update");
            let before: Option<String> = before.bind(feed.id).fetch_one(&mut *tx).await?;
            let mark = sqlx::query("update feeds set attention_code = $2, attention = $3 where id = $1");
            mark.bind(feed.id).bind(code).bind(&message).execute(&mut *tx).await?;
            if before.as_deref() != Some(code) {
                let event = NeedsAttention { feed: &feed.name, code, message: &message };
                Publication::of(&event)?.publish(&mut tx, feed.cause(&attempt.origin)).await?;
            }
            attempt.commit(tx, Outcome::Fail(message)).await
        }
    }
}

pub async fn mark_synced(connection: &mut PgConnection, feed: &Feed) -> Result<()> {
    let statement = "update feeds set last_sync_at = now(), last_pull_at = now(), attention_code = null, attention = null where id = $1";
    sqlx::query(statement).bind(feed.id).execute(connection).await?;
    Ok(())
}
