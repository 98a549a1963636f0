use super::prelude::*;
use crate::{
    feeds::{
        review::{self, Answer, Reach, Review, ReviewKind, Side},
        transfers::queue::TransferState,
    },
    operations::{categories, reviews},
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/reviews", get(list))
        .route("/reviews/rematch", post(match_again))
        .route("/reviews/{id}", post(answer))
        .route("/transfers/{id}", post(decide_transfer))
}

async fn list(v: Visit) -> ApiResult {
    let page = reviews::list(&v.actor, &v.paging()).await?;
    let suggested = match v.organization {
        Some(_) => categories::transfers(&v.actor, Some(TransferState::Suggested), &first_page()).await?.items,
        None => Vec::new(),
    };
    let advice = v.t(
        "Nothing waits. A row comes here when it may be a movement that the account already has.",
        "Nada en espera. Una fila llega aquí cuando podría ser un movimiento que la cuenta ya tiene.",
    );
    let content = html! {
        @if page.items.is_empty() { (ui::empty(advice)) }
        @for reviews in review::by_doubt(&page.items) { (doubt(&v, &reviews)) }
        (ui::pager(&v, &page))
        @if v.organization.is_some() {
            div.actions { (ui::button(&v, Action::Rematch, "reviews/rematch".into(), v.t("Match the stored files again", "Volver a cotejar los archivos guardados"))) }
        }
        @if !suggested.is_empty() {
            h2 { (v.t("Transfers between own accounts?", "¿Traspasos entre cuentas propias?")) }
            (ui::table(v.t(">Amount|Out of|Into|", ">Monto|Sale de|Entra a|"), html! {
                @for transfer in &suggested {
                    tr {
                        td.number { (ui::money(&v, transfer.amount, &transfer.currency)) }
                        @for side in [&transfer.from, &transfer.to] { td.text { (side.description) br; small { (v.date(side.date)) " · " (side.account) } } }
                        td { (ui::action(&v, Action::PairTransfer, v.url(format!("transfers/{}", transfer.id)), html! { div.row {
                            button name="pair" value="yes" { (v.t("Pair them", "Emparejar")) }
                            button { (v.t("No transfer", "No es traspaso")) }
                        } })) }
                    }
                }
            }))
        }
    };
    v.page(v.t("Rows to review", "Filas por revisar"), content)
}

/// The question, and the labels of `same` and `different`.
fn wording(v: &Visit, review: &Review) -> (String, [&'static str; 2]) {
    let (count, new, known) = (v.locale.number(review.doubt_size), &review.row.source, &review.candidate.source);
    let same = v.t("The same", "Es el mismo");
    let post = v.t("Another: post it", "Es otro: contabilizar");
    match review.kind {
        ReviewKind::Repeat if review.doubt_size == 1 => {
            (say!(v, "Do {new} and {known} share this row?", "¿Comparten {new} y {known} esta fila?"), [same, post])
        }
        ReviewKind::Repeat => (
            say!(
                v,
                "Do {new} and {known} share these {count} rows?",
                "¿Comparten {new} y {known} estas {count} filas?"
            ),
            [same, post],
        ),
        ReviewKind::Changed => (
            say!(
                v,
                "{new} has a known id with another amount or date. Is it a correction?",
                "{new} trae un identificador conocido con otro monto o fecha. ¿Es una corrección?"
            ),
            [v.t("A correction", "Es una corrección"), post],
        ),
        ReviewKind::Withdrawn => (
            say!(
                v,
                "{new} shows what an API took back or corrected. Which is right?",
                "{new} muestra lo que una API anuló o corrigió. ¿Cuál tiene razón?"
            ),
            [v.t("The API", "La API"), v.t("The file: post it", "El archivo: contabilizar")],
        ),
        ReviewKind::Unlisted => (
            v.t(
                "An API no longer lists what a statement shows. Did it happen?",
                "Una API ya no informa lo que muestra una cartola. ¿Ocurrió?",
            )
            .into(),
            [v.t("Yes: keep it", "Sí: conservar"), v.t("No: void it", "No: anular")],
        ),
        ReviewKind::Doubled => (
            say!(v, "Is what {new} brought in the books twice?", "¿Está dos veces en los libros lo que trajo {new}?"),
            [
                v.t("The same: void one", "Es el mismo: anular uno"),
                v.t("Another: keep both", "Es otro: conservar ambos"),
            ],
        ),
        ReviewKind::OwnEntry => (
            v.t(
                "Is the bank's row what a person had entered?",
                "¿Es la fila del banco lo que una persona ya había ingresado?",
            )
            .into(),
            [same, v.t("Another: count both", "Es otro: contar ambos")],
        ),
        ReviewKind::Opening => (
            v.t("The statements give another opening balance.", "Las cartolas dan otro saldo inicial.").into(),
            [v.t("Keep it", "Conservar"), v.t("Put it right", "Corregir")],
        ),
    }
}

/// The reviews of one doubt that are on this page.
fn doubt(v: &Visit, reviews: &[&Review]) -> Markup {
    let (first, (question, [same, different])) = (reviews[0], wording(v, reviews[0]));
    let url = |review: &Review| v.url(format!("reviews/{}", review.id));
    let side = |one: &Review, side: &Side| {
        html! {
            td.text { (side.description) br; small { (v.date(side.date)) " · " (side.source) @if side.amount != one.amount { " · " (ui::money(v, side.amount, &one.currency)) } } }
        }
    };
    html! {
        h2 { (question) }
        @if review::has_equal_rows(reviews) {
            p.muted { (v.t(
                "Among equal rows only the count matters, not which is shown beside which. Leave out as many as both files have.",
                "Entre filas iguales solo importa cuántas son, no cuál aparece junto a cuál. Deja fuera tantas como traigan ambos archivos.",
            )) }
        }
        @if first.doubt_size > 1 {
            (ui::action(v, Action::AnswerReview, url(first), html! { div.actions {
                (ui::hidden("all", "yes")) (ui::seen(first.doubt_size))
                @let all = say!(v, "All {}", "Las {}", v.locale.number(first.doubt_size));
                button name="answer" value=(Answer::Same) { (all) " · " (same) }
                button name="answer" value=(Answer::Different) { (all) " · " (different) }
            } }))
        }
        (ui::table(v.t("Feed|>Amount|The row|Already in the books|", "Fuente|>Monto|La fila|Ya en los libros|"), html! {
            @for one in reviews {
                tr {
                    td { (one.feed) (ui::owner(v, &one.organization)) }
                    td.number title=(one.reason) { (ui::money(v, one.amount, &one.currency)) }
                    (side(one, &one.row)) (side(one, &one.candidate))
                    td { (ui::action(v, Action::AnswerReview, url(one), html! { div.row {
                        button name="answer" value=(Answer::Same) { (same) }
                        button name="answer" value=(Answer::Different) { (different) }
                    } })) }
                }
            }
        }))
    }
}

async fn answer(v: Visit, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    let reach = if form.get("all").is_some() { Reach::Doubt } else { Reach::Row };
    reviews::answer(&v.sender(&form), id, form.required("answer")?, reach).await?;
    v.back("")
}

async fn match_again(v: Visit, _: Form) -> ApiResult {
    let accounts = reviews::rematch(v.in_one()?, None).await?;
    let found: usize = accounts.iter().map(|account| account.in_review).sum();
    v.back(say!(
        v,
        "New differences to review: {found}. No figure has changed.",
        "Nuevas diferencias por revisar: {found}. Ninguna cifra cambió."
    ))
}

async fn decide_transfer(v: Visit, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    // The page shows no others.
    let actor = v.in_one()?.having_seen(Some(TransferState::Suggested.as_str()));
    match form.get("pair") {
        Some(_) => categories::confirm_transfer(&actor, id).await?,
        None => categories::reject_transfer(&actor, id).await?,
    };
    v.back("")
}
