//! Checking the stored ledger from scratch, trusting neither the triggers nor the daily sums.

use anyhow::Result;
use serde::Serialize;
use sqlx::{AssertSqlSafe, PgConnection};

use crate::access::OrganizationId;

const MAX_EXAMPLES: usize = 10;

/// Something that must hold, and a query for a description of each place where it does not. `$1` is the organization.
pub struct Invariant {
    pub name: &'static str,
    pub violations: &'static str,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub invariant: &'static str,
    pub violations: i64,
    pub examples: Vec<String>,
}

pub const INVARIANTS: [Invariant; 6] = [
    Invariant {
        name: "every entry balances in each currency",
        violations: "select format('entry %s is off by %s %s', entry_number, sum(amount), currency) from journal_lines
                     where organization_id = $1 group by entry_number, currency having sum(amount) <> 0",
    },
    Invariant {
        name: "entry numbers have no gaps",
        violations: "select format('entry %s is %s', number, case when e.number is null then 'missing' else 'past the last number' end)
                     from (select number from journal_entries where organization_id = $1) e
                     full join generate_series(1, (select last_entry from ledgers where organization_id = $1)) n (number) using (number)
                     where e.number is null or n.number is null",
    },
    Invariant {
        name: "entries and their lines belong together",
        violations: "select format('entry %s and its lines of %s do not match', number, date)
                     from (select number, date from journal_entries where organization_id = $1) e
                     full join (select entry_number as number, date, count(*) from journal_lines
                                where organization_id = $1 group by 1, 2) l using (number, date)
                     where e.number is null or coalesce(l.count, 0) < 2",
    },
    Invariant {
        name: "every line is in an account that takes its currency",
        violations: "select format('entry %s has a %s line in %s', entry_number, l.currency, coalesce(a.name, account_id::text))
                     from journal_lines l left join accounts a on (a.id, a.organization_id) = (account_id, $1)
                     where l.organization_id = $1 and (a.id is null or a.currency <> l.currency)",
    },
    Invariant {
        name: "balances are the sum of the lines",
        violations: "select format('%s on %s', (select name from accounts where id = account_id), date) from (
                        select account_id, currency, date, debits, credits, voided_debits, voided_credits, posted
                        from account_days where organization_id = $1
                        union all
                        select account_id, currency, day, -debit * live, -credit * live, -debit * (1 - live), -credit * (1 - live), -net * live
                        from (select l.*, (reason is null or reversal_id is not null)::int as live from journal_lines l
                              left join journal_voids using (organization_id, entry_number) where organization_id = $1) lines,
                             lateral (values (date, greatest(amount, 0), greatest(-amount, 0), 0), (post_date, 0, 0, amount))
                                 as part (day, debit, credit, net)) both_ways
                     group by account_id, currency, date
                     having (sum(debits), sum(credits), sum(voided_debits), sum(voided_credits), sum(posted)) <> (0, 0, 0, 0, 0)",
    },
    Invariant {
        name: "each month is the sum of its days",
        violations: "select format('%s in %s', (select name from accounts where id = account_id), to_char(date, 'YYYY-MM')) from (
                        select *, 1 as sign from account_days union all select *, -1 from account_months) both_ways
                     where organization_id = $1 group by account_id, currency, to_char(date, 'YYYY-MM')
                     having (sum(debits * sign), sum(credits * sign), sum(voided_debits * sign), sum(voided_credits * sign),
                             sum(posted * sign)) <> (0, 0, 0, 0, 0)",
    },
];

/// The connection should be in a snapshot, so that writes under way are not taken for faults.
pub async fn check(
    connection: &mut PgConnection,
    organization: OrganizationId,
    invariants: &[Invariant],
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for Invariant { name, violations } in invariants {
        let statement = format!("select count(*) over (), place from ({violations}) v (place) limit {MAX_EXAMPLES}");
        let found: Vec<(i64, String)> =
            sqlx::query_as(AssertSqlSafe(statement)).bind(organization).fetch_all(&mut *connection).await?;
        let violations = found.first().map_or(0, |(count, _)| *count);
        findings.push(Finding {
            invariant: name,
            violations,
            examples: found.into_iter().map(|(_, place)| place).collect(),
        });
    }
    Ok(findings)
}
