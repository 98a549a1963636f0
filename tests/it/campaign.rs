//! A seeded campaign of faults under every kind of work, then a restore from a dump, then an audit.
//! `CAMPAIGN_FAULTS` and `CAMPAIGN_SEED` make a longer or another one. The seed fixes what is done, not its timing.

mod audit;
mod fleet;
mod remotes;
mod work;

use std::{cell::Cell, collections::BTreeMap};

use fleet::{Fault, Fleet};
use remotes::Remotes;
use work::Work;

use crate::support::until;

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |value| value.parse().unwrap())
}

#[tokio::test]
async fn nothing_is_lost_or_doubled_through_faults_and_a_restore() {
    let (count, seed) = (setting("CAMPAIGN_FAULTS", 21), setting("CAMPAIGN_SEED", 1));
    let remotes = Remotes::start().await;
    let site = remotes.site().await;
    let fleet = Fleet::start(&site).await;
    let mut work = Work::prepare(&site, &fleet, &remotes, seed).await;

    let (acknowledged, is_over) = (Cell::new(0), Cell::new(false));
    let working = async {
        while !is_over.get() {
            site.until("select count(*) < 400 from apalis.jobs").await;
            work.ask_for_one_thing(&fleet).await;
            acknowledged.set(acknowledged.get() + 1);
        }
    };
    let breaking = async {
        let (mut random, mut done) = (fastrand::Rng::with_seed(seed), BTreeMap::new());
        let rounds = std::iter::repeat_with(|| {
            let mut round = Fault::ALL;
            random.shuffle(&mut round);
            round.map(|fault| (fault, random.usize(..)))
        });
        for (fault, luck) in rounds.flatten().take(count as usize) {
            fleet.suffer(fault, luck, &site, &remotes).await;
            *done.entry(fault).or_insert(0) += 1;
            // Work must go on after every fault, whatever is still frozen or failing.
            let enough = acknowledged.get() + 1 + luck % 5;
            until(fault, async || acknowledged.get() >= enough).await;
            let now = chrono::Utc::now();
            site.until(&format!("exists (select from finished_jobs where ended_at > '{now}')")).await;
            remotes.recover_if(luck % 3 > 0);
        }
        remotes.recover_if(true);
        fleet.thaw();
        is_over.set(true);
        done
    };
    let ((), faults) = tokio::join!(working, breaking);
    site.until("exists (select from all_jobs where earlier_attempts is not null)").await;

    let mut logs = fleet.kill().await;
    let restored = site.restored().await;
    let fleet = Fleet::start(&restored).await;
    for _ in 0..10 {
        work.ask_for_one_thing(&fleet).await;
    }
    let audited = audit::everything(&restored, &fleet, &remotes, &work).await;
    logs += &fleet.kill().await;
    audit::secrets(&(logs + &restored.everything_stored().await), &work);
    println!("{faults:?}\n{audited}");
}
