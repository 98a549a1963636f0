use chrono::NaiveDate;

use super::prelude::*;
use crate::ledger::{
    balances::{self, Balance},
    entries::{self, Entry, EntryFilter},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_balances)).routes(routes!(list_entries))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct AsOf {
    /// Count only entries dated up to this day.
    as_of: Option<NaiveDate>,
}

/// Each account's balance, per currency
#[utoipa::path(get, path = "/api/v1/ledger/balances", params(AsOf), responses((status = 200, body = Page<Balance>)))]
async fn list_balances(caller: Viewer, Listing(AsOf { as_of }, _): Listing<AsOf>) -> ApiResult<Json<Page<Balance>>> {
    Ok(Json(Page::of(balances::list(caller.pool(), caller.organization().await?, as_of).await?)))
}

/// Journal entries with their lines, by number
#[utoipa::path(get, path = "/api/v1/ledger/entries", params(EntryFilter, PageRequest), responses((status = 200, body = Page<Entry>)))]
async fn list_entries(caller: Viewer, Listing(filter, page): Listing<EntryFilter>) -> ApiResult<Json<Page<Entry>>> {
    Ok(Json(entries::list(caller.pool(), caller.organization().await?, &filter, &page).await?))
}
