//! Storing what advances did: instances, history, tasks, jobs and events, in a few statements for any number.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde_json::json;
use sqlx::{PgConnection, Postgres, postgres::PgArguments, query::Query, types::Json};
use uuid::Uuid;

use super::{
    Call, Timer,
    advance::{Case, Snapshot},
    events,
    timer::Waiting,
};
use crate::{
    access::OrganizationId,
    bpmn::{
        engine::{Entry, Phase, Token, TokenId},
        model::Kind,
    },
    db::column,
    events::{Cause, Publication},
    queue::{self, NewJob, Origin},
};

struct HistoryRow {
    instance: Uuid,
    last_sequence: i64,
    organization: OrganizationId,
    user: Option<String>,
    entries: Vec<Entry>,
}

pub(super) struct Changes {
    pub now: DateTime<Utc>,
    history: Vec<HistoryRow>,
    new_jobs: Vec<NewJob>,
    withdrawn_jobs: Vec<Uuid>,
    opened_tasks: Vec<serde_json::Value>,
    closed_tasks: Vec<(Uuid, i64)>,
}

impl Changes {
    pub fn new() -> Self {
        let (history, new_jobs, withdrawn_jobs, opened_tasks, closed_tasks) = Default::default();
        Self { now: Utc::now(), history, new_jobs, withdrawn_jobs, opened_tasks, closed_tasks }
    }

    pub fn withdraw(&mut self, jobs: impl Iterator<Item = Uuid>) {
        self.withdrawn_jobs.extend(jobs);
    }

    pub fn record(&mut self, case: &mut Case, user: Option<&str>, entries: Vec<Entry>) {
        case.history_length += entries.len() as i64;
        let (instance, organization, user) = (case.identity.id, case.identity.organization_id, user.map(str::to_owned));
        self.history.push(HistoryRow { instance, last_sequence: case.history_length, organization, user, entries });
    }

    /// Each case comes with its lineage.
    pub async fn insert(
        mut self,
        connection: &mut PgConnection,
        cases: &mut [Case],
        lineages: Vec<Option<Json<Vec<String>>>>,
    ) -> Result<()> {
        self.with_standing(
            "insert into process_instances (id, state, history_length, messages, snapshot, created_at, ended_at, organization_id,
                                            definition_id, trace_id, business_key, initiator, lineage)
             select id, state, length, texts(messages), snapshot, $6, case when state = 'completed' then $6 end, organization,
                    definition, trace, business_key, initiator, texts(lineage)
             from unnest($1::uuid[], $2::text[], $3::bigint[], $4::jsonb[], $5::text[], $7::bigint[], $8::uuid[], $9::uuid[],
                         $10::text[], $11::text[], $12::jsonb[])
                  as i (id, state, length, messages, snapshot, organization, definition, trace, business_key, initiator, lineage)",
            cases,
        )?
        .bind(column(cases, |case| case.identity.organization_id))
        .bind(column(cases, |case| case.identity.definition_id))
        .bind(column(cases, |case| case.identity.trace_id))
        .bind(column(cases, |case| case.identity.business_key.as_deref()))
        .bind(column(cases, |case| case.identity.initiator.as_deref()))
        .bind(lineages)
        .execute(&mut *connection)
        .await?;
        self.store_effects(connection, cases).await
    }

    pub async fn update(mut self, connection: &mut PgConnection, cases: &mut [Case]) -> Result<()> {
        self.with_standing(
            "update process_instances i set state = new.state, history_length = length, messages = texts(new.messages),
                    snapshot = new.snapshot, ended_at = case when new.state in ('completed', 'cancelled') then coalesce(ended_at, $6) end
             from unnest($1::uuid[], $2::text[], $3::bigint[], $4::jsonb[], $5::text[]) as new (id, state, length, messages, snapshot)
             where i.id = new.id",
            cases,
        )?
        .execute(&mut *connection)
        .await?;
        self.store_effects(connection, cases).await
    }

    /// Binds what an advance changes in an instance's row, as the first six parameters.
    fn with_standing(
        &mut self,
        statement: &'static str,
        cases: &mut [Case],
    ) -> Result<Query<'static, Postgres, PgArguments>> {
        let standing = |case: &mut Case| {
            self.match_waits(case)?;
            let messages: Vec<String> = case.snapshot.state.messages().map(|(_, name)| name.to_owned()).collect();
            let messages = (!messages.is_empty()).then_some(Json(messages));
            Ok((
                case.identity.id,
                case.state().as_str(),
                case.history_length,
                messages,
                serde_json::to_string(&case.snapshot)?,
            ))
        };
        let (ids, states, lengths, messages, snapshots): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            cases.iter_mut().map(standing).collect::<Result<_>>()?;
        Ok(sqlx::query(statement).bind(ids).bind(states).bind(lengths).bind(messages).bind(snapshots).bind(self.now))
    }

    /// Gives each call and timer a job and each user task a row, and takes away those whose token has gone.
    fn match_waits(&mut self, case: &mut Case) -> Result<()> {
        let (identity, Snapshot { state, jobs, tasks }) = (&case.identity, &mut case.snapshot);
        let has_job = |token: TokenId| state.phase(token).is_some_and(Phase::needs_job);
        self.withdrawn_jobs.extend(jobs.extract_if(.., |&token, _| !has_job(token)).map(|(_, job)| job));
        let closed = tasks.extract_if(.., |&token| !matches!(state.phase(token), Some(Phase::Assigned(_))));
        self.closed_tasks.extend(closed.map(|token| (identity.id, token.into())));

        let origin =
            Origin { organization: identity.organization_id, step: None, trace_id: identity.trace_id, user: None };
        for (&token, Token { element, phase, .. }) in state.tokens.iter() {
            let waiting = || Waiting { instance: identity.id, element: element.clone(), token };
            let job = match (phase, case.model.node(element).map(|node| &node.kind)) {
                _ if jobs.contains_key(&token) => continue,
                (Phase::Calling(_), Some(Kind::Call(call))) => Call::job(waiting(), call, &origin)?,
                (Phase::Timer(alarm), _) => NewJob {
                    run_at: Some(alarm.due),
                    ..NewJob::of(&Timer { waiting: waiting(), due: alarm.due }, &origin)?
                },
                (Phase::Assigned(assignment), Some(Kind::Task(task))) if tasks.insert(token) => {
                    self.opened_tasks.push(json!({
                        "id": Uuid::now_v7(), "organization_id": identity.organization_id, "instance_id": identity.id,
                        "token": token, "element": element, "name": assignment.name, "state": "open", "users": assignment.users,
                        "groups": assignment.groups, "barred_user": identity.initiator.as_ref().filter(|_| task.four_eyes),
                        "due_at": assignment.due, "priority": assignment.priority,
                        "form_key": assignment.form_key, "created_at": self.now,
                    }));
                    continue;
                }
                _ => continue,
            };
            jobs.insert(token, job.id);
            self.new_jobs.push(job);
        }
        Ok(())
    }

    async fn store_effects(self, connection: &mut PgConnection, cases: &[Case]) -> Result<()> {
        let history = &self.history;
        sqlx::query(
            "insert into process_history (at, instance_id, last_sequence, organization_id, username, entries)
             select $1, * from unnest($2::uuid[], $3::bigint[], $4::bigint[], $5::text[], $6::text[])",
        )
        .bind(self.now)
        .bind(column(history, |row| row.instance))
        .bind(column(history, |row| row.last_sequence))
        .bind(column(history, |row| row.organization))
        .bind(column(history, |row| row.user.as_deref()))
        .bind(history.iter().map(|row| serde_json::to_string(&row.entries)).collect::<Result<Vec<_>, _>>()?)
        .execute(&mut *connection)
        .await?;
        if !self.opened_tasks.is_empty() || !self.closed_tasks.is_empty() {
            let (instances, tokens): (Vec<Uuid>, Vec<i64>) = self.closed_tasks.iter().copied().unzip();
            let statement = sqlx::query(
                "with opened as (insert into process_tasks select * from jsonb_populate_recordset(null::process_tasks, $1))
                 update process_tasks t set state = 'withdrawn', ended_at = now()
                 from unnest($2::uuid[], $3::bigint[]) as closed (instance, token)
                 where (t.instance_id, t.token) = (closed.instance, closed.token) and state = 'open'",
            );
            statement.bind(Json(&self.opened_tasks)).bind(instances).bind(tokens).execute(&mut *connection).await?;
        }
        queue::enqueue(connection, &self.new_jobs).await?;
        queue::control::withdraw(connection, &self.withdrawn_jobs).await?;
        self.publish(connection, cases).await
    }

    /// Last, because an organization's stream stays locked until the commit.
    async fn publish(&self, connection: &mut PgConnection, cases: &[Case]) -> Result<()> {
        let cases: BTreeMap<Uuid, &Case> = cases.iter().map(|case| (case.identity.id, case)).collect();
        let mut publications: BTreeMap<OrganizationId, Publication> = BTreeMap::new();
        for row in &self.history {
            let publication = publications.entry(row.organization).or_default();
            row.entries.iter().try_for_each(|entry| events::announce(publication, cases[&row.instance], entry))?;
        }
        for (organization, publication) in publications {
            publication.publish(connection, Cause::of(&Origin::new(organization))).await?;
        }
        Ok(())
    }
}
