//! Sharing something scarce, such as connections or memory, so that no one organization can take it all.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::Result;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Whom a share is counted against: an organization, by its number. The default is for what belongs to none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tenant(pub i64);

pub struct Shares {
    whole: Arc<Semaphore>,
    most_for_one: usize,
    tenants: Mutex<HashMap<Tenant, Arc<Semaphore>>>,
}

/// Given back when it is dropped.
#[derive(Debug)]
pub struct Share {
    _permits: [OwnedSemaphorePermit; 2],
}

impl Shares {
    pub fn new(whole: usize, most_for_one: usize) -> Self {
        Self { whole: Arc::new(Semaphore::new(whole)), most_for_one, tenants: Mutex::default() }
    }

    /// Waits until that much is free. More than a tenant may have counts as all that it may have.
    pub async fn take(&self, tenant: Tenant, amount: usize) -> Result<Share> {
        let amount = u32::try_from(amount.min(self.most_for_one))?;
        // Its own first, so that a tenant with too much waits in its own line and not ahead of the others.
        let own = self.of(tenant).acquire_many_owned(amount).await?;
        Ok(Share { _permits: [own, self.whole.clone().acquire_many_owned(amount).await?] })
    }

    fn of(&self, tenant: Tenant) -> Arc<Semaphore> {
        let mut tenants = self.tenants.lock().unwrap_or_else(PoisonError::into_inner);
        tenants.entry(tenant).or_insert_with(|| Arc::new(Semaphore::new(self.most_for_one))).clone()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_tenant_that_waits_holds_up_no_other() {
        let shares = Shares::new(4, 3);
        let greedy = shares.take(Tenant(1), 100).await.unwrap();
        let mut more = Box::pin(shares.take(Tenant(1), 1));
        assert!((&mut more).now_or_never().is_none());
        let _other = shares.take(Tenant(2), 1).now_or_never().unwrap();
        assert!(shares.take(Tenant(3), 1).now_or_never().is_none());
        drop(greedy);
        assert!(more.now_or_never().is_some());
    }
}
