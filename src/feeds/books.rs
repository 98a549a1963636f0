//! An organization's books while a transaction changes them.

use anyhow::Result;
use chrono::NaiveDate;
use indexmap::IndexMap;
use sqlx::PgConnection;

use super::changes;
use crate::{
    events::{Cause, Publication},
    ledger::{Journal, accounts::Chart},
    queue::Origin,
};

/// Holds the journal's lock, and the events of what is done under it.
pub(super) struct Books<'a> {
    pub journal: Journal,
    pub origin: &'a Origin,
    /// For the cause that [`Books::publish_as`] is given.
    pub events: Publication,
    /// Of reclassifications, by feed and connector.
    pub updates: IndexMap<(String, String), Publication>,
    pub chart: Chart,
    changed_from: Option<NaiveDate>,
}

impl<'a> Books<'a> {
    pub async fn lock(connection: &mut PgConnection, origin: &'a Origin) -> Result<Self> {
        let (journal, chart) = (Journal::lock(connection, origin.organization).await?, Chart::of(origin.organization));
        Ok(Self {
            journal,
            origin,
            events: Publication::default(),
            updates: IndexMap::new(),
            chart,
            changed_from: None,
        })
    }

    /// Movements of these days must be analyzed again.
    pub fn touch(&mut self, days: impl IntoIterator<Item = NaiveDate>) {
        self.changed_from = days.into_iter().chain(self.changed_from).min();
    }

    pub async fn publish(self, connection: &mut PgConnection) -> Result<()> {
        let cause = Cause::of(self.origin);
        self.publish_as(connection, cause).await
    }

    pub async fn publish_as(self, connection: &mut PgConnection, cause: Cause<'_>) -> Result<()> {
        let (origin, has_changed) = (self.origin, self.changed_from.is_some());
        self.publish_part(connection, cause).await?;
        if has_changed { changes::queue_analysis(connection, origin).await } else { Ok(()) }
    }

    /// For a part of a larger change, whose last part queues the analysis.
    pub async fn publish_part(self, connection: &mut PgConnection, cause: Cause<'_>) -> Result<()> {
        self.events.publish(connection, cause).await?;
        for ((feed, connector), events) in self.updates {
            events.publish(connection, Cause { feed: Some(&feed), connector: Some(&connector), ..cause }).await?;
        }
        if let Some(since) = self.changed_from {
            changes::record(connection, self.origin, since).await?;
        }
        Ok(())
    }
}
