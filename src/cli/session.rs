//! What a command that uses the database works with.

use std::sync::Arc;

use anyhow::Result;

use super::{Global, output::Output};
use crate::{
    app::{App, Project, Purpose},
    operations::{Actor, Operations},
};

pub struct Session {
    /// For the commands that work jobs or serve. The others go through `actor`.
    pub app: Arc<App>,
    pub operations: Arc<Operations>,
    /// It spans all organizations unless `--org` names one, so that things named by id need none.
    pub actor: Actor,
    pub output: Output,
}

impl Session {
    pub async fn run(global: &Global, purpose: Purpose, command: impl AsyncFnOnce(&Self) -> Result<()>) -> Result<()> {
        let project = Project::load(&global.project)?;
        let app = Arc::new(App::open(project, purpose, global.require_database_url).await?);
        let operations = Operations::new(app.clone());
        let outcome = async {
            let actor = Actor::of_this_command(&operations, global.org.as_deref()).await?;
            let actor = actor.having_seen(global.if_state.as_deref());
            command(&Self { app: app.clone(), operations, actor, output: Output { json: global.json } }).await
        };
        let outcome = outcome.await;
        app.close().await;
        outcome
    }

    /// For lists and bulk actions, which span several organizations only when asked to.
    pub async fn scoped(&self, all_orgs: bool) -> Result<Actor> {
        if all_orgs { Ok(self.actor.clone()) } else { self.actor.within_the_only_one().await }
    }
}
