//! From a dropped file to its import: what it would do, and saying what its columns hold.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::prelude::*;
use crate::{
    connectors::ReadOptions,
    console::form::FileForm,
    feeds::{Feed, preview::Preview, results::RowStatus},
    operations::imports::{self, HeldPreview, Reading},
    problem::invalid,
    statements::{MAX_FILE_BYTES, Role as ColumnRole, Sample},
};

const SHOWN_ROWS: usize = 100;
/// Those that a mapping rules out unless it gives them a column. The rest are still found by their names.
const MAIN_ROLES: [ColumnRole; 10] = {
    use ColumnRole::*;
    [Date, PostDate, Description, Amount, Debit, Credit, Direction, Balance, Counterparty, Reference]
};
/// In the query of a preview that tries a mapping.
const MAPPED: &str = "mapped";
const FLAGS: [&str; 2] = ["partial", "ignore_balances"];
const NOTATIONS: [&str; 3] = ["date_order", "decimal_mark", "sign"];
const TEXTS: [&str; 4] = ["year", "in", "out", "more"];

#[derive(serde::Deserialize)]
struct Held {
    name: String,
    id: Uuid,
}

pub fn routes() -> Routes {
    Routes::new().route("/feeds/{name}/files", post(hold)).route("/feeds/{name}/files/{id}", get(show).post(act))
}

async fn hold(v: Visit, Path(Named { name }): Path<Named>, form: FileForm<MAX_FILE_BYTES>) -> ApiResult {
    let id = imports::hold(v.in_one()?, &name, &form.file).await?;
    v.lead_to(&v.url(format!("feeds/{name}/files/{id}")), "")
}

fn reading(fields: &Fields) -> anyhow::Result<Reading> {
    let options = ReadOptions {
        partial: fields.get("partial").is_some(),
        ignore_balances: fields.get("ignore_balances").is_some(),
        ..ReadOptions::default()
    };
    Ok(Reading { options, mapping: fields.get(MAPPED).map(|_| mapping(fields)).transpose()? })
}

/// Of a field such as `c3`.
fn column_number(name: &str) -> Option<u16> {
    name.strip_prefix('c')?.parse().ok()
}

fn mapping(fields: &Fields) -> anyhow::Result<Map<String, Value>> {
    let wrong = |fault: crate::declarations::Fault| fault.into_problem("INVALID_MAPPING");
    let mut columns: BTreeMap<_, _> = MAIN_ROLES.map(|role| (role, 0)).into();
    for number in fields.pairs().iter().filter_map(|(name, _)| column_number(name)) {
        if let Some(role) = fields.optional::<ColumnRole>(&format!("c{number}")).map_err(wrong)?
            && columns.insert(role, number).is_some_and(|before| before != 0)
        {
            return Err(invalid("INVALID_MAPPING", format!("two columns are given as the {role}")));
        }
    }
    let words = |way: &'static str| {
        fields.text(way).split(',').map(str::trim).filter(|it| !it.is_empty()).map(move |it| (it, way))
    };
    let directions: BTreeMap<&str, &str> = words("in").chain(words("out")).collect();
    // With no column chosen, all are found by their names.
    let mut config =
        Map::from_iter(columns.values().any(|number| *number > 0).then(|| ("columns".into(), json!(columns))));
    config.extend(NOTATIONS.into_iter().filter_map(|key| Some((key.into(), fields.get(key)?.into()))));
    config.extend(
        fields.get("year").map(|year| ("year".into(), year.parse::<u16>().map_or_else(|_| year.into(), Value::from))),
    );
    config.extend((!directions.is_empty()).then(|| ("directions".into(), json!(directions))));
    let more = serde_yaml::from_str::<Map<String, Value>>(&format!("{{ {} }}", fields.text("more")));
    for (key, value) in
        more.map_err(|error| invalid("INVALID_MAPPING", format!("the other settings are not YAML: {error}")))?
    {
        match (config.get_mut(&key), value) {
            (Some(Value::Object(chosen)), Value::Object(more)) => chosen.extend(more),
            (_, value) => _ = config.insert(key, value),
        }
    }
    Ok(config)
}

async fn show(v: Visit, Path(Held { name, id }): Path<Held>) -> ApiResult {
    let reading = reading(&v.query)?;
    let HeldPreview { feed, preview, sample, closed_through: closed } =
        imports::preview_held(v.in_one()?, &name, id, &reading).await?;
    let tried = reading.mapping;
    let content = html! {
        @match &preview.refusal {
            Some(refusal) => (ui::trouble(&v, &refusal.code, &refusal.message)),
            None => (outcome(&v, &feed, &preview)),
        }
        (super::gaps::notices(&v, &feed.organization, &preview.gaps))
        @if let Some(day) = closed.filter(|&day| preview.entries.iter().any(|row| row.status == RowStatus::Staged && row.date <= Some(day))) {
            p.notice.warn { (say!(v, "The books are closed through {}. New rows up to that day are booked on the day after.", "Los libros están cerrados hasta el {}. Las filas nuevas hasta ese día se contabilizan al día siguiente.", v.locale.date(day))) }
        }
        (ui::form(&v, v.url(&v.section) + &v.query.to_string(), html! {
            div.actions {
                @if preview.refusal.is_none() {
                    button.primary name="verb" value="confirm" {
                        @if tried.is_some() { (v.t("Import, and keep this mapping", "Importar y guardar este mapeo")) } @else { (v.t("Confirm the import", "Confirmar la importación")) }
                    }
                }
                button name="verb" value="discard" { (v.t("Discard", "Descartar")) }
            }
            details open[preview.refusal.is_some() || tried.is_some()] {
                summary { (v.t("Read it another way", "Leerlo de otra forma")) }
                (ways_to_read(&v, sample.as_ref().filter(|_| v.may(Action::KeepMapping)), &preview))
                @if sample.is_some() && !v.may(Action::KeepMapping) {
                    p.muted { (v.t("An admin can map this file's columns here.", "Un administrador puede mapear aquí las columnas de este archivo.")) }
                }
            }
        }))
        @if preview.refusal.is_none() { (rows(&v, &feed, &preview)) }
    };
    v.page(&say!(v, "Preview of {} for {name}", "Vista previa de {} para {name}", preview.name), content)
}

fn amount(v: &Visit, feed: &Feed, amount: Option<rust_decimal::Decimal>) -> Markup {
    html! { @if let Some((amount, currency)) = amount.zip(feed.currency) { (ui::money(v, amount, currency)) } }
}

fn outcome(v: &Visit, feed: &Feed, preview: &Preview) -> Markup {
    let settled = preview.entries.iter().filter(|row| row.status != RowStatus::Pending).filter_map(|row| row.amount);
    let sum = |is_in: bool| Some(settled.clone().filter(|amount| amount.is_sign_positive() == is_in).sum());
    let counts = &preview.counts;
    html! {
        @if preview.proven && preview.closing.is_none() && preview.opening.is_none() {
            p.notice.warn { (v.t("The rows add up to the file's totals, but it has no balance. Check that money in and out are the right way round.", "Las filas cuadran con los totales del archivo, pero no trae saldos. Revisa que abonos y cargos no estén invertidos.")) }
        } @else if preview.proven {
            p.notice.good { (v.t("Proven: the rows add up to the bank's own balances.", "Comprobado: las filas cuadran con los saldos del propio banco.")) }
        } @else {
            p.notice.warn { (v.t("Not proven: no balance or total of the bank's was checked. Look at the rows before you confirm.", "Sin comprobar: no se verificó ningún saldo ni total del banco. Revisa las filas antes de confirmar.")) }
        }
        (ui::facts([
            (v.t("Opening balance", "Saldo inicial"), amount(v, feed, preview.opening)),
            (v.t("Money in", "Abonos"), amount(v, feed, sum(true))),
            (v.t("Money out", "Cargos"), amount(v, feed, sum(false))),
            (v.t("Closing balance", "Saldo final"), amount(v, feed, preview.closing)),
            (v.t("Read as", "Leído como"), super::imports::read_as(v, preview.layout.as_ref(), preview.described.as_ref())),
        ]))
        (super::imports::tiles(v, [counts.staged, counts.duplicates, counts.in_review, counts.pending, counts.skipped, counts.errors].map(i64::from)))
    }
}

/// Those that need a look come first.
fn rows(v: &Visit, feed: &Feed, preview: &Preview) -> Markup {
    let mut rows: Vec<_> = preview.entries.iter().collect();
    rows.sort_by_key(|row| (!matches!(row.status, RowStatus::Error | RowStatus::Review), row.line));
    html! {
        (ui::table(v.t(">Line|Date|Description|>Amount|Would be", ">Línea|Fecha|Descripción|>Monto|Quedaría"), html! {
            @for row in rows.iter().take(SHOWN_ROWS) {
                tr {
                    td.number { (row.line) }
                    td { @if let Some(date) = row.date { (v.date(date)) } }
                    td.text { (ui::text(row.description.as_ref())) " " small lang="en" { (ui::text(row.reason.as_ref())) } }
                    td.number { (amount(v, feed, row.amount)) }
                    td { (ui::badge(v, row.status)) }
                }
            }
        }))
        @if rows.len() > SHOWN_ROWS { p.muted { (say!(v, "And {} more rows.", "Y {} filas más.", v.locale.number(rows.len() - SHOWN_ROWS))) } }
    }
}

/// What the controls of [`ways_to_read`] say.
fn settings(fields: &Fields) -> Fields {
    fields.only(|name| {
        column_number(name).is_some() || NOTATIONS.contains(&name) || TEXTS.contains(&name) || FLAGS.contains(&name)
    })
}

fn ways_to_read(v: &Visit, mappable: Option<&Sample>, preview: &Preview) -> Markup {
    let choice = |label: &str, name: &str, words: &[&str]| {
        html! {
            label { (label) select name=(name) { (ui::options(Some(v.t("as the file shows", "según el archivo")), ui::words(v, words), v.query.get(name))) } }
        }
    };
    let text = |label: &str, name: &str, example: &str| html! { label { (label) input name=(name) value=[v.query.get(name)] placeholder=(example); } };
    let flag = |label: &str, name: &str| html! { label.check { input type="checkbox" name=(name) checked[v.query.get(name).is_some()]; (label) } };
    let role_of = |sample: &Sample, index: usize| {
        let heading = sample.header.get(index).cloned().unwrap_or_else(|| format!("column {}", index + 1));
        let mut found = preview.layout.iter().filter_map(|layout| layout["columns"].as_object()).flatten();
        let as_read = found.find(|(_, name)| **name == heading).map(|(role, _)| role.clone());
        if v.query.get(MAPPED).is_some() { v.query.owned(&format!("c{}", index + 1)) } else { as_read }
    };
    let roles = mappable.iter().flat_map(|sample| (0..sample.width).map(move |index| (index, sample)));
    let shown = roles.fold(v.query.clone(), |shown, (index, sample)| {
        shown.with(&format!("c{}", index + 1), role_of(sample, index).as_deref())
    });
    html! {
        input type="hidden" name="shown" value=(settings(&shown).digest());
        div {
            @if let Some(sample) = mappable {
                p { (v.t("Say what each column holds, or choose none to go by their names. The feed keeps it for files with this header.", "Indica qué contiene cada columna, o no elijas ninguna para guiarse por sus nombres. La fuente lo recuerda para los archivos con este encabezado.")) }
                div.scroll tabindex="0" { table {
                    thead {
                        tr { @for index in 0..sample.width { td {
                            select name={ "c" (index + 1) } aria-label={ (v.t("Column ", "Columna ")) (index + 1) } {
                                (ui::options(Some("—"), ui::words(v, &ColumnRole::ALL), role_of(sample, index).as_deref()))
                            }
                        } } }
                        tr { @for name in &sample.header { th scope="col" { (name) } } }
                    }
                    tbody { @for row in &sample.rows { tr { @for cell in row { td.tight { (ui::excerpt(cell)) } } } } }
                } }
                p.filters {
                    (choice(v.t("Dates", "Fechas"), "date_order", &["day_first", "month_first", "year_first"]))
                    (choice(v.t("Decimal mark", "Separador decimal"), "decimal_mark", &["dot", "comma"]))
                    (choice(v.t("In a signed column", "En una columna con signo"), "sign", &["money_out_negative", "money_out_positive"]))
                }
                p.filters {
                    (text(v.t("Year, if the dates have none", "Año, si las fechas no lo traen"), "year", "2026"))
                    (text(v.t("Words for money in", "Palabras para abonos"), "in", "A, Haber"))
                    (text(v.t("Words for money out", "Palabras para cargos"), "out", "C, Debe"))
                    (text(v.t("Other settings, in YAML", "Otros ajustes, en YAML"), "more", "sheet: Marzo, columns: { fee: 0 }"))
                }
            }
            (flag(v.t("Take the readable rows, and keep the others as errors", "Tomar las filas legibles y dejar las demás como errores"), "partial"))
            (flag(v.t("Take the rows even if the bank's balances disagree", "Tomar las filas aunque los saldos del banco no cuadren"), "ignore_balances"))
            div.actions {
                @if mappable.is_some() { button.primary name="verb" value="map" { (v.t("Try this mapping", "Probar este mapeo")) } }
                button name="verb" value="try" { @if mappable.is_some() { (v.t("Try with no mapping", "Probar sin mapeo")) } @else { (v.t("Try again", "Probar de nuevo")) } }
            }
        }
    }
}

async fn act(v: Visit, Path(Held { name, id }): Path<Held>, Form(form): Form) -> ApiResult {
    let (verb, chosen) = (form.text("verb"), settings(&form));
    // Only what was previewed is imported.
    let is_unseen = verb == "confirm" && chosen.digest() != form.text("shown");
    if is_unseen || matches!(verb, "map" | "try") {
        let is_mapped = verb == "map" || is_unseen && v.may(Action::KeepMapping) && form.all("c1").next().is_some();
        let notice = v.t(
            "The settings changed, so look at this preview before you confirm.",
            "Los ajustes cambiaron: revisa esta vista previa antes de confirmar.",
        );
        let query =
            if is_mapped { chosen.with(MAPPED, Some("yes")) } else { chosen.only(|name| FLAGS.contains(&name)) };
        return v.lead_to(&format!("{}{query}", v.url(&v.section)), if is_unseen { notice } else { "" });
    }
    if verb != "confirm" {
        imports::discard_held(v.in_one()?, &name, id).await?;
        return v.lead_to(&v.url(format!("feeds/{name}")), "");
    }
    let submitted = imports::submit_held(v.in_one()?, &name, id, &reading(&v.query)?).await?;
    v.lead_to(&v.url(format!("imports/{}", submitted.import_id)), "")
}
