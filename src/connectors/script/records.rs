//! Cutting a source into the records that a transform is given one by one.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};

use crate::{
    connectors::transport::{Declaration, Format, position},
    declarations::check_nesting,
    statements::{self, Refusal},
};

/// Each with its line or, in JSON, its number.
pub(super) fn split(source: &[u8], transport: &Declaration) -> Result<Vec<(u32, Arc<RawValue>)>, Refusal> {
    let records = match transport.format {
        Format::Json => of_json(source, transport.records.as_deref()).map(|records| (1..).zip(records).collect()),
        Format::Csv => of_table(statements::delimited_rows(source)?),
        Format::Lines => {
            let text = statements::text(source);
            let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
            lines.map(|(number, line)| Ok((number, to_raw_value(line).map_err(|error| error.to_string())?))).collect()
        }
    };
    let records: Vec<(u32, Box<RawValue>)> = records.map_err(|cause| Refusal::new("NOT_RECORDS", cause))?;
    Ok(records.into_iter().map(|(line, raw)| (line, raw.into())).collect())
}

/// An array is its records. An object holds them at `path`, or else is one. Values may follow one another.
pub fn of_json(source: &[u8], path: Option<&str>) -> Result<Vec<Box<RawValue>>, String> {
    let text = encoding_rs::UTF_8.decode(source).0;
    check_nesting(text.as_bytes())?;
    let mut records = Vec::new();
    for value in serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>() {
        let mut value = value.map_err(|error| format!("this is not JSON: {error}"))?;
        if let Some(path) = path.filter(|_| !value.get().starts_with('[')) {
            value =
                path.split('.').try_fold(value, inside).ok_or_else(|| format!("there are no records at `{path}`"))?;
        }
        match serde_json::from_str::<Option<Vec<Box<RawValue>>>>(value.get()) {
            Ok(list) => records.extend(list.into_iter().flatten()),
            Err(_) => records.push(value.to_owned()),
        }
    }
    Ok(records)
}

fn inside<'a>(value: &'a RawValue, key: &str) -> Option<&'a RawValue> {
    match serde_json::from_str::<Vec<&RawValue>>(value.get()) {
        Ok(items) => items.get(position(key, items.len())?).copied(),
        Err(_) => serde_json::from_str::<HashMap<String, &RawValue>>(value.get()).ok()?.remove(key),
    }
}

/// Objects keyed by the header in lower case. A title above the header fills at most half of the columns.
fn of_table(rows: Vec<(u32, Vec<String>)>) -> Result<Vec<(u32, Box<RawValue>)>, String> {
    let filled = |cells: &[String]| cells.iter().filter(|cell| !cell.is_empty()).count();
    let widest = rows.iter().map(|(_, cells)| filled(cells)).max().unwrap_or(0);
    let mut rows =
        rows.iter().filter(|(_, cells)| filled(cells) > 0).skip_while(|(_, cells)| filled(cells) * 2 <= widest);
    let header: Vec<String> =
        rows.next().ok_or("the file is empty")?.1.iter().map(|name| name.to_lowercase()).collect();
    let record = |(line, cells): &(u32, Vec<String>)| {
        let mut record = IndexMap::new();
        for (column, cell) in cells.iter().enumerate() {
            let name = header.get(column).filter(|name| !name.is_empty() && !record.contains_key(*name));
            record.insert(name.cloned().unwrap_or_else(|| format!("column {}", column + 1)), cell);
        }
        Ok((*line, to_raw_value(&record).map_err(|error| error.to_string())?))
    };
    rows.map(record).collect()
}
