//! A process as the engine sees it. It exists only for a model that the policy accepts.

use std::{collections::HashMap, num::NonZeroU16, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Template, timers::TimerKind};

/// A place in [`Process::nodes`].
pub type NodeIndex = usize;
/// A place in [`Process::flows`].
pub type FlowIndex = usize;

#[derive(Debug, Default)]
pub struct Process {
    pub key: String,
    pub name: Option<String>,
    pub nodes: Vec<Node>,
    pub flows: Vec<Flow>,
    pub(super) by_id: HashMap<String, NodeIndex>,
}

#[derive(Debug)]
pub struct Node {
    pub id: String,
    pub name: Option<String>,
    /// Its element's name, such as `userTask`.
    pub tag: String,
    /// The subprocess that holds it.
    pub parent: Option<NodeIndex>,
    pub kind: Kind,
    pub repeat: Option<Repeat>,
    pub incoming: Vec<FlowIndex>,
    /// In the order of the file.
    pub outgoing: Vec<FlowIndex>,
    pub default: Option<FlowIndex>,
    pub boundaries: Vec<NodeIndex>,
}

#[derive(Debug)]
pub struct Flow {
    pub id: String,
    pub name: Option<String>,
    pub source: NodeIndex,
    pub target: NodeIndex,
    pub condition: Option<Template>,
    /// It stands for a pair of link events, and is not in the file.
    pub is_link: bool,
}

#[derive(Debug)]
pub enum Kind {
    Start(Start),
    /// A plain task or event, which the token only passes.
    Pass,
    Call(Call),
    Task(Task),
    Subprocess {
        start: Option<NodeIndex>,
    },
    Catch(Trigger),
    Boundary {
        trigger: Trigger,
        interrupts: bool,
    },
    ErrorBoundary {
        code: Option<String>,
        variable: Option<String>,
    },
    Throw {
        code: Option<String>,
    },
    Terminate(Extent),
    Exclusive,
    Parallel,
    Inclusive,
    EventBased,
}

#[derive(Debug, Default)]
pub struct Start {
    pub trigger: Option<Trigger>,
    pub initiator_variable: Option<String>,
    pub business_key: Option<Template>,
    /// Events that tell of history start it too.
    pub backfill: bool,
}

#[derive(Debug)]
pub enum Trigger {
    Timer(TimerKind, Template),
    Message(String),
}

/// What a terminate event ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    Scope,
    MultiInstance,
    Instance,
}

#[derive(Debug)]
pub struct Call {
    pub destination: String,
    pub method: String,
    pub path: Template,
    pub body: Body,
    pub outputs: Vec<(String, Template)>,
    /// Attempts in all, and the wait between them.
    pub retries: Option<(NonZeroU16, Duration)>,
}

#[derive(Debug)]
pub enum Body {
    None,
    Members(Vec<(String, Template)>),
    Json(Template),
}

#[derive(Debug)]
pub struct Task {
    pub name: Template,
    pub documentation: Option<String>,
    pub assignee: Option<Template>,
    pub users: Vec<Template>,
    pub groups: Vec<Template>,
    pub due: Option<Template>,
    pub priority: Option<Template>,
    pub form_key: Option<Template>,
    pub form: Vec<FormField>,
    pub completer_variable: Option<String>,
    pub four_eyes: bool,
    /// The tasks that one person may not complete besides this one, whichever of the two says so.
    pub different_from: Vec<String>,
}

/// A variable that only this task's person may set.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FormField {
    pub id: String,
    pub name: String,
    pub r#type: FieldType,
    pub required: bool,
    /// An enum's values, each with its label.
    #[schema(value_type = Vec<Vec<String>>)]
    pub options: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum FieldType {
    String,
    Boolean,
    Long,
    Double,
    Date,
    Enum,
}

#[derive(Debug)]
pub enum Repeat {
    While { condition: Option<Template>, test_before: bool, maximum: Option<usize> },
    Each(Each),
}

#[derive(Debug)]
pub struct Each {
    pub sequential: bool,
    pub count: Option<Template>,
    pub collection: Option<Template>,
    pub element_variable: Option<String>,
    pub index_variable: String,
    pub until: Option<Template>,
}

impl Call {
    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let (members, json) = match &self.body {
            Body::None => (&[][..], None),
            Body::Members(members) => (&members[..], None),
            Body::Json(json) => (&[][..], Some(json)),
        };
        members.iter().chain(&self.outputs).map(|(_, template)| template).chain(json).chain([&self.path])
    }

    /// Whether it computes this output from the variable's own value, as a running total is.
    pub fn accumulates(&self, name: &str) -> bool {
        self.outputs.iter().any(|(output, template)| output == name && name != "response" && template.reads(name))
    }
}

impl Process {
    pub fn index_of(&self, id: &str) -> Option<NodeIndex> {
        self.by_id.get(id).copied()
    }

    pub fn node(&self, id: &str) -> Option<&Node> {
        self.index_of(id).map(|index| &self.nodes[index])
    }

    pub fn task(&self, id: &str) -> Option<&Task> {
        if let Kind::Task(task) = &self.node(id)?.kind { Some(task) } else { None }
    }

    /// Those of the process itself.
    pub fn starts(&self) -> impl Iterator<Item = (&Node, &Start)> {
        self.nodes.iter().filter_map(|node| match &node.kind {
            Kind::Start(start) if node.parent.is_none() => Some((node, start)),
            _ => None,
        })
    }

    /// The start events that wait for a message, with its name.
    pub fn message_starts(&self) -> impl Iterator<Item = (&str, &Start)> {
        self.starts().filter_map(|(_, start)| match &start.trigger {
            Some(Trigger::Message(name)) => Some((name.as_str(), start)),
            _ => None,
        })
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.nodes.iter().filter_map(|node| if let Kind::Call(call) = &node.kind { Some(call) } else { None })
    }

    pub fn tasks(&self) -> impl Iterator<Item = (&Node, &Task)> {
        self.nodes.iter().filter_map(|node| if let Kind::Task(task) = &node.kind { Some((node, task)) } else { None })
    }
}
