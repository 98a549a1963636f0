use std::collections::HashSet;

use indexmap::IndexMap;

use super::prelude::*;
use crate::{
    bpmn::{MAX_FILE_BYTES, diagram::outline, engine::Entrance},
    console::{
        drawing::process::{Marks, draw},
        form::FileForm,
    },
    operations::{definitions, destinations},
    processes::{
        Decision, Remark,
        definitions::{Definition, DefinitionFilter, DefinitionStatus},
        destinations::{DestinationFilter, DestinationStatus},
    },
};

type Outline = IndexMap<String, Vec<String>>;

pub fn routes() -> Routes {
    Routes::new()
        .route("/definitions", get(list).post(upload))
        .route("/definitions/{id}", get(show))
        .route("/definitions/{id}/submit", post(submit))
        .route("/definitions/{id}/decide", post(decide))
        .route("/definitions/{id}/activate", post(activate))
        .route("/definitions/{id}/retire", post(retire))
}

async fn list(v: Visit) -> ApiResult {
    let filter = DefinitionFilter { key: v.query.owned("key"), status: v.query.optional("status")? };
    let page = definitions::list(&v.actor, &filter, &v.paging()).await?;
    let columns =
        v.t("Process|>Version|Status|Uploaded|By|Decided by", "Proceso|>Versión|Estado|Subida|Por|Decidida por");
    let advice = v.t(
        "None. Upload a BPMN file: the project's processes folder has two to start from.",
        "Ninguna. Sube un archivo BPMN: la carpeta processes del proyecto trae dos para empezar.",
    );
    let content = html! {
        @if v.organization.is_some() {
            (ui::drop_zone(&v, Action::UploadDefinition, "definitions".into(), v.t("Drop a BPMN file here, or choose it. It becomes a draft.", "Suelta un archivo BPMN aquí, o elígelo. Queda como borrador."), v.t("Upload", "Subir")))
        }
        (ui::filters(&v, ui::select_filter(&v, v.t("Status", "Estado"), "status", ui::words(&v, DefinitionStatus::value_variants()))))
        (ui::listing(&v, &page, columns, advice, |one| html! {
            td.text { a href=(url_in(&one.organization, format!("definitions/{}", one.id))) { (one.name.as_ref().unwrap_or(&one.key)) } " " @if one.name.is_some() { small { (one.key) } } (ui::owner(&v, &one.organization)) }
            td.number { (one.version) }
            td { (ui::badge(&v, one.status)) }
            td { (v.moment(one.created_at)) }
            td { (one.created_by) }
            td { (ui::text(one.decided_by.as_ref())) }
        }))
    };
    v.page(v.t("Definitions", "Definiciones"), content)
}

async fn upload(v: Visit, form: FileForm<MAX_FILE_BYTES>) -> ApiResult {
    let definition = definitions::upload(v.in_one()?, form.file.bytes).await?;
    v.lead_to(&v.url(format!("definitions/{}", definition.id)), "")
}

/// Approve and reject, or why this person may do neither.
pub fn decision_form(v: &Visit, approving: Action, url: String, makers: &[&str]) -> Markup {
    html! {
        @if makers.contains(&v.user()) {
            p.notice.warn { (v.t("You proposed this, so another admin has to decide on it.", "Tú lo propusiste, así que debe decidir otro administrador.")) }
        } @else if !v.may(approving) {
            p.notice.warn { (v.t("It waits for an admin of the organization.", "Espera a un administrador de la organización.")) }
        } @else {
            (ui::form(v, url, html! { div.filters {
                // A text area, since Enter in a line of text would press the first button.
                label { (v.t("Comment", "Comentario")) textarea name="comment" rows="1" cols="36" maxlength="2000" {} }
                button.primary name="approve" value="yes" { (v.t("Approve", "Aprobar")) }
                button.danger { (v.t("Reject", "Rechazar")) }
            } }))
        }
    }
}

pub fn decision(form: &Fields) -> (Decision, Remark) {
    (
        if form.get("approve").is_some() { Decision::Approve } else { Decision::Reject },
        Remark { comment: form.owned("comment") },
    )
}

pub fn act_by(v: &Visit, user: &Option<String>, at: Option<chrono::DateTime<chrono::Utc>>) -> Markup {
    html! { @if let Some(user) = user { (user) " " small { (v.moment(at)) } } }
}

/// Each element that differs, with whether it was added, removed or changed, and its lines that went and came.
fn differences<'a>(before: &'a Outline, after: &'a Outline) -> Vec<(&'a str, &'static str, [Vec<&'a String>; 2])> {
    let only_in = |own: Option<&'a Vec<String>>, other: Option<&'a Vec<String>>| {
        let other: HashSet<&String> = other.into_iter().flatten().collect();
        own.into_iter().flatten().filter(|line| !other.contains(line)).collect::<Vec<_>>()
    };
    let ids = after.keys().chain(before.keys().filter(|id| !after.contains_key(*id)));
    let differing = ids.map(|id| (id, before.get(id), after.get(id))).filter(|(_, old, new)| old != new);
    let told = |(id, old, new): (&'a String, Option<_>, Option<_>)| {
        let change = if old.is_none() {
            "added"
        } else if new.is_none() {
            "removed"
        } else {
            "changed"
        };
        (id.as_str(), change, [only_in(old, new), only_in(new, old)])
    };
    differing.map(told).collect()
}

fn controls(v: &Visit, definition: &Definition) -> Markup {
    let path = |step| format!("definitions/{}/{step}", definition.id);
    html! {
        @match definition.status {
            DefinitionStatus::Draft => div.actions { (ui::button(v, Action::SubmitDefinition, path("submit"), v.t("Submit for approval", "Enviar a aprobación"))) },
            DefinitionStatus::PendingApproval => (decision_form(v, Action::ApproveDefinition, v.url(path("decide")), &definition.makers())),
            DefinitionStatus::Approved => div.actions { (ui::button(v, Action::ActivateDefinition, path("activate"), v.t("Activate", "Activar"))) },
            DefinitionStatus::Current => div.actions {
                a.button href=(v.url(format!("instances{}", Fields::default().with("process", Some(&definition.key))))) { (v.t("Its instances", "Sus casos")) }
                (ui::grave_button(v, Action::RetireDefinition, path("retire"), v.t("Retire", "Retirar"), v.t("Start no more instances of this process?", "¿No iniciar más casos de este proceso?")))
            },
            DefinitionStatus::Rejected | DefinitionStatus::Retired => {},
        }
    }
}

async fn show(v: Visit, Path(Id { id }): Path<Id>) -> ApiResult {
    let actor = v.in_one()?;
    let definition = definitions::get(actor, id).await?;
    let model = definitions::model(actor, id).await?;
    let xml = definitions::xml(actor, id).await?;
    let baseline = definitions::baseline(actor, &definition).await?;
    let before = match &baseline {
        Some(baseline) => outline(&definitions::xml(actor, baseline.id).await?),
        None => Outline::new(),
    };
    let after = outline(&xml);
    let changes = differences(&before, &after);
    let tones = changes
        .iter()
        .filter(|_| baseline.is_some())
        .map(|&(id, change, _)| (id.to_owned(), v.locale.word_and_tone(change).1));
    let in_use = DestinationFilter { name: None, status: Some(DestinationStatus::Approved) };
    let approved = destinations::list(actor, &in_use, &PageRequest::first()).await?.items;
    let is_undecided = matches!(
        definition.status,
        DefinitionStatus::Draft | DefinitionStatus::PendingApproval | DefinitionStatus::Approved
    );
    let content = html! {
        (ui::facts([
            (v.t("Status", "Estado"), ui::badge(&v, definition.status)),
            (v.t("Key", "Clave"), html! { code { (definition.key) } }),
            (v.t("Uploaded by", "Subida por"), act_by(&v, &Some(definition.created_by.clone()), Some(definition.created_at))),
            (v.t("Submitted by", "Enviada por"), act_by(&v, &definition.submitted_by, definition.submitted_at)),
            (v.t("Decided by", "Decidida por"), act_by(&v, &definition.decided_by, definition.decided_at)),
            (v.t("Activated by", "Activada por"), act_by(&v, &definition.activated_by, definition.activated_at)),
            (v.t("Retired by", "Retirada por"), act_by(&v, &definition.retired_by, definition.retired_at)),
            (v.t("Comment", "Comentario"), ui::text(definition.comment.as_ref())),
            (v.t("Started by the messages", "La inician los mensajes"), html! { (definition.messages.join(", ")) }),
            (v.t("Calls", "Llama a"), html! {
                @for name in &definition.destinations { div {
                    a href=(v.url("destinations")) { (name) } " "
                    @match approved.iter().find(|one| one.name == *name) { Some(one) => small { (one.url) }, None => span.badge.bad { (v.t("not approved", "sin aprobar")) } }
                } }
            }),
        ]))
        (controls(&v, &definition))
        (draw(&model, &xml, &Marks { tones: tones.filter(|_| is_undecided).collect(), ..Marks::default() }))
        @if definition.status == DefinitionStatus::Current && model.start_event(&Entrance::Plain).is_some() { (super::instances::start_form(&v, &definition.key)) }
        details open[is_undecided] {
            summary {
                @match &baseline {
                    Some(baseline) => (say!(v, "What differs from version {}", "Qué cambia respecto de la versión {}", baseline.version)),
                    None => (v.t("All that it says", "Todo lo que dice")),
                }
            }
            (ui::listing(&v, &Page::of(changes), v.t("Element||", "Elemento||"), v.t("Nothing but the drawing.", "Nada, salvo el dibujo."), |(id, change, [gone, new])| html! {
                td { code { (id) } }
                td { @if baseline.is_some() { (ui::badge(&v, change)) } }
                td.text { code {
                    @for line in gone { div { del { "− " (line) } } }
                    @for line in new { div { @if baseline.is_some() { ins { "+ " (line) } } @else { (line) } } }
                } }
            }))
        }
    };
    let name = definition.name.as_ref().unwrap_or(&definition.key);
    v.page(&say!(v, "{name}, version {}", "{name}, versión {}", definition.version), content)
}

async fn submit(v: Visit, Path(Id { id }): Path<Id>, _: Form) -> ApiResult {
    definitions::submit(&v.actor, id).await?;
    v.back("")
}

async fn decide(v: Visit, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    let (decision, remark) = decision(&form);
    definitions::decide(&v.actor, id, decision, remark).await?;
    v.back("")
}

async fn activate(v: Visit, Path(Id { id }): Path<Id>, _: Form) -> ApiResult {
    definitions::activate(&v.actor, id).await?;
    v.back("")
}

async fn retire(v: Visit, Path(Id { id }): Path<Id>, _: Form) -> ApiResult {
    definitions::retire(&v.actor, id).await?;
    v.back("")
}
