//! User tasks: who may complete them, and with what.

use std::collections::HashSet;

use chrono::DateTime;

use super::{Reader, label};
use crate::{
    bpmn::{
        Template,
        engine::{due_date, priority},
        findings::Rule,
        model::{FieldType, FormField, Kind, Task},
        xml::{self, DIALECT, Element, OURS},
    },
    declarations::decode,
};

impl<'a> Reader<'a> {
    pub(super) fn task(&self, element: Element<'a>) -> Task {
        let extra = |name| xml::extra(element, name).and_then(|text| self.template(element, text));
        let name = label(element).and_then(|name| self.template(element, &name));
        let different_from = element.attribute((OURS, "differentFrom")).unwrap_or_default();
        let mut task = Task {
            name: name.unwrap_or_else(|| Template::literal(element.attribute("id").unwrap_or_default())),
            documentation: xml::child(element, "documentation").map(xml::text).filter(|text| !text.is_empty()),
            assignee: extra("assignee"),
            users: Vec::from_iter(extra("candidateUsers")),
            groups: Vec::from_iter(extra("candidateGroups")),
            due: extra("dueDate"),
            priority: extra("priority"),
            form_key: extra("formKey"),
            form: xml::extensions(element, "formProperty").filter_map(|field| self.form_field(field)).collect(),
            completer_variable: xml::extra(element, "taskCompleterVariableName").map(str::to_owned),
            four_eyes: self.flag(element, element.attribute((OURS, "fourEyes")), false),
            different_from: different_from.split([',', ' ']).filter(|id| !id.is_empty()).map(str::to_owned).collect(),
        };
        for role in
            xml::children(element).filter(|child| ["humanPerformer", "potentialOwner"].contains(&xml::name(*child)))
        {
            self.assign(&mut task, role);
        }
        self.check_people(element, &task);
        if let Some(text) = task.due.as_ref().and_then(Template::constant) {
            let due = due_date(text, DateTime::UNIX_EPOCH, chrono_tz::UTC);
            self.report.accept(element, Rule::Timer, due.map_err(|cause| format!("`dueDate`: {cause}")));
        }
        if let Some(text) = task.priority.as_ref().and_then(Template::constant) {
            self.report.accept(element, Rule::Expression, priority(text));
        }
        task
    }

    fn check_people(&self, element: Element<'a>, task: &Task) {
        let people: Vec<&Template> = task.assignee.iter().chain(&task.users).chain(&task.groups).collect();
        // Beside one that names someone, an empty one is only how modelers write "not set".
        for name in ["assignee", "candidateUsers", "candidateGroups"].into_iter().filter(|_| people.is_empty()) {
            let mut values = DIALECT.iter().filter_map(|&namespace| element.attribute((namespace, name)));
            if values.any(|value| value.trim().is_empty()) {
                self.refuse(
                    element,
                    format!("`{name}` is empty: name someone, or leave it out to let any member do it"),
                );
            }
        }
        if element.has_attribute((OURS, "differentFrom")) && task.different_from.is_empty() {
            self.refuse(element, "`differentFrom` is empty: name a user task");
        }
        if people.iter().any(|template| template.outline("").contains("$INITIATOR")) {
            let message = "`$INITIATOR` is not supported: give the start event flowable:initiator=\"starter\", and write ${starter}";
            self.report.refuse(element, Rule::Unsupported, message);
        }
    }

    /// The standard's spelling: `user(ana), group(risk)`, where a bare name is a group.
    fn assign(&self, task: &mut Task, role: Element<'a>) {
        let expression =
            xml::child(role, "resourceAssignmentExpression").and_then(|one| xml::child(one, "formalExpression"));
        let Some(text) = expression.map(xml::text).filter(|text| !text.is_empty()) else {
            return self.refuse(role, format!("`{}` needs a `formalExpression` that names someone", xml::name(role)));
        };
        if xml::name(role) == "humanPerformer" {
            return task.assignee = self.template(role, &text);
        }
        for item in text.split(',').map(str::trim) {
            let inside = |function| item.strip_prefix(function)?.strip_suffix(')');
            match inside("user(") {
                Some(user) => task.users.extend(self.template(role, user)),
                None => task.groups.extend(self.template(role, inside("group(").unwrap_or(item))),
            }
        }
    }

    fn form_field(&self, field: Element<'a>) -> Option<FormField> {
        let named = |element| {
            let id = self.id(element);
            (id.clone(), label(element).unwrap_or(id))
        };
        let r#type = decode::<FieldType>(serde_json::json!(field.attribute("type").unwrap_or("string")));
        let r#type = self.report.accept(field, Rule::Unsupported, r#type.map_err(|fault| format!("type: {fault}")))?;
        let (id, name) = named(field);
        let options = field.children().filter(|child| xml::name(*child) == "value").map(named).collect();
        Some(FormField { id, name, r#type, required: self.flag(field, field.attribute("required"), false), options })
    }

    /// A person's answer must not replace what a destination said.
    pub(super) fn check_forms(&self) {
        let outputs: HashSet<&String> =
            self.process.calls().flat_map(|call| &call.outputs).map(|(name, _)| name).collect();
        for (node, task) in self.process.tasks() {
            let set = task.form.iter().map(|field| &field.id).chain(&task.completer_variable);
            for name in set.filter(|name| outputs.contains(name)) {
                self.refuse(self.elements[self.process.by_id[&node.id]], format!("a service task sets `{name}` too"));
            }
        }
    }

    /// Makes `differentFrom` hold both ways, since either task may be completed first.
    pub(super) fn pair_tasks(&mut self) {
        let pairs = self.process.tasks().flat_map(|(node, task)| {
            task.different_from.iter().map(|other| (self.process.by_id[&node.id], other.clone()))
        });
        for (index, other) in pairs.collect::<Vec<_>>() {
            let id = self.process.nodes[index].id.clone();
            match self.process.index_of(&other).map(|other| &mut self.process.nodes[other].kind) {
                Some(Kind::Task(task)) if task.different_from.contains(&id) => {}
                Some(Kind::Task(task)) => task.different_from.push(id),
                _ => {
                    self.refuse(self.elements[index], format!("`differentFrom` names `{other}`, which is no user task"))
                }
            }
        }
    }
}
