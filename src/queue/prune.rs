//! Forgetting old history. Failed jobs stay until someone retries or cancels them.

use std::{convert::Infallible, time::Duration};

use anyhow::Result;
use tokio::time::sleep;

use super::{Kind, Kinds, worker::Shared};
use crate::db;

const PRUNE_BATCH_JOBS: u64 = 5000;
const LONGEST_REST: Duration = Duration::from_secs(60);
const SHORTEST_REST: Duration = Duration::from_secs(1);

pub(super) async fn keep_pruning(shared: &Shared, kinds: &Kinds) -> Infallible {
    let shortest_retention = kinds.iter().map(|kind| kind.policy.retention).min().unwrap_or_default();
    loop {
        sleep(shortest_retention.clamp(SHORTEST_REST, LONGEST_REST)).await;
        for kind in kinds.iter() {
            if let Err(error) = prune(shared, kind).await {
                db::log_failure("prune jobs", &error);
            }
        }
    }
}

async fn prune(shared: &Shared, kind: &Kind) -> Result<()> {
    // Ids begin with their creation time, and a job that ended before the limit was created before it too.
    let statement = "
        with expiry as (select now() - make_interval(secs => $2) as at)
        delete from finished_jobs where id = any (array(
            select id from finished_jobs
            where kind = $1 and state <> 'failed' and ended_at < (select at from expiry)
              -- A cancelled run is resumed from its cancelled jobs.
              and (state = 'succeeded' or run_id is null or ended_at < now() - interval '30 days')
              and id < (select rpad(lpad(to_hex((extract(epoch from at) * 1000)::bigint), 12, '0'), 32, '0')::uuid from expiry)
            order by id limit $3 for update skip locked))";
    loop {
        let query = sqlx::query(statement).bind(&*kind.name).bind(kind.policy.retention.as_secs_f64());
        let pruned = query.bind(PRUNE_BATCH_JOBS as i64).persistent(false).execute(&shared.queue.pool).await?;
        if pruned.rows_affected() < PRUNE_BATCH_JOBS {
            return Ok(());
        }
    }
}
