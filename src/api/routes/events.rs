use super::prelude::*;
use crate::{app::schemas, events::log::LoggedEvent};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_events)).routes(routes!(get_schemas))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct OfType {
    /// Only events of this type.
    r#type: Option<String>,
}

/// The event log, oldest first; an empty page means that you have caught up, and should keep your cursor
#[utoipa::path(get, path = "/api/v1/events", params(OfType, PageRequest), responses((status = 200, body = Page<LoggedEvent>)))]
async fn list_events(actor: Actor, Listing(filter, page): Listing<OfType>) -> ApiResult {
    ok(operations::webhooks::events(&actor, filter.r#type.as_deref(), &page).await)
}

/// The JSON Schemas of the events and of the connector manifest, by name
#[utoipa::path(get, path = "/api/v1/schemas", responses((status = 200, body = Object)))]
async fn get_schemas(_: Actor) -> ApiResult {
    ok(schemas::all())
}
