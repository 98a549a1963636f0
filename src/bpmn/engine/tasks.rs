//! User tasks: to whom one goes, and its completion.

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize};

use super::{IncidentCode, Phase, Refusal, Run, TokenId, Trouble};
use crate::bpmn::{
    Context, Template, Value, Variables,
    expression::Piece,
    model::{FieldType, FormField, Kind, Task},
    timers::{Alarm, TimerKind},
};

const MAX_CANDIDATES: usize = 200;
const MAX_TEXT_CHARS: usize = 500;

/// With no users and no groups, the model names nobody, and any member may complete it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub name: String,
    /// In lower case, as are the groups.
    pub users: Vec<String>,
    pub groups: Vec<String>,
    pub due: Option<DateTime<Utc>>,
    pub priority: Option<i32>,
    pub form_key: Option<String>,
}

fn shortened(text: &str) -> String {
    text.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).take(MAX_TEXT_CHARS).collect()
}

pub fn due_date(text: &str, now: DateTime<Utc>, zone: Tz) -> Result<Option<DateTime<Utc>>, String> {
    let kind = if text.starts_with('P') { TimerKind::Duration } else { TimerKind::Date };
    Ok(Alarm::set(kind, text, now, zone)?.map(|alarm| alarm.due))
}

pub fn priority(text: &str) -> Result<i32, String> {
    let number = Value::from(text).decimal().and_then(|number| number.to_i32());
    number.ok_or_else(|| format!("the priority `{text}` is no number"))
}

/// Each expression may give a list, or names parted by commas.
fn names(templates: &[Template], context: &Context<'_>) -> Result<Vec<String>, String> {
    let mut all = String::new();
    for template in templates {
        all += &template.render(context, |piece| {
            Ok(match piece {
                Piece::Text(text) => text.to_owned(),
                Piece::Value { value, .. } => match &*value {
                    Value::List(items) => items.iter().map(Value::to_string).collect::<Vec<_>>().join(","),
                    other => other.to_string(),
                },
            })
        })?;
        all.push(',');
    }
    let names = all.split(',').map(|name| shortened(name).to_lowercase()).filter(|name| !name.is_empty());
    let names: Vec<String> = names.take(MAX_CANDIDATES + 1).collect();
    if names.len() > MAX_CANDIDATES { Err(format!("a task has up to {MAX_CANDIDATES} candidates")) } else { Ok(names) }
}

impl Run<'_> {
    pub(super) fn assignment(&self, id: TokenId, task: &Task) -> Result<Assignment, Trouble> {
        let context = self.context(id);
        let text = |template: &Option<Template>| {
            let text = template.as_ref().map(|template| template.text(&context)).transpose()?;
            Ok::<_, String>(text.as_deref().map(shortened).filter(|text| !text.is_empty()))
        };
        let (users, groups) = match text(&task.assignee)? {
            Some(assignee) => (vec![assignee.to_lowercase()], Vec::new()),
            None => (names(&task.users, &context)?, names(&task.groups, &context)?),
        };
        let names_someone = task.assignee.is_some() || !task.users.is_empty() || !task.groups.is_empty();
        if names_someone && users.is_empty() && groups.is_empty() {
            return Err("the task's assignee and candidates are all empty, so nobody could complete it"
                .to_owned()
                .into());
        }
        let due = text(&task.due)?.map(|text| {
            due_date(&text, self.setting.now, self.setting.zone)
                .map_err(|message| Trouble(IncidentCode::Timer, message))
        });
        let priority = text(&task.priority)?.map(|text| priority(&text));
        Ok(Assignment {
            name: shortened(&task.name.text(&context)?),
            users,
            groups,
            due: due.transpose()?.flatten(),
            priority: priority.transpose()?,
            form_key: text(&task.form_key)?,
        })
    }

    pub(super) fn complete_task(&mut self, id: TokenId, user: &str, mut variables: Variables) -> Result<(), Refusal> {
        let Some(Phase::Assigned(_)) = self.state.phase(id) else { return Err(Refusal::NotWaiting) };
        let Kind::Task(task) = &self.node(id).kind else { return Err(Refusal::NotWaiting) };
        self.check_given_variables(id, &variables, &task.form)?;
        // A field left out is cleared, so that an earlier pass's answer never stands for this one's.
        for field in &task.form {
            field.check(variables.entry(field.id.clone()).or_default()).map_err(Refusal::Variables)?;
        }
        variables.extend(task.completer_variable.clone().map(|name| (name, user.into())));
        self.set(Some(id), variables);
        self.remember_completion(id, task, user);
        self.state.steps_without_rest = 0;
        self.turn(id, Phase::Leaving);
        Ok(())
    }
}

impl FormField {
    fn check(&self, value: &Value) -> Result<(), String> {
        let text = if let Value::Text(text) = value { Some(text) } else { None };
        let (fits, wanted) = match self.r#type {
            _ if *value == Value::Null => (!self.required, "given"),
            FieldType::String => (text.is_some_and(|text| !self.required || !text.trim().is_empty()), "a text"),
            FieldType::Boolean => (matches!(value, Value::Bool(_)), "true or false"),
            FieldType::Long => (value.decimal().is_some_and(|number| number.is_integer()), "a whole number"),
            FieldType::Double => (value.decimal().is_some(), "a number"),
            FieldType::Date => {
                (text.is_some_and(|text| text.parse::<chrono::NaiveDate>().is_ok()), "a date such as 2027-03-01")
            }
            FieldType::Enum => (self.options.iter().any(|(option, _)| Some(option) == text), "one of its options"),
        };
        if fits { Ok(()) } else { Err(format!("`{}` must be {wanted}", self.id)) }
    }
}
