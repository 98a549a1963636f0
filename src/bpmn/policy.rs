//! The allow-list. Whatever could matter at run time, and is not listed here, is refused by name.

use super::{
    findings::Rule,
    xml::{self, BPMN, DIALECT, Element, OURS, Report, ZEEBE},
};

/// Lists are words parted by spaces. `x:` marks a name of Flowable's, and `h:` one of ours.
struct Allowed {
    elements: &'static str,
    attributes: &'static [&'static str],
    children: &'static [&'static str],
}

const EVERY_ATTRIBUTE: &str = "id name";
const EVERY_CHILD: &str = "documentation extensionElements";
/// Every wait is a durable job already, so these change nothing.
const ASYNC: &str = "x:async x:asyncBefore x:asyncAfter x:asyncLeave x:exclusive x:noWaitStatesAsyncLeave";
const ACTIVITY: &str = "default startQuantity completionQuantity isForCompensation";
const ENDS: &str = "incoming outgoing";
const DATA: &str =
    "ioSpecification property dataInputAssociation dataOutputAssociation dataInput dataOutput inputSet outputSet";
const LOOPS: &str = "standardLoopCharacteristics multiInstanceLoopCharacteristics";
const CONTENT: &str = "startEvent endEvent intermediateCatchEvent intermediateThrowEvent boundaryEvent task manualTask \
    userTask serviceTask receiveTask subProcess exclusiveGateway parallelGateway inclusiveGateway eventBasedGateway \
    sequenceFlow laneSet dataObject dataObjectReference dataStoreReference textAnnotation association group";

const fn allow(elements: &'static str, attributes: &'static [&str], children: &'static [&str]) -> Allowed {
    Allowed { elements, attributes, children }
}

const ALLOWED: &[Allowed] = &[
    allow(
        "definitions",
        &["targetNamespace typeLanguage expressionLanguage exporter exporterVersion x:diagramRelationId"],
        &["process collaboration message error itemDefinition dataStore category resource signal escalation"],
    ),
    allow(
        "process",
        &[
            "isExecutable isClosed processType definitionalCollaborationRef x:historyTimeToLive x:versionTag x:isStartableInTasklist",
        ],
        &[CONTENT, DATA],
    ),
    allow("subProcess", &[ACTIVITY, ASYNC, "triggeredByEvent"], &[CONTENT, ENDS, DATA, LOOPS]),
    allow("task manualTask", &[ACTIVITY, ASYNC], &[ENDS, DATA, LOOPS]),
    allow("receiveTask", &[ACTIVITY, ASYNC, "messageRef instantiate implementation"], &[ENDS, DATA, LOOPS]),
    allow(
        "serviceTask",
        &[ACTIVITY, ASYNC, "implementation x:delegateExpression"],
        &[ENDS, DATA, LOOPS, "x:field x:failedJobRetryTimeCycle"],
    ),
    allow(
        "userTask",
        &[
            ACTIVITY,
            ASYNC,
            "implementation x:assignee x:candidateUsers x:candidateGroups x:dueDate x:formKey x:priority x:category \
             x:taskCompleterVariableName x:formFieldValidation h:fourEyes h:differentFrom",
        ],
        &[ENDS, DATA, LOOPS, "humanPerformer potentialOwner x:formProperty x:task-candidates-type"],
    ),
    allow(
        "startEvent",
        &[
            ASYNC,
            "isInterrupting parallelMultiple x:initiator x:formKey x:formFieldValidation h:backfill h:businessKey",
        ],
        &[ENDS, DATA, "timerEventDefinition messageEventDefinition x:work-form-field-validation"],
    ),
    allow("endEvent", &[ASYNC], &[ENDS, DATA, "errorEventDefinition terminateEventDefinition"]),
    allow("intermediateThrowEvent", &[ASYNC], &[ENDS, DATA, "linkEventDefinition"]),
    allow(
        "intermediateCatchEvent",
        &[ASYNC, "parallelMultiple"],
        &[ENDS, DATA, "timerEventDefinition messageEventDefinition linkEventDefinition"],
    ),
    allow(
        "boundaryEvent",
        &[ASYNC, "attachedToRef cancelActivity parallelMultiple"],
        &[ENDS, DATA, "timerEventDefinition messageEventDefinition errorEventDefinition"],
    ),
    allow("exclusiveGateway inclusiveGateway", &[ASYNC, "gatewayDirection default"], &[ENDS]),
    allow("parallelGateway", &[ASYNC, "gatewayDirection"], &[ENDS]),
    allow("eventBasedGateway", &[ASYNC, "gatewayDirection eventGatewayType instantiate"], &[ENDS]),
    allow("sequenceFlow", &["sourceRef targetRef isImmediate"], &["conditionExpression"]),
    allow("timerEventDefinition", &[], &["timeDate timeDuration timeCycle"]),
    allow("messageEventDefinition", &["messageRef"], &[]),
    allow("errorEventDefinition", &["errorRef x:errorVariableName x:errorCodeVariable"], &[]),
    allow("terminateEventDefinition", &["x:terminateAll x:terminateMultiInstance"], &[]),
    allow("linkEventDefinition", &[], &["source target"]),
    allow("standardLoopCharacteristics", &["testBefore loopMaximum"], &["loopCondition"]),
    allow(
        "multiInstanceLoopCharacteristics",
        &[ASYNC, "isSequential behavior x:collection x:elementVariable x:elementIndexVariable"],
        &["loopCardinality loopDataInputRef inputDataItem completionCondition"],
    ),
    allow("humanPerformer potentialOwner", &[], &["resourceAssignmentExpression"]),
    allow("resourceAssignmentExpression", &[], &["formalExpression"]),
    allow(
        "conditionExpression loopCondition loopCardinality completionCondition formalExpression timeDate timeDuration \
         timeCycle loopDataInputRef x:string x:expression x:failedJobRetryTimeCycle x:value",
        &["evaluatesToTypeRef"],
        &[],
    ),
    allow("x:field", &["stringValue expression"], &["x:string x:expression"]),
    allow("x:formProperty", &["type required readable writable"], &["x:value"]),
];

/// Attributes of which one value is implemented.
const ONLY_VALUES: [(&str, &str); 11] = [
    ("startQuantity", "1"),
    ("completionQuantity", "1"),
    ("isForCompensation", "false"),
    ("triggeredByEvent", "false"),
    ("instantiate", "false"),
    ("parallelMultiple", "false"),
    ("eventGatewayType", "Exclusive"),
    ("behavior", "All"),
    ("readable", "true"),
    ("writable", "true"),
    ("implementation", "##unspecified"),
];

/// These run code or reach outside under any namespace, in a pool that is only drawn too.
const CODE_ELEMENTS: &str = "scriptTask globalScriptTask businessRuleTask globalBusinessRuleTask callActivity import \
    transformation assignment";
const CODE_EXTENSIONS: &str = "executionListener taskListener eventListener executionListeners taskListeners script \
    httpRequestHandler httpResponseHandler mapException connector calledDecision calledElement taskDefinition \
    variableAggregation variableListenerEventDefinition eventType inputOutput";
const CODE_ATTRIBUTES: &str = "class expression delegateExpression type resource topic skipExpression triggerable \
    variableMappingClass variableMappingDelegateExpression";
/// Flowable reads these by their local name alone, so another namespace must not hide them.
const DIALECT_EXTENSIONS: &str = "field failedJobRetryTimeCycle formProperty";
/// With a wrong prefix, each of these would drop a control in silence.
const CONTROLS: [(&str, &str); 5] = [
    ("fourEyes", OURS),
    ("differentFrom", OURS),
    ("assignee", DIALECT[0]),
    ("candidateUsers", DIALECT[0]),
    ("candidateGroups", DIALECT[0]),
];

fn lists(lists: &[&str], word: &str) -> bool {
    lists.iter().flat_map(|list| list.split_ascii_whitespace()).any(|listed| listed == word)
}

/// A name as the lists spell it, or `None` in a namespace that has no meaning at run time.
fn spelling(namespace: Option<&str>, name: &str, own: Option<&str>) -> Option<String> {
    match namespace {
        _ if namespace == own => Some(name.to_owned()),
        Some(OURS) => Some(format!("h:{name}")),
        Some(ZEEBE) => Some(format!("zeebe:{name}")),
        Some(namespace) if DIALECT.contains(&namespace) => Some(format!("x:{name}")),
        _ => None,
    }
}

/// The same for names that differ only in letter case and punctuation.
fn letters(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

/// What is written in a namespace that only resembles an engine's would be taken for a tool's metadata.
fn check_namespace(element: Element<'_>, namespace: Option<&str>, name: &str, report: &Report) {
    let Some(namespace) = namespace.filter(|&one| one != OURS && one != BPMN && !DIALECT.contains(&one)) else {
        return;
    };
    let gist = |namespace: &str| letters(namespace).replace("https", "http").replace("www", "");
    let written = gist(namespace);
    let meant = DIALECT.into_iter().find(|meant| gist(meant) == written);
    if let Some(meant) = meant.or(written.contains("habilitalo").then_some(OURS)) {
        let message = format!("`{name}` belongs to the namespace {meant}, and not to {namespace}");
        report.refuse(element, Rule::Unsupported, message);
    }
}

fn shown(spelling: &str) -> String {
    spelling.replacen("x:", "flowable:", 1).replacen("h:", "habilitalo:", 1)
}

pub fn is_executable(element: Element<'_>) -> bool {
    element.has_tag_name((BPMN, "process")) && !matches!(element.attribute("isExecutable"), Some("false" | "0"))
}

pub fn check(definitions: Element<'_>, report: &Report) {
    visit(definitions, None, report);
}

/// `parent` is what the nearest element allows, or `None` inside what is only drawn or declared.
fn visit(element: Element<'_>, parent: Option<&Allowed>, report: &Report) {
    let (name, holder) = (xml::name(element), element.parent_element());
    let spelled = spelling(element.tag_name().namespace(), name, Some(BPMN));
    let is_extension = element.ancestors().skip(1).any(|outer| outer.has_tag_name((BPMN, "extensionElements")));
    let is_bpmn = element.tag_name().namespace() == Some(BPMN) && !is_extension;
    if lists(&[if is_bpmn { CODE_ELEMENTS } else { CODE_EXTENSIONS }], name) {
        return report.refuse(element, Rule::NoCode, format!("`{name}` runs code or reaches outside the model"));
    }
    check_namespace(element, element.tag_name().namespace(), name, report);
    let extended = holder.filter(|_| is_extension).and_then(|list| list.parent_element());
    if name == "value" && extended.is_some_and(|one| xml::name(one) == "dataObject") && !xml::text(element).is_empty() {
        let message = "`flowable:value` is not supported in `dataObject`, which is only drawn and sets no variable";
        return report.refuse(element, Rule::Unsupported, message);
    }
    let is_of_engine = spelled.as_ref().is_some_and(|spelled| spelled.contains(':'));
    let matters =
        is_of_engine || if is_extension { lists(&[DIALECT_EXTENSIONS], name) } else { !name.starts_with("BPMN") };
    let mut own = holder.is_none().then_some(&ALLOWED[0]);
    if let Some((parent, holder)) = parent.zip(holder).filter(|_| matters) {
        let spelled = spelled.unwrap_or_else(|| format!("{{{}}}{name}", element.tag_name().namespace().unwrap_or("")));
        let is_in_place = is_of_engine == is_extension;
        if !is_in_place || !lists(parent.children, &spelled) && !lists(&[EVERY_CHILD], &spelled) {
            let holder = holder.ancestors().map(xml::name).find(|&name| name != "extensionElements").unwrap_or("");
            let (rule, advice) = match holder {
                "startEvent" if is_bpmn => (Rule::StartEvent, ": a process starts plainly, by a timer or by a message"),
                _ if name == "sendTask" => (Rule::CallDestination, ": use a serviceTask with ${callDestination}"),
                _ => (Rule::Unsupported, ""),
            };
            report.refuse(element, rule, format!("`{}` is not supported in `{holder}`{advice}", shown(&spelled)));
        } else if name == "extensionElements" {
            own = Some(parent);
        } else if name != "process" || is_executable(element) {
            own = ALLOWED.iter().find(|allowed| lists(&[allowed.elements], &spelled));
        }
    }
    check_attributes(element, own, report);
    element.children().filter(Element::is_element).for_each(|child| visit(child, own, report));
}

fn check_attributes(element: Element<'_>, allowed: Option<&Allowed>, report: &Report) {
    let holder = xml::name(element);
    let is_bpmn = element.tag_name().namespace() == Some(BPMN);
    for attribute in element.attributes() {
        let (name, value) = (attribute.name(), attribute.value().trim());
        let spelled = spelling(attribute.namespace(), name, None);
        let is_listed = |allowed: &Allowed| {
            spelled.as_ref().is_some_and(|word| lists(allowed.attributes, word) || lists(&[EVERY_ATTRIBUTE], word))
        };
        let word = shown(spelled.as_deref().unwrap_or(name));
        let is_delegate = holder == "serviceTask" && name == "delegateExpression" && is_call_destination(value);
        let runs_code = match attribute.namespace() {
            _ if !is_bpmn || value.is_empty() || is_delegate => false,
            Some(_) => word.contains(':') && lists(&[CODE_ATTRIBUTES], name),
            None if name == "language" => holder.contains("ondition") || allowed.is_some(),
            None if name == "structureRef" => holder == "itemDefinition" && value.contains('.'),
            None => name == "operationRef" || allowed.is_some() && (name, value) == ("implementation", "##WebService"),
        };
        check_namespace(element, attribute.namespace(), name, report);
        let control = CONTROLS.iter().find(|(control, namespace)| {
            holder == "userTask" && attribute.namespace() != Some(*namespace) && letters(control) == letters(name)
        });
        let only = ONLY_VALUES.iter().find(|(listed, only)| *listed == word && *only != value);
        let (rule, message) = match (allowed, control) {
            _ if runs_code => (Rule::NoCode, format!("`{word}` on `{holder}` runs code or defeats a control")),
            (None, _) => continue,
            (Some(allowed), _) if is_listed(allowed) => match only {
                Some((_, only)) => {
                    (Rule::Unsupported, format!("`{word}=\"{value}\"` is not supported, only \"{only}\""))
                }
                None => continue,
            },
            (_, Some((control, namespace))) => {
                (Rule::Unsupported, format!("`{control}` belongs to the namespace {namespace}"))
            }
            _ if spelled.is_none() || value.is_empty() => continue,
            _ => (Rule::Unsupported, format!("`{word}` is not supported on `{holder}`")),
        };
        report.refuse(element, rule, message);
    }
}

pub fn is_call_destination(delegate: &str) -> bool {
    let inner = delegate.trim().strip_prefix(['$', '#']).and_then(|rest| rest.strip_prefix('{')?.strip_suffix('}'));
    inner.is_some_and(|inner| inner.trim() == "callDestination")
}
