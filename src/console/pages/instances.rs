use super::prelude::*;
use crate::{
    bpmn::{Process, Value, Variables, engine::EntryType},
    console::drawing::process::{Marks, draw},
    declarations::{Fault, check_nesting},
    operations::{definitions, instances},
    processes::{
        Remark,
        definitions::{DefinitionFilter, DefinitionStatus},
        history::HistoryEntry,
        instances::{Instance, InstanceFilter, InstanceState},
        start::StartProcess,
    },
};

const MAX_SHOWN_VALUES: usize = 200;

pub fn routes() -> Routes {
    Routes::new()
        .route("/instances", get(list).post(start))
        .route("/instances/{id}", get(show))
        .route("/instances/{id}/retry", post(retry))
        .route("/instances/{id}/cancel", post(cancel))
}

async fn list(v: Visit) -> ApiResult {
    let (state, process, business_key) = (v.query.optional("state")?, v.query.owned("process"), v.query.owned("key"));
    let filter = InstanceFilter { state, process, business_key, ..InstanceFilter::default() };
    let page = instances::list(&v.actor, &filter, &v.paging()).await?;
    let current = DefinitionFilter { key: None, status: Some(DefinitionStatus::Current) };
    let current = definitions::list(&v.actor, &current, &PageRequest::first()).await?.items;
    let keys: std::collections::BTreeSet<&String> =
        current.iter().map(|definition| &definition.key).chain(&filter.process).collect();
    let advice = html! { (v.t("No instance matches. ", "Ningún caso coincide. ")) a href=(v.url("definitions")) { (v.t("Start one from a current definition.", "Inicia uno desde una definición vigente.")) } };
    let content = html! {
        (ui::live(3))
        (ui::filters(&v, html! {
            (ui::select_filter(&v, v.t("State", "Estado"), "state", ui::words(&v, InstanceState::value_variants())))
            (ui::select_filter(&v, v.t("Process", "Proceso"), "process", ui::names(keys)))
            (ui::input_filter(&v, v.t("Business key", "Clave de negocio"), "key", "search"))
        }))
        (ui::listing(&v, &page, v.t("Process|State|Business key|Started|By|>Took", "Proceso|Estado|Clave de negocio|Inicio|Por|>Duró"), advice, |one| html! {
            td.tight { a href=(v.url(format!("instances/{}", one.id))) { (one.process) } " " small { "v" (one.version) " · " (ui::short(one.id)) } (ui::owner(&v, &one.organization)) }
            td { (ui::badge(&v, one.state)) }
            td.clip { (ui::text(one.business_key.as_ref())) }
            td { (v.moment(one.created_at)) }
            td { (ui::text(one.initiator.as_ref())) }
            td.number { (ui::text(one.ended_at.map(|end| v.locale.duration(end - one.created_at)))) }
        }))
    };
    v.page(v.t("Instances", "Casos"), content)
}

pub fn variables_field(v: &Visit) -> Markup {
    html! { label { (v.t("Variables, as a JSON object", "Variables, como objeto JSON")) textarea name="variables" rows="3" placeholder=r#"{"amount": 1500000}"# {} } }
}

pub fn given_variables(form: &Fields) -> Result<Variables, Fault> {
    let text = form.get("variables").unwrap_or("{}");
    let parsed =
        check_nesting(text.as_bytes()).and_then(|()| serde_json::from_str(text).map_err(|error| error.to_string()));
    parsed.map_err(|cause| Fault::at("variables", format!("write them as a JSON object: {cause}")))
}

pub fn start_form(v: &Visit, key: &str) -> Markup {
    ui::action(
        v,
        Action::StartInstance,
        v.url("instances"),
        html! {
            h2 { (v.t("Start an instance", "Iniciar un caso")) }
            div.stack {
                // The same form sent twice, as by a double click, starts one instance.
                (ui::hidden("once", Uuid::new_v4())) (ui::hidden("process", key))
                label { (v.t("Business key, if it has one", "Clave de negocio, si tiene")) input name="key" maxlength="255"; }
                (variables_field(v))
                button.primary { (v.t("Start", "Iniciar")) }
            }
        },
    )
}

async fn start(v: Visit, Form(form): Form) -> ApiResult {
    let request = StartProcess {
        process: form.required("process")?,
        variables: given_variables(&form)?,
        business_key: form.owned("key"),
    };
    let actor = v.in_one()?.clone().once(form.digest(), &[]);
    v.lead_to(&v.url(format!("instances/{}", instances::start(&actor, request).await?.id)), "")
}

/// Each value that holds no others, under its path.
pub fn variables(v: &Visit, variables: &Variables) -> Markup {
    let mut to_show: Vec<(String, &Value)> =
        variables.iter().rev().map(|(name, value)| (name.clone(), value)).collect();
    let mut rows = Vec::new();
    while rows.len() < MAX_SHOWN_VALUES
        && let Some((path, value)) = to_show.pop()
    {
        match value {
            Value::Map(members) if !members.is_empty() => {
                to_show.extend(members.iter().rev().map(|(name, value)| (format!("{path}.{name}"), value)))
            }
            Value::Number(digits) if !digits.get().contains(['e', 'E']) => {
                rows.push((path, v.locale.number(digits.get())))
            }
            Value::Text(text) => rows.push((path, text.clone())),
            other => rows.push((path, other.to_json())),
        }
    }
    html! {
        (ui::listing(v, &Page::of(rows), v.t("Variable|Value", "Variable|Valor"), v.t("It has no variables.", "No tiene variables."), |(path, value)| html! { td { code { (path) } } td.text { (value) } }))
        @if !to_show.is_empty() { p.muted { (v.t("There are more. The API gives them all.", "Hay más. La API las entrega todas.")) } }
    }
}

fn called<'a>(model: &'a Process, element: &'a str) -> &'a str {
    model.node(element).and_then(|node| node.name.as_deref()).unwrap_or(element)
}

/// Its diagram, with the path taken, its tokens and its incidents.
pub async fn picture(v: &Visit, instance: &Instance, model: &Process) -> ApiResult<Markup> {
    let mut marks = Marks::default();
    marks.tones.extend(instances::passed(&v.actor, instance).await?.into_iter().map(|element| (element, "good")));
    for token in &instance.tokens {
        marks.tones.insert(token.element.clone(), "busy");
        *marks.tokens.entry(token.element.clone()).or_default() += 1;
    }
    marks.tones.extend(instance.incidents.iter().map(|incident| (incident.element.clone(), "bad")));
    Ok(draw(model, &definitions::xml(&v.actor, instance.summary.definition_id).await?, &marks))
}

fn history_row(v: &Visit, model: &Process, HistoryEntry { at, user, entry, .. }: &HistoryEntry) -> Markup {
    html! {
        td { (v.moment(*at)) }
        td { (ui::badge(v, format!("{:?}", entry.r#type))) }
        td { (ui::text(entry.element.as_deref().map(|element| called(model, element)))) }
        td.text {
            @if let Some(name) = &entry.name { code { (name) @if entry.r#type == EntryType::VariableSet { " = " (ui::excerpt(&entry.value.clone().unwrap_or_default().to_json())) } } " " }
            (ui::text(entry.detail.as_ref()))
        }
        td { (ui::text(user.as_ref())) }
    }
}

async fn show(v: Visit, Path(Id { id }): Path<Id>) -> ApiResult {
    let instance = instances::get(&v.actor, id).await?;
    let (summary, model) = (&instance.summary, definitions::model(&v.actor, instance.summary.definition_id).await?);
    let mut history = instances::history(&v.actor, id, &PageRequest { limit: Some(150), ..v.paging() }).await?;
    history.items.retain(|item| item.entry.r#type != EntryType::FlowTaken);
    let job = |id: Option<Uuid>| html! { @if let Some(id) = id { " " a href=(v.url(format!("jobs/{id}"))) { (v.t("Its job", "Su trabajo")) } } };
    let content = html! {
        @if summary.ended_at.is_none() { (ui::live(2)) }
        @for one in instance.incidents.iter().take(20) {
            p.notice.bad role="alert" { strong { (called(&model, &one.element)) ": " (v.locale.gist(one.incident.code.as_str())) } br; span lang="en" { (one.incident.message) } (job(one.job_id)) }
        }
        (ui::facts([
            (v.t("State", "Estado"), ui::badge(&v, summary.state)),
            (v.t("Organization", "Organización"), ui::owner(&v, &summary.organization)),
            (v.t("Definition", "Definición"), html! { a href=(url_in(&summary.organization, format!("definitions/{}", summary.definition_id))) { (summary.process) " v" (summary.version) } }),
            (v.t("Business key", "Clave de negocio"), ui::text(summary.business_key.as_ref())),
            (v.t("Started", "Inicio"), html! { (v.moment(summary.created_at)) " " (ui::text(summary.initiator.as_ref())) }),
            (v.t("Ended", "Término"), html! { @if let Some(end) = summary.ended_at { (v.moment(end)) } }),
            ("Id", html! { code { (id) } }),
        ]))
        div.actions {
            @if summary.state == InstanceState::Incident { (ui::button(&v, Action::RetryInstance, format!("instances/{id}/retry"), v.t("Retry", "Reintentar"))) }
            @if summary.ended_at.is_none() {
                (ui::action(&v, Action::CancelInstance, v.url(format!("instances/{id}/cancel")), html! {
                    (ui::seen(summary.state))
                    button.danger data-confirm=(v.t("Cancel this instance for good?", "¿Cancelar este caso para siempre?")) { (v.t("Cancel", "Cancelar")) }
                }))
            }
        }
        (picture(&v, &instance, &model).await?)
        div.grid {
            section { h2 { "Variables" } (variables(&v, &instance.variables)) }
            @if !instance.tokens.is_empty() {
                section {
                    h2 { (v.t("Waiting", "En espera")) }
                    (ui::table(v.t("At|For|Since", "En|A|Desde"), html! {
                        @for token in instance.tokens.iter().take(50) {
                            tr {
                                td { (called(&model, &token.element)) }
                                td { (v.locale.word(token.waits_for)) " " (ui::text(token.message.as_ref())) @if let Some(due) = token.due { br; small { (v.t("due ", "vence ")) (v.moment(due)) } } }
                                td { (v.moment(token.since)) }
                            }
                        }
                    }))
                }
            }
        }
        h2 { (v.t("History", "Historia")) }
        (ui::listing(&v, &history, v.t("When|What|Where||By", "Cuándo|Qué|Dónde||Por"), "—", |item| history_row(&v, &model, item)))
    };
    v.page(&format!("{} · {}", model.name.as_ref().unwrap_or(&model.key), ui::short(id)), content)
}

async fn retry(v: Visit, Path(Id { id }): Path<Id>, _: Form) -> ApiResult {
    instances::retry(&v.actor, id).await?;
    v.back("")
}

async fn cancel(v: Visit, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    instances::cancel(&v.sender(&form), id, Remark::default()).await?;
    v.back("")
}
