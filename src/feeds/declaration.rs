//! A feed's settings, from YAML, a command or the API.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::{
    Gateway,
    feed::{self, Feed, INBOX_KEY},
};
use crate::{
    access::OrganizationId,
    connectors::{
        Connector, Registry,
        credentials::{self, Credentials, Endpoint},
        manifest::AuthType,
    },
    declarations::{Fault, Name, decode},
    ledger::accounts::{self, Account, AccountName},
    money::Currency,
    problem::{conflict, invalid},
    statements::AccountKind,
};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FeedDeclaration {
    #[serde(default = "default_connector")]
    pub connector: String,
    /// By default `assets:bank:NAME`, or `liabilities:card:NAME` for a card.
    #[schema(value_type = Option<String>)]
    pub account: Option<AccountName>,
    /// Not needed for Fintoc, or for a connector that brings no money.
    #[schema(value_type = Option<String>, example = "CLP")]
    pub currency: Option<Currency>,
    /// `account` or `card`.
    #[serde(default)]
    #[schema(value_type = String, pattern = "^(account|card)$")]
    pub kind: AccountKind,
    /// Where the other line of money in goes. By default `income:uncategorized`.
    #[serde(alias = "incomeAccount")]
    #[schema(value_type = Option<String>)]
    pub income_account: Option<AccountName>,
    /// Where the other line of money out goes. By default `expenses:uncategorized`.
    #[serde(alias = "expenseAccount")]
    #[schema(value_type = Option<String>)]
    pub expense_account: Option<AccountName>,
    /// The connector's settings.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub config: Map<String, Value>,
    /// Stored encrypted, and never shown. Left out of an update, the stored ones stay.
    #[schema(value_type = Option<BTreeMap<String, String>>, write_only)]
    pub credentials: Option<Credentials>,
    /// The name of a set under `credentials` in `pipelines.yaml`, which adds to the feed's own.
    #[serde(alias = "sharedCredentials")]
    #[schema(value_type = Option<String>)]
    pub shared_credentials: Option<Name>,
}

fn default_connector() -> String {
    "csv-v1".into()
}

/// Where settings come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Authority {
    Declared,
    CommandLine,
    /// May not name anything on the server.
    Service,
    /// Nor borrow a shared key that could read another organization's data.
    Admin,
}

impl FeedDeclaration {
    pub fn check(&self, connectors: &Registry, authority: Authority) -> Result<(), Fault> {
        let connector = connectors.get(&self.connector).map_err(|message| Fault::at("connector", message))?;
        if self.currency.is_none() && connector.needs_currency() {
            return Err(Fault { path: Vec::new(), message: "missing key `currency`".into() });
        }
        self.check_access(connectors, &**connector, authority)?;
        let inbox_fault = |message| Err(Fault::at(INBOX_KEY, message).within(&["config"]));
        match self.config.get(INBOX_KEY) {
            Some(_) if connector.base_url().is_some() => return inbox_fault("this connector is pulled from its API"),
            Some(_) if matches!(authority, Authority::Service | Authority::Admin) => {
                return inbox_fault("a folder can only be named in pipelines.yaml");
            }
            Some(Value::String(_)) | None => {}
            Some(_) => return inbox_fault("must be the path of a folder"),
        }
        connector.check_config(&feed::connector_config(&self.config)).map_err(|mut fault| {
            if matches!(&fault.path[..], [key] if strsim::jaro_winkler(key, INBOX_KEY) > 0.85) {
                fault.message = format!("unknown key; did you mean `{INBOX_KEY}`?");
            }
            fault.within(&["config"])
        })
    }

    fn endpoint(&self) -> Result<Endpoint, Fault> {
        decode(&self.config).map_err(|fault| fault.within(&["config"]))
    }

    fn check_access(
        &self,
        connectors: &Registry,
        connector: &dyn Connector,
        authority: Authority,
    ) -> Result<(), Fault> {
        self.endpoint()?.check().map_err(|fault| fault.within(&["config"]))?;
        if self.shared_credentials.is_some() && self.endpoint()? != Endpoint::default() {
            return Err(Fault::at("config", "shared credentials bring their own base_url and requests_per_second"));
        }
        // With a link token, it is the feed's own token that says whose data are read.
        if self.shared_credentials.is_some()
            && authority == Authority::Admin
            && connector.manifest().auth.r#type != AuthType::LinkToken
        {
            return Err(Fault::at(
                "shared_credentials",
                "for this connector, only a service or operator key may name them",
            ));
        }
        match self.lacking(connectors)? {
            Some(fault) if self.credentials.is_some() || authority == Authority::Declared => Err(fault),
            _ => Ok(()),
        }
    }

    /// The first credential that the connector requires and that these settings do not give.
    fn lacking(&self, connectors: &Registry) -> Result<Option<Fault>, Fault> {
        let connector = connectors.get(&self.connector).map_err(|message| Fault::at("connector", message))?;
        let shared = self.shared_credentials.as_ref().map(|name| connectors.shared(name, &self.connector));
        let shared = shared.transpose().map_err(|message| Fault::at("shared_credentials", message))?;
        let given = self.credentials.iter().chain(shared.map(|set| &set.values));
        let is_given = |field: &&str| given.clone().any(|set| set.get(*field).is_some_and(|value| !value.0.is_empty()));
        let lacking = credentials::required_fields(&**connector).into_iter().find(|field| !is_given(field));
        Ok(lacking.map(|field| Fault::at("credentials", format!("{} needs `{field}`", self.connector))))
    }

    pub fn account(&self, feed: &str) -> Result<AccountName, String> {
        let parent = match self.kind {
            AccountKind::Account => "assets:bank",
            AccountKind::Card => "liabilities:card",
        };
        self.account.clone().map_or_else(|| format!("{parent}:{feed}").parse(), Ok)
    }
}

/// Makes or updates a feed from checked settings. Only a declaration may change what is declared.
pub async fn put(
    connection: &mut PgConnection,
    Gateway { connectors, vault, .. }: &Gateway,
    organization: OrganizationId,
    name: &Name,
    settings: &FeedDeclaration,
    authority: Authority,
) -> Result<Feed> {
    let account_name = settings.account(name).map_err(|message| invalid("INVALID_FEED", message))?;
    let account = accounts::open(connection, organization, &account_name).await?;
    let before = feed::find(&mut *connection, organization, name).await?;
    // Stored credentials never follow a feed to another address, where whoever moved it could read them.
    let keeps_credentials = before.as_ref().is_some_and(|before| {
        let place = (&before.connector, before.config.get("base_url"), before.shared_credentials.as_deref());
        before.sealed_credentials.is_some()
            && place == (&settings.connector, settings.config.get("base_url"), settings.shared_credentials.as_deref())
    });
    if let Some(before) = before {
        if before.declared && authority != Authority::Declared {
            return Err(conflict(
                "DECLARED",
                format!("the feed `{name}` is declared in pipelines.yaml; change it there"),
            ));
        }
        // Duplicates are told within an account, so in another one every old file would go in again.
        if before.account_id != account.id && has_movements(connection, before.account_id).await? {
            let message =
                format!("the feed `{name}` has movements in {}; keep that account, or add a new feed", before.account);
            return Err(conflict("ACCOUNT_IN_USE", message));
        }
    }
    if let Ok(Some(lacking)) | Err(lacking) = settings.lacking(connectors)
        && !keeps_credentials
    {
        return Err(lacking.into_problem("INVALID_FEED"));
    }
    if let Some(currency) = settings.currency.filter(|&currency| account.currency != Some(currency)) {
        change_currency(connection, &account, name, currency).await?;
    }
    let seal = |credentials| vault.seal(&feed::purpose(organization, name, ""), &serde_json::to_vec(credentials)?);
    sqlx::query(
        "insert into feeds (organization_id, name, connector, account_id, currency, kind, income_account, expense_account,
                            config, declared, sealed_credentials, shared_credentials, remote)
         values ($1, $2, $3, $4, $5, $6, coalesce($7, 'income:uncategorized'), coalesce($8, 'expenses:uncategorized'), $9, $10, $11, $12, $13)
         on conflict (organization_id, name) do update set
            (connector, account_id, currency, kind, income_account, expense_account, config, declared, shared_credentials, remote) =
            ($3, $4, $5, $6, excluded.income_account, excluded.expense_account, $9, $10, $12, $13),
            sealed_credentials = case when $10 or not $14 then $11 else coalesce($11, feeds.sealed_credentials) end",
    )
    .bind(organization)
    .bind(&**name)
    .bind(&settings.connector)
    .bind(account.id)
    .bind(settings.currency)
    .bind(serde_json::to_value(settings.kind)?.as_str())
    .bind(settings.income_account.as_ref().map(AccountName::as_str))
    .bind(settings.expense_account.as_ref().map(AccountName::as_str))
    .bind(sqlx::types::Json(&settings.config))
    .bind(authority == Authority::Declared)
    .bind(settings.credentials.as_ref().map(seal).transpose()?)
    .bind(settings.shared_credentials.as_deref())
    .bind(connectors.get(&settings.connector).is_ok_and(|connector| connector.base_url().is_some()))
    .bind(keeps_credentials)
    .execute(&mut *connection)
    .await?;
    feed::named(connection, organization, name).await
}

/// A mistaken currency can be put right until the account is used.
async fn change_currency(
    connection: &mut PgConnection,
    account: &Account,
    feed: &str,
    currency: Currency,
) -> Result<()> {
    if let Some(objection) = account.objection_to(currency) {
        let shared = sqlx::query_scalar("select exists (select from feeds where account_id = $1 and name <> $2)");
        if shared.bind(account.id).bind(feed).fetch_one(&mut *connection).await?
            || has_movements(connection, account.id).await?
        {
            return Err(conflict("CURRENCY_MISMATCH", format!("the feed `{feed}` needs another account: {objection}")));
        }
    }
    accounts::set_currency(connection, account, currency).await
}

async fn has_movements(connection: &mut PgConnection, account: uuid::Uuid) -> Result<bool> {
    let statement = "select exists (select from movements where account_id = $1 and voided_at is null)";
    Ok(sqlx::query_scalar(statement).bind(account).fetch_one(connection).await?)
}

/// What is no longer declared keeps its data, and can be changed by command or API. Its folder is no longer read.
pub async fn undeclare_all(connection: &mut PgConnection) -> Result<()> {
    let statement = "update feeds set declared = false, config = config - $1 where declared";
    sqlx::query(statement).bind(INBOX_KEY).execute(connection).await?;
    Ok(())
}
