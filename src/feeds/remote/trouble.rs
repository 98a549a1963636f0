//! What a failed call means for its job and its feed.

use std::time::Duration;

use anyhow::Result;
use sqlx::PgConnection;

use crate::{
    events::Publication,
    feeds::{Feed, events::NeedsAttention, failures},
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
            let mut events = Publication::default();
            mark(&mut tx, &NeedsAttention { feed: &feed.name, code, message: &message }, feed, &mut events).await?;
            events.publish(&mut tx, feed.cause(&attempt.origin)).await?;
            attempt.commit(tx, Outcome::Fail(message)).await
        }
    }
}

/// The event is raised when the trouble begins, and not again while it lasts.
async fn mark(
    connection: &mut PgConnection,
    trouble: &NeedsAttention<'_>,
    feed: &Feed,
    events: &mut Publication,
) -> Result<()> {
    let before = sqlx::query_scalar("select attention_code from feeds where id = $1 for no key update");
    let before: Option<String> = before.bind(feed.id).fetch_one(&mut *connection).await?;
    let mark = sqlx::query("update feeds set attention_code = $2, attention = $3 where id = $1");
    mark.bind(feed.id).bind(trouble.code).bind(trouble.message).execute(connection).await?;
    if before.as_deref() == Some(trouble.code) { Ok(()) } else { events.add(trouble) }
}

/// Its API has answered, so whatever kept it from being pulled is over. `lasting` is a trouble that does not stop a pull.
pub async fn mark_synced(
    connection: &mut PgConnection,
    feed: &Feed,
    lasting: Option<&NeedsAttention<'_>>,
    events: &mut Publication,
) -> Result<()> {
    let synced = sqlx::query("update feeds set last_sync_at = now(), last_pull_at = now() where id = $1");
    synced.bind(feed.id).execute(&mut *connection).await?;
    if let Some(trouble) = lasting {
        return mark(connection, trouble, feed, events).await;
    }
    let clear =
        sqlx::query("update feeds set attention_code = null, attention = null where id = $1 and attention_code <> $2");
    if clear.bind(feed.id).bind(failures::CODE).execute(&mut *connection).await?.rows_affected() > 0 {
        failures::mark(connection, feed, events).await?;
    }
    Ok(())
}
