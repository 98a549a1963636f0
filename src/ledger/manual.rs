//! Entries that people write: checking them, keeping them as drafts, and posting them.

use anyhow::{Result, ensure};
use chrono::{Months, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sqlx::{PgConnection, types::Json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    BalancedLines, Journal, Line, LineDetails, NewEntry,
    accounts::{self, AccountName},
    entries::{self, Entry, EntryLine, Side, Status, Void},
    events::line_id,
};
use crate::{
    access::organizations,
    db::text_enum,
    events::{Cause, Publication},
    money::Currency,
    problem::{conflict, invalid},
    queue::Origin,
};

pub const SOURCE_TYPE: &str = "manual";
const MAX_LINES: usize = 1000;
const MAX_TEXT_CHARS: usize = 1000;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct EntryRequest {
    transaction_date: NaiveDate,
    post_date: Option<NaiveDate>,
    description: String,
    counterparty: Option<String>,
    /// `posted`, the default, or `draft`.
    status: Option<Status>,
    lines: Vec<LineRequest>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct LineRequest {
    /// Opened if there is none of this name.
    #[schema(value_type = String)]
    account: AccountName,
    entry_type: Side,
    /// Positive, in major units.
    #[schema(value_type = String, example = "45000")]
    amount: Box<RawValue>,
    /// By default the one that the entry's accounts hold.
    #[schema(value_type = Option<String>)]
    currency: Option<Currency>,
    description: Option<String>,
    counterparty: Option<String>,
    /// The name of an income or expense account.
    #[schema(value_type = Option<String>)]
    category: Option<AccountName>,
    owner: Option<String>,
}

text_enum!(Shortcut { Income = "income", Expense = "expense", Transfer = "transfer" });

/// An entry of two lines.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SimpleEntry {
    r#type: Shortcut,
    transaction_date: NaiveDate,
    description: String,
    #[schema(value_type = String, example = "45000")]
    amount: Box<RawValue>,
    #[schema(value_type = Option<String>)]
    currency: Option<Currency>,
    /// Where income arrives, or what an expense or a transfer is paid from.
    #[schema(value_type = String)]
    account: AccountName,
    /// The income or expense account.
    #[schema(value_type = Option<String>)]
    category: Option<AccountName>,
    /// Where a transfer arrives.
    #[schema(value_type = Option<String>)]
    to: Option<AccountName>,
    counterparty: Option<String>,
    owner: Option<String>,
    status: Option<Status>,
}

impl SimpleEntry {
    pub fn in_full(self) -> Result<EntryRequest> {
        let or_usual =
            |usual: &str| self.category.clone().map_or_else(|| usual.parse().map_err(anyhow::Error::msg), Ok);
        let (debited, credited) = match (self.r#type, &self.to, &self.category) {
            (Shortcut::Income, None, _) => (self.account.clone(), or_usual("income:uncategorized")?),
            (Shortcut::Expense, None, _) => (or_usual("expenses:uncategorized")?, self.account.clone()),
            (Shortcut::Transfer, Some(to), None) => (to.clone(), self.account.clone()),
            _ => return Err(wrong("a transfer has `to`; an income or an expense may have `category`".into())),
        };
        ensure!(debited != credited, wrong(format!("both lines would be in {debited}")));
        let line = |account, entry_type| LineRequest {
            account,
            entry_type,
            amount: self.amount.clone(),
            currency: self.currency,
            description: None,
            counterparty: None,
            category: self.category.clone(),
            owner: self.owner.clone(),
        };
        let lines = vec![line(debited, Side::Debit), line(credited, Side::Credit)];
        let Self { transaction_date, description, counterparty, status, .. } = self;
        Ok(EntryRequest { transaction_date, post_date: None, description, counterparty, status, lines })
    }
}

fn wrong(message: String) -> anyhow::Error {
    invalid("INVALID_ENTRY", message)
}

pub fn check_text(key: &str, text: &str) -> Result<()> {
    let fits = !text.trim().is_empty() && !text.contains('\0') && text.chars().count() <= MAX_TEXT_CHARS;
    ensure!(
        fits,
        invalid("INVALID_TEXT", format!("{key}: has from 1 to {MAX_TEXT_CHARS} characters, and none of them is NUL"))
    );
    Ok(())
}

pub async fn create(connection: &mut PgConnection, origin: &Origin, request: EntryRequest) -> Result<Entry> {
    let mut journal = Journal::lock(connection, origin.organization).await?;
    let entry = checked(connection, origin, request).await?;
    match entry.status {
        Status::Posted => post(connection, &mut journal, origin, &entry).await,
        Status::Draft => store_draft(connection, origin, &entry).await.map(|()| entry),
        Status::Voided => Err(wrong("status: a new entry is `posted` or `draft`".into())),
    }
}

async fn checked(connection: &mut PgConnection, origin: &Origin, request: EntryRequest) -> Result<Entry> {
    let EntryRequest { transaction_date, post_date, description, counterparty, status, lines } = request;
    let latest = organizations::get(&mut *connection, origin.organization).await?.today() + Months::new(12);
    for date in post_date.into_iter().chain([transaction_date]) {
        ensure!(
            (NaiveDate::default()..=latest).contains(&date),
            wrong(format!("{date} is not between 1970 and a year from now"))
        );
    }
    ensure!((2..=MAX_LINES).contains(&lines.len()), wrong(format!("an entry has from 2 to {MAX_LINES} lines")));
    check_text("description", &description)?;
    let texts = lines.iter().flat_map(|line| {
        [("description", &line.description), ("counterparty", &line.counterparty), ("owner", &line.owner)]
    });
    texts
        .chain([("counterparty", &counterparty)])
        .try_for_each(|(key, text)| text.iter().try_for_each(|text| check_text(key, text)))?;
    let mut opened = Vec::new();
    for line in &lines {
        opened.push(accounts::open(connection, origin.organization, &line.account).await?);
    }
    let mut named = lines.iter().zip(&opened).filter_map(|(line, account)| line.currency.or(account.currency));
    let only_currency = named.next().filter(|&first| named.all(|other| other == first));
    let (id, mut shown) = (Uuid::now_v7(), Vec::new());
    for ((position, line), account) in (1..).zip(lines).zip(opened) {
        let at = |cause: String| wrong(format!("line {position}: {cause}"));
        let currency =
            line.currency.or(account.currency).or(only_currency).ok_or_else(|| at("give its currency".into()))?;
        account.objection_to(currency).map_or(Ok(()), |objection| Err(at(objection)))?;
        let amount = currency
            .parse_plain(line.amount.get().trim_matches('"'))
            .map_err(|cause| at(format!("amount: {cause}")))?;
        ensure!(amount.is_sign_positive(), at("amount: must be positive, since the entry type gives its side".into()));
        let category_id = match &line.category {
            Some(name) => Some(accounts::open(connection, origin.organization, name).await?.id),
            None => None,
        };
        let LineRequest { description, counterparty, owner, entry_type, category, .. } = line;
        let details = LineDetails { description, counterparty, category_id, category: category.map(Into::into), owner };
        shown.push(EntryLine {
            id: line_id(id, position),
            account_id: account.id,
            account_name: account.name,
            entry_type,
            amount,
            currency,
            details,
        });
    }
    balanced(&shown)?;
    Ok(Entry {
        id,
        entry_number: None,
        transaction_date,
        original_date: None,
        post_date: post_date.unwrap_or(transaction_date),
        description,
        counterparty,
        status: status.unwrap_or(Status::Posted),
        source_type: SOURCE_TYPE.into(),
        source_ref: None,
        created_by: origin.user.clone(),
        created_at: Utc::now(),
        void: None,
        lines: shown,
    })
}

fn balanced(lines: &[EntryLine]) -> Result<BalancedLines> {
    let line = |line: &EntryLine| Line {
        account: line.account_id,
        amount: if line.entry_type == Side::Debit { line.amount } else { -line.amount },
        currency: line.currency,
        details: (line.details != LineDetails::default()).then(|| Box::new(line.details.clone())),
    };
    BalancedLines::new(lines.iter().map(line).collect())
}

async fn post(connection: &mut PgConnection, journal: &mut Journal, origin: &Origin, entry: &Entry) -> Result<Entry> {
    if let Some(closed) = journal.closed_through().filter(|&closed| entry.transaction_date <= closed) {
        return Err(conflict(
            "PERIOD_CLOSED",
            format!("the books are closed through {closed}; date the entry later, or reopen them"),
        ));
    }
    let new = NewEntry {
        id: entry.id,
        post_date: entry.post_date,
        counterparty: entry.counterparty.as_deref(),
        user: origin.user.as_deref(),
        ..NewEntry::of(SOURCE_TYPE, entry.transaction_date, &entry.description, balanced(&entry.lines)?)
    };
    let mut events = Publication::default();
    journal.post(connection, &[new], &mut events).await?;
    events.publish(connection, Cause::of(origin)).await?;
    entries::get(connection, origin.organization, entry.id.into()).await
}

async fn store_draft(connection: &mut PgConnection, origin: &Origin, entry: &Entry) -> Result<()> {
    let store = sqlx::query("insert into drafts values ($1, $2, $3) on conflict (id) do update set entry = $3");
    store.bind(entry.id).bind(origin.organization).bind(Json(entry)).execute(connection).await?;
    Ok(())
}

/// Gives a draft its number.
pub async fn post_draft(connection: &mut PgConnection, origin: &Origin, id: Uuid) -> Result<Entry> {
    let mut journal = Journal::lock(connection, origin.organization).await?;
    let draft = entries::get(connection, origin.organization, id.into()).await?;
    ensure!(draft.status == Status::Draft, conflict("NOT_A_DRAFT", format!("the entry is {}", draft.status)));
    sqlx::query("delete from drafts where id = $1").bind(id).execute(&mut *connection).await?;
    post(connection, &mut journal, origin, &draft).await
}

/// It is kept, and never gets a number. The journal must be locked.
pub async fn void_draft(
    connection: &mut PgConnection,
    origin: &Origin,
    mut draft: Entry,
    reason: &str,
) -> Result<Entry> {
    draft.status = Status::Voided;
    draft.void =
        Some(Void { reason: reason.into(), voided_by: origin.user.clone(), voided_at: Utc::now(), reversal_id: None });
    store_draft(connection, origin, &draft).await.map(|()| draft)
}
