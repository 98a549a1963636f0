use serde_json::json;

use super::prelude::*;
use crate::{
    declarations::{Fault, Name, decode},
    feeds::FeedView,
    operations::{
        feeds::{self, IfItExists},
        imports,
    },
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/feeds", get(list).post(add))
        .route("/feeds/{name}", get(show))
        .route("/feeds/{name}/sync", post(sync))
        .route("/feeds/{name}/reprocess", post(reprocess))
        .route("/feeds/{name}/forget", post(forget_mapping))
}

fn health(v: &Visit, feed: &FeedView) -> Markup {
    html! {
        @if feed.attention.is_some() { (ui::badge(v, "attention")) }
        @else if feed.accounts.iter().any(|account| account.stale) { (ui::badge(v, "stale")) }
    }
}

async fn list(v: Visit) -> ApiResult {
    let page = feeds::list(&v.actor, &v.paging()).await?;
    let columns = v.t(
        "Feed|Account|Currency|>Movements|>Failed rows|>To review|Last read",
        "Fuente|Cuenta|Moneda|>Movimientos|>Filas fallidas|>Por revisar|Última lectura",
    );
    let advice = v.t(
        "A feed is one bank account or card. An admin adds the first one here.",
        "Una fuente es una cuenta bancaria o una tarjeta. Un administrador agrega aquí la primera.",
    );
    let content = html! {
        (ui::listing(&v, &page, columns, advice, |feed| html! {
            td.tight { a href=(url_in(&feed.organization, format!("feeds/{}", feed.name))) { (feed.name) } " " (health(&v, feed)) (ui::owner(&v, &feed.organization)) }
            td { (feed.account) }
            td { (ui::text(feed.currency.as_ref())) }
            @for count in [feed.total_entries, feed.errors, feed.in_review] { td.number { (v.locale.number(count)) } }
            td { (v.moment(feed.last_sync_at)) }
        }))
        @if v.may(Action::PutFeed) && v.organization.is_some() {
            details open[page.items.is_empty()] {
                summary { (v.t("Add a feed for statement files", "Agregar una fuente para cartolas")) }
                (ui::form(&v, v.url("feeds"), html! { div.filters {
                    label { (v.t("Name", "Nombre")) input name="name" required pattern="[A-Za-z0-9][A-Za-z0-9_.\\-]*" placeholder=(v.t("checking", "cuenta-corriente")); }
                    label { (v.t("Currency", "Moneda")) input name="currency" required value="CLP" size="5"; }
                    label { (v.t("Kind", "Tipo")) select name="kind" { (ui::options(None, ui::words(&v, &["account", "card"]), None)) } }
                    button.primary { (v.t("Add", "Agregar")) }
                } }))
            }
        }
    };
    v.page(v.t("Feeds", "Fuentes"), content)
}

async fn add(v: Visit, Form(form): Form) -> ApiResult {
    let name: Name = form.required("name")?;
    let settings = decode(json!({ "currency": form.text("currency"), "kind": form.text("kind") }))?;
    feeds::put(v.in_one()?, &name, &settings, IfItExists::Refuse).await?;
    v.lead_to(&v.url(format!("feeds/{name}")), "")
}

async fn show(v: Visit, Path(Named { name }): Path<Named>) -> ApiResult {
    let feed = feeds::named(v.in_one()?, &name).await?;
    let view = feeds::get(&v.actor, &name).await?;
    let imports = imports::list(&v.actor, Some(&name), None, &v.paging()).await?;
    let is_busy = view.accounts.iter().any(|account| account.chunks_done < account.chunks);
    let content = html! {
        @if is_busy || imports.items.iter().any(super::imports::is_running) { (ui::live(2)) }
        @if let Some(message) = &view.attention { p.notice.bad role="alert" lang="en" { (message) } }
        (ui::facts([
            (v.t("Account", "Cuenta"), html! { @if view.currency.is_some() { a href=(v.url(format!("accounts/{}", view.account_id))) { (view.account) } } }),
            (v.t("Currency", "Moneda"), ui::text(view.currency.as_ref())),
            (v.t("Connector", "Conector"), html! { (view.connector) }),
            (v.t("Movements", "Movimientos"), html! { (v.locale.number(view.total_entries)) }),
            (v.t("Pending at the bank", "Pendientes en el banco"), ui::text((view.pending > 0).then_some(view.pending))),
            (v.t("To review", "Por revisar"), html! { @if view.in_review > 0 { a href=(v.url("reviews")) { (view.in_review) } } }),
            (v.t("Last read", "Última lectura"), v.moment(view.last_sync_at)),
        ]))
        div.actions {
            @if feed.pullable().is_ok() { (ui::button(&v, Action::SyncFeed, format!("feeds/{name}/sync"), v.t("Sync now", "Sincronizar ahora"))) }
            @if view.errors > 0 {
                (ui::button(&v, Action::ReprocessFeed, format!("feeds/{name}/reprocess"), &say!(v, "Reprocess failed rows ({})", "Reprocesar filas fallidas ({})", view.errors)))
            }
        }
        @if !feed.remote {
            @let label = v.t("Drop a statement here, or choose it. Nothing is posted until you confirm.", "Suelta una cartola aquí, o elígela. Nada se contabiliza hasta que confirmes.");
            (ui::drop_zone(&v, Action::HoldFile, format!("feeds/{name}/files"), label, v.t("Preview", "Vista previa")))
        }
        @if !view.accounts.is_empty() {
            h2 { (v.t("Accounts of the link", "Cuentas del link")) }
            (ui::table(v.t("Account|>Bank's balance|Refreshed|History from|Read", "Cuenta|>Saldo del banco|Actualizada|Historia desde|Leído"), html! {
                @for account in &view.accounts {
                    tr {
                        td { a href=(v.url(format!("accounts/{}", account.account_id))) { (account.name) } @if account.stale { " " (ui::badge(&v, "stale")) } }
                        td.number { @if let Some(balance) = account.balance.as_ref().and_then(|text| text.parse().ok()) { (ui::money(&v, balance, &account.currency)) } }
                        td { (v.moment(account.refreshed_at)) }
                        td { @if let Some(day) = account.history_from { (v.date(day)) } }
                        td { div.row { progress max=(account.chunks.max(1)) value=(account.chunks_done) {} (account.chunks_done) "/" (account.chunks) } }
                    }
                }
            }))
        }
        h2 { (v.t("Imports", "Importaciones")) }
        (super::imports::table(&v, &imports))
        @if !feed.mappings.is_empty() {
            h2 { (v.t("Layouts that it has been taught", "Formatos que ha aprendido")) }
            (ui::table(v.t("Header|", "Encabezado|"), html! {
                @for mapping in &feed.mappings {
                    tr {
                        td.text { (mapping.shape) }
                        td.number { (ui::action(&v, Action::ForgetMapping, v.url(format!("feeds/{name}/forget")), html! { button.danger name="shape" value=(mapping.shape) { (v.t("Forget", "Olvidar")) } })) }
                    }
                }
            }))
        }
    };
    v.page(&name, content)
}

async fn sync(v: Visit, Path(Named { name }): Path<Named>, _: Form) -> ApiResult {
    let name = name.parse().map_err(|message| Fault::at("name", message))?;
    let started = feeds::sync(v.in_one()?, &name, None).await?;
    v.lead_to(&v.url(format!("runs/{}", started.run_id)), "")
}

async fn reprocess(v: Visit, Path(Named { name }): Path<Named>, _: Form) -> ApiResult {
    let again = imports::reprocess_feed(v.in_one()?, &name).await?.items.len();
    v.back(say!(v, "Imports put through again: {again}.", "Importaciones reprocesadas: {again}."))
}

async fn forget_mapping(v: Visit, Path(Named { name }): Path<Named>, Form(form): Form) -> ApiResult {
    feeds::forget_mapping(v.in_one()?, &name, form.text("shape")).await?;
    v.back("")
}
