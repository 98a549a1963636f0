//! Exporting the journal, at once or as the job `ledger.export`.

mod writers;

use anyhow::{Result, ensure};
use chrono::NaiveDate;
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;
use utoipa::IntoParams;
use uuid::Uuid;
use writers::{Posting, Writer};

use super::{
    accounts,
    balances::{self, BalanceFilter},
};
use crate::{
    access::OrganizationId,
    db::{self, Download, Pool, Sink, text_enum},
    problem::{invalid, not_found},
    queue::{Attempt, Job, Outcome},
};

const CHUNK_BYTES: usize = 256 << 10;

text_enum!(Format { Hledger = "hledger", Beancount = "beancount", Csv = "csv" });

#[derive(Clone, Copy, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[group(skip)]
pub struct Export {
    /// `hledger`, `beancount` or `csv`
    #[arg(long, default_value = "hledger")]
    #[serde(default = "usual_format")]
    #[param(inline)]
    pub format: Format,
    /// The first day. hledger and Beancount get the balances before it as one entry
    #[arg(long, value_name = "DATE")]
    pub from: Option<NaiveDate>,
    /// The last day
    #[arg(long, value_name = "DATE")]
    pub to: Option<NaiveDate>,
}

fn usual_format() -> Format {
    Format::Hledger
}

impl Export {
    /// By date, without voided entries.
    pub fn start(self, pool: &Pool, organization: OrganizationId) -> Download {
        Download::start(pool, move |connection, sink| Box::pin(self.write(connection, organization, sink)))
    }

    async fn write(self, connection: &mut PgConnection, organization: OrganizationId, sink: Sink) -> Result<()> {
        ensure!(self.to.is_none() || self.from <= self.to, invalid("INVALID_PERIOD", "`from` is after `to`"));
        let all = balances::list(&mut *connection, organization, &BalanceFilter::default()).await?;
        let currencies = all.iter().map(|balance| balance.currency.code()).collect();
        let mut writer =
            Writer::start(self.format, &accounts::list(&mut *connection, organization).await?, &currencies)?;
        if let Some(date) = self.from.and_then(|from| from.pred_opt()).filter(|_| self.format != Format::Csv) {
            let before = BalanceFilter { as_of: Some(date), ..BalanceFilter::default() };
            for balance in balances::list(&mut *connection, organization, &before).await? {
                let (amount, currency) = (balance.total_debits - balance.total_credits, balance.currency.to_string());
                let description = "Balances brought forward".into();
                writer.add(&Posting {
                    number: 0,
                    date,
                    description,
                    counterparty: None,
                    account_id: balance.account_id,
                    amount,
                    currency,
                })?;
            }
        }
        db::go_through(connection).await?;
        let postings = sqlx::query_as(
            "select number, e.date, description, counterparty, account_id, amount, currency
             from journal_entries e join journal_lines l on (l.organization_id, entry_number) = ($1, number)
             where e.organization_id = $1 and e.date between coalesce($2, '-infinity') and coalesce($3, 'infinity')
               and not exists (select from journal_voids v where (v.organization_id, v.entry_number) = ($1, number) and reversal_id is null)
             order by e.date, number, position",
        );
        let mut postings = postings.bind(organization).bind(self.from).bind(self.to).fetch(connection);
        while let Some(posting) = postings.try_next().await? {
            writer.add(&posting)?;
            if writer.output.len() >= CHUNK_BYTES {
                sink.send(std::mem::take(&mut writer.output)).await?;
            }
        }
        sink.send(writer.output).await
    }
}

/// Its file is kept in the database for at least 30 days, so that it can be had whichever worker made it.
impl Job for Export {
    const KIND: &str = "ledger.export";
    const PUBLIC: bool = true;
    type Needs = ();

    async fn run(self, attempt: &Attempt, (): &()) -> Result<Outcome> {
        let (organization, id) = (attempt.origin.organization, attempt.job_id());
        let mut download = self.start(attempt.pool(), organization);
        // Its transaction begins only once the snapshot's has, which never waits for it.
        let mut chunk = Some(download.next().await?.unwrap_or_default());
        let mut bytes = 0_i64;
        let mut tx = attempt.pool().begin().await?;
        let tidy = sqlx::query(
            "delete from export_chunks where organization_id = $1 and (job_id = $2 or created_at < now() - interval '30 days')",
        );
        tidy.bind(organization).bind(id).execute(&mut *tx).await?;
        while let Some(part) = chunk {
            let insert = sqlx::query("insert into export_chunks values ($1, $2, $3, $4)");
            insert.bind(organization).bind(id).bind(bytes).bind(&part).execute(&mut *tx).await?;
            bytes += part.len() as i64;
            chunk = if part.is_empty() { None } else { download.next().await? };
        }
        attempt.report(&json!({ "bytes": bytes, "url": format!("/api/v1/ledger/exports/{id}") }))?;
        attempt.commit(tx, Outcome::Done).await
    }
}

/// The file that a `ledger.export` job made.
pub fn of_job(pool: &Pool, organization: OrganizationId, job: Uuid) -> Download {
    let send = async move |connection: &mut PgConnection, sink: Sink| {
        let chunks = sqlx::query_scalar(
            "select bytes from export_chunks where organization_id = $1 and job_id = $2 order by start",
        );
        let (mut chunks, mut is_found) = (chunks.bind(organization).bind(job).fetch(connection), false);
        while let Some(chunk) = chunks.try_next().await? {
            is_found = true;
            sink.send(chunk).await?;
        }
        ensure!(is_found, not_found(format!("job {job} has left no export")));
        Ok(())
    };
    Download::start(pool, move |connection, sink| Box::pin(async move { send(connection, sink).await }))
}
