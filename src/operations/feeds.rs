use anyhow::ensure;
use chrono::NaiveDate;

use super::{
    prelude::*,
    runs::{self, RunStarted},
};
use crate::{
    access::organizations,
    connectors::Manifest,
    declarations::Name,
    feeds::{
        self, Feed, FeedDeclaration, FeedView,
        attention::{self, TroubledFeed},
        lessons,
        movements::{self, MovementView},
        reconciliation::{self, Reconciliation},
    },
    pipelines::Pipeline,
    problem::conflict,
    secrets::redact,
};

/// For the first feed of a project that has declared no organization.
const DEFAULT_ORGANIZATION: &str = "default";

fn redacted(actor: &Actor, mut feed: FeedView) -> Result<FeedView> {
    feed.config = actor.project().redactor.and(&feed.plain_variables).value(&feed.config)?;
    Ok(feed)
}

/// A setting that comes back as it was shown stays as it is stored.
fn unredacted(actor: &Actor, given: &FeedDeclaration, stored: Option<FeedView>) -> Result<FeedDeclaration> {
    let mut settings = given.clone();
    if let Some(stored) = stored {
        let (real, shown) = (stored.config.clone(), redacted(actor, stored)?.config);
        for (key, value) in settings.config.iter_mut().filter(|(key, value)| shown.get(key) == Some(&**value)) {
            *value = real[key].clone();
        }
    }
    redact::refuse_hidden("config", &serde_json::to_string(&settings.config)?)?;
    Ok(settings)
}

pub fn connectors(actor: &Actor) -> Vec<Manifest> {
    actor.project().connectors.manifests().cloned().collect()
}

pub async fn list(actor: &Actor, page: &PageRequest) -> Result<Page<FeedView>> {
    let found = feeds::list(&mut *actor.as_declared().await?, actor.scope(), None, page).await?;
    found.try_map(|feed| redacted(actor, feed))
}

/// Those that are stale or need attention.
pub async fn troubled(actor: &Actor) -> Result<Vec<TroubledFeed>> {
    attention::feeds(actor.pool(), actor.scope()).await
}

pub async fn named(actor: &Actor, name: &str) -> Result<Feed> {
    let organization = actor.organization().await?;
    feeds::named(&mut *actor.as_declared().await?, organization, name).await
}

pub async fn get(actor: &Actor, name: &str) -> Result<FeedView> {
    let feed = named(actor, name).await?;
    redacted(actor, feeds::view(&mut *actor.as_declared().await?, &feed).await?)
}

pub async fn movements(actor: &Actor, name: &str, page: &PageRequest) -> Result<Page<MovementView>> {
    movements::list(actor.pool(), &named(actor, name).await?, page).await
}

pub async fn reconcile(actor: &Actor, name: &str) -> Result<Reconciliation> {
    reconciliation::of_feed(actor.pool(), &named(actor, name).await?).await
}

#[derive(Clone, Copy, PartialEq)]
pub enum IfItExists {
    Update,
    Refuse,
}

pub async fn put(actor: &Actor, name: &Name, settings: &FeedDeclaration, if_it_exists: IfItExists) -> Result<FeedView> {
    actor.authorize(Action::PutFeed)?;
    let is_command = actor.key().is_none();
    let checked = settings.check(&actor.project().connectors, actor.authority());
    checked.map_err(|fault| fault.into_problem(if is_command { "INVALID_FEED" } else { "INVALID_REQUEST" }))?;
    let existing = match is_command {
        true => actor.within_the_only_one().await?.scope(),
        false => Some(actor.organization().await?),
    };
    let mut change = actor.begin(Action::PutFeed).await?;
    let organization = match existing {
        Some(organization) => organization,
        None => {
            let name = DEFAULT_ORGANIZATION.parse().map_err(anyhow::Error::msg)?;
            organizations::put(&mut change, &name, None, false).await?.id
        }
    };
    change.enter(organization).await?;
    let stored = feeds::list(&mut *change, Some(organization), Some(name), &PageRequest::default()).await?.items.pop();
    if if_it_exists == IfItExists::Refuse {
        ensure!(stored.is_none(), conflict("FEED_EXISTS", format!("there is a feed `{name}` already")));
    }
    let settings = &unredacted(actor, settings, stored)?;
    let feed =
        feeds::put(&mut change, &actor.project().gateway(), organization, name, settings, actor.authority()).await?;
    let view = redacted(actor, feeds::view(&mut *change, &feed).await?)?;
    let details = json!({
        "connector": view.connector, "account": view.account, "currency": view.currency, "config": view.config,
        "credentialsGiven": settings.credentials.is_some(),
    });
    change.commit(name, details, view).await
}

pub async fn forget_mapping(actor: &Actor, name: &str, shape: &str) -> Result<FeedView> {
    let (mut change, origin) = actor.begin_here(Action::ForgetMapping).await?;
    let feed = feeds::named(&mut change, origin.organization, name).await?;
    lessons::forget_mapping(&mut change, &feed, shape).await?;
    let view = redacted(actor, feeds::view(&mut *change, &feed).await?)?;
    change.commit(name, json!({ "shape": shape }), view).await
}

/// With `since`, it reads again from that day.
pub async fn sync(actor: &Actor, name: &Name, since: Option<NaiveDate>) -> Result<RunStarted> {
    let (mut change, origin) = actor.begin_here(Action::SyncFeed).await?;
    feeds::named(&mut change, origin.organization, name).await?.pullable()?;
    let pipeline = Pipeline::of_one("sync", &feeds::Sync { feed: Some(name.clone()), since })?;
    let started = runs::start_in(actor, &mut change, &origin, &pipeline).await?;
    change.commit(name, json!({ "runId": started.run_id, "since": since }), started).await
}
