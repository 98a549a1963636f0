use super::prelude::*;
use crate::{
    feeds::{
        imports::{ImportState, ImportView},
        results::SourceRow,
        undo::Undone,
    },
    operations::imports,
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/imports/{id}", get(show))
        .route("/imports/{id}/undo", post(undo))
        .route("/imports/{id}/reprocess", post(reprocess))
}

pub fn is_running(import: &ImportView) -> bool {
    import.state == ImportState::Running
}

pub fn table(v: &Visit, page: &Page<ImportView>) -> Markup {
    let columns = v.t(
        "Source|State|When|>New|>Duplicates|>Failed|Proven",
        "Origen|Estado|Cuándo|>Nuevos|>Duplicados|>Fallidas|Comprobado",
    );
    ui::listing(
        v,
        page,
        columns,
        v.t("None yet. Drop a file, or sync the feed.", "Aún ninguna. Suelta un archivo, o sincroniza la fuente."),
        |import| {
            html! {
                td.text { a href=(v.url(format!("imports/{}", import.import_id))) { (import.name) } }
                td { (ui::badge(v, import.state)) }
                td { (v.moment(import.created_at)) }
                @for count in [import.staged.into(), import.duplicates.into(), import.errors] { td.number { (v.locale.number(count)) } }
                td { (if import.proven { v.t("yes", "sí") } else { "no" }) }
            }
        },
    )
}

/// New, duplicate, in review, pending, skipped and failed rows.
pub fn tiles(v: &Visit, counts: [i64; 6]) -> Markup {
    let kinds = [
        (v.t("New", "Nuevos"), "good"),
        (v.t("Duplicates", "Duplicados"), "calm"),
        (v.t("To review", "Por revisar"), "warn"),
        (v.t("Pending at the bank", "Pendientes en el banco"), "warn"),
        (v.t("Skipped", "Omitidas"), "calm"),
        (v.t("Failed", "Fallidas"), "bad"),
    ];
    html! {
        div.tiles {
            @for (index, (count, (label, tone))) in counts.into_iter().zip(kinds).enumerate() {
                @if count > 0 || index < 2 { div class={ "panel tile " (tone) } { strong { (v.locale.number(count)) } (label) } }
            }
        }
    }
}

/// Which column was taken for what, where the source is a table.
pub fn read_as(v: &Visit, layout: Option<&serde_json::Value>, described: Option<&String>) -> Markup {
    let Some((layout, columns)) =
        layout.and_then(|layout| Some((layout, layout["columns"].as_object().filter(|all| !all.is_empty())?)))
    else {
        return ui::text(described);
    };
    html! {
        @for (index, (role, name)) in columns.iter().enumerate() {
            @if index > 0 { " · " }
            small { (v.locale.word(role)) } " " (name.as_str().unwrap_or_default())
        }
        @for convention in ["dateOrder", "decimalMark"].iter().filter_map(|key| layout[key].as_str()) { " · " (v.locale.word(convention)) }
    }
}

/// As the source had it, each cell with its column's name.
pub fn raw(import: &ImportView, row: &SourceRow) -> Markup {
    match serde_json::from_str::<Vec<String>>(row.raw.get()) {
        Ok(cells) => ui::facts(import.header.iter().zip(&cells).map(|(name, cell)| (name.as_str(), html! { (cell) }))),
        Err(_) => html! { pre { (row.raw.get()) } },
    }
}

async fn show(v: Visit, Path(Id { id }): Path<Id>) -> ApiResult {
    let import = imports::get(&v.actor, id).await?;
    let only_failed = v.query.get("failed").is_some();
    let rows = match only_failed {
        true => imports::failed_rows(&v.actor, &import, &v.paging()).await?,
        false => imports::rows(&v.actor, &import, &v.paging()).await?,
    };
    let after = imports::aftermath(&v.actor, std::slice::from_ref(&import)).await?;
    let url = |path: String| url_in(&import.organization, path);
    let content = html! {
        @if is_running(&import) {
            (ui::live(1))
            p { progress max=[import.rows.map(|rows| 2 * i64::from(rows).max(1))] value=[import.rows.map(|_| import.progress)] aria-label=(v.t("Progress", "Avance")) {} }
        }
        @if let Some(refusal) = &import.refusal { (ui::trouble(&v, &refusal.code, &refusal.message)) }
        (super::gaps::after_an_import(&v, &import.organization, &after))
        (ui::facts([
            (v.t("State", "Estado"), ui::badge(&v, import.state)),
            (v.t("Feed", "Fuente"), html! { a href=(url(format!("feeds/{}", import.feed))) { (import.feed) } }),
            (v.t("When", "Cuándo"), v.moment(import.created_at)),
            (v.t("Posted", "Contabilizados"), html! { (v.locale.number(import.posted)) }),
            (v.t("Proven by its balances or totals", "Comprobado con sus saldos o totales"), html! { (if import.proven { v.t("yes", "sí") } else { "no" }) }),
            (v.t("Undone by", "Deshecha por"), ui::text(import.undone_by.as_ref())),
            (v.t("Run", "Ejecución"), html! { @if let Some(run) = import.run_id { a href=(v.url(format!("runs/{run}"))) { (ui::short(run)) } } }),
            (v.t("Reprocessed as", "Reprocesada como"), html! { @if let Some(again) = import.reprocessed_by { a href=(v.url(format!("imports/{again}"))) { (ui::short(again)) } } }),
            (v.t("Read as", "Leído como"), read_as(&v, import.layout.as_ref(), import.described.as_ref())),
        ]))
        (tiles(&v, [import.staged.into(), import.duplicates.into(), import.in_review.into(), import.pending.into(), import.skipped.into(), import.errors]))
        div.actions {
            @if import.posted > 0 && import.undone_at.is_none() { a.button href=(url("entries".into())) { (v.t("See the entries", "Ver los asientos")) } }
            @if import.in_review > 0 { a.button href=(url("reviews".into())) { (v.t("Review the doubtful rows", "Revisar las filas dudosas")) } }
            @if only_failed { a.button href=(v.url(&v.section)) { (v.t("All rows", "Todas las filas")) } }
            @else if import.errors > 0 && import.refusal.is_none() { a.button href=(v.url(format!("imports/{id}?failed=yes"))) { (v.t("Only failed rows", "Solo filas fallidas")) } }
            @if !is_running(&import) && import.undone_at.is_none() {
                @if (import.errors > 0 || import.state == ImportState::Failed) && import.reprocessed_by.is_none() {
                    (ui::button(&v, Action::ReprocessImport, format!("imports/{id}/reprocess"), v.t("Reprocess", "Reprocesar")))
                }
                @if import.refusal.is_none() {
                    @let question = v.t("Void the movements that only this import brought?", "¿Anular los movimientos que solo trajo esta importación?");
                    (ui::grave_button(&v, Action::UndoImport, format!("imports/{id}/undo"), v.t("Undo", "Deshacer"), question))
                }
            }
        }
        (ui::listing(&v, &rows, v.t(">Line|Date|Description|>Amount|Outcome", ">Línea|Fecha|Descripción|>Monto|Resultado"), v.t("No rows.", "No hay filas."), |row| html! {
            td.number { (row.line) }
            td { @if let Some(date) = row.date { (v.date(date)) } }
            td.text {
                @match (row.journal_entry_id, &row.description) {
                    (Some(entry), Some(text)) => a href=(url(format!("entries/{entry}"))) { (text) @if text.is_empty() { "—" } },
                    (_, Some(text)) => (text),
                    _ => code { (ui::excerpt(row.raw.get())) },
                }
                @if let Some(reason) = &row.reason { br; small lang="en" { (reason) } }
            }
            td.number { (ui::text(row.amount.map(|amount| v.locale.number(amount)))) }
            td { (ui::badge(&v, row.status)) }
        }))
    };
    v.page(&import.name, content)
}

async fn undo(v: Visit, Path(Id { id }): Path<Id>, _: Form) -> ApiResult {
    let Undone { voided, kept, in_review, opening_change, .. } = imports::undo(&v.actor, id).await?;
    let mut notice = say!(
        v,
        "Voided: {voided}. Kept, since another import has them too: {kept}.",
        "Anulados: {voided}. Conservados, porque otra importación también los trae: {kept}."
    );
    if !opening_change.is_zero() {
        notice += v.t(" The opening balance changed.", " El saldo inicial cambió.");
    }
    if in_review > 0 {
        notice += &say!(
            v,
            " Rows of other imports now in review: {in_review}.",
            " Filas de otras importaciones por revisar: {in_review}."
        );
    }
    v.back(notice)
}

async fn reprocess(v: Visit, Path(Id { id }): Path<Id>, _: Form) -> ApiResult {
    let again = imports::reprocess(&v.actor, id).await?;
    v.lead_to(&v.url(format!("imports/{}", again.import_id)), "")
}
