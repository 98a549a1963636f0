//! OFX, CAMT.053 and MT940. The three fixtures hold the same statement.

use habilitalo::statements::Reading;

use super::{Feed, account, balances, expect, fixture};

const FILES: [&str; 3] = ["statement.ofx", "statement.camt.xml", "statement.sta"];
const MOVEMENTS: &str = "03-02 -4.50 Tea & Co | 03-16 250.00 Sample Client Invoice 7";

fn text(name: &str) -> String {
    String::from_utf8(fixture(name)).unwrap()
}

#[test]
fn every_format_gives_the_same_statement() {
    for name in FILES {
        assert_eq!(account("EUR").outcome(fixture(name)), MOVEMENTS, "{name}");
        let statement = account("EUR").read(fixture(name)).unwrap();
        let Reading::Movement(last) = statement.row(1).reading else { panic!("{name}") };
        assert_eq!((last.source_id, last.counterparty, last.reference), (Some("B2"), Some("Sample Client"), None));
        assert_eq!(statement.account_number.as_deref(), Some("12345678"));
        // OFX states one balance, which leaves nothing to check it against.
        assert_eq!(statement.proven, name != "statement.ofx");
        let balances = balances(&statement);
        assert_eq!([&balances[0], &balances[balances.len() - 1]], ["03-02 100.00", "03-31 345.50"], "{name}");
    }
}

#[test]
fn every_format_refuses_the_same_faults() {
    for (name, text) in FILES.map(|name| (name, text(name))) {
        let code = |feed: Feed, file: &str| feed.read(file).unwrap_err().code;
        assert_eq!(code(account("USD"), &text), "OTHER_CURRENCY", "{name}");
        assert_eq!(code(Feed { known_account_number: Some("555555"), ..account("EUR") }, &text), "OTHER_ACCOUNT");
        assert_eq!(code(account("EUR"), &text[..text.rfind("Invoice").unwrap()]), "TRUNCATED_FILE", "{name}");
        let impossible = text.replace("0316", "0332").replace("03-16", "03-32");
        assert_eq!(code(account("EUR"), &impossible), "IMPOSSIBLE_DATE", "{name}");
        assert!(Feed { partial: true, ..account("EUR") }.outcome(&impossible).contains("| unreadable@"), "{name}");
    }
}

#[test]
fn a_declared_encoding_is_honoured() {
    let declared = text("statement.camt.xml").replace("ISO-8859-1", "ISO-8859-2").replace("Tea", "Łódź");
    let outcome = account("EUR").outcome(encoding_rs::ISO_8859_2.encode(&declared).0);
    assert_eq!(outcome, MOVEMENTS.replace("Tea", "Łódź"));
}

#[test]
fn each_format_has_its_own_ways() {
    let (eur, [ofx, camt, mt940]) = (account("EUR"), FILES.map(text));
    let two_accounts = mt940.replacen(":25:12345678", ":25:87654321", 1);
    let unsigned = ofx.replace("XFER", "DEBIT").replace("-4.50", "4.50");
    expect(&[
        (eur, &camt.replace("345.50", "345.51"), "BALANCE_MISMATCH@5"),
        (Feed { ignore_balances: true, ..eur }, &camt.replace("345.50", "345.51"), MOVEMENTS),
        (
            eur,
            &camt.replacen("BOOK", "PDNG", 1).replace("345.50", "350.00"),
            "03-16 250.00 Sample Client Invoice 7 | 03-02 -4.50 Tea & Co [pending]",
        ),
        (eur, &mt940.replace(":60M:C260302EUR95,50", ":60M:C260302EUR90,"), "BALANCE_MISMATCH@12"),
        (eur, &mt940.replace("D4,5", "RC4,5"), MOVEMENTS),
        (eur, &mt940.replace("2602300302", "2601021231"), &MOVEMENTS.replace("03-02", "2025-12-31")),
        (eur, &two_accounts, "SEVERAL_ACCOUNTS"),
        (eur.with("account_number: 87654321"), &two_accounts, "03-02 -4.50 Tea & Co"),
        (eur, &unsigned, "AMBIGUOUS_SIGN"),
        (eur.with("sign: money_out_positive"), &unsigned, &MOVEMENTS.replace("250", "-250")),
    ]);
}
