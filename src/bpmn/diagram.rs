//! Where a modelling tool drew each element, and what each element says, for people who look at a model.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::xml::{self, BPMN, Element};
use crate::statements;

const MAX_COORDINATE: f64 = 1e6;

pub type Point = (f64, f64);

#[derive(Clone, Copy, Debug, Default)]
pub struct Bounds {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

/// By the ids of the model's elements.
#[derive(Default)]
pub struct Diagram {
    pub shapes: HashMap<String, Bounds>,
    pub labels: HashMap<String, Bounds>,
    pub edges: HashMap<String, Vec<Point>>,
    /// Pools and lanes, with their names.
    pub frames: Vec<(Bounds, String)>,
}

fn numbers<const N: usize>(element: Element<'_>, names: [&str; N]) -> Option<[f64; N]> {
    let number =
        |name| element.attribute(name)?.trim().parse().ok().filter(|number: &f64| number.abs() < MAX_COORDINATE);
    names.into_iter().map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn parts<'a>(element: Element<'a>, name: &'a str) -> impl Iterator<Item = Element<'a>> {
    element.children().filter(move |child| xml::name(*child) == name)
}

fn bounds(element: Element<'_>) -> Option<Bounds> {
    let [x, y, width, height] = numbers(parts(element, "Bounds").next()?, ["x", "y", "width", "height"])?;
    (width > 0.0 && height > 0.0).then_some(Bounds { x, y, width, height })
}

impl Diagram {
    /// The file's largest. It is empty if the file has none.
    pub fn read(file: &[u8]) -> Self {
        let (text, mut diagram) = (statements::text(file), Self::default());
        let Ok(document) = xml::parse(&text) else { return diagram };
        let named =
            |wanted: &'static [&str]| document.descendants().filter(move |one| wanted.contains(&xml::name(*one)));
        let frames: HashMap<_, _> =
            named(&["participant", "lane"]).map(|one| (one.attribute("id"), one.attribute("name"))).collect();
        let plane = named(&["BPMNPlane"]).max_by_key(|plane| plane.children().count());
        for drawn in plane.iter().flat_map(Element::children) {
            let Some(id) = xml::reference(drawn, "bpmnElement") else { continue };
            match (bounds(drawn), frames.get(&Some(id))) {
                (Some(bounds), Some(name)) => diagram.frames.push((bounds, name.unwrap_or_default().to_owned())),
                (Some(bounds), None) => drop(diagram.shapes.insert(id.to_owned(), bounds)),
                (None, _) => {
                    let points =
                        parts(drawn, "waypoint").filter_map(|point| numbers(point, ["x", "y"]).map(Point::from));
                    diagram.edges.insert(id.to_owned(), points.collect());
                }
            }
            diagram.labels.extend(parts(drawn, "BPMNLabel").find_map(bounds).map(|bounds| (id.to_owned(), bounds)));
        }
        diagram
    }
}

/// For each node, flow, message and error, by id: every attribute and text in it, one to a line.
/// Two models that differ only in layout or spacing have the same outline.
pub fn outline(file: &[u8]) -> IndexMap<String, Vec<String>> {
    let (text, mut outline) = (statements::text(file), IndexMap::new());
    let Ok(document) = xml::parse(&text) else { return outline };
    let mut flows_from = HashMap::new();
    for element in document.descendants().filter(|one| stands_alone(*one)) {
        let mut lines = vec![xml::name(element).to_owned()];
        let scope = element.parent_element().filter(|scope| xml::name(*scope) == "subProcess");
        lines.extend(scope.and_then(|scope| scope.attribute("id")).map(|id| format!("inside {id}")));
        // An exclusive gateway takes the first flow that holds.
        if let Some(source) = element.attribute("sourceRef") {
            let place = flows_from.entry(source).and_modify(|count| *count += 1).or_insert(1);
            lines.push(format!("place among the flows of {source} = {place}"));
        }
        describe(element, "", &mut lines);
        outline.insert(element.attribute("id").unwrap_or_default().to_owned(), lines);
    }
    outline
}

fn stands_alone(element: Element<'_>) -> bool {
    let is_scope = |outer: Element<'_>| ["definitions", "process", "subProcess"].contains(&xml::name(outer));
    let is_in_scope =
        element.parent_element().is_some() && element.ancestors().skip(1).filter(Element::is_element).all(is_scope);
    is_in_scope && element.tag_name().namespace() == Some(BPMN) && element.has_attribute("id")
}

/// Moved to a namespace that we do not read, a control is gone, so that must show as a change.
fn prefix(namespace: Option<&str>) -> String {
    match namespace {
        None => String::new(),
        Some(xml::OURS) => "habilitalo:".into(),
        Some(known) if xml::DIALECT.contains(&known) => "flowable:".into(),
        Some(other) => format!("{{{other}}}"),
    }
}

fn describe(element: Element<'_>, path: &str, lines: &mut Vec<String>) {
    let is_told = |name: &str| !(name == "id" && path.is_empty() || name == "name" && xml::name(element) == "field");
    let mut attributes: Vec<String> = element
        .attributes()
        .filter(|attribute| {
            is_told(attribute.name()) && attribute.namespace() != Some("http://www.w3.org/2001/XMLSchema-instance")
        })
        .map(|attribute| format!("{path}{}{} = {}", prefix(attribute.namespace()), attribute.name(), attribute.value()))
        .collect();
    attributes.sort();
    lines.append(&mut attributes);
    let text = xml::text(element);
    if !text.is_empty() {
        lines.push(format!("{path}= {text}"));
    } else if xml::name(element).ends_with("Definition") || xml::name(element).ends_with("Characteristics") {
        lines.push(path.trim_end().to_owned());
    }
    for child in element.children().filter(|child| child.is_element() && !stands_alone(*child)) {
        let path = &format!("{path}{}", prefix(child.tag_name().namespace().filter(|&namespace| namespace != BPMN)));
        match xml::name(child) {
            "incoming" | "outgoing" => {}
            "extensionElements" => describe(child, path, lines),
            name @ ("field" | "formProperty") => {
                let called = child.attribute(if name == "field" { "name" } else { "id" }).unwrap_or_default();
                describe(child, &format!("{path}{name} {called}: "), lines);
            }
            name => describe(child, &format!("{path}{name} "), lines),
        }
    }
}
