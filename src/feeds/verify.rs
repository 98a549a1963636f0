//! `ledger.verify`: the ledger's own invariants, and those that tie it to the movements.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{
    access::OrganizationId,
    db::{self, Pool},
    ledger::verify::{self, Finding, Invariant},
    queue::{Attempt, Job, Outcome},
};

const INVARIANTS: [Invariant; 5] = [
    Invariant {
        name: "every posted movement is in its account for its amount",
        violations: "select format('entry %s does not book movement %s', e.number, m.id)
                     from movements m join journal_entries e on (e.organization_id, e.id) = ($1, m.entry_id)
                     left join journal_lines l on (l.organization_id, l.entry_number, l.account_id) = ($1, e.number, m.account_id)
                     where m.organization_id = $1 and m.voided_at is null
                       and (l.amount, l.currency, e.source_ref) is distinct from (m.amount, m.currency, m.id)",
    },
    Invariant {
        name: "every movement of a finished import is posted, or says why not",
        violations: "select format('movement %s of import %s', m.id, i.id)
                     from movements m join imports i on i.id = m.import_id and i.posted_through = i.row_count
                     where m.organization_id = $1 and voided_at is null and posting_error is null and same_as is null
                       and not exists (select from journal_entries e where (e.organization_id, id) = ($1, entry_id))",
    },
    Invariant {
        name: "an entry is voided if and only if its movement is",
        violations: "select format('entry %s and movement %s', number, m.id)
                     from movements m join journal_entries e on (e.organization_id, e.id) = ($1, m.entry_id)
                     left join journal_voids v on (v.organization_id, entry_number) = ($1, number)
                     where m.organization_id = $1 and (m.voided_at is not null or dismissed) <> (reason is not null)",
    },
    Invariant {
        name: "a reclassified movement's entries leave it in its category",
        violations: "select format('movement %s in %s', m.id, (select name from accounts where id = l.account_id))
                     from movements m, lateral (
                        select number from journal_entries where id = m.entry_id union all
                        select number from journal_entries where source_type = 'reclassification' and source_ref = m.id) e
                     join journal_lines l on (l.organization_id, entry_number) = ($1, number)
                     where m.organization_id = $1 and category_id is not null and l.account_id <> m.account_id
                       and not exists (select from journal_voids v where (v.organization_id, v.entry_number) = ($1, number))
                     group by m.id, l.account_id having sum(l.amount) <> case l.account_id when category_id then -m.amount else 0 end",
    },
    Invariant {
        name: "every row of every import is kept",
        violations: "select format('import %s has %s of its %s rows', id, coalesce(kept, 0), staged_through)
                     from imports left join (select import_id as id, count(*) as kept from source_rows
                                             where organization_id = $1 group by 1) counted using (id)
                     where organization_id = $1 and coalesce(kept, 0) <> staged_through",
    },
];

/// One finding for each invariant, broken or not.
pub async fn verify(pool: &Pool, organization: OrganizationId) -> Result<Vec<Finding>> {
    let mut tx = db::begin_snapshot(pool).await?;
    db::go_through(&mut tx).await?;
    let mut findings = verify::check(&mut tx, organization, &verify::INVARIANTS).await?;
    findings.extend(verify::check(&mut tx, organization, &INVARIANTS).await?);
    Ok(findings)
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verify {}

impl Job for Verify {
    const KIND: &str = "ledger.verify";
    const PUBLIC: bool = true;
    type Needs = ();

    async fn run(self, attempt: &Attempt, (): &()) -> Result<Outcome> {
        let findings = verify(attempt.pool(), attempt.origin.organization).await?;
        let broken = findings.iter().filter(|finding| finding.violations > 0);
        let broken: Vec<String> =
            broken.map(|finding| format!("{}: {}", finding.invariant, finding.examples.join(", "))).collect();
        Ok(if broken.is_empty() { Outcome::Done } else { Outcome::Fail(format!("broken: {}", broken.join("; "))) })
    }
}
