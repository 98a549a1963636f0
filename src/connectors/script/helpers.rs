//! The global `habilitalo` of a transform: exact amounts, and dates. `connectors/habilitalo.d.ts` describes it.

use chrono::{DateTime, NaiveDate};
use chrono_tz::Tz;
use rquickjs::{Coerced, Ctx, Exception, Function, Object, prelude::Rest};
use rust_decimal::Decimal;

use crate::{
    money::Currency,
    statements::{self, DecimalMark},
};

type Helper = fn(&[&str]) -> Option<String>;

const HELPERS: [(&str, Helper); 6] = [
    ("amount", amount),
    ("fromMinorUnits", |arguments| {
        let [units, currency] = arguments else { return None };
        Some(currency.parse::<Currency>().ok()?.minor_units(units.parse().ok()?).ok()?.to_string())
    }),
    ("negate", |arguments| Some((Decimal::ZERO - decimal(arguments.first()?)?).to_string())),
    ("sum", |amounts| {
        Some(amounts.iter().try_fold(Decimal::ZERO, |sum, one| sum.checked_add(decimal(one)?))?.to_string())
    }),
    ("date", |arguments| {
        Some(NaiveDate::parse_from_str(arguments.first()?.trim(), arguments.get(1)?).ok()?.to_string())
    }),
    ("localDate", local_date),
];

pub fn install(ctx: &Ctx<'_>) -> rquickjs::Result<()> {
    let helpers = Object::new(ctx.clone())?;
    for (name, helper) in HELPERS {
        let call = move |ctx: Ctx<'_>, arguments: Rest<Coerced<String>>| {
            let arguments: Vec<&str> = arguments.iter().map(|argument| argument.as_str()).collect();
            helper(&arguments)
                .ok_or_else(|| Exception::throw_message(&ctx, &format!("{name} cannot read {arguments:?}")))
        };
        helpers.set(name, Function::new(ctx.clone(), call)?)?;
    }
    ctx.globals().set("habilitalo", helpers)
}

fn decimal(text: &str) -> Option<Decimal> {
    Decimal::from_str_exact(text).ok()
}

fn amount(arguments: &[&str]) -> Option<String> {
    let mark = match arguments.get(1).copied() {
        None | Some(".") => DecimalMark::Dot,
        Some(",") => DecimalMark::Comma,
        Some(_) => return None,
    };
    Some(statements::parse_amount(arguments.first()?.trim(), mark)?.to_string())
}

fn local_date(arguments: &[&str]) -> Option<String> {
    let [moment, zone] = arguments else { return None };
    let from_seconds = || DateTime::from_timestamp(moment.parse().ok()?, 0);
    let moment = DateTime::parse_from_rfc3339(moment).ok().map(|moment| moment.to_utc()).or_else(from_seconds)?;
    Some(moment.with_timezone(&zone.parse::<Tz>().ok()?).date_naive().to_string())
}
