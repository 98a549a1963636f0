use super::prelude::*;
use crate::feeds::{
    review::{self, Answer, Side},
    transfers::queue::{self as transfers, TransferState},
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/reviews", get(list))
        .route("/reviews/{id}", post(answer))
        .route("/transfers/{id}", post(decide_transfer))
}

async fn list(v: Visit) -> ApiResult {
    let page = review::list(v.pool(), v.scope(), &v.paging()).await?;
    let suggested = match v.scope() {
        Some(organization) => {
            transfers::list(v.pool(), organization, Some(TransferState::Suggested), &first_page()).await?.items
        }
        None => Vec::new(),
    };
    let side =
        |side: &Side| html! { td.text { (side.description) br; small { (v.date(side.date)) " · " (side.source) } } };
    let columns =
        v.t("Feed|>Amount|The new row|Already in the books|", "Fuente|>Monto|La fila nueva|Ya en los libros|");
    let advice = v.t(
        "Nothing waits. A row comes here when it may be a movement that the account already has.",
        "Nada en espera. Una fila llega aquí cuando podría ser un movimiento que la cuenta ya tiene.",
    );
    let content = html! {
        (ui::listing(&v, &page, columns, advice, |one| html! {
            td { (one.feed) (ui::owner(&v, &one.organization)) }
            td.number title=(one.reason) { (ui::money(&v, one.amount, &one.currency)) }
            (side(&one.row)) (side(&one.candidate))
            td { (ui::action(&v, Role::Member, v.url(format!("reviews/{}", one.id)), html! { div.row {
                button name="answer" value=(Answer::Same) { (v.t("The same", "Es el mismo")) }
                button name="answer" value=(Answer::Different) { (v.t("Another: post it", "Es otro: contabilizar")) }
            } })) }
        }))
        @if !suggested.is_empty() {
            h2 { (v.t("Transfers between own accounts?", "¿Traspasos entre cuentas propias?")) }
            (ui::table(v.t(">Amount|Out of|Into|", ">Monto|Sale de|Entra a|"), html! {
                @for transfer in &suggested {
                    tr {
                        td.number { (ui::money(&v, transfer.amount, &transfer.currency)) }
                        @for side in [&transfer.from, &transfer.to] { td.text { (side.description) br; small { (v.date(side.date)) " · " (side.account) } } }
                        td { (ui::action(&v, Role::Member, v.url(format!("transfers/{}", transfer.id)), html! { div.row {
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

async fn answer(v: Visit, _: Member, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    let (origin, answer) =
        (v.caller.origin_in(review::get(v.pool(), v.scope(), id).await?.organization_id), form.required("answer")?);
    v.change(async |tx| review::answer(tx, &v.caller.api.project.connectors, &origin, id, answer).await).await?;
    v.back("")
}

async fn decide_transfer(v: Visit, _: Member, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    let (origin, pairs) = (v.origin()?, form.get("pair").is_some());
    v.change(
        async |tx| {
            if pairs { transfers::confirm(tx, &origin, id).await } else { transfers::reject(tx, &origin, id).await }
        },
    )
    .await?;
    v.back("")
}
