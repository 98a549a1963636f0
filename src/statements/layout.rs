//! How a file was read, for people to check.

use std::{collections::BTreeMap, fmt};

use chrono_tz::Tz;
use serde::Serialize;

use super::{DateOrder, DecimalMark, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Delimited,
    FixedWidth,
    Xls,
    Xlsx,
    Html,
    Ofx,
    Camt,
    Mt940,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    pub format: Format,
    pub sheet: Option<String>,
    pub header_line: Option<u32>,
    pub profile: Option<String>,
    /// The name of the column found for each role.
    pub columns: BTreeMap<Role, String>,
    /// `None` where no date depends on it.
    pub date_order: Option<DateOrder>,
    /// `None` where no amount depends on it.
    pub decimal_mark: Option<DecimalMark>,
    /// Where times with an offset were given the day that they have in this zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<Tz>,
}

impl Layout {
    pub(super) fn of(format: Format) -> Self {
        let columns = BTreeMap::new();
        Self {
            format,
            sheet: None,
            header_line: None,
            profile: None,
            columns,
            date_order: None,
            decimal_mark: None,
            time_zone: None,
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format = match self.format {
            Format::Delimited => "delimited text",
            Format::FixedWidth => "fixed-width text",
            Format::Xls => "xls",
            Format::Xlsx => "xlsx",
            Format::Html => "HTML table",
            Format::Ofx => "OFX",
            Format::Camt => "CAMT",
            Format::Mt940 => "MT940",
        };
        let date_order = self.date_order.map(|order| match order {
            DateOrder::DayFirst => "day first",
            DateOrder::MonthFirst => "month first",
            DateOrder::YearFirst => "year first",
        });
        let decimal_mark = self.decimal_mark.map(|mark| match mark {
            DecimalMark::Dot => "decimal point",
            DecimalMark::Comma => "decimal comma",
        });
        let details = [
            self.sheet.as_ref().map(|sheet| format!("sheet {sheet}")),
            self.profile.as_ref().map(|profile| format!("profile {profile}")),
            self.header_line.map(|line| format!("header on line {line}")),
            date_order.map(str::to_owned),
            decimal_mark.map(str::to_owned),
            self.time_zone.map(|zone| format!("days as in {zone}")),
        ];
        f.write_str(format)?;
        details.iter().flatten().try_for_each(|detail| write!(f, ", {detail}"))?;
        let columns: Vec<_> = self.columns.iter().map(|(role, name)| format!("{role}: {name}")).collect();
        if columns.is_empty() { Ok(()) } else { write!(f, " ({})", columns.join(", ")) }
    }
}
