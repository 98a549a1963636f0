//! Connections that have just finished a statement, kept at hand for the next.
//!
//! A pool tests each connection that it is given back, which costs as much as a short statement does.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use sqlx::{Postgres, pool::PoolConnection};
use tokio::time::sleep;

/// One that rests longer may be cut meanwhile, and goes back to its pool.
const WARM_FOR: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Warm(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// Each with when it was last used, the latest last.
    connections: Vec<(PoolConnection<Postgres>, Instant)>,
    is_watched: bool,
}

impl Warm {
    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self) -> Option<PoolConnection<Postgres>> {
        self.kept().connections.pop().map(|(connection, _)| connection)
    }

    pub fn keep(self: &Arc<Self>, connection: PoolConnection<Postgres>) {
        let mut kept = self.kept();
        kept.connections.push((connection, Instant::now()));
        if !kept.is_watched {
            kept.is_watched = true;
            tokio::spawn(self.clone().give_back_as_they_cool());
        }
    }

    async fn give_back_as_they_cool(self: Arc<Self>) {
        loop {
            sleep(WARM_FOR).await;
            let mut kept = self.kept();
            kept.connections.retain(|(_, since)| since.elapsed() < WARM_FOR);
            if kept.connections.is_empty() {
                kept.is_watched = false;
                return;
            }
        }
    }

    pub fn give_back_all(&self) {
        self.kept().connections.clear();
    }
}
