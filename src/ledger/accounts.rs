//! The chart of accounts.

use std::{fmt, str::FromStr};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use crate::{access::OrganizationId, db::text_enum, declarations::unknown, money::Currency, problem::conflict};

const MAX_NAME_CHARS: usize = 200;

text_enum!(
    /// Which side makes the balance grow.
    Nature { Debit = "debit_normal", Credit = "credit_normal" }
);

const ROOTS: [(&str, Nature); 10] = [
    ("assets", Nature::Debit),
    ("liabilities", Nature::Credit),
    ("equity", Nature::Credit),
    ("income", Nature::Credit),
    ("expenses", Nature::Debit),
    ("activos", Nature::Debit),
    ("pasivos", Nature::Credit),
    ("patrimonio", Nature::Credit),
    ("ingresos", Nature::Credit),
    ("gastos", Nature::Debit),
];

/// A name such as `assets:bank:checking`, whose first part gives the account's nature.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct AccountName {
    name: String,
    nature: Nature,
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
            Some(&(_, nature)) => Ok(Self { name, nature }),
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

#[derive(Clone, Debug, FromRow)]
pub struct Account {
    pub id: Uuid,
    pub name: String,
    /// `None` takes any currency.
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
        let found = sqlx::query_as("select id, name, currency from accounts where organization_id = $1 and name = $2");
        if let Some(account) = found.bind(organization).bind(name.as_str()).fetch_optional(&mut *connection).await? {
            return Ok(account);
        }
        sqlx::query(
            "insert into accounts (id, organization_id, name, nature) values ($1, $2, $3, $4) on conflict do nothing",
        )
        .bind(Uuid::new_v4())
        .bind(organization)
        .bind(name.as_str())
        .bind(name.nature)
        .execute(&mut *connection)
        .await?;
    }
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
