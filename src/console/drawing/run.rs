//! A pipeline run, as the graph of its steps.

use chrono::Utc;
use maud::{Markup, html};

use super::{
    layout::{Edge, lay_out},
    shapes::{arrow, canvas, caption, corners, rectangle},
};
use crate::{
    bpmn::diagram::{Bounds, Point},
    console::visit::Visit,
    pipelines::runs::StepView,
};

const STEP_SIZE: Point = (170.0, 66.0);

pub fn draw(v: &Visit, steps: &[StepView]) -> Markup {
    let edges = steps.iter().enumerate().flat_map(|(to, step)| {
        let needed = step.needs.iter().filter_map(|need| steps.iter().position(|other| other.name == *need));
        needed.map(move |from| Edge { from, to, from_below: None })
    });
    let layout = lay_out(&vec![STEP_SIZE; steps.len()], &edges.collect::<Vec<_>>());
    let content = html! {
        @for route in &layout.routes { (arrow(route, "")) }
        @for (step, bounds) in steps.iter().zip(&layout.boxes) {
            @let (state, tone) = v.locale.word_and_tone(step.state.as_str());
            @let took = step.started_at.map(|start| format!(" · {}", v.locale.duration(step.finished_at.unwrap_or_else(Utc::now) - start)));
            g class=(tone) {
                (rectangle(bounds, "shape"))
                @for (index, text) in [&step.name, &step.job, &(state + &took.unwrap_or_default())].into_iter().enumerate() {
                    @let line = Bounds { y: bounds.y + 9.0 + 17.0 * index as f64, height: 14.0, ..*bounds };
                    (caption(text, &line, false, if index == 1 { "aside" } else { "" }))
                }
            }
        }
    };
    canvas(v.t("The run's steps", "Los pasos de la ejecución"), layout.boxes.iter().flat_map(corners), content)
}
