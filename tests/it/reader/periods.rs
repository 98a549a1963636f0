//! The period that a file states. Today is 31 December 2026.

use super::{Feed, account, card, fixture};

const ROWS: &str = "Fecha;Glosa;Monto\n02/03/2026;PAN;-100\n14/03/2026;LUZ;-200\n";

fn period(feed: Feed, file: impl AsRef<[u8]>) -> String {
    let period = feed.read(file).unwrap().period;
    period.map(|period| format!("{} {}", period.start, period.end).replace("2026-", "")).unwrap_or_default()
}

#[test]
fn a_table_has_the_period_that_it_states_if_that_fits_its_rows() {
    for (notes, expected) in [
        ("Desde;01/03/2026;Hasta;31/03/2026", "03-01 03-31"),
        ("Desde;Hasta\n01/03/2026;31/03/2026", "03-01 03-31"),
        ("Fecha desde: 01/03/2026\nFecha hasta: 31/03/2026", "03-01 03-31"),
        ("Período;01/03/2026 - 31/03/2026", "03-01 03-31"),
        ("Período;01/03/2026;31/03/2026;Emitido;02/04/2026", "03-01 03-31"),
        ("Del;01/03/2026;al;31/03/2026", "03-01 03-31"),
        ("Cartola N° 41 del 1 de marzo de 2026 al 31 de marzo de 2026", "03-01 03-31"),
        ("Cartola de marzo de 2026", "03-01 03-31"),
        ("Marzo 2026", "03-01 03-31"),
        ("Período anterior;01/02/2026 al 28/02/2026\nPeríodo;01/03/2026 al 31/03/2026", "03-01 03-31"),
        // Downloaded half-way.
        ("Cartola de marzo de 2026\nEmitido el 16/03/2026 10:30", "03-01 03-16"),
        ("Desde;01/03/2026;Hasta;31/03/2026\nFecha de consulta;16/03/2026", "03-01 03-16"),
        ("Desde;01/03/2026;Hasta;31/03/2026\nFecha: 16/03/2026", "03-01 03-16"),
        ("Desde;01/03/2026;Hasta;28/02/2027", "03-01 12-31"),
        // Not a period, or not that of these rows.
        ("Cuenta abierta;01/03/2026;Vence;31/03/2026", ""),
        ("Abierta 01/03/2026, vence 31/03/2026", ""),
        ("Facturación;Pagar hasta\n01/03/2026;31/03/2026", ""),
        ("Tasa vigente a marzo de 2026", ""),
        ("Cartola de enero a marzo de 2026", ""),
        ("Cartola de abril de 2026", ""),
        ("Desde;01/02/2026;Hasta;28/02/2026", ""),
        ("Desde;31/03/2026;Hasta;01/03/2026", ""),
        ("Emitido;31/03/2026", ""),
    ] {
        assert_eq!(period(account("CLP"), format!("{notes}\n\n{ROWS}")), expected, "{notes}");
    }
    assert_eq!(period(account("CLP").with("year: 2026"), ROWS.replace("/2026", "")), "");
}

#[test]
fn a_cards_period_may_begin_after_a_purchase_and_is_not_its_bills_month() {
    let bill = |notes: &str| period(card("CLP"), format!("{notes}\n\n{}", ROWS.replace(";-", ";")));
    assert_eq!(bill("Período facturado;05/03/2026;04/04/2026"), "03-05 04-04");
    assert_eq!(bill("Estado de cuenta marzo 2026"), "");
}

#[test]
fn each_exchange_format_states_its_period_up_to_the_day_of_its_issue() {
    let [ofx, camt, mt940] =
        ["ofx", "camt.xml", "sta"].map(|kind| String::from_utf8(fixture(&format!("statement.{kind}"))).unwrap());
    let listed = "<FrToDt><FrDtTm>2026-02-28T00:00:00</FrDtTm><ToDtTm>2026-04-01T23:59:59</ToDtTm></FrToDt><Acct>";
    for (file, expected) in [
        (ofx.clone(), "03-01 03-31"),
        (ofx.replace("<OFX>", "<OFX><SONRS><DTSERVER>20260320120000</SONRS>"), "03-01 03-20"),
        (ofx.replace("<DTSTART>20260301", "<DTSTART>20260331"), ""),
        (ofx.replace("<DTSTART>20260301", ""), ""),
        (camt.clone(), "03-01 03-31"),
        (camt.replace("<Acct>", listed), "02-28 04-01"),
        (camt.replace("<Stmt>", "<GrpHdr><CreDtTm>2026-03-20T08:00:00</CreDtTm></GrpHdr><Stmt>"), "03-01 03-20"),
        (mt940, "03-01 03-31"),
    ] {
        assert_eq!(period(account("EUR"), &file), expected, "{file}");
    }
}
