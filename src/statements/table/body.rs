//! Telling a sheet's movements from its titles, totals, footers and other tables.

use super::{
    header::{self, Roles, Table},
    labels::{self, Label},
};
use crate::statements::{
    Options, Role, RowKind, amounts, dates,
    grid::{Grid, GridRow},
    words,
};

/// More notes than this are not a preamble and a footer.
const MAX_NOTES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Dated,
    /// Has an amount but no date of its own.
    Undated,
    /// Its date says "pending".
    Dateless,
    /// A date alone, over the rows of that day.
    Day,
    /// More of the description above.
    Continuation,
    /// A balance or a total.
    Labelled(Label),
    /// Looks like a movement, but stands outside the table.
    Outside,
    /// In a second table that may well hold movements.
    InOtherTable,
}

#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub row: u32,
    pub part: Part,
    /// Under a title such as "Pending transactions".
    pub is_pending: bool,
    /// Right below the previous item, with no blank row or title between.
    pub is_adjacent: bool,
}

impl Item {
    pub fn is_movement(self) -> bool {
        matches!(self.part, Part::Dated | Part::Undated | Part::Dateless)
    }
}

pub struct Body {
    pub items: Vec<Item>,
    /// The rows around the table, which may state the account, period and balances.
    pub notes: Vec<usize>,
}

impl Body {
    pub fn movements<'a>(&'a self, grid: &'a Grid) -> impl Iterator<Item = GridRow<'a>> + Clone {
        self.items.iter().filter(|item| item.is_movement()).map(|item| grid.row(item.row as usize))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Zone {
    Preamble,
    Table,
    Summary,
    OtherTable,
}

struct Sorter<'a> {
    grid: &'a Grid,
    table: &'a Table,
    options: &'a Options<'a>,
    /// The first row of the header, folded, to know it when a new page repeats it.
    header: Vec<String>,
    zone: Zone,
    is_pending: bool,
    /// The title since the last movement.
    title: Option<String>,
    /// The row above has only labels, so this one has their values.
    is_under_labels: bool,
}

pub fn sort(grid: &Grid, table: &Table, options: &Options<'_>) -> Body {
    let header = table.header.clone().next().map(|first| folded(grid.row(first))).unwrap_or_default();
    let zone = if table.header.is_empty() { Zone::Table } else { Zone::Preamble };
    let mut sorter =
        Sorter { grid, table, options, header, zone, is_pending: false, title: None, is_under_labels: false };
    let mut body = Body { items: Vec::with_capacity(grid.len()), notes: Vec::new() };
    for (index, row) in grid.rows().enumerate() {
        let follows_item = body.items.last().is_some_and(|last| last.row as usize + 1 == index);
        let is_adjacent = follows_item && follows(grid.row(index - 1), row, grid);
        let part = sorter.part_of(index, is_adjacent);
        body.items.extend(part.map(|part| Item {
            row: index as u32,
            part,
            is_pending: sorter.is_pending,
            is_adjacent,
        }));
        if matches!(part, None | Some(Part::Outside | Part::InOtherTable))
            && !table.header.contains(&index)
            && body.notes.len() < MAX_NOTES
        {
            body.notes.push(index);
        }
    }
    trim_edges(&mut body, grid, table);
    body
}

fn folded(row: GridRow<'_>) -> Vec<String> {
    row.raw().map(words::fold).collect()
}

/// Whether no blank row lies between. In text, a cell with line breaks takes several lines.
fn follows(above: GridRow<'_>, row: GridRow<'_>, grid: &Grid) -> bool {
    let breaks = || above.raw().map(|cell| cell.matches('\n').count()).sum::<usize>();
    let gap = row.line.saturating_sub(above.line) as usize;
    gap <= 1 || grid.delimiter.is_some() && gap == 1 + breaks()
}

impl Sorter<'_> {
    fn part_of(&mut self, index: usize, is_adjacent: bool) -> Option<Part> {
        let (row, columns) = (self.grid.row(index), &self.table.columns);
        if self.table.header.contains(&index) {
            self.enter_table();
            return None;
        }
        let date = columns.date(row).text;
        let is_under_labels = std::mem::take(&mut self.is_under_labels);
        let is_dated = if is_under_labels { dates::is_date(date) } else { dates::parse_in_date_column(date).is_some() };
        let has_money = columns.money(row).next().is_some();
        // A running balance shows that a row is the table's, whatever title came before it.
        if self.zone == Zone::Summary && is_dated && has_money && !columns.cell(row, Role::Balance).is_blank() {
            self.zone = if self.title.take().is_some() { Zone::Table } else { Zone::Summary };
        }
        if self.zone == Zone::Table && is_dated {
            return self.dated_part(row, has_money);
        }
        if self.takes_as_header(row) {
            return None;
        }
        if self.zone == Zone::Table
            && !is_under_labels
            && let Some(part) = self.undated_part(row, is_adjacent)
        {
            return Some(part);
        }
        self.take_as_note(row);
        let fits_the_table = is_dated && has_money && columns.description(row).text.contains(char::is_alphabetic);
        match self.zone {
            Zone::OtherTable => header::looks_like_movement(row).then_some(Part::InOtherTable),
            Zone::Summary => header::looks_like_movement(row).then_some(Part::Outside),
            Zone::Preamble | Zone::Table => fits_the_table.then_some(Part::Outside),
        }
    }

    fn enter_table(&mut self) {
        if self.zone != Zone::Table || self.title.is_some() {
            self.is_pending = self.title.as_deref().is_some_and(labels::announces_pending);
        }
        self.zone = Zone::Table;
    }

    fn dated_part(&mut self, row: GridRow<'_>, has_money: bool) -> Option<Part> {
        let description = self.table.columns.description(row).text;
        let is_a_movement = || self.options.settings.kind_of_row(description) == Some(RowKind::Movement);
        if let Some((label, true)) = labels::of(description).filter(|_| !is_a_movement()) {
            return Some(Part::Labelled(label));
        }
        if has_money || description.contains(char::is_alphabetic) || !self.balance_is_blank(row) {
            self.title = None;
            return Some(Part::Dated);
        }
        row.filled().nth(1).is_none().then_some(Part::Day)
    }

    fn balance_is_blank(&self, row: GridRow<'_>) -> bool {
        self.table.columns.cell(row, Role::Balance).is_blank()
    }

    fn undated_part(&mut self, row: GridRow<'_>, is_adjacent: bool) -> Option<Part> {
        let columns = &self.table.columns;
        let (date, description) = (columns.date(row), columns.description(row));
        let is_described = !description.text.is_empty();
        let has_amount = columns.money(row).any(|cell| {
            amounts::glance(cell).is_some()
                || (is_described || words::has_digit(date.text)) && words::has_digit(cell.text)
        });
        // A date with a typing error is still a movement's.
        let mut labelled = row.filled().filter_map(|(_, cell)| labels::of(cell.text));
        let label = labelled.next().filter(|_| !words::has_digit(date.text) || labels::of(date.text).is_some());
        let is_several = labelled.next().is_some();
        let has_figure = has_amount || amounts::glance(columns.cell(row, Role::Balance)).is_some();
        match label {
            Some(_) if is_several && has_figure => return Some(Part::Outside),
            Some((label, _)) => return has_figure.then_some(Part::Labelled(label)),
            None => {}
        }
        if has_amount {
            return Some(if labels::PENDING.has(&words::fold(date.text)) { Part::Dateless } else { Part::Undated });
        }
        let is_title = |title: String| {
            labels::is_summary(&title) || labels::announces_pending(&title) || labels::is_page_mark(&title)
        };
        let continues = is_adjacent && is_described && date.is_blank() && !has_figure;
        (continues && !is_title(words::fold(description.text))).then_some(Part::Continuation)
    }

    /// A new page repeats the header, and any other header starts another table.
    fn takes_as_header(&mut self, row: GridRow<'_>) -> bool {
        let Some(names) = header::names_in(row) else { return false };
        let roles = Roles::of(&names, self.options.kind);
        let is_titled_summary = self.title.as_deref().is_some_and(labels::is_summary);
        if folded(row) == self.header && !is_titled_summary {
            self.enter_table();
        } else if roles.has_date() && (roles.has_money() || roles.any(&[Role::Balance])) {
            let is_lesser = self.table.merit.has_balance && !roles.any(&[Role::Balance]);
            let lists_movements = roles.has_money() && roles.any(&[Role::Description, Role::Counterparty]);
            self.zone = match self.zone {
                _ if lists_movements && !is_lesser && !is_titled_summary => Zone::OtherTable,
                Zone::Preamble if !lists_movements => Zone::Preamble,
                _ => Zone::Summary,
            };
        } else {
            return false;
        }
        self.title = None;
        true
    }

    fn take_as_note(&mut self, row: GridRow<'_>) {
        let opening_words = || row.filled().next().map(|(_, cell)| words::fold(cell.text));
        let has_money = self.table.columns.money(row).any(|cell| words::has_digit(cell.text));
        let summary = || opening_words().filter(|words| labels::is_summary(words) && !has_money);
        let Some(title) = labels::title(row).or_else(summary) else {
            self.is_under_labels = row.filled().any(|(_, cell)| labels::of(cell.text).is_some())
                && row.filled().all(|(_, cell)| amounts::glance(cell).is_none());
            return;
        };
        if self.zone == Zone::Table && labels::is_summary(&title) {
            self.zone = Zone::Summary;
        }
        if labels::announces_pending(&title) || labels::announces_movements(&title) {
            self.is_pending = labels::announces_pending(&title);
        }
        self.title = Some(title);
    }
}

/// Beyond the first and last dated rows, what resembles a movement may be a preamble or a footer.
fn trim_edges(body: &mut Body, grid: &Grid, table: &Table) {
    let columns = &table.columns;
    let is_dated = |item: &Item| match item.part {
        Part::Dated => columns.money(grid.row(item.row as usize)).next().is_some(),
        part => part == Part::Day,
    };
    let Some((first, last)) = body.items.iter().position(is_dated).zip(body.items.iter().rposition(is_dated)) else {
        return;
    };
    let is_habit = |part| body.items[..last].iter().any(|item| item.part == part);
    let (wraps_descriptions, carries_dates) = (is_habit(Part::Continuation), is_habit(Part::Undated));
    let (start, end) = (body.items[first].row, body.items[last].row);
    // The last row that continues the table, with no title or total between.
    let mut attached_until = end;
    body.items.retain_mut(|item| {
        if item.row <= end && (item.row >= start || !table.header.is_empty()) {
            return true;
        }
        let row = grid.row(item.row as usize);
        let (date, is_described) = (columns.date(row), !columns.description(row).text.is_empty());
        let lacks_balance = columns.has(Role::Balance) && columns.cell(row, Role::Balance).is_blank();
        let is_attached = item.row == attached_until + 1 && (item.is_adjacent || !lacks_balance);
        let is_bare_total =
            is_attached && !carries_dates && row.filled().all(|(_, cell)| amounts::glance(cell).is_some());
        let part = match item.part {
            Part::Undated if is_described && words::has_digit(date.text) => Some(item.part),
            Part::Undated if is_bare_total && date.is_blank() => Some(Part::Labelled(Label::Total { is_whole: true })),
            Part::Undated if is_attached && (is_described || date.is_blank() || words::has_digit(date.text)) => {
                Some(item.part)
            }
            Part::Dated if is_attached || item.row < start => Some(item.part),
            Part::Dated | Part::Undated => Some(Part::Outside),
            // One line under the last row is a footer, unless the rows above have such lines too.
            Part::Continuation if !wraps_descriptions => None,
            part => Some(part),
        };
        if part != Some(item.part) && matches!(part, None | Some(Part::Outside)) && body.notes.len() < MAX_NOTES {
            body.notes.push(item.row as usize);
        } else if is_attached && !matches!(part, Some(Part::Labelled(_))) {
            attached_until = item.row;
        }
        part.inspect(|part| item.part = *part).is_some()
    });
    body.notes.sort_unstable();
}
