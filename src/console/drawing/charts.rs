//! Charts. Their labels are HTML beside the plot, so that they stay readable at any width.

use chrono::NaiveDate;
use maud::{Markup, html};

const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 100.0;

/// A quantity and its colour.
pub type Part = (f64, &'static str);

fn total(parts: &[Part]) -> f64 {
    parts.iter().map(|(size, _)| size.max(0.0)).sum()
}

/// Each with where it begins and how long it is, as shares of `whole`.
fn stacked(parts: &[Part], whole: f64) -> impl Iterator<Item = (f64, f64, &'static str)> {
    parts.iter().filter(|(size, _)| *size > 0.0).scan(0.0, move |start, &(size, tone)| {
        let share = (size / whole).max(0.01);
        Some((std::mem::replace(start, *start + share), share, tone))
    })
}

fn figure(label: &str, [top, first, last]: [&str; 3], marks: Markup) -> Markup {
    html! {
        figure {
            div.axis { (top) }
            svg.plot viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label=(label) { (marks) }
            div.axis { span { (first) } span { (last) } }
        }
    }
}

/// Each column has a tooltip and its parts. `axes` are the labels at the top, the left and the right.
pub fn columns(label: &str, axes: [&str; 3], columns: &[(String, Vec<Part>)]) -> Markup {
    let (tallest, step) =
        (columns.iter().map(|(_, parts)| total(parts)).fold(0.0, f64::max), WIDTH / columns.len().max(12) as f64);
    let marks = html! {
        @for (index, (tooltip, parts)) in columns.iter().enumerate() {
            @for (start, share, tone) in stacked(parts, tallest) {
                @let x = WIDTH - step * (columns.len() - index) as f64;
                rect class=(tone) x=(format!("{x:.1}")) y=(format!("{:.1}", HEIGHT * (1.0 - start - share))) width=(format!("{:.1}", step * 0.8))
                     height=(format!("{:.1}", HEIGHT * share)) { title { (tooltip) } }
            }
        }
    };
    figure(label, axes, marks)
}

/// A figure that holds until the next, such as a balance. The scale includes zero.
pub fn steps(label: &str, axes: [&str; 3], days: &[(NaiveDate, f64)]) -> Markup {
    let (low, high) =
        days.iter().fold((0.0_f64, 0.0_f64), |(low, high), &(_, value)| (low.min(value), high.max(value)));
    let first = days.first().map_or_else(NaiveDate::default, |day| day.0);
    let span = days.last().map_or(0, |day| (day.0 - first).num_days()) + 1;
    let y = |value: f64| 2.0 + (HEIGHT - 3.0) * (high - value) / (high - low).max(f64::MIN_POSITIVE);
    let starts = days.iter().map(|(day, _)| WIDTH * (*day - first).num_days() as f64 / span as f64);
    let spans = starts.clone().zip(starts.skip(1).chain([WIDTH])).zip(days);
    let points: String =
        spans.map(|((from, to), &(_, value))| format!("{from:.1},{0:.1} {to:.1},{0:.1} ", y(value))).collect();
    let zero = format!("{:.1}", y(0.0));
    let marks = html! {
        polygon points={ "0," (zero) " " (points) (WIDTH) "," (zero) } {}
        @if low < 0.0 { line x1="0" x2=(WIDTH) y1=(zero) y2=(zero) {} }
        polyline points=(points) {}
    };
    figure(label, axes, marks)
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// Beside its figures in a table.
pub fn bar(parts: &[Part], longest: f64) -> Markup {
    html! {
        svg.bar aria-hidden="true" {
            @for (start, share, tone) in stacked(parts, longest) { rect class=(tone) x=(percent(start)) width=(percent(share)) height="100%" rx="2" {} }
        }
    }
}

/// A value against its usual range, on a scale from zero.
pub fn against_range(value: f64, [low, high]: [f64; 2], mean: Option<f64>) -> Markup {
    let at = |point: f64| point.max(0.0) / (value.max(high) * 1.05).max(f64::MIN_POSITIVE);
    html! {
        svg.range aria-hidden="true" {
            line x1="0" x2="100%" y1="50%" y2="50%" {}
            rect x=(percent(at(low))) width=(percent((at(high) - at(low)).max(0.01))) y="15%" height="70%" rx="3" {}
            @if let Some(mean) = mean { line.mean x1=(percent(at(mean))) x2=(percent(at(mean))) y1="15%" y2="85%" {} }
            circle cx=(percent(at(value))) cy="50%" r="6" {}
        }
    }
}
