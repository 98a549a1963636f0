use serde_json::json;

use super::{
    definitions::{act_by, decision, decision_form},
    prelude::*,
};
use crate::{
    declarations::decode,
    operations::destinations,
    processes::destinations::{Destination, DestinationFilter, DestinationStatus},
};

pub fn routes() -> Routes {
    Routes::new()
        .route("/destinations", get(list).post(propose))
        .route("/destinations/{id}/decide", post(decide))
        .route("/destinations/{id}/retire", post(retire))
}

fn proposal(v: &Visit, proposed: &Destination, in_use: Option<&Destination>) -> Markup {
    let credentials = match (proposed.has_credentials, proposed.keeps_credentials) {
        (false, _) => v.t("none", "ninguna"),
        (_, true) => v.t("the same as now", "las mismas de ahora"),
        _ => v.t("new, and never shown", "nuevas, y nunca se muestran"),
    };
    html! {
        section.panel {
            h2 { (proposed.name) " " (ui::badge(v, proposed.status)) (ui::owner(v, &proposed.organization)) }
            (ui::facts([
                ("URL", html! {
                    @match in_use.filter(|in_use| in_use.url != proposed.url) {
                        Some(in_use) => { del { "− " (in_use.url) } br; ins { "+ " (proposed.url) } },
                        None => (proposed.url),
                    }
                }),
                (v.t("Credentials", "Credenciales"), html! { (credentials) }),
                (v.t("Proposed by", "Propuesto por"), act_by(v, &Some(proposed.created_by.clone()), Some(proposed.created_at))),
            ]))
            (decision_form(v, Action::ApproveDestination, v.url(format!("destinations/{}/decide", proposed.id)), &[&proposed.created_by]))
        }
    }
}

async fn list(v: Visit) -> ApiResult {
    let with =
        async |status, request| destinations::list(&v.actor, &DestinationFilter { name: None, status }, &request).await;
    let pending = with(Some(DestinationStatus::PendingApproval), first_page()).await?.items;
    let (approved, page) =
        (with(Some(DestinationStatus::Approved), PageRequest::first()).await?.items, with(None, v.paging()).await?);
    let in_use = |proposed: &Destination| {
        approved.iter().find(|one| (one.organization_id, &one.name) == (proposed.organization_id, &proposed.name))
    };
    let advice = v.t(
        "None. A process can call only a destination that a second person has approved.",
        "Ninguno. Un proceso solo puede llamar a un destino que haya aprobado una segunda persona.",
    );
    let content = html! {
        div.grid { @for proposed in &pending { (proposal(&v, proposed, in_use(proposed))) } }
        (ui::listing(&v, &page, v.t("Name|URL|Status|Proposed by|Decided by|", "Nombre|URL|Estado|Propuesto por|Decidido por|"), advice, |one| html! {
            td.tight { (one.name) (ui::owner(&v, &one.organization)) }
            td.text { (one.url) @if let Some(comment) = &one.comment { br; small { (comment) } } }
            td { (ui::badge(&v, one.status)) }
            td { (one.created_by) }
            td { (act_by(&v, &one.decided_by, one.decided_at)) }
            td.number {
                @if one.status == DestinationStatus::Approved {
                    (ui::grave_button(&v, Action::RetireDestination, format!("destinations/{}/retire", one.id), v.t("Retire", "Retirar"), v.t("Every call to it will fail. Retire it?", "Toda llamada a él fallará. ¿Retirarlo?")))
                }
            }
        }))
        @if v.may(Action::ProposeDestination) && v.organization.is_some() {
            details open[page.items.is_empty()] {
                summary { (v.t("Propose a destination, or a change to one", "Proponer un destino, o un cambio a uno")) }
                (ui::form(&v, v.url("destinations"), html! { div.stack {
                    label { (v.t("Name, as models give it", "Nombre, como lo usan los modelos")) input name="name" required placeholder="finora-core"; }
                    label { "URL" input type="url" name="url" required placeholder="https://"; }
                    label { (v.t("Bearer token, if it needs one. The API takes other credentials", "Token Bearer, si lo necesita. La API acepta otras credenciales")) input type="password" name="token" autocomplete="new-password"; }
                    button.primary { (v.t("Propose", "Proponer")) }
                } }))
            }
        }
    };
    v.page(v.t("Destinations", "Destinos"), content)
}

async fn propose(v: Visit, Form(form): Form) -> ApiResult {
    let credentials = form.get("token").map(|token| json!({ "token": token }));
    let proposal = decode(json!({ "name": form.text("name"), "url": form.text("url"), "credentials": credentials }))?;
    destinations::propose(v.in_one()?, proposal).await?;
    v.back("")
}

async fn decide(v: Visit, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    let (decision, remark) = decision(&form);
    destinations::decide(&v.actor, id, decision, remark).await?;
    v.back("")
}

async fn retire(v: Visit, Path(Id { id }): Path<Id>, _: Form) -> ApiResult {
    destinations::retire(&v.actor, id).await?;
    v.back("")
}
