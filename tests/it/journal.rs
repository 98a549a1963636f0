//! The database holds the ledger's invariants by itself, and `ledger verify` notices if they were got round.

use crate::support::{ONE_FEED, Site, assert_has};

async fn site_with_two_entries() -> Site {
    let site = Site::new(ONE_FEED).await;
    site.import("Fecha;Glosa;Monto\n16/03/2026;PAN;-900\n17/03/2026;BUS;-800\n", "").await;
    site
}

fn entry(number: i64) -> String {
    format!(
        "insert into journal_entries (organization_id, number, id, date, post_date, source_type, description)
         values (1, {number}, gen_random_uuid(), '2026-03-20', '2026-03-20', 'manual', 'x');"
    )
}

fn lines(number: i64, lines: [(&str, i64, &str); 2]) -> String {
    let values = (11..).zip(lines).map(|(position, (account, amount, currency))| {
        let id = format!("coalesce((select id from accounts where name = '{account}'), gen_random_uuid())");
        format!("(1, {number}, {id}, '2026-03-20', '2026-03-20', {position}, {amount}, '{currency}')")
    });
    let columns = "organization_id, entry_number, account_id, date, post_date, position, amount, currency";
    format!("insert into journal_lines ({columns}) values {};", values.collect::<Vec<_>>().join(", "))
}

#[tokio::test]
async fn the_database_refuses_whatever_would_break_the_books() {
    let site = site_with_two_entries().await;
    let (bank, other) = ("assets:bank:bank", "expenses:uncategorized");
    let balanced = [(bank, 5, "CLP"), (other, -5, "CLP")];
    for (statements, refusal) in [
        (entry(3) + &lines(3, [(bank, 5, "CLP"), (other, -4, "CLP")]), "entry 3 does not balance"),
        (entry(3) + &lines(3, [(bank, 5, "CLP"), (other, -5, "USD")]), "entry 3 does not balance"),
        (entry(3) + &lines(3, [(bank, 5, "USD"), (other, -5, "USD")]), "that takes USD"),
        (entry(3) + &lines(3, [(bank, 5, "CLP"), ("nowhere", -5, "CLP")]), "is not an account"),
        (entry(4) + &lines(4, balanced), "no gap"),
        (entry(3), "committed with its lines"),
        (lines(2, balanced), "entries that were just added"),
        (lines(3, balanced), "entries that were just added"),
        ("update journal_lines set amount = amount * 2".into(), "permanent"),
        ("update journal_entries set date = date + 1".into(), "permanent"),
        ("delete from journal_lines".into(), "permanent"),
        ("delete from journal_entries".into(), "permanent"),
        ("truncate journal_lines".into(), "permanent"),
        ("delete from accounts".into(), "permanent"),
        (
            "create temp table twin as table movements; update twin set id = gen_random_uuid(); insert into movements table twin".into(),
            "movements_identity",
        ),
        (
            "insert into source_rows (organization_id, import_id, position, line, movement_id, status, raw)
             select 1, id, 99, 99, gen_random_uuid(), 'staged', '[]' from imports"
                .into(),
            "movement_id is not in",
        ),
    ] {
        assert_has(&site.execute(&statements).await.expect_err(&statements), refusal);
    }
    site.execute(&(entry(3) + &lines(3, balanced))).await.unwrap();
    site.ok("ledger verify").await;
}

#[tokio::test]
async fn verify_finds_damage_done_with_the_triggers_off() {
    for (damage, broken) in [
        (
            "update journal_lines set amount = amount + 1 where entry_number = 1 and position = 1",
            "every entry balances",
        ),
        ("delete from journal_entries where number = 1", "entry numbers have no gaps"),
        ("delete from journal_lines where entry_number = 2", "entries and their lines belong together"),
        ("update journal_lines set currency = 'USD'", "every line is in an account that takes"),
        ("update account_days set debits = debits + 1", "balances are the sum of the lines"),
        ("update movements set amount = amount - 1", "every posted movement is in its account"),
        ("update movements set entry_id = gen_random_uuid()", "every movement of a finished import"),
        ("delete from source_rows where position = 0", "every row of every import is kept"),
    ] {
        let site = site_with_two_entries().await;
        site.execute(&format!("set local session_replication_role = replica; {damage}")).await.unwrap();
        let ran = site.run("ledger verify").await;
        assert_eq!(ran.status, Some(1), "{damage}");
        assert_has(&ran.stdout, &format!("BROKEN  {broken}"));
    }
}
