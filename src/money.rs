//! Exact amounts and their currencies.

use std::{fmt, str::FromStr};

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

/// No movement reaches 10^15 in any currency, and sums of smaller ones cannot overflow a `Decimal`.
const MAX_WHOLE_DIGITS: u32 = 15;

/// An ISO 4217 currency that has a minor unit. `UF` is accepted for `CLF`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
pub struct Currency(iso_currency::Currency);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MoneyError {
    #[error("`{0}` is not a currency; use an ISO 4217 code such as CLP, USD or CLF")]
    UnknownCurrency(String),
    #[error("{amount} has more decimals than {currency} allows ({})", currency.decimals())]
    TooPrecise { amount: Decimal, currency: Currency },
    #[error("{0} is too large: an amount has at most {MAX_WHOLE_DIGITS} whole digits")]
    TooLarge(Decimal),
}

impl Currency {
    pub fn code(self) -> &'static str {
        self.0.code()
    }

    pub fn decimals(self) -> u32 {
        self.0.exponent().map_or(0, u32::from)
    }

    /// The same amount with exactly this currency's decimals. Nothing is ever rounded.
    pub fn exact(self, amount: Decimal) -> Result<Decimal, MoneyError> {
        if amount.abs() >= Decimal::from(10_u64.pow(MAX_WHOLE_DIGITS)) {
            return Err(MoneyError::TooLarge(amount));
        }
        let scaled = self.padded(amount);
        if scaled.scale() > self.decimals() {
            return Err(MoneyError::TooPrecise { amount, currency: self });
        }
        Ok(scaled)
    }

    /// An amount that is not zero, as a program writes it. It never passes through a float.
    pub fn parse_plain(self, text: &str) -> Result<Decimal, String> {
        let is_plain = !text.contains(|c: char| !c.is_ascii_digit() && !"+-.".contains(c));
        let amount =
            Decimal::from_str_exact(text).ok().filter(|_| is_plain).ok_or("write it like -45000 or \"12.50\"")?;
        // In "45.000" the dot may well be meant to group thousands.
        if amount.scale() == 3 && self.decimals() < 3 {
            return Err(format!(
                "{amount} is ambiguous; write it with no thousands separator, and the decimals of {self}"
            ));
        }
        if amount.is_zero() {
            return Err("must not be zero".into());
        }
        self.exact(amount).map_err(|error| error.to_string())
    }

    pub fn minor_units(self, units: i64) -> Result<Decimal, MoneyError> {
        self.exact(Decimal::new(units, self.decimals()))
    }

    /// The same amount with no fewer decimals than this currency has, and no zeros beyond them.
    pub fn padded(self, amount: Decimal) -> Decimal {
        let mut amount = amount.normalize();
        amount.rescale(amount.scale().max(self.decimals()));
        amount
    }
}

impl FromStr for Currency {
    type Err = MoneyError;

    fn from_str(text: &str) -> Result<Self, MoneyError> {
        let code = text.trim().to_ascii_uppercase();
        iso_currency::Currency::from_code(if code == "UF" { "CLF" } else { &code })
            .filter(|currency| currency.exponent().is_some())
            .map(Self)
            .ok_or_else(|| MoneyError::UnknownCurrency(text.to_owned()))
    }
}

impl TryFrom<String> for Currency {
    type Error = MoneyError;

    fn try_from(text: String) -> Result<Self, MoneyError> {
        text.parse()
    }
}

impl From<Currency> for &'static str {
    fn from(currency: Currency) -> Self {
        currency.code()
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exact(amount: &str, currency: &str) -> Result<String, MoneyError> {
        currency.parse::<Currency>()?.exact(amount.parse().unwrap()).map(|amount| amount.to_string())
    }

    #[test]
    fn amounts_take_the_decimals_of_their_currency() {
        assert_eq!(exact("4500.00", "CLP").unwrap(), "4500");
        assert_eq!(exact("-12.5", "usd").unwrap(), "-12.50");
        assert_eq!(exact("1.2345", "UF").unwrap(), "1.2345");
    }

    #[test]
    fn nothing_is_rounded_or_guessed() {
        assert!(matches!(exact("45.5", "CLP"), Err(MoneyError::TooPrecise { .. })));
        assert!(matches!(exact("1000000000000000", "CLP"), Err(MoneyError::TooLarge(_))));
        assert!(matches!(exact("1", "PESOS"), Err(MoneyError::UnknownCurrency(_))));
    }
}
