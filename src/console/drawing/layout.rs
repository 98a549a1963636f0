//! Places a directed graph on a grid, from left to right, so that no edge crosses a box.

use crate::bpmn::diagram::{Bounds, Point};

const COLUMN_GAP: f64 = 56.0;
const ROW_GAP: f64 = 56.0;
const CHANNEL_GAP: f64 = 12.0;
/// A longer edge goes round below, and takes no cell in each column that it passes.
const MAX_SPAN: usize = 30;

pub struct Edge {
    pub from: usize,
    pub to: usize,
    /// It leaves from below its box, at this offset from the box's bottom right corner.
    pub from_below: Option<Point>,
}

pub struct Layout {
    pub boxes: Vec<Bounds>,
    pub routes: Vec<Vec<Point>>,
    pub size: Point,
}

/// Each box's column: one past the furthest that leads to it, leaving out the edges that close a cycle.
fn columns(boxes: usize, edges: &[Edge]) -> Vec<usize> {
    let mut onward = vec![Vec::new(); boxes];
    edges.iter().for_each(|edge| onward[edge.from].push(edge.to));
    let (mut seen, mut finished) = (vec![false; boxes], Vec::new());
    let is_entry = |index: &usize| !edges.iter().any(|edge| edge.to == *index);
    for root in (0..boxes).filter(is_entry).chain(0..boxes) {
        let mut path = Vec::from_iter((!std::mem::replace(&mut seen[root], true)).then(|| (root, onward[root].iter())));
        while let Some((index, rest)) = path.last_mut() {
            match rest.find(|&&next| !seen[next]) {
                Some(&next) => {
                    seen[next] = true;
                    path.push((next, onward[next].iter()));
                }
                None => {
                    finished.push(*index);
                    path.pop();
                }
            }
        }
    }
    let (mut columns, mut placed) = (vec![0; boxes], vec![false; boxes]);
    for &index in finished.iter().rev() {
        placed[index] = true;
        onward[index]
            .iter()
            .filter(|&&next| !placed[next])
            .for_each(|&next| columns[next] = columns[next].max(columns[index] + 1));
    }
    columns
}

/// Where each of these stretches begins, and where the last ends.
fn offsets(sizes: &[f64], gap: f64) -> Vec<f64> {
    let ends = sizes.iter().scan(gap / 2.0, |at, size| {
        *at += size + gap;
        Some(*at)
    });
    std::iter::once(gap / 2.0).chain(ends).collect()
}

pub fn lay_out(sizes: &[Point], edges: &[Edge]) -> Layout {
    // A cell is a box, or the place where an edge passes a column. Each edge is a chain of them.
    let mut column = columns(sizes.len(), edges);
    let mut leads_to_it: Vec<Vec<(usize, usize)>> = vec![Vec::new(); sizes.len()];
    let mut chains = Vec::new();
    for (number, edge) in edges.iter().enumerate() {
        let (first, last) = (column[edge.from], column[edge.to]);
        let mut chain = Vec::new();
        if first < last && last - first <= MAX_SPAN {
            chain =
                [edge.from].into_iter().chain(column.len()..column.len() + last - first - 1).chain([edge.to]).collect();
            column.extend(first + 1..last);
            leads_to_it.resize(column.len(), Vec::new());
            chain.windows(2).for_each(|hop| leads_to_it[hop[1]].push((hop[0], number)));
        }
        chains.push(chain);
    }
    let mut in_column = vec![Vec::new(); column.iter().max().map_or(0, |last| last + 1)];
    (0..column.len()).for_each(|cell| in_column[column[cell]].push(cell));
    let mut row = vec![0; column.len()];
    for cells in in_column.iter() {
        let wish = |&(before, number): &(usize, usize)| {
            (row[before] + usize::from(before == edges[number].from && edges[number].from_below.is_some()), number)
        };
        let mut wishes: Vec<_> =
            cells.iter().map(|&cell| (leads_to_it[cell].iter().map(wish).min().unwrap_or_default(), cell)).collect();
        wishes.sort();
        wishes.into_iter().fold(0, |free, ((wished, _), cell)| {
            row[cell] = wished.max(free);
            row[cell] + 1
        });
    }

    let (mut widths, mut heights) =
        (vec![0.0_f64; in_column.len()], vec![0.0_f64; row.iter().max().map_or(0, |last| last + 1)]);
    for (index, &(width, height)) in sizes.iter().enumerate() {
        widths[column[index]] = widths[column[index]].max(width);
        heights[row[index]] = heights[row[index]].max(height);
    }
    let (lefts, tops) = (offsets(&widths, COLUMN_GAP), offsets(&heights, ROW_GAP));
    let middle = |cell: usize| tops[row[cell]] + heights[row[cell]] / 2.0;
    let place = |(index, &(width, height)): (usize, &Point)| Bounds {
        x: lefts[column[index]] + (widths[column[index]] - width) / 2.0,
        y: middle(index) - height / 2.0,
        width,
        height,
    };
    let boxes: Vec<Bounds> = sizes.iter().enumerate().map(place).collect();
    let gutter_after = |cell: usize| lefts[column[cell] + 1] - COLUMN_GAP * (0.75 - 0.12 * (row[cell] % 4) as f64);
    let mut bottom = tops[heights.len()] - ROW_GAP / 2.0;
    let route = |(edge, chain): (&Edge, Vec<usize>)| {
        let (from, to) = (boxes[edge.from], boxes[edge.to]);
        let (right, below) = (from.x + from.width, tops[row[edge.from] + 1] - ROW_GAP * 0.35);
        let mut points = match edge.from_below {
            Some((dx, dy)) => vec![(right + dx, from.y + from.height + dy), (right + dx, below)],
            None => vec![(right, middle(edge.from))],
        };
        let mut turn = |x: f64, y: f64| points.extend([(x, points[points.len() - 1].1), (x, y)]);
        if chain.is_empty() {
            bottom += CHANNEL_GAP;
            turn(gutter_after(edge.from), bottom - CHANNEL_GAP);
            turn(lefts[column[edge.to]] - COLUMN_GAP * 0.3, middle(edge.to));
        }
        chain.windows(2).for_each(|hop| turn(gutter_after(hop[0]), middle(hop[1])));
        points.push((to.x, middle(edge.to)));
        points.dedup();
        points
    };
    let routes = edges.iter().zip(chains).map(route).collect();
    Layout { boxes, routes, size: (lefts[widths.len()] - COLUMN_GAP / 2.0, bottom) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_any_graph_boxes_do_not_overlap_and_no_edge_crosses_one() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let sizes: Vec<Point> =
                (0..random.usize(1..25)).map(|_| (random.u8(30..200).into(), random.u8(30..200).into())).collect();
            let edge = |_| Edge {
                from: random.usize(..sizes.len()),
                to: random.usize(..sizes.len()),
                from_below: random.bool().then_some((-20.0, 0.0)),
            };
            let Layout { boxes, routes, .. } = lay_out(&sizes, &(0..2 * sizes.len()).map(edge).collect::<Vec<_>>());
            let cuts = |one: &Bounds, (left, top): Point, (right, bottom): Point| {
                left < one.x + one.width && right > one.x && top < one.y + one.height && bottom > one.y
            };
            for one in &boxes {
                assert_eq!(
                    boxes
                        .iter()
                        .filter(|other| cuts(other, (one.x, one.y), (one.x + one.width, one.y + one.height)))
                        .count(),
                    1
                );
                for hop in routes.iter().flat_map(|route| route.windows(2)) {
                    let (near, far) = (
                        (hop[0].0.min(hop[1].0), hop[0].1.min(hop[1].1)),
                        (hop[0].0.max(hop[1].0), hop[0].1.max(hop[1].1)),
                    );
                    assert!(!cuts(one, near, far), "seed {seed}");
                }
            }
        }
    }
}
