//! What both kinds of diagram are drawn with.

use maud::{Markup, html};

use crate::bpmn::diagram::{Bounds, Point};

const MARGIN: f64 = 24.0;
const CHAR_WIDTH: f64 = 6.6;
const LINE_HEIGHT: f64 = 14.0;
/// Within these widths a diagram shrinks to the page. A wider one would be unreadable, and scrolls.
const FITTING: std::ops::Range<f64> = 640.0..1500.0;

/// Large enough for all these points.
pub fn canvas(label: &str, points: impl Iterator<Item = Point>, content: Markup) -> Markup {
    let [left, top, right, bottom] = points
        .fold([f64::MAX, f64::MAX, f64::MIN, f64::MIN], |[left, top, right, bottom], (x, y)| {
            [left.min(x), top.min(y), right.max(x), bottom.max(y)]
        });
    let (width, height) = ((right - left + 2.0 * MARGIN).round(), (bottom - top + 2.0 * MARGIN).round());
    html! {
        div.scroll tabindex="0" {
            svg.diagram.fits[FITTING.contains(&width)] width=(width) height=(height) role="img" aria-label=(label)
                viewBox=(format!("{:.0} {:.0} {width} {height}", left - MARGIN, top - MARGIN)) { (content) }
        }
    }
}

pub fn corners(bounds: &Bounds) -> [Point; 2] {
    [(bounds.x, bounds.y), (bounds.x + bounds.width, bounds.y + bounds.height)]
}

pub fn centre(bounds: &Bounds) -> Point {
    (bounds.x + bounds.width / 2.0, bounds.y + bounds.height / 2.0)
}

pub fn rectangle(bounds: &Bounds, class: &str) -> Markup {
    html! { rect class=(class) x=(bounds.x) y=(bounds.y) width=(bounds.width) height=(bounds.height) rx="8" {} }
}

pub fn arrow(points: &[Point], tone: &str) -> Markup {
    let [.., (from_x, from_y), (x, y)] = points[..] else { return html! {} };
    let line: String = points.iter().map(|(x, y)| format!("{x:.0},{y:.0} ")).collect();
    let turn = format!("translate({x:.0} {y:.0}) rotate({:.0})", (y - from_y).atan2(x - from_x).to_degrees());
    html! {
        polyline class={ "flow " (tone) } points=(line) {}
        path class={ "solid " (tone) } d="M0 0l-9 -4.5v9z" transform=(turn) {}
    }
}

/// Breaks at spaces, and cuts what does not fit.
fn wrap(text: &str, width: f64, most_lines: usize) -> Vec<String> {
    let (most_chars, mut lines) = (((width / CHAR_WIDTH) as usize).max(4), Vec::<String>::new());
    for word in text.split_whitespace() {
        for piece in word.chars().collect::<Vec<_>>().chunks(most_chars).map(String::from_iter) {
            match lines.last_mut().filter(|line| line.chars().count() + piece.chars().count() < most_chars) {
                Some(line) => *line += &format!(" {piece}"),
                None => lines.push(piece),
            }
        }
    }
    if lines.len() > most_lines {
        lines.truncate(most_lines);
        lines[most_lines - 1].push('…');
    }
    lines
}

/// Centred across `within`: in its middle, or else from its top.
pub fn caption(text: &str, within: &Bounds, is_centred: bool, class: &str) -> Markup {
    let lines = wrap(text, within.width, ((within.height / LINE_HEIGHT) as usize).max(1));
    let top = if is_centred { centre(within).1 - LINE_HEIGHT * lines.len() as f64 / 2.0 } else { within.y };
    html! {
        @for (index, line) in lines.iter().enumerate() {
            text class=(class) x=(centre(within).0.round()) y=((top + LINE_HEIGHT * (index as f64 + 0.8)).round()) { (line) }
        }
    }
}
