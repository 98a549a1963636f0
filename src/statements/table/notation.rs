//! One decimal mark for the whole file.

use rust_decimal::Decimal;

use crate::{
    money::Currency,
    statements::{
        DecimalMark, Options, Refusal, account,
        amounts::{self, Evidence, Written},
        grid::Cell,
        refusal::quote,
    },
};

#[derive(Clone, Copy)]
pub struct Notation {
    /// `None` where no amount depends on it.
    pub mark: Option<DecimalMark>,
    pub is_proven: bool,
    /// Some cells show the other mark, and reading them with this one might be off by a thousand.
    is_contested: bool,
    currency: Currency,
}

pub enum Decision {
    Made(Notation),
    /// Only the balances can tell. Failing that, the feed's memory does, or this refusal stands.
    Open(Refusal),
}

impl Notation {
    pub fn assumed(mark: DecimalMark, currency: Currency) -> Self {
        Self { mark: Some(mark), is_proven: false, is_contested: false, currency }
    }

    pub fn proven(self) -> Self {
        Self { is_proven: true, ..self }
    }

    /// Decides from the table's cells with their lines, and failing that from the figures around it.
    pub fn decide<'a>(
        cells: impl Iterator<Item = (Cell<'a>, u32)>,
        around: impl Iterator<Item = Cell<'a>>,
        options: &Options<'_>,
    ) -> Decision {
        let currency = options.currency;
        if let Some(mark) = options.settings.decimal_mark {
            return Decision::Made(Self::assumed(mark, currency));
        }
        let (mut dots, mut commas, mut open) = (0, 0, None);
        let mut count = |cell: Cell<'a>, line: Option<u32>| {
            match amounts::evidence(cell, currency) {
                Evidence::Shows(DecimalMark::Dot) => dots += 1,
                Evidence::Shows(DecimalMark::Comma) => commas += 1,
                Evidence::ReadsBothWays => open = open.or(line.map(|line| (cell.text, line))),
                Evidence::Nothing => {}
            }
            dots + commas == 0 && open.is_some()
        };
        if cells.fold(false, |_, (cell, line)| count(cell, Some(line))) {
            around.for_each(|cell| _ = count(cell, None));
        }
        if let (0, Some((text, line))) = (dots + commas, open) {
            let message = format!(
                "the decimal mark is ambiguous: {} is an amount with either, and no other cell or balance settles it; \
                 set `decimal_mark: dot` or `decimal_mark: comma` in the feed's config",
                quote(text)
            );
            return Decision::Open(Refusal::new("AMBIGUOUS_DECIMAL_MARK", message).at(line));
        }
        let mark = (dots + commas > 0).then_some(if commas > dots { DecimalMark::Comma } else { DecimalMark::Dot });
        let is_contested = dots > 0 && commas > 0;
        Decision::Made(Self { mark, is_proven: mark.is_some() && !is_contested, is_contested, currency })
    }

    /// A cell of the table, exact in the feed's currency.
    pub fn read(self, cell: Cell<'_>) -> Result<Written, Refusal> {
        let mark = self.mark.unwrap_or(DecimalMark::Dot);
        let shows_other = || matches!(amounts::evidence(cell, self.currency), Evidence::Shows(shown) if shown != mark);
        let read = amounts::read(cell, mark).filter(|_| !(self.is_contested && shows_other()));
        let Some(written) = read.or_else(|| amounts::glance(cell).filter(|_| self.mark.is_none())) else {
            let mut refusal = amounts::unreadable(cell.text);
            if amounts::glance(cell).is_some() {
                let name = if mark == DecimalMark::Dot { "point" } else { "comma" };
                refusal.message.push_str(&format!(" with the decimal {name} that this file is read with"));
            }
            return Err(refusal);
        };
        match written.currency {
            Some(found) if found != self.currency => Err(account::other_currency(found.code(), self.currency)),
            _ => Ok(Written { value: amounts::exact(written.value, self.currency)?, ..written }),
        }
    }

    /// A figure around the table, which keeps the bank's own mark when a spreadsheet rewrites the table's.
    pub fn read_figure(self, cell: Cell<'_>) -> Option<Decimal> {
        let own = match amounts::evidence(cell, self.currency) {
            Evidence::Shows(mark) if !self.is_declared_otherwise(cell) => Self::assumed(mark, self.currency),
            _ => self,
        };
        own.read(cell).ok().map(Written::signed)
    }

    /// A mark that the cells did not prove was declared, and then it holds wherever it can.
    fn is_declared_otherwise(self, cell: Cell<'_>) -> bool {
        self.mark.is_some() && !self.is_proven && self.read(cell).is_ok()
    }
}
