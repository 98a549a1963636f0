//! The notices of an account's gaps, each with its cause and the way out, and of what else an import leaves.

use super::prelude::*;
use crate::feeds::{
    aftermath::Aftermath,
    reconciliation::{Gap, GapCause, GapRow, RowKind},
};

const SHOWN_GAPS: usize = 100;

pub fn notices(v: &Visit, organization: &str, gaps: &[Gap]) -> Markup {
    html! {
        @for gap in gaps.iter().take(SHOWN_GAPS) {
            div class={ "notice " (if gap.cause == GapCause::OtherDay { "warn" } else { "bad" }) } {
                (difference(v, gap)) " " (cause(v, gap))
                @if gap.cause == GapCause::InReview {
                    " " a href=(url_in(organization, "reviews")) { (v.t("Review them", "Revisarlas")) }
                } @else if !gap.rows.is_empty() {
                    ul {
                        @for row in &gap.rows { li { (named(v, organization, gap, row)) } }
                        @if gap.count > gap.rows.len() { li { (say!(v, "And {} more.", "Y {} más.", v.locale.number(gap.count - gap.rows.len()))) } }
                    }
                }
            }
        }
        @if gaps.len() > SHOWN_GAPS { p.muted { (say!(v, "And {} more gaps.", "Y {} diferencias más.", v.locale.number(gaps.len() - SHOWN_GAPS))) } }
    }
}

pub fn after_an_import(v: &Visit, organization: &str, after: &Aftermath) -> Markup {
    let (own, late) = (v.locale.number(after.may_be_own_entries), v.locale.number(after.posted_after_closing));
    html! {
        (notices(v, organization, &after.gaps))
        @if !after.estimated_openings.is_empty() { (estimated_opening(v)) }
        @if after.may_be_own_entries > 0 {
            p.notice.warn {
                (say!(v, "Rows that may be what a person has entered already: {own}.", "Filas que podrían ser lo que una persona ya ingresó: {own}."))
                " " a href=(url_in(organization, "reviews")) { (v.t("Review them", "Revisarlas")) }
            }
        }
        @if after.posted_after_closing > 0 {
            p.notice.warn { (say!(v, "Movements of a closed period that were posted on the first open day: {late}.", "Movimientos de un período cerrado que se contabilizaron el primer día abierto: {late}.")) }
        }
    }
}

pub fn estimated_opening(v: &Visit) -> Markup {
    let text = v.t(
        "The opening balance is an estimate: the files do not tell which movements were posted before the oldest statement. Import a statement with balances from the account's first day, or enter the opening yourself.",
        "El saldo inicial es una estimación: los archivos no dicen qué movimientos se contabilizaron antes de la cartola más antigua. Importa una cartola con saldos desde el primer día de la cuenta, o ingresa tú el saldo inicial.",
    );
    html! { p.notice.warn { (text) } }
}

fn difference(v: &Visit, gap: &Gap) -> String {
    let by = v.locale.date(gap.by);
    let when = match gap.after.map(|day| v.locale.date(day)) {
        Some(after) => say!(v, "Between {after} and {by}", "Entre el {after} y el {by}"),
        None => say!(v, "On {by}", "Al {by}"),
    };
    match gap.missing.zip(gap.currency) {
        Some((missing, _)) if missing.is_zero() => {
            say!(
                v,
                "{when} there is a gap, though the balances join.",
                "{when} hay un vacío, aunque los saldos calzan."
            )
        }
        Some((missing, currency)) => {
            let missing = v.locale.money(missing, currency);
            say!(
                v,
                "{when} the books part from the bank by {missing}.",
                "{when} los libros difieren del banco en {missing}."
            )
        }
        None => say!(v, "{when} there is a gap.", "{when} hay un vacío."),
    }
}

fn cause(v: &Visit, gap: &Gap) -> String {
    let count = v.locale.number(gap.count);
    let rows = if gap.count == 1 { v.t("1 row", "1 fila").into() } else { say!(v, "{count} rows", "{count} filas") };
    let way =
        |kind, english, spanish| if gap.rows.iter().any(|row| row.kind == kind) { v.t(english, spanish) } else { "" };
    match (gap.cause, gap.period) {
        (GapCause::MissingPeriod, Some(period)) => {
            let [start, end] = [period.start, period.end].map(|day| v.locale.date(day));
            say!(
                v,
                "A period is missing: import the statement from {start} to {end}.",
                "Falta un período: importa la cartola del {start} al {end}."
            )
        }
        (GapCause::InReview, _) => say!(v, "The cause is {rows} in review.", "Se debe a {rows} por revisar."),
        (GapCause::Surplus, _) => {
            say!(
                v,
                "The books have a surplus of {rows} that the statement does not show. If the bank posted it later, import the next statement. If it is wrong or doubled, void it.",
                "Los libros tienen {rows} de más, que la cartola no trae. Si el banco lo registró después, importa la cartola siguiente. Si es erróneo o está duplicado, anúlalo."
            )
        }
        (GapCause::Unbooked, _) if gap.rows.is_empty() => {
            say!(
                v,
                "The statement has {rows} that could not be read. Mend the feed and reprocess the import, or import a sound copy.",
                "La cartola tiene {rows} sin leer. Corrige la fuente y reprocesa la importación, o importa una copia sana."
            )
        }
        (GapCause::Unbooked, _) => {
            say!(v, "The bank shows {rows} that the books lack.", "El banco muestra {rows} que los libros no tienen.")
                + way(
                    RowKind::Dismissed,
                    " An entry that was voided by mistake must be entered again by hand.",
                    " Un asiento anulado por error debe ingresarse de nuevo a mano.",
                )
                + way(
                    RowKind::Unposted,
                    " Mend the feed and reprocess the import to post what failed.",
                    " Corrige la fuente y reprocesa la importación para contabilizar lo que falló.",
                )
        }
        (GapCause::Opening, _) => v
            .t(
                "The first statement opens with another balance than these entries give. Void what is wrong, or import the statements since then.",
                "La primera cartola abre con un saldo distinto del que dan estos asientos. Anula lo que esté mal, o importa las cartolas desde entonces.",
            )
            .into(),
        (GapCause::OtherDay, _) => v
            .t(
                "The bank posted some movements on another day. Nothing needs doing.",
                "El banco registró algunos movimientos otro día. No hay que hacer nada.",
            )
            .into(),
        _ => v
            .t(
                "No row accounts for it. Answer any open reviews, and then import one statement with balances that spans those days.",
                "Ninguna fila lo explica. Responde las revisiones abiertas, y luego importa una sola cartola con saldos que abarque esos días.",
            )
            .into(),
    }
}

fn named(v: &Visit, organization: &str, gap: &Gap, row: &GapRow) -> Markup {
    html! {
        (v.date(row.date)) " · " @if let Some(currency) = gap.currency { (ui::money(v, row.amount, currency)) " · " } (row.description) " · "
        @match row.entry_id.zip(row.entry_number) {
            Some((id, number)) => a href=(url_in(organization, format!("entries/{id}"))) { (say!(v, "entry {number}", "asiento {number}")) },
            None => (v.t("not posted", "sin contabilizar")),
        }
        @match row.kind {
            RowKind::OwnEntry => (v.t(", written by hand", ", ingresado a mano")),
            RowKind::Dismissed => (v.t(", voided", ", anulado")),
            _ => {}
        }
    }
}
