//! Bank statements, from bytes to movements. Nothing here does I/O or reads the clock.
//!
//! `source` tells the format by its bytes. Text, workbooks and web tables become a `grid` of cells that `table`
//! interprets, and `exchange` reads OFX, CAMT and MT940. Both hand their rows to `proof`.

mod account;
mod amounts;
mod dates;
mod delimited;
mod exchange;
mod fixed_width;
mod grid;
mod html;
mod layout;
mod markup;
mod period;
mod proof;
mod refusal;
mod settings;
mod size;
mod source;
mod statement;
mod table;
mod times;
mod words;
mod workbook;

use chrono::NaiveDate;
use chrono_tz::Tz;

pub use layout::{Format, Layout};
pub use period::Period;
pub use refusal::Refusal;
pub use settings::{
    AccountKind, Column, Conventions, DateOrder, DecimalMark, Direction, Encoding, Mapping, Profile, Recognize, Role,
    RowKind, Settings, Sign, Status,
};
pub use size::parsed_bytes;
use source::Source;
pub use source::text;
pub use statement::{Correction, Movement, Reading, Row, StatedBalance, Statement};
pub use table::{DateHeading, Sample};

use crate::money::Currency;

/// The largest file, and the most that a workbook may hold once unzipped.
pub const MAX_FILE_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub currency: Currency,
    pub kind: AccountKind,
    /// Dates run from 1970 to a year after this.
    pub today: NaiveDate,
    /// The organization's.
    pub zone: Tz,
    /// What the feed declares.
    pub settings: &'a Settings,
    /// What the feed's earlier files proved. It settles only what this file leaves open.
    pub remembered: Conventions,
    /// What the feed's earlier files stated. A file for another account is refused.
    pub known_account_number: Option<&'a str>,
    pub profiles: &'a [Profile],
    /// Read the rows even if the bank's balances disagree with them, and report no balance.
    pub ignore_balances: bool,
    /// Keep unreadable rows as [`Reading::Unreadable`] instead of refusing the file.
    pub partial: bool,
}

/// Reads a statement in any supported format, or says why it cannot be read with certainty.
pub fn read(bytes: &[u8], options: &Options<'_>) -> Result<Statement, Refusal> {
    let named = options.settings.named_profile(options.profiles)?;
    match source::identify(bytes, options.settings.over(named).encoding)? {
        Source::Xls => table::read(workbook::read_xls(bytes)?, Format::Xls, named, options),
        Source::Xlsx => table::read(workbook::read_xlsx(bytes)?, Format::Xlsx, named, options),
        Source::Ofx(text) => exchange::ofx::read(&text, options),
        Source::Camt(text) => exchange::camt::read(&text, options),
        Source::Mt940(text) => exchange::mt940::read(&text, options),
        Source::Html(text) => html::read(&text, named, options),
        Source::Text(text) => {
            let profile = named.or_else(|| fixed_width::recognize(&text, options.profiles));
            let fields = options.settings.over(profile).fixed_width;
            let (grid, format) = if fields.is_empty() {
                (delimited::split(&text)?, Format::Delimited)
            } else {
                (fixed_width::split(&text, &fields)?, Format::FixedWidth)
            };
            drop(text);
            table::read(vec![grid], format, profile, options)
        }
    }
}

/// `None` for a file that is no table, or has no row with a date and an amount.
pub fn sample(bytes: &[u8]) -> Option<Sample> {
    Sample::of(&match source::identify(bytes, None).ok()? {
        Source::Xls => workbook::read_xls(bytes).ok()?,
        Source::Xlsx => workbook::read_xlsx(bytes).ok()?,
        Source::Html(text) => vec![html::cells(&text).ok()?.0],
        Source::Text(text) => vec![delimited::split(&text).ok()?],
        Source::Ofx(_) | Source::Camt(_) | Source::Mt940(_) => return None,
    })
}

pub fn parse_amount(text: &str, mark: DecimalMark) -> Option<rust_decimal::Decimal> {
    amounts::parse(text, mark).map(amounts::Written::signed)
}

/// The cells of delimited text, each row with its line, for those who read them in their own way.
pub fn delimited_rows(bytes: &[u8]) -> Result<Vec<(u32, Vec<String>)>, Refusal> {
    let Source::Text(text) = source::identify(bytes, None)? else {
        return Err(Refusal::new("UNSUPPORTED_FORMAT", "this feed reads CSV; save the file as that"));
    };
    Ok(delimited::split(&text)?
        .rows()
        .map(|row| (row.line, row.raw().map(|cell| cell.trim().to_owned()).collect()))
        .collect())
}
