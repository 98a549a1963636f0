//! Storing a project's declarations, so that every process works from the same ones.

use anyhow::Result;
use nix::unistd::gethostname;
use sqlx::{PgConnection, PgPool};

use super::{Project, organization::Within};
use crate::{
    access::organizations,
    analysis,
    declarations::{Fault, Mistakes},
    events::webhooks::endpoints,
    feeds::{self, Authority},
    pipelines::{self, schedules},
    problem::Problem,
    processes::receiver,
};

#[derive(PartialEq)]
enum Standing {
    Stored,
    Newer,
    Older,
}

/// Does nothing if the database has them, or has newer ones and this is not a release.
pub async fn apply(pool: &PgPool, project: &Project, release: bool) -> Result<()> {
    if standing(&mut *pool.acquire().await?, project).await? == Standing::Stored {
        return Ok(());
    }
    let mut tx = pool.begin().await?;
    sqlx::query("select pg_advisory_xact_lock(hashtext('habilitalo declarations'))").execute(&mut *tx).await?;
    match standing(&mut tx, project).await? {
        Standing::Stored => return Ok(()),
        Standing::Older if !release => {
            tracing::warn!(
                "the database has newer declarations than this pipelines.yaml, and keeps them; `habilitalo migrate` stores these"
            );
            return Ok(());
        }
        Standing::Older | Standing::Newer => store(&mut tx, project).await?,
    }
    sqlx::query(
        "insert into declarations (digest, edited_at, place) values ($1, least($2, now()), $3)
         on conflict (digest) do update set place = $3, edited_at = excluded.edited_at, applied_at = excluded.applied_at",
    )
    .bind(project.vault.fingerprint(project.content.as_bytes()))
    .bind(project.edited_at)
    .bind(place(project))
    .execute(&mut *tx)
    .await?;
    Ok(tx.commit().await?)
}

fn place(project: &Project) -> String {
    format!("{}:{}", gethostname().unwrap_or_default().display(), project.folder.display())
}

/// A change to the file that was stored is always newer. Another copy is older if it was edited before that file,
/// or says what was once stored and then replaced.
async fn standing(connection: &mut PgConnection, project: &Project) -> Result<Standing> {
    let current: Option<(bool, bool)> = sqlx::query_as(
        "select digest = $1, place <> $3 and (edited_at > $2 or exists (select from declarations where digest = $1))
         from declarations order by applied_at desc limit 1",
    )
    .bind(project.vault.fingerprint(project.content.as_bytes()))
    .bind(project.edited_at)
    .bind(place(project))
    .fetch_optional(connection)
    .await?;
    Ok(match current {
        Some((true, _)) => Standing::Stored,
        Some((_, true)) => Standing::Older,
        _ => Standing::Newer,
    })
}

async fn store(connection: &mut PgConnection, project: &Project) -> Result<()> {
    organizations::undeclare_all(connection).await?;
    feeds::undeclare_all(connection).await?;
    analysis::settings::undeclare_all(connection).await?;
    receiver::undeclare_all(connection).await?;
    feeds::rules::undeclare_all(connection).await?;
    feeds::rules::store(connection, None, true, &project.rules).await?;
    let endpoints = project
        .organizations
        .iter()
        .flat_map(|(of, declared)| declared.webhooks.keys().map(move |name| format!("{of}/{name}")));
    endpoints::delete_undeclared(connection, &endpoints.collect::<Vec<_>>()).await?;
    for (name, declared) in &project.organizations {
        let stored = declared.store(connection, &project.gateway(), name, Authority::Declared).await;
        stored.map_err(|error| placed(project, name, error))?;
    }
    pipelines::store(connection, &project.pipelines).await?;
    schedules::store(connection, &project.schedules).await
}

/// A declaration that contradicts the stored data is a mistake with a line, like any other.
fn placed(project: &Project, organization: &str, error: anyhow::Error) -> anyhow::Error {
    let Some(Problem { message, .. }) = error.downcast_ref() else { return error };
    let path = error.downcast_ref::<Within>().map(|Within(path)| path.clone()).unwrap_or_default();
    let fault = Fault { path, message: message.clone() }.within(&["organizations", organization]);
    Mistakes(vec![project.document.mistake(fault)]).into()
}
