//! Exports, judged by the programs that read them.

use std::collections::BTreeSet;

use rust_decimal::Decimal;
use serde_json::json;
use tokio::process::Command;

use crate::support::{Site, assert_has, text};

const HOSTILE: [&str; 5] = [
    "=1+1",
    "a \"b\" ; c | d \\",
    "one\n  assets:bank:checking  5 CLP\r\n2026-01-01 x",
    "* (7) ; date:2020-01-01",
    " @x,y",
];

async fn mixed() -> Site {
    let site = Site::bare();
    site.ok("init").await;
    site.ok("run demo").await;
    for (number, description) in HOSTILE.into_iter().enumerate() {
        let account = ["gastos:café y té", "gastos:cafe-y-te", "Expenses:日本", "income", "pasivos:_x.1"][number];
        let line =
            |account, side| json!({ "account": account, "entryType": side, "amount": "1.234", "currency": "KWD" });
        let lines = [line(account, "debit"), line("activos:caja", "credit")];
        site.write("entry.json", json!({ "transactionDate": "2026-04-10", "description": description, "counterparty": description, "lines": lines }).to_string());
        site.ok("ledger add entry.json").await;
    }
    site.ok("ledger void 9 --reason open").await;
    site.ok("ledger close --through 2026-02-28").await;
    site.ok("ledger void 10 --reason closed").await;
    site
}

/// hledger and Beancount accept the export of these days, and find our balances in it.
pub async fn assert_peers_agree(site: &Site, from: &str, to: &str) {
    let net = |balance: &serde_json::Value| {
        let [debits, credits] =
            ["totalDebits", "totalCredits"].map(|side| text(&balance[side]).parse::<Decimal>().unwrap());
        (text(&balance["accountName"]), text(&balance["currency"]), debits - credits)
    };
    let ours: BTreeSet<_> = site
        .list(&format!("ledger balances --as-of {to}"))
        .await
        .iter()
        .map(net)
        .filter(|one| !one.2.is_zero())
        .collect();
    let beancount = "from beancount import loader; from beancount.core import data
entries = loader.load_file('books')[0]
names = {entry.account: entry.meta['name'] for entry in entries if isinstance(entry, data.Open)}
sums = {}
for posting in (posting for entry in data.filter_txns(entries) for posting in entry.postings):
    key = (names[posting.account], posting.units.currency)
    sums[key] = sums.get(key, 0) + posting.units.number
print('header', *(f'{name},{currency},{total}' for (name, currency), total in sums.items()), sep='\\n')";
    let peers: [(_, &[&str], &[&str]); 2] = [
        (
            "hledger",
            &["hledger", "-f", "books", "check", "--strict"],
            &["hledger", "-f", "books", "balance", "-N", "-O", "csv", "--layout=bare"],
        ),
        ("beancount", &["bean-check", "--no-cache", "books"], &["python3", "-c", beancount]),
    ];
    for (format, check, balances) in peers {
        site.write("books", site.ok(&format!("ledger export --format {format} --from {from} --to {to}")).await);
        let mut printed = String::new();
        for command in [check, balances] {
            let ran = Command::new(command[0])
                .args(&command[1..])
                .env("LC_ALL", "C.UTF-8")
                .current_dir(&site.folder)
                .output()
                .await
                .unwrap();
            assert!(ran.status.success(), "{command:?}: {ran:?}");
            printed = String::from_utf8(ran.stdout).unwrap().replace('"', "");
        }
        let theirs = printed.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>());
        let theirs =
            theirs.map(|cells| (cells[0].to_owned(), cells[1].to_owned(), cells[2].parse::<Decimal>().unwrap()));
        assert_eq!(theirs.filter(|one| !one.2.is_zero()).collect::<BTreeSet<_>>(), ours, "{format}");
    }
}

#[tokio::test]
#[ignore = "needs hledger and Beancount"]
async fn hledger_and_beancount_find_our_balances_among_transfers_voids_currencies_and_hostile_text() {
    let site = mixed().await;
    assert!(!site.list("transfers list --state paired").await.is_empty());
    assert_peers_agree(&site, "2020-01-01", "2026-12-31").await;
    assert_peers_agree(&site, "2026-03-15", "2026-05-15").await;
}

#[tokio::test]
async fn a_spreadsheet_gets_text_as_text_and_a_job_keeps_the_same_file() {
    let site = mixed().await;
    let exported = site.ok("ledger export --format csv --from 2026-04-10 --to 2026-04-10").await;
    let records: Vec<_> = csv::Reader::from_reader(exported.as_bytes()).into_records().map(Result::unwrap).collect();
    let texts: Vec<&str> =
        records.iter().filter(|record| &record[4] == "activos:caja").map(|record| &record[2]).collect();
    assert_eq!(texts, ["'=1+1", HOSTILE[1], HOSTILE[2], HOSTILE[3], "' @x,y"]);

    site.write("pipelines.yaml", "pipelines: { out: { steps: { only: { job: ledger.export, with: { format: csv, from: 2026-04-10, to: 2026-04-10 } } } } }");
    site.ok("run out").await;
    let job = text(&site.list("jobs list --kind ledger.export").await[0]["id"]);
    assert_eq!(site.ok(&format!("ledger export --job {job}")).await, exported);
    assert_has(&site.refused(&format!("ledger export --job {}", uuid::Uuid::nil())).await, "no export");
}
