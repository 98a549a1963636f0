//! A BPMN process, where its author drew it or else laid out here.

use std::collections::{HashMap, HashSet};

use maud::{Markup, html};

use super::{
    layout::{Edge, lay_out},
    shapes::{arrow, canvas, caption, centre, corners, rectangle},
};
use crate::bpmn::{
    Process,
    diagram::{Bounds, Diagram, Point},
    model::{Flow, Kind, Node, NodeIndex, Repeat, Trigger},
};

const TASK_SIZE: Point = (120.0, 76.0);
const EVENT_SIZE: f64 = 36.0;
const GATEWAY_SIZE: f64 = 46.0;
/// For a subprocess's name.
const HEADING_HEIGHT: f64 = 18.0;
const LABEL_WIDTH: f64 = 92.0;

/// By the ids of nodes and flows.
#[derive(Default)]
pub struct Marks {
    pub tones: HashMap<String, &'static str>,
    pub tokens: HashMap<String, usize>,
}

/// Lays out one scope with its top left corner at the origin, and answers its size too.
fn arrange(process: &Process, scope: Option<NodeIndex>) -> (Diagram, Point) {
    let is_member =
        |index: &NodeIndex| process.nodes[*index].parent == scope && process.nodes[*index].tag != "boundaryEvent";
    let members: Vec<NodeIndex> = (0..process.nodes.len()).filter(is_member).collect();
    let (mut sizes, mut inner, mut places) = (Vec::new(), Vec::new(), HashMap::new());
    for (place, &index) in members.iter().enumerate() {
        let node = &process.nodes[index];
        let (content, (width, height)) = match node.kind {
            Kind::Subprocess { start: Some(_) } => arrange(process, Some(index)),
            _ if node.tag.ends_with("Event") => (Diagram::default(), (EVENT_SIZE, EVENT_SIZE)),
            _ if node.tag.ends_with("Gateway") => (Diagram::default(), (GATEWAY_SIZE, GATEWAY_SIZE)),
            _ => (Diagram::default(), TASK_SIZE),
        };
        let heading = if content.shapes.is_empty() { 0.0 } else { HEADING_HEIGHT };
        sizes.push((width.max((EVENT_SIZE + 6.0) * node.boundaries.len() as f64), height + heading));
        inner.push(content);
        places.insert(index, (place, None));
        for (count, &boundary) in node.boundaries.iter().enumerate() {
            places.insert(boundary, (place, Some((-(EVENT_SIZE + 6.0) * (count as f64 + 0.5), EVENT_SIZE / 2.0))));
        }
    }
    let flows: Vec<&Flow> = process.flows.iter().filter(|flow| places.contains_key(&flow.source)).collect();
    let edge = |flow: &&Flow| Edge {
        from: places[&flow.source].0,
        to: places[&flow.target].0,
        from_below: places[&flow.source].1,
    };
    let layout = lay_out(&sizes, &flows.iter().map(edge).collect::<Vec<_>>());
    let mut diagram =
        Diagram { edges: flows.iter().map(|flow| flow.id.clone()).zip(layout.routes).collect(), ..Diagram::default() };
    for (&index, &(place, below)) in &places {
        let host = layout.boxes[place];
        let [_, (right, bottom)] = corners(&host);
        let on_edge = |(dx, _): Point| Bounds {
            x: right + dx - EVENT_SIZE / 2.0,
            y: bottom - EVENT_SIZE / 2.0,
            width: EVENT_SIZE,
            height: EVENT_SIZE,
        };
        diagram.shapes.insert(process.nodes[index].id.clone(), below.map_or(host, on_edge));
    }
    for (content, host) in inner.into_iter().zip(&layout.boxes) {
        let (dx, dy) = (host.x, host.y + HEADING_HEIGHT);
        diagram
            .shapes
            .extend(content.shapes.into_iter().map(|(id, one)| (id, Bounds { x: one.x + dx, y: one.y + dy, ..one })));
        diagram.edges.extend(
            content.edges.into_iter().map(|(id, points)| (id, points.iter().map(|(x, y)| (x + dx, y + dy)).collect())),
        );
    }
    (diagram, layout.size)
}

/// An approver relies on the picture, so one is used only if it shows every node, and every flow between its true ends.
fn is_faithful(diagram: &Diagram, process: &Process) -> bool {
    const REACH: f64 = 25.0;
    let touches = |node: NodeIndex, point: Option<&Point>| {
        let [(left, top), (right, bottom)] = corners(&diagram.shapes[&process.nodes[node].id]);
        point.is_some_and(|(x, y)| {
            (left - REACH..right + REACH).contains(x) && (top - REACH..bottom + REACH).contains(y)
        })
    };
    let is_drawn = |flow: &Flow| {
        diagram
            .edges
            .get(&flow.id)
            .is_some_and(|points| touches(flow.source, points.first()) && touches(flow.target, points.last()))
    };
    process.nodes.iter().all(|node| diagram.shapes.contains_key(&node.id))
        && process.flows.iter().all(|flow| flow.is_link || is_drawn(flow))
}

pub fn draw(process: &Process, xml: &[u8], marks: &Marks) -> Markup {
    let diagram = Some(Diagram::read(xml))
        .filter(|drawn| is_faithful(drawn, process))
        .unwrap_or_else(|| arrange(process, None).0);
    let tone = |id: &str| marks.tones.get(id).copied().unwrap_or("calm");
    let flows = process.flows.iter().filter(|flow| !flow.is_link).map(|flow| (flow, &diagram.edges[&flow.id]));
    let (mut nodes, mut extent): (Vec<&Node>, Vec<Point>) = (process.nodes.iter().collect(), Vec::new());
    nodes.sort_by_key(|node| node.tag == "boundaryEvent");
    let mut label = |name: &Option<String>, id: &str, otherwise: Bounds| {
        let placed = |drawn: &Bounds| Bounds { x: centre(drawn).0 - LABEL_WIDTH / 2.0, y: drawn.y, ..otherwise };
        let within = diagram.labels.get(id).map_or(otherwise, placed);
        extent.extend(name.iter().flat_map(|_| corners(&within)));
        caption(name.as_deref().unwrap_or_default(), &within, false, "aside")
    };
    let cell = |(x, y): Point| [x, y].map(|coordinate| (coordinate / 10.0).round() as i64);
    let ends: HashSet<_> =
        flows.clone().flat_map(|(_, points)| [points[0], points[points.len() - 1]]).map(cell).collect();
    let label_box = |x: f64, y: f64| Bounds { x: x - LABEL_WIDTH / 2.0, y, width: LABEL_WIDTH, height: 28.0 };
    let content = html! {
        @for (bounds, name) in &diagram.frames {
            (rectangle(bounds, "frame"))
            text.aside transform=(format!("translate({} {}) rotate(-90)", bounds.x + 18.0, centre(bounds).1)) { (name) }
        }
        @for node in nodes {
            @let bounds = &diagram.shapes[&node.id];
            @let (x, _) = centre(bounds);
            g class=(tone(&node.id)) data-element=(node.id) {
                title { (node.name.as_ref().unwrap_or(&node.id)) }
                (shape(node, bounds))
                @if node.tag.ends_with("Gateway") {
                    @let is_free = |y: f64| !ends.contains(&cell((x, y)));
                    @let (above, below) = (bounds.y - 31.0, bounds.y + bounds.height);
                    @let place = if is_free(bounds.y) { label_box(x, above) } else if is_free(below) { label_box(x, below + 4.0) } else { label_box(x - 48.0, above + 6.0) };
                    (label(&node.name, &node.id, place))
                }
                @else if node.tag == "boundaryEvent" { (label(&node.name, &node.id, label_box(x - 50.0, bounds.y + bounds.height))) }
                @else if node.tag.ends_with("Event") { (label(&node.name, &node.id, label_box(x, bounds.y + bounds.height + 4.0))) }
                @if let Some(count) = marks.tokens.get(&node.id) {
                    circle.solid cx=(bounds.x + bounds.width) cy=(bounds.y) r="11" {}
                    text.count x=(bounds.x + bounds.width) y=(bounds.y + 4.0) { (count) }
                }
            }
        }
        @for (flow, points) in flows.clone() {
            @let (from, to) = (points[points.len().saturating_sub(2)], points[points.len() - 1]);
            @let (x, y) = if (from.0 - to.0).abs() < 1.0 { (to.0 + 18.0, (from.1 + to.1) / 2.0 - 7.0) } else { ((from.0 + to.0) / 2.0, to.1 - 18.0) };
            g { title { (flow.condition.as_ref().map_or_else(|| flow.id.clone(), ToString::to_string)) } (arrow(points, tone(&flow.id))) }
            (label(&flow.name, &flow.id, label_box(x, y)))
        }
    };
    let boxes = process
        .nodes
        .iter()
        .map(|node| &diagram.shapes[&node.id])
        .chain(diagram.frames.iter().map(|(bounds, _)| bounds));
    let points = boxes.flat_map(corners).chain(flows.flat_map(|(_, points)| points.iter().copied())).chain(extent);
    canvas(process.name.as_ref().unwrap_or(&process.key), points, content)
}

/// BPMN's sign for what a node does, drawn around the origin.
fn sign(node: &Node) -> &'static str {
    let of_trigger = |trigger: &Trigger| match trigger {
        Trigger::Timer(..) => "M-9 0a9 9 0 1 0 18 0a9 9 0 1 0 -18 0M0 -6v6h4",
        Trigger::Message(_) => "M-8 -6h16v12h-16zl8 6l8 -6",
    };
    match &node.kind {
        Kind::Start(start) => start.trigger.as_ref().map_or("", of_trigger),
        Kind::Catch(trigger) | Kind::Boundary { trigger, .. } => of_trigger(trigger),
        Kind::ErrorBoundary { .. } | Kind::Throw { .. } => "M-8 8l4 -16l7 9l5 -9l-4 16l-7 -9z",
        Kind::Terminate(_) => "M-7 0a7 7 0 1 0 14 0a7 7 0 1 0 -14 0M-3 0a3 3 0 1 0 6 0a3 3 0 1 0 -6 0",
        Kind::Task(_) => "M-3 -3a3 3 0 1 0 6 0a3 3 0 1 0 -6 0M-6 6a6 5 0 0 1 12 0",
        Kind::Call(_) => "M-6 -3h12l-3 -3M6 3h-12l3 3",
        Kind::Exclusive => "M-7 -7l14 14M7 -7l-14 14",
        Kind::Parallel => "M-10 0h20M0 -10v20",
        Kind::Inclusive => "M-9 0a9 9 0 1 0 18 0a9 9 0 1 0 -18 0",
        Kind::EventBased => "M0 -9l9 6l-4 10h-10l-4 -10z",
        Kind::Pass | Kind::Subprocess { .. } => "",
    }
}

fn shape(node: &Node, bounds: &Bounds) -> Markup {
    let ((x, y), [(left, top), (right, bottom)]) = (centre(bounds), corners(bounds));
    let mark = |path: &str, (x, y): Point| html! { path.mark.bold[node.tag.ends_with("Gateway")] d=(path) transform=(format!("translate({x} {y})")) {} };
    let (radius, is_loose) =
        (bounds.width.min(bounds.height) / 2.0, matches!(node.kind, Kind::Boundary { interrupts: false, .. }));
    let name = node.name.as_ref().unwrap_or(&node.id);
    html! {
        @if node.tag.ends_with("Event") {
            circle.shape.end[node.tag == "endEvent"].loose[is_loose] cx=(x) cy=(y) r=(radius) {}
            @if !["startEvent", "endEvent"].contains(&&*node.tag) { circle.mark.loose[is_loose] cx=(x) cy=(y) r=((radius - 3.5).max(0.0)) {} }
            (mark(sign(node), (x, y)))
        } @else if node.tag.ends_with("Gateway") {
            path.shape d=(format!("M{x} {top}L{right} {y}L{x} {bottom}L{left} {y}z")) {}
            (mark(sign(node), (x, y)))
        } @else {
            @let encloses = matches!(node.kind, Kind::Subprocess { start: Some(_) });
            (rectangle(bounds, if encloses { "shape hollow" } else { "shape" }))
            (mark(sign(node), (left + 13.0, top + 12.0)))
            @let room = Bounds { x: left + 5.0, y: top + 6.0, width: bounds.width - 10.0, height: if encloses { 14.0 } else { bounds.height - 12.0 } };
            (caption(name, &room, !encloses, ""))
            @match &node.repeat {
                Some(Repeat::Each(each)) if each.sequential => (mark("M-5 -4h10M-5 0h10M-5 4h10", (x, bottom - 10.0))),
                Some(Repeat::Each(_)) => (mark("M-4 -5v10M0 -5v10M4 -5v10", (x, bottom - 10.0))),
                Some(Repeat::While { .. }) => (mark("M2 4a5 5 0 1 0 -5 0h-3m3 0v-3", (x, bottom - 10.0))),
                None => {},
            }
        }
    }
}
