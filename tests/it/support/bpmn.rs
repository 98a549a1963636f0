//! Small models, written short.

/// The process `p`. `flows` is like `s>a a>b?x==1 a>c`: each flow's id is its two ends, such as `a-b`.
/// A plain start event `s` and an end event `e` are there if a flow names them.
pub fn model(nodes: &str, flows: &str) -> String {
    let has = |id| flows.split([' ', '>', '?']).any(|end| end == id) && !nodes.contains(&format!("id='{id}'"));
    let [start, end] =
        [("s", "<startEvent id='s'/>"), ("e", "<endEvent id='e'/>")].map(|(id, xml)| if has(id) { xml } else { "" });
    let messages: String = nodes
        .split("messageRef='")
        .skip(1)
        .map(|rest| rest.split('\'').next().unwrap())
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .map(|name| format!("<message id='{name}' name='{name}'/>"))
        .collect();
    format!(
        "<definitions xmlns='http://www.omg.org/spec/BPMN/20100524/MODEL' xmlns:f='http://flowable.org/bpmn' xmlns:h='urn:habilitalo:bpmn'>{messages}
         <process id='p'>{start}{end}\n{nodes}\n{}</process></definitions>",
        wires(flows)
    )
}

pub fn wires(flows: &str) -> String {
    let flow = |flow: &str| {
        let (ends, condition) = flow.split_once('?').unwrap_or((flow, ""));
        let (source, target) = ends.split_once('>').unwrap();
        let condition =
            if condition.is_empty() { String::new() } else { format!("${{{}}}", condition.replace('<', "&lt;")) };
        format!(
            "<sequenceFlow id='{source}-{target}' sourceRef='{source}' targetRef='{target}'><conditionExpression>{condition}</conditionExpression></sequenceFlow>"
        )
    };
    flows.split_whitespace().map(flow).collect()
}

/// Elements of one kind, by their ids.
pub fn all(tag: &str, ids: &str) -> String {
    ids.split_whitespace().map(|id| format!("<{tag} id='{id}'/>")).collect()
}

/// A POST to the destination `core`. `fields` is like `path=/a in.x=${x}`, and `inside` is any further XML.
pub fn call(id: &str, fields: &str, inside: &str) -> String {
    let field =
        |pair: &str| pair.split_once('=').map(|(name, text)| format!("<f:field name='{name}' expression='{text}'/>"));
    let fields: String =
        format!("destination=core method=POST {fields}").split_whitespace().filter_map(field).collect();
    let (extensions, children) = if inside.starts_with("<f:") { (inside, "") } else { ("", inside) };
    format!(
        "<serviceTask id='{id}' f:delegateExpression='${{callDestination}}'><extensionElements>{fields}{extensions}</extensionElements>{children}</serviceTask>"
    )
}

pub fn timer(text: &str) -> String {
    let kind = match text.as_bytes()[0] {
        b'R' => "timeCycle",
        b'P' | b'$' => "timeDuration",
        _ => "timeDate",
    };
    format!("<timerEventDefinition><{kind}>{text}</{kind}></timerEventDefinition>")
}

pub fn message(name: &str) -> String {
    format!("<messageEventDefinition messageRef='{name}'/>")
}

pub fn event(tag: &str, id: &str, attributes: &str, definition: &str) -> String {
    format!("<{tag}Event id='{id}' {attributes}>{definition}</{tag}Event>")
}
