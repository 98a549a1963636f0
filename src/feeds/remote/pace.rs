//! One rate limit for each key, shared by all workers and feeds.

use std::time::Duration;

use anyhow::Result;

use crate::db::Pool;

/// A 429 halves the rate down to this, which is under every limit that Fintoc has published.
const SLOWEST_PER_SECOND: f64 = 4.0;
/// Turns that went unused for this long may be made up for.
const SLACK_SECONDS: f64 = 0.05;

pub struct Pace {
    pub key: [u8; 32],
    pub per_second: f64,
}

impl Pace {
    /// Takes the next turn, and answers how long it is until then.
    pub async fn reserve(&self, pool: &Pool) -> Result<Duration> {
        let wait: f64 = sqlx::query_scalar(
            "insert into paces as p values ($1, clock_timestamp())
             on conflict (key) do update set next_at = greatest(
                p.next_at + make_interval(secs => $2 * case when p.slow_until > clock_timestamp() then p.slowdown else 1 end),
                clock_timestamp() - make_interval(secs => $3))
             returning extract(epoch from next_at - clock_timestamp())::float8",
        )
        .bind(self.key)
        .bind(self.per_second.recip())
        .bind(SLACK_SECONDS)
        .fetch_one(pool)
        .await?;
        Ok(Duration::from_secs_f64(wait.max(0.0)))
    }

    /// After a 429: no call for `pause`, and half as many for the next five minutes.
    pub async fn slow_down(&self, pool: &Pool, pause: Duration) -> Result<()> {
        sqlx::query(
            "update paces set next_at = greatest(next_at, clock_timestamp() + make_interval(secs => $2)),
                slowdown = least($3, 2 * case when slow_until > clock_timestamp() then slowdown else 1 end),
                slow_until = clock_timestamp() + interval '5 minutes'
             where key = $1",
        )
        .bind(self.key)
        .bind(pause.as_secs_f64())
        .bind((self.per_second / SLOWEST_PER_SECOND).max(1.0))
        .execute(pool)
        .await?;
        Ok(())
    }
}
