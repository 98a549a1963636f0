//! User tasks. Only those to whom one goes can see it, and four eyes bar some of them from completing it.

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, Postgres, postgres::PgArguments, query::QueryAs};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::{
    advance::{self, Snapshot, problem},
    model,
};
use crate::{
    access::{OrganizationId, Person},
    bpmn::{
        Variables,
        engine::{State, Stimulus, TokenId},
        model::FormField,
    },
    db::text_enum,
    page::{Page, PageRequest},
    problem::{conflict, forbidden, not_found},
};

text_enum!(TaskState {
    Open = "open",
    Completed = "completed",
    /// Its instance moved on without it
    Withdrawn = "withdrawn",
});

#[derive(Debug, Serialize, FromRow, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: Uuid,
    pub name: String,
    pub state: TaskState,
    pub element: String,
    pub instance_id: Uuid,
    #[serde(skip)]
    pub organization_id: OrganizationId,
    /// The definition's key.
    pub process: String,
    pub business_key: Option<String>,
    #[sqlx(rename = "users")]
    pub candidate_users: Vec<String>,
    #[sqlx(rename = "groups")]
    pub candidate_groups: Vec<String>,
    /// Four eyes bar the caller from completing it.
    pub barred: bool,
    pub due_at: Option<DateTime<Utc>>,
    pub priority: Option<i32>,
    pub form_key: Option<String>,
    pub created_at: DateTime<Utc>,
    pub completed_by: Option<String>,
    pub ended_at: Option<DateTime<Utc>>,
    #[sqlx(skip)]
    pub documentation: Option<String>,
    /// The variables that its model asks for.
    #[sqlx(skip)]
    pub form: Vec<FormField>,
    /// The instance's, with those of the task's own pass and of no other. Only where one open task is asked for.
    #[sqlx(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub variables: Option<Variables>,
    #[serde(skip)]
    definition_id: Uuid,
    #[serde(skip)]
    #[sqlx(try_from = "i64")]
    token: TokenId,
    #[serde(skip)]
    is_theirs: bool,
    /// The one that the caller completed, if it is `differentFrom` that bars them.
    #[serde(skip)]
    #[sqlx(skip)]
    barring_task: Option<String>,
}

/// Binds the organization, the user, their groups, and whether their role can have tasks.
macro_rules! select_tasks {
    ($rest:literal) => {
        concat!(
            "select * from (
                select t.*, business_key, definition_id, (select key from process_definitions d where d.id = definition_id) as process,
                       $4 and (users = '{}' and groups = '{}' or $2 = any (users) or groups && $3) as is_theirs,
                       barred_user is not distinct from $2 as barred
                from process_tasks t, lateral (select business_key, definition_id from process_instances where id = instance_id) i
                where $1::bigint is null or organization_id = $1) task where ",
            $rest
        )
    };
}

type Asker<'a> = (Option<OrganizationId>, &'a Person);

fn seen_by<'a>(statement: &'static str, (organization, person): Asker<'a>) -> QueryAs<'a, Postgres, Task, PgArguments> {
    let groups: Vec<String> = person.groups.iter().map(|group| group.to_lowercase()).collect();
    sqlx::query_as(statement)
        .bind(organization)
        .bind(&person.user)
        .bind(groups)
        .bind(!person.role.spans_organizations())
        .persistent(false)
}

async fn state_of(connection: &mut PgConnection, task: &Task) -> Result<State> {
    let query = sqlx::query_scalar("select snapshot from process_instances where id = $1");
    let snapshot: String = query.bind(task.instance_id).fetch_one(connection).await?;
    Ok(Snapshot::try_from(&*snapshot)?.state)
}

/// Adds what only its model and its instance know.
async fn described(connection: &mut PgConnection, (_, person): Asker<'_>, mut task: Task) -> Result<Task> {
    let model = model(&mut *connection, task.definition_id).await?;
    let Some(declared) = model.task(&task.element) else { return Ok(task) };
    (task.form, task.documentation) = (declared.form.clone(), declared.documentation.clone());
    if task.state == TaskState::Open && !task.barred && !declared.different_from.is_empty() {
        let state = state_of(connection, &task).await?;
        task.barring_task = state.barring_task(&model, task.token, &person.user).map(str::to_owned);
        task.barred = task.barring_task.is_some();
    }
    Ok(task)
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct TaskFilter {
    /// `open` by default.
    #[param(inline)]
    pub state: Option<TaskState>,
    pub instance_id: Option<Uuid>,
}

/// The asker's own, oldest first.
pub async fn list(
    connection: &mut PgConnection,
    asker: Asker<'_>,
    filter: &TaskFilter,
    request: &PageRequest,
) -> Result<Page<Task>> {
    let statement = select_tasks!(
        "is_theirs and state = $5 and ($6::uuid is null or instance_id = $6) and ($7::uuid is null or id > $7) order by id limit $8"
    );
    let query = seen_by(statement, asker).bind(filter.state.unwrap_or(TaskState::Open)).bind(filter.instance_id);
    let mut tasks = Vec::new();
    for task in query.bind(request.after::<Uuid>()?).bind(request.rows()?).fetch_all(&mut *connection).await? {
        tasks.push(described(connection, asker, task).await?);
    }
    Ok(request.page(tasks, |task| task.id))
}

fn missing(id: Uuid) -> anyhow::Error {
    not_found(format!("you have no task {id}"))
}

/// Whoever it is for.
pub async fn find(connection: &mut PgConnection, asker: Asker<'_>, id: Uuid) -> Result<Task> {
    let found = seen_by(select_tasks!("id = $5"), asker).bind(id).fetch_optional(&mut *connection).await?;
    described(connection, asker, found.ok_or_else(|| missing(id))?).await
}

pub async fn get(connection: &mut PgConnection, asker: Asker<'_>, id: Uuid) -> Result<Task> {
    let mut task = find(connection, asker, id).await?;
    ensure!(task.is_theirs, missing(id));
    if task.state == TaskState::Open {
        task.variables = state_of(connection, &task).await?.variables_seen_by(task.token);
    }
    Ok(task)
}

impl Task {
    pub fn refuse_barred(&self, user: &str) -> Result<()> {
        let why = match &self.barring_task {
            Some(other) => format!("completed `{other}` (differentFrom)"),
            None => "started this case (fourEyes)".to_owned(),
        };
        let message = format!("{user} {why}, so a second person has to complete this one");
        if self.barred { Err(forbidden("CUATRO_OJOS", message)) } else { Ok(()) }
    }
}

pub async fn complete(connection: &mut PgConnection, asker: Asker<'_>, id: Uuid, variables: Variables) -> Result<Task> {
    // Under the instance's lock, so that one person cannot complete two tasks that must differ by doing both at once.
    let lock = sqlx::query(
        "select from process_instances where id = (select instance_id from process_tasks where id = $1) for no key update",
    );
    lock.bind(id).execute(&mut *connection).await?;
    let task = find(connection, asker, id).await?;
    let user = &asker.1.user;
    task.refuse_barred(user)?;
    ensure!(task.is_theirs, missing(id));
    ensure!(task.state == TaskState::Open, conflict("TASK_CLOSED", format!("the task is {}", task.state)));
    let update =
        sqlx::query("update process_tasks set state = 'completed', completed_by = $2, ended_at = now() where id = $1");
    update.bind(id).bind(user).execute(&mut *connection).await?;
    let completion = Stimulus::Completed { token: task.token, user: user.clone(), variables };
    advance::by_person(connection, task.instance_id, Some(user), completion).await?.map_err(problem)?;
    get(connection, asker, id).await
}
