//! Whether a table is in the feed's currency, by its headings, the notes around it and the titles of its sections.

use super::{body::Body, header::Table, labels, notes::Notes};
use crate::{
    money::Currency,
    statements::{Refusal, Role, account, grid::Grid, words::Words},
};

const OF_AN_ACCOUNT: Words = Words(
    "cuenta|cta|cartola|estado de cuenta|movimientos|compras|conta|extrato|lancamentos|account|statement|transactions",
);
const OF_A_PERSON: Words = Words("titular|nombre|cliente|holder|owner|name");
/// Many other codes are also names and words.
const IN_A_TITLE: Words = Words("usd|eur|gbp|brl|clp|mxn|ars|dolar|dolares|euros|reais|pesos");

pub fn check(grid: &Grid, table: &Table, body: &Body, notes: &Notes<'_>, own: Currency) -> Result<(), Refusal> {
    let headings = || table.columns.money_columns().filter_map(|column| table.names.get(column));
    headings().try_for_each(|name| account::check_heading(name, own))?;
    if let Some((stated, line)) = notes.currency {
        return account::check_heading(stated, own).map_err(|refusal| refusal.at(line));
    }
    let is_settled = table.columns.has(Role::Currency) || headings().any(|name| account::currency_in(name).is_some());
    if is_settled { Ok(()) } else { check_titles(grid, body, own) }
}

/// A title holds for the movements down to the next one.
fn check_titles(grid: &Grid, body: &Body, own: Currency) -> Result<(), Refusal> {
    let titles = body.notes.iter().filter_map(|index| Some((*index, labels::title(grid.row(*index))?)));
    let titles: Vec<_> =
        titles.filter(|(_, title)| OF_AN_ACCOUNT.begin(title) && !OF_A_PERSON.occur_in(title)).collect();
    let first_movement_after = |index: usize| {
        let below = &body.items[body.items.partition_point(|item| (item.row as usize) < index)..];
        below.iter().find(|item| item.is_movement()).map(|item| item.row as usize)
    };
    let currencies = |title: &'_ str| -> Vec<String> {
        title.split(' ').filter(|word| IN_A_TITLE.has(word)).map(str::to_owned).collect()
    };
    for (position, (index, title)) in titles.iter().enumerate() {
        let Some(first) = first_movement_after(*index) else { break };
        let mut nearer = titles[position + 1..].iter().take_while(|(next, _)| *next < first);
        let is_overruled =
            nearer.any(|(_, title)| !currencies(title).is_empty() || Words("nacionales").occur_in(title));
        let named = currencies(title);
        let names_ours = named.iter().any(|word| account::check_heading(word, own).is_ok());
        if let Some(other) = named.first().filter(|_| !names_ours && !is_overruled) {
            return account::check_heading(other, own).map_err(|mut refusal| {
                if first_movement_after(0) != Some(first) {
                    refusal.message.push_str(", once each currency's section has a file of its own");
                }
                refusal.at(grid.row(*index).line)
            });
        }
    }
    Ok(())
}
