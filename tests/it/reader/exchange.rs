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
        assert_eq!(code(account("EUR"), &text[..text.rfind("voice").unwrap()]), "TRUNCATED_FILE", "{name}");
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

/// Each row is a type, an amount, an id and a name, on the next day of March.
fn ofx(statement: &str, rows: &[[&str; 4]]) -> String {
    let row = |(day, [kind, amount, id, name]): (u8, &[&str; 4])| {
        format!("<STMTTRN><TRNTYPE>{kind}<DTPOSTED>2026030{day}<TRNAMT>{amount}<FITID>{id}<NAME>{name}</STMTTRN>\n")
    };
    format!("<OFX><{statement}><CURDEF>CLP\n{}</{statement}></OFX>", (1..).zip(rows).map(row).collect::<String>())
}

#[test]
fn an_ofx_row_may_be_a_balance_a_trade_or_an_amount_with_no_sign() {
    let clp = account("CLP");
    let bread = ["POS", "-7", "1", "Pan"];
    let with_balances =
        ofx("STMTRS", &[["CREDIT", "50", "", "Saldo anterior"], bread, ["CREDIT", "x", "9", "S A L D O"]]);
    let closing = |amount| {
        with_balances.replace("</STMTRS>", &format!("<LEDGERBAL><BALAMT>{amount}<DTASOF>20260303</LEDGERBAL></STMTRS>"))
    };
    let unsigned =
        ofx("STMTRS", &[["ATM", "60", "1", "Giro"], ["DEP", "90", "2", "Venta"], ["FEE", "4", "3", "Cobro"]]);
    let broker = ofx("INVSTMTRS", &[bread]);
    let traded =
        broker.replace("</INVSTMTRS>", "<BUYSTOCK><INVTRAN><FITID>2</INVTRAN><TOTAL>-5</BUYSTOCK></INVSTMTRS>");
    expect(&[
        (clp, &closing(43), "03-02 -7 Pan"),
        (clp, &closing(40), "BALANCE_MISMATCH@5"),
        (clp, &ofx("STMTRS", &[["POS", "-7", "1", "New Balance"]]), "AMBIGUOUS_ROW@2"),
        (
            clp.with("rows: { new balance: movement }"),
            &ofx("STMTRS", &[["POS", "-7", "1", "New Balance"]]),
            "03-01 -7 New Balance",
        ),
        (clp, &unsigned, "AMBIGUOUS_SIGN"),
        (clp.with("sign: money_out_positive"), &unsigned, "03-01 -60 Giro | 03-02 90 Venta | 03-03 -4 Cobro"),
        (clp, &ofx("STMTRS", &[bread, ["POS", "7", "2", "Pan"]]), "03-01 -7 Pan | 03-02 7 Pan"),
        (clp, &broker, "03-01 -7 Pan"),
        (clp, &traded, "UNSUPPORTED_ROW@3"),
    ]);
}

fn first_movement(file: &str) -> (String, Option<String>) {
    let statement = account("EUR").read(file).unwrap();
    let Reading::Movement(movement) = statement.row(0).reading else { panic!("{file}") };
    (movement.description.into(), movement.counterparty.map(str::to_owned))
}

fn camt(statements: &[String]) -> String {
    format!("<Document><BkToCstmrStmt><Stmt>{}</Stmt></BkToCstmrStmt></Document>", statements.join("</Stmt><Stmt>"))
}

fn entry(amount: u8, side: &str, more: &str) -> String {
    format!("<Ntry><Amt>{amount}</Amt><CdtDbtInd>{side}</CdtDbtInd><BookgDt><Dt>2026-03-02</Dt></BookgDt>{more}</Ntry>")
}

#[test]
fn a_camt_batch_a_return_and_a_day_of_pages_are_read_for_what_they_are() {
    let payment = |debtor: &str, creditor: &str| {
        format!(
            "<TxDtls><RltdPties><Dbtr><Nm>{debtor}</Nm></Dbtr><Cdtr><Nm>{creditor}</Nm></Cdtr></RltdPties><RmtInf><Ustrd>Bill</Ustrd></RmtInf></TxDtls>"
        )
    };
    let batch =
        entry(9, "DBIT", &format!("<NtryDtls>{}{}</NtryDtls>", payment("We", "Baker"), payment("We", "Grocer")));
    assert_eq!(first_movement(&camt(&[batch])), ("Batch of 2 payments".into(), None));
    for parties in [payment("We", "Baker"), payment("Baker", "We")] {
        let returned = entry(9, "CRDT", &format!("<RvslInd>true</RvslInd><NtryDtls>{parties}</NtryDtls>"));
        let file = camt(&[format!("<Acct><Ownr><Nm>We</Nm></Ownr></Acct>{returned}")]);
        assert_eq!(first_movement(&file), ("Bill".into(), Some("Baker".into())));
    }
    let page = |codes: [&str; 2], from: u8| {
        let balance = |(code, amount)| {
            format!(
                "<Bal><Tp><CdOrPrtry><Cd>{code}</Cd></CdOrPrtry></Tp><Amt>{amount}</Amt><CdtDbtInd>CRDT</CdtDbtInd><Dt><Dt>2026-03-02</Dt></Dt></Bal>"
            )
        };
        codes.into_iter().zip([from, from - 1]).map(balance).collect::<String>() + &entry(1, "DBIT", "")
    };
    let pages = [page(["OPBD", "ITBD"], 9), page(["ITBD", "ITBD"], 8), page(["ITBD", "CLBD"], 7)];
    assert_eq!(balances(&account("EUR").read(camt(&pages)).unwrap()), ["03-02 9.00", "03-02 6.00"]);
    assert_eq!(account("EUR").outcome(camt(&[pages[0].clone(), pages[2].clone()])), "BALANCE_MISMATCH@1");
}

#[test]
fn mt940_texts_are_joined_as_their_banks_cut_them_and_mt942_is_refused_by_name() {
    let file = |text: &str| {
        format!(":20:A\n:25:1\n:60F:C260301EUR9,\n:61:260302D1,NMSCNONREF\n:86:{text}\n:62F:C260302EUR8,\n")
    };
    assert_eq!(
        first_movement(&file("105?00MIETE?20Wohnung Mä?21rz ?222026?32Haus AG")),
        ("MIETE Wohnung März 2026".into(), Some("Haus AG".into()))
    );
    assert_eq!(first_movement(&file("/CNTP/NL00/BIC/Molen BV/Gouda/")).1.as_deref(), Some("Molen BV"));
    let refusal = account("EUR").read(":20:A\n:25:1\n:34F:EUR0,\n:61:260302D1,NMSCNONREF\n").unwrap_err();
    assert!(refusal.code == "UNSUPPORTED_FORMAT" && refusal.message.contains("MT942"), "{refusal}");
}
