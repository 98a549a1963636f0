//! Lanes: the jobs of one kind that go to one place, such as a webhook endpoint.
//!
//! Lanes take turns, no lane can fill a worker, and a lane can be held while its place is down.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use sqlx::{PgConnection, PgExecutor};
use uuid::Uuid;

use super::wake::{self, Signal};

/// How many of a lane's jobs a worker takes at once, until the lane has shown itself quick.
pub const NARROW: usize = 32;
/// A quick lane needs more, or it would idle while claims and completions travel.
const WIDE: usize = 2000;
const QUICK: Duration = Duration::from_millis(250);

struct Lane {
    taken: usize,
    width: usize,
}

impl Lane {
    /// A wide lane has work in hand, and can wait until a claim is worth its cost.
    fn room(&self) -> usize {
        let free = self.width.saturating_sub(self.taken);
        if free * 4 > self.width - NARROW { free } else { 0 }
    }
}

/// One kind's lanes in one worker.
#[derive(Default)]
pub(super) struct Lanes(Mutex<HashMap<Uuid, Lane>>);

impl Lanes {
    fn all(&self) -> MutexGuard<'_, HashMap<Uuid, Lane>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The lanes in use, and how many more jobs each may take. Any other may take [`NARROW`].
    pub fn room(&self) -> (Vec<Uuid>, Vec<i32>) {
        let mut lanes = self.all();
        lanes.retain(|_, lane| lane.taken > 0 || lane.width > NARROW);
        let room = lanes.iter().map(|(id, lane)| (*id, lane.room() as i32)).unzip();
        // What a lane has earned fades while it is idle.
        lanes.values_mut().filter(|lane| lane.taken == 0).for_each(|lane| lane.width = NARROW.max(lane.width / 2));
        room
    }

    pub fn enter(&self, id: Uuid) {
        self.all().entry(id).or_insert(Lane { taken: 0, width: NARROW }).taken += 1;
    }

    /// `took` is how long the job ran, if it succeeded. Answers whether the lane has room.
    pub fn leave(&self, id: Uuid, took: Option<Duration>) -> bool {
        self.all().get_mut(&id).is_some_and(|lane| {
            lane.taken -= 1;
            let width = if took.is_some_and(|took| took < QUICK) { lane.width + 1 } else { lane.width / 2 };
            lane.width = width.clamp(NARROW, WIDE);
            lane.room() > 0
        })
    }
}

/// Starts none of the lane's jobs for `first`, and then only one at a time, as a probe.
/// If the lane is held already and `again` is set, the pause doubles, up to `max`.
pub async fn hold(
    db: impl PgExecutor<'_>,
    kind: &str,
    lane: Uuid,
    [first, max]: [Duration; 2],
    again: bool,
) -> Result<()> {
    sqlx::query(
        "insert into held_lanes as held select $1, $2, pause, now() + pause from make_interval(secs => least($3, $4)) as pause
         on conflict (kind, lane) do update
         set pause = least(held.pause * 2, make_interval(secs => $4)), until = now() + least(held.pause * 2, make_interval(secs => $4))
         where $5",
    )
    .bind(kind)
    .bind(lane)
    .bind(first.as_secs_f64())
    .bind(max.as_secs_f64())
    .bind(again)
    .execute(db)
    .await?;
    Ok(())
}

pub async fn release(connection: &mut PgConnection, kind: &str, lane: Uuid) -> Result<()> {
    sqlx::query("delete from held_lanes where kind = $1 and lane = $2")
        .bind(kind)
        .bind(lane)
        .execute(&mut *connection)
        .await?;
    wake::send(connection, &[Signal::Queued(kind)]).await
}
