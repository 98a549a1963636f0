//! Files that are not this feed's statement, or not whole.

use super::{Feed, account, expect, fixture};
use crate::layouts::xlsx_of;

#[test]
fn what_is_not_a_whole_statement_is_refused_with_its_cause() {
    let clp = account("CLP");
    expect(&[
        (clp, "", "EMPTY_FILE"),
        (clp, "\u{feff} \r\n", "EMPTY_FILE"),
        (clp, "%PDF-1.7\n", "PDF_FILE"),
        (clp, "<!DOCTYPE html><html><script>if (a < b) go()</script><p>Sesión expirada</p></html>", "WEB_PAGE"),
        (clp, "<?xml version=\"1.0\"?><error/>", "UNSUPPORTED_FORMAT"),
        (clp, "\u{1}\u{2}\u{3}", "UNSUPPORTED_FORMAT"),
        (clp, "Estimado cliente:\nsu cartola no está disponible.\n", "NO_TABLE"),
        (clp, "Fecha;Glosa;Monto;Saldo\n2/3/2026;A;-10;90\n3/3/2026;B;-2", "TRUNCATED_FILE@3"),
        (clp, "Fecha;Glosa;Monto\n2/3/2026;A;-10\n3/0", "TRUNCATED_FILE@3"),
        (clp, "Fecha;Glosa;Monto\n2/3/2026;A;\"-10\"\n3/3/2026;B;\"-2", "TRUNCATED_FILE@3"),
        (clp, "<table><tr><td>Fecha<td>Monto<tr><td>2/3/2026<td>-1", "TRUNCATED_FILE"),
        (clp, "Fecha;Monto;Glosa\n2/3/2026;-10;\"A\n3/3/2026;-20;B\"\n", "OPEN_QUOTE@2"),
        (account("USD"), "Fecha,Glosa,Monto\n2/3/2026,A,-10,50\n", "EXTRA_CELLS@2"),
        (account("USD"), "Fecha,Glosa,Monto\n2/3/2026,A,-1,250.50\n", "EXTRA_CELLS@2"),
        (clp, &format!("Fecha;Glosa;Monto\n2/3/2026;{};-10\n", "x".repeat(70_000)), "ROW_TOO_LONG@2"),
        (clp, &format!("Fecha;Monto\n2/3/2026;-1{}3/3/2026;-2\n", "\n".repeat(200_000)), "ROW_TOO_LONG@3"),
        (clp.with("profile: other"), "Fecha;Monto\n", "UNKNOWN_PROFILE"),
    ]);
}

#[test]
fn another_currency_or_account_is_refused() {
    let clp = account("CLP");
    let known = Feed { known_account_number: Some("1234567"), ..clp };
    let by_column = "Cuenta;Fecha;Monto\n1234567;2/3/2026;-1\n7654321;3/3/2026;-2\n";
    let by_section = "Cuenta: 1234567\nFecha;Monto\n2/3/2026;-1\n\nCuenta: 7654321\nFecha;Monto\n3/3/2026;-2\n";
    expect(&[
        (clp, "Fecha;Monto (US$)\n2/3/2026;-1\n", "OTHER_CURRENCY"),
        (clp, "Moneda:;Dólares\nFecha;Monto\n2/3/2026;-1\n", "OTHER_CURRENCY@1"),
        (clp, "Fecha;Monto;Moneda\n2/3/2026;-1;EUR\n", "OTHER_CURRENCY@2"),
        (clp, "Fecha;Monto\n2/3/2026;-£1\n", "OTHER_CURRENCY@2"),
        (known, "Cuenta N°: 00-123-4567\nFecha;Monto\n2/3/2026;-1\n", "03-02 -1"),
        (known, "Cuenta N°: 7654321\nFecha;Monto\n2/3/2026;-1\n", "OTHER_ACCOUNT"),
        (clp, by_column, "SEVERAL_ACCOUNTS"),
        (clp, by_section, "SEVERAL_ACCOUNTS"),
        (known, by_section, "03-02 -1"),
        (clp.with("account_number: 7654321"), by_column, "03-03 -2"),
        (clp.with("account_number: '7654321'"), by_section, "03-03 -2"),
    ]);
}

#[test]
fn a_workbook_that_cannot_be_opened_is_refused_with_its_cause() {
    let empty = xlsx_of(&["<sheetData/>".into()]);
    let far = "<dimension ref=\"A1:XFD1048576\"/><sheetData><row r=\"1048576\"><c r=\"XFD1048576\"><v>1</v></c></row></sheetData>";
    // The size that the archive's directory declares for its last part.
    let mut bomb = empty.clone();
    let entry = bomb.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    bomb[entry + 24..entry + 28].copy_from_slice(&(300_u32 << 20).to_le_bytes());
    for (file, expected) in [
        (fixture("password.xlsx"), "PASSWORD_PROTECTED"),
        (fixture("far-corners.xls"), "FILE_TOO_LARGE"),
        (fixture("two-sheets.xls")[..1500].to_vec(), "CORRUPT_FILE"),
        (empty[..empty.len() / 2].to_vec(), "CORRUPT_FILE"),
        (empty, "EMPTY_FILE"),
        (xlsx_of(&[far.into()]), "ROW_TOO_LONG@1048576"),
        (bomb, "FILE_TOO_LARGE"),
    ] {
        assert_eq!(account("CLP").outcome(file), expected);
    }
}

#[test]
fn a_refusal_gives_the_line_the_value_and_the_way_out() {
    let refusal = account("CLP").read("Fecha;Monto\r\n\r\n2/3/2026;12.5O0\r\n").unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "line 3: `12.5O0` is not an amount; correct the row, or use --partial to import the others"
    );
}
