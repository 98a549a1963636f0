//! Workbooks, and the examples of the bank profiles.

use std::fs;

use super::{PROFILES, account, balances, card, fixture, profile_files};
use crate::layouts::{Cell, xlsx};

#[test]
fn each_profile_recognizes_and_reads_its_example() {
    let expected = [
        (
            "banco-de-chile-card-billed",
            card("CLP"),
            "04-02 120000 Pago Pesos TEF | 03-10 -30000 FERRETERIA EJEMPLO SANTIAGO [2/6] | \
             03-23 -18500 LIBRERIA EJEMPLO TEMUCO",
        ),
        (
            "banco-de-chile-card-unbilled",
            card("CLP"),
            "04-13 -12990 LIBRERIA EJEMPLO COMPRAS | 04-15 48500 Pago Pesos TEF | 04-19 -4500 KIOSCO EJEMPLO COMPRAS",
        ),
        (
            "banco-de-chile-fixed-width",
            account("CLP"),
            "03-02 -4500 COMPRA KIOSCO EJEMPLO | 03-16 250000 TRANSFERENCIA DE DISTRIBUIDORA EJEMPLO LIMITADA POR INTERNET",
        ),
        (
            "cmr-falabella",
            card("CLP"),
            "02-26 -15000 FERRETERIA EJEMPLO [2/6] | 04-02 80000 PAGO TARJETA, GRACIAS | 04-20 -4500 KIOSCO EJEMPLO [pending]",
        ),
        ("kbc-account", account("EUR"), "03-02 -4.50 VOORBEELD BROOD | 03-16 250.00 VOORBEELD FACTUUR 7"),
        ("paypal-activity", account("EUR"), "03-02 -4.50 Example Bakery | 03-16 90.00 Example Customer"),
        ("kbc-card", card("EUR"), "03-02 -4.50 Bakkerij Voorbeeld | 03-16 90.00 Betaling"),
        ("ing-netherlands", account("EUR"), "03-02 -4.50 Bakkerij Voorbeeld | 03-16 250.00 Klant Voorbeeld"),
        ("raiffeisen-czechia", account("CZK"), "03-02 -45.00 Příklad chléb | 03-16 2500.00 Příklad faktura"),
        ("erste-hungary", account("HUF"), "03-02 -450.00 Kenyér | 03-16 25000.00 Számla 7"),
    ];
    for profile in PROFILES.iter() {
        let stem = format!("{}.example", profile.name);
        let example = profile_files().find(|path| path.file_stem().is_some_and(|found| *found == *stem));
        let example = fs::read(example.unwrap_or_else(|| panic!("{stem} is missing"))).unwrap();
        let (_, feed, movements) = expected.iter().find(|(name, ..)| *name == profile.name).expect(&profile.name);
        assert_eq!(feed.read(&example).unwrap().layout.profile.as_ref(), Some(&profile.name));
        assert_eq!(feed.outcome(&example), *movements);
    }
    assert_eq!(PROFILES.len(), expected.len());
}

#[test]
fn a_workbook_is_proven_by_the_figures_on_another_sheet() {
    let file = fixture("two-sheets.xls");
    assert_eq!(account("CLP").outcome(&file), "03-02 -4500 Kiosco Ejemplo | 03-16 250000 Depósito");
    let statement = account("CLP").read(&file).unwrap();
    assert!(statement.proven);
    assert_eq!(statement.account_number.as_deref(), Some("00-123-45678-90"));
    assert_eq!(balances(&statement), ["03-02 100000", "03-02 95500", "03-16 345500"]);
    assert_eq!(statement.rows().map(|row| row.line).collect::<Vec<_>>(), [5, 4]);
    assert_eq!(
        statement.layout.to_string(),
        "xls, sheet Movimientos, header on line 3, decimal comma \
         (date: Fecha, debit: Cargos, credit: Abonos, balance: Saldo, description: Descripción)"
    );
}

#[test]
fn no_sheet_of_movements_is_passed_over_unasked() {
    let sheet =
        |date: &str| [["Fecha", "Monto"], [date, "-1"]].map(|row| row.map(|text| Cell::Text(text.into())).to_vec());
    let file = xlsx(&[&sheet("2026-03-02"), &sheet("2026-04-02")]);
    assert_eq!(account("CLP").outcome(&file), "SEVERAL_SHEETS");
    assert_eq!(account("CLP").with("sheet: hoja2").outcome(&file), "04-02 -1");
    assert_eq!(account("CLP").with("sheet: Hoja3").outcome(&file), "NO_TABLE");
}

#[test]
fn bare_serial_dates_count_from_the_workbooks_own_epoch() {
    assert_eq!(account("CLP").outcome(fixture("from-1904.xlsx")), "12-17 -100 uno | 12-18 -200 dos | 12-19 300 tres");
}
