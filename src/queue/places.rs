//! How many of a kind's places in one worker each organization has. Where there are several, none gets them all.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::access::OrganizationId;

pub(super) struct Places {
    /// All but a quarter. A single place cannot be shared.
    pub most_for_one: i32,
    taken: Mutex<HashMap<OrganizationId, i32>>,
}

impl Places {
    pub fn new(concurrency: u16) -> Self {
        let most_for_one = (concurrency - concurrency.div_ceil(4)).max(1).into();
        Self { most_for_one, taken: Mutex::default() }
    }

    fn all(&self) -> MutexGuard<'_, HashMap<OrganizationId, i32>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The organizations that have any, and how many.
    pub fn taken(&self) -> (Vec<OrganizationId>, Vec<i32>) {
        let mut taken = self.all();
        taken.retain(|_, count| *count > 0);
        taken.iter().map(|(organization, count)| (*organization, *count)).unzip()
    }

    pub fn enter(&self, organization: OrganizationId) {
        *self.all().entry(organization).or_default() += 1;
    }

    /// Answers whether the organization had so many that a claim may have passed over its jobs.
    pub fn leave(&self, organization: OrganizationId) -> bool {
        let mut taken = self.all();
        let count = taken.entry(organization).or_default();
        *count -= 1;
        2 * (*count + 1) > self.most_for_one
    }
}
