use chrono::Utc;

use super::{
    instances::{given_variables, picture, variables, variables_field},
    prelude::*,
};
use crate::{
    bpmn::{
        Value, Variables,
        model::{FieldType, FormField},
    },
    operations::{definitions, instances},
    problem::invalid,
    processes::tasks::{Task, TaskFilter, TaskState},
    statements::parse_amount,
};

pub fn routes() -> Routes {
    Routes::new().route("/tasks", get(list)).route("/tasks/{id}", get(show).post(complete))
}

fn due(v: &Visit, task: &Task) -> Markup {
    html! {
        @if let Some(due) = task.due_at {
            (v.moment(due))
            @if due < Utc::now() && task.state == TaskState::Open { " " span.badge.bad { (v.t("overdue", "vencida")) } }
        }
    }
}

async fn list(v: Visit) -> ApiResult {
    let page = instances::tasks(&v.actor, &TaskFilter::default(), &v.paging()).await?;
    let advice = match (v.actor.person().role.spans_organizations(), v.actor.person().groups.join(", ")) {
        (true, _) => v
            .t(
                "This role does no tasks. Sign in with a member's or an admin's key.",
                "Este rol no hace tareas. Entra con la clave de un miembro o de un administrador.",
            )
            .into(),
        (_, groups) if groups.is_empty() => v
            .t(
                "Nothing waits for you. Your key is in no group.",
                "Nada espera por ti. Tu clave no está en ningún grupo.",
            )
            .into(),
        (_, groups) => say!(v, "Nothing waits for you, or for {groups}.", "Nada espera por ti, ni por {groups}."),
    };
    let content = html! {
        (ui::live(3))
        (ui::listing(&v, &page, v.t("Task|Process|Business key|Since|Due", "Tarea|Proceso|Clave de negocio|Desde|Vence"), advice, |task| html! {
            td.text { a href=(v.url(format!("tasks/{}", task.id))) { (task.name) } @if task.barred { " " span.badge.warn { (v.t("for another person", "para otra persona")) } } }
            td.tight { (task.process) }
            td.clip { (ui::text(task.business_key.as_ref())) }
            td { (v.moment(task.created_at)) }
            td { (due(&v, task)) }
        }))
    };
    v.page(v.t("My tasks", "Mis tareas"), content)
}

/// Apart from the form's own fields.
fn input_name(field: &FormField) -> String {
    format!("field.{}", field.id)
}

fn input(v: &Visit, field: &FormField) -> Markup {
    let (name, required) = (input_name(field), field.required);
    html! {
        @match field.r#type {
            FieldType::Boolean => fieldset {
                legend { (field.name) }
                div.row { @for (value, label) in [(true, v.t("Yes", "Sí")), (false, "No")] { label.check { input type="radio" name=(name) value=(value) required[required]; (label) } } }
            },
            FieldType::Enum => label { (field.name) select name=(name) required[required] { (ui::options(Some("—"), field.options.clone(), None)) } },
            FieldType::Date => label { (field.name) input type="date" name=(name) required[required]; },
            FieldType::Long | FieldType::Double => label { (field.name) input inputmode="decimal" name=(name) required[required]; },
            FieldType::String => label { (field.name) input name=(name) required[required]; },
        }
    }
}

async fn show(v: Visit, Path(Id { id }): Path<Id>) -> ApiResult {
    let task = instances::task(&v.actor, id).await?;
    let instance = instances::get(&v.actor, task.instance_id).await?;
    let model = definitions::model(&v.actor, instance.summary.definition_id).await?;
    let content = html! {
        (ui::facts([
            (v.t("State", "Estado"), html! { (ui::badge(&v, task.state)) " " (ui::text(task.completed_by.as_ref())) }),
            (v.t("Instance", "Caso"), html! { a href=(v.url(format!("instances/{}", task.instance_id))) { (task.process) " · " (ui::short(task.instance_id)) } }),
            (v.t("Business key", "Clave de negocio"), ui::text(task.business_key.as_ref())),
            (v.t("Started by", "Iniciado por"), ui::text(instance.summary.initiator.as_ref())),
            (v.t("For", "Para"), html! { ([&task.candidate_users[..], &task.candidate_groups].concat().join(", ")) }),
            (v.t("Due", "Vence"), due(&v, &task)),
        ]))
        div.grid {
            section { (variables(&v, task.variables.as_ref().unwrap_or(&instance.variables))) }
            @if task.state == TaskState::Open {
                section { div.panel {
                    @if let Some(text) = &task.documentation { p { (text) } }
                    @if task.barred {
                        p.notice.warn { (v.t("Four eyes: you started this case or did an earlier step, so another person has to complete it.", "Cuatro ojos: iniciaste este caso o hiciste un paso anterior, así que debe completarla otra persona.")) }
                    } @else {
                        (ui::action(&v, Action::CompleteTask, v.url(&v.section), html! { div.stack {
                            @for field in &task.form { (input(&v, field)) }
                            @if task.form.is_empty() { (variables_field(&v)) }
                            button.primary { (v.t("Complete", "Completar")) }
                        } }))
                    }
                } }
            }
        }
        (picture(&v, &instance, &model).await?)
    };
    v.page(&task.name, content)
}

async fn complete(v: Visit, Path(Id { id }): Path<Id>, Form(form): Form) -> ApiResult {
    let mut given: Variables = given_variables(&form)?;
    // Whoever may not see the task is told why by `complete_task`.
    for field in instances::task(&v.actor, id).await.map(|task| task.form).unwrap_or_default() {
        let Some(text) = form.get(&input_name(&field)) else { continue };
        let not_a_number = || {
            invalid(
                "INVALID_VARIABLES",
                format!("`{}` must be a number such as {}", field.name, v.locale.number("1234.5")),
            )
        };
        let value = match field.r#type {
            FieldType::Boolean => Value::Bool(text == "true"),
            FieldType::Long | FieldType::Double => {
                // A unit would be dropped, and 5 UF is not 5 pesos.
                let number = parse_amount(text, v.locale.decimal_mark).filter(|_| !text.contains(char::is_alphabetic));
                number.ok_or_else(not_a_number)?.into()
            }
            _ => text.into(),
        };
        given.insert(field.id, value);
    }
    let name = instances::complete_task(&v.actor, id, given).await?.name;
    v.lead_to(&v.url("tasks"), say!(v, "Completed: {name:.100}.", "Completada: {name:.100}."))
}
