//! The chart of accounts.

use std::{collections::HashMap, fmt, str::FromStr};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection, PgExecutor};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{
    access::OrganizationId,
    db::text_enum,
    declarations::unknown,
    money::Currency,
    problem::{conflict, not_found},
};

const MAX_NAME_CHARS: usize = 200;

text_enum!(
    /// Which side makes the balance grow.
    Nature { Debit = "debit_normal", Credit = "credit_normal" }
);

text_enum!(Class { Asset = "asset", Liability = "liability", Equity = "equity", Income = "income", Expense = "expense" });

const ROOTS: [(&str, Class); 10] = [
    ("assets", Class::Asset),
    ("liabilities", Class::Liability),
    ("equity", Class::Equity),
    ("income", Class::Income),
    ("expenses", Class::Expense),
    ("activos", Class::Asset),
    ("pasivos", Class::Liability),
    ("patrimonio", Class::Equity),
    ("ingresos", Class::Income),
    ("gastos", Class::Expense),
];

/// A name such as `assets:bank:checking`, whose first part gives the account's nature.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct AccountName {
    name: String,
    class: Class,
}

impl TryFrom<String> for AccountName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let allowed = |c: char| c.is_alphanumeric() || "-_. ".contains(c);
        let well_formed =
            |part: &str| !part.is_empty() && part.trim() == part && !part.contains("  ") && part.chars().all(allowed);
        if name.chars().count() > MAX_NAME_CHARS || !name.split(':').all(well_formed) {
            return Err(format!(
                "an account is named like assets:bank:checking, with up to {MAX_NAME_CHARS} letters, digits, \
                 single spaces, `-`, `_` and `.`"
            ));
        }
        let root = name.split(':').next().unwrap_or_default();
        match ROOTS.iter().find(|(known, _)| known.eq_ignore_ascii_case(root)) {
            Some(&(_, class)) => Ok(Self { name, class }),
            None => Err(unknown("kind of account", root, ROOTS.map(|(known, _)| known))),
        }
    }
}

impl FromStr for AccountName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        name.to_owned().try_into()
    }
}

impl From<AccountName> for String {
    fn from(account: AccountName) -> Self {
        account.name
    }
}

impl AccountName {
    pub fn as_str(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for AccountName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[derive(Clone, Debug, Serialize, FromRow, ToSchema)]
pub struct Account {
    pub id: Uuid,
    pub name: String,
    pub class: Class,
    pub nature: Nature,
    /// With none, it takes any currency.
    #[schema(value_type = Option<String>)]
    pub currency: Option<Currency>,
}

impl Account {
    /// Why a line in this currency cannot go to this account, if it cannot.
    pub fn objection_to(&self, currency: Currency) -> Option<String> {
        let held = self.currency.filter(|&held| held != currency)?;
        Some(format!("the account {} holds {held}, not {currency}", self.name))
    }
}

/// The account of that name, opened now for any currency if there is none.
pub async fn open(connection: &mut PgConnection, organization: OrganizationId, name: &AccountName) -> Result<Account> {
    loop {
        let found = sqlx::query_as("select * from accounts where organization_id = $1 and name = $2");
        if let Some(account) = found.bind(organization).bind(name.as_str()).fetch_optional(&mut *connection).await? {
            return Ok(account);
        }
        sqlx::query(
            "insert into accounts (id, organization_id, name, nature, class) values ($1, $2, $3, $4, $5) on conflict do nothing",
        )
        .bind(Uuid::new_v4())
        .bind(organization)
        .bind(name.as_str())
        .bind(if matches!(name.class, Class::Asset | Class::Expense) { Nature::Debit } else { Nature::Credit })
        .bind(name.class)
        .execute(&mut *connection)
        .await?;
    }
}

/// The accounts that one transaction has opened, so that each is looked up once.
pub struct Chart {
    organization: OrganizationId,
    opened: HashMap<String, Account>,
}

impl Chart {
    pub fn of(organization: OrganizationId) -> Self {
        Self { organization, opened: HashMap::new() }
    }

    pub async fn open(&mut self, connection: &mut PgConnection, name: &AccountName) -> Result<&Account> {
        // Whoever needs a third is likely to need many.
        if self.opened.len() == 2 && !self.opened.contains_key(name.as_str()) {
            self.opened.extend(
                list(&mut *connection, self.organization)
                    .await?
                    .into_iter()
                    .map(|account| (account.name.clone(), account)),
            );
        }
        if !self.opened.contains_key(name.as_str()) {
            self.opened.insert(name.to_string(), open(connection, self.organization, name).await?);
        }
        Ok(&self.opened[name.as_str()])
    }
}

/// By name.
pub async fn list(db: impl PgExecutor<'_>, organization: OrganizationId) -> Result<Vec<Account>> {
    Ok(sqlx::query_as("select * from accounts where organization_id = $1 order by name")
        .bind(organization)
        .fetch_all(db)
        .await?)
}

/// By its name or its id.
pub async fn named(db: impl PgExecutor<'_>, organization: OrganizationId, name: &str) -> Result<Account> {
    let found = sqlx::query_as("select * from accounts where organization_id = $1 and (name = $2 or id = $3)");
    let found = found
        .bind(organization)
        .bind(name.replace('\0', " "))
        .bind(name.parse::<Uuid>().ok())
        .fetch_optional(db)
        .await?;
    found.ok_or_else(|| not_found(format!("there is no account `{name}`")))
}

/// Opens an account, for one currency if it is given. One that has another already keeps it.
pub async fn declare(
    connection: &mut PgConnection,
    organization: OrganizationId,
    name: &AccountName,
    currency: Option<Currency>,
) -> Result<Account> {
    super::Journal::lock(connection, organization).await?;
    let account = open(connection, organization, name).await?;
    let Some(currency) = currency else { return Ok(account) };
    account.objection_to(currency).map_or(Ok(()), |objection| Err(conflict("CURRENCY_MISMATCH", objection)))?;
    set_currency(connection, &account, currency).await?;
    Ok(Account { currency: Some(currency), ..account })
}

/// Ties an account to one currency, which no line of it may contradict.
pub async fn set_currency(connection: &mut PgConnection, account: &Account, currency: Currency) -> Result<()> {
    let updated = sqlx::query(
        "update accounts a set currency = $2 where id = $1 and not exists (
            select from account_days where organization_id = a.organization_id and account_id = $1 and currency <> $2)",
    );
    if updated.bind(account.id).bind(currency).execute(connection).await?.rows_affected() == 0 {
        let message = format!("the account {} has entries in a currency other than {currency}", account.name);
        return Err(conflict("CURRENCY_MISMATCH", message));
    }
    Ok(())
}
