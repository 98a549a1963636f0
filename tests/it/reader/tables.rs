//! Layouts that no profile describes.

use habilitalo::statements::{Conventions, DateOrder, DecimalMark, Reading};

use super::{Feed, account, balances, card, expect};

const TWO: &str = "03-02 -4500 Kiosco | 03-16 9000 Venta";

#[test]
fn columns_are_found_by_name_by_content_or_by_declaration() {
    let clp = account("CLP");
    expect(&[
        (clp, "transactionDate,value,merchant\n2026-03-02,-4500,Kiosco\n2026-03-16,9000,Venta\n", TWO),
        (clp, "Fecha;Detalle;Monto;\n;;Cargo;Abono\n02/03/2026;Kiosco;4.500;\n16/03/2026;Venta;;9.000\n", TWO),
        (clp, "Datos;;Importes\nFecha;Glosa;Monto\n;;CLP\n02/03/2026;Kiosco;-4500\n16/03/2026;Venta;9000\n", TWO),
        (
            clp,
            "F. Valor;F. Operación;Concepto;Importe\n04/03/26;02/03/26;Kiosco;-4500\n18/03/26;16/03/26;Venta;9000\n",
            TWO,
        ),
        (clp, "Fecha;Glosa;Cargo/Abono\n02/03/2026;Kiosco;-4500\n16/03/2026;Venta;9000\n", TWO),
        (clp, "Fecha;Glosa;Monto USD;Monto CLP\n02/03/2026;Kiosco;-5;-4500\n16/03/2026;Venta;10;9000\n", TWO),
        (clp, "Päivä;Saaja;Määrä\n2.3.2026;Kiosco;-4500\n16.3.2026;Venta;9000\n", TWO),
        (clp, "02/03/2026,Kiosco,-4500\n16/03/2026,Venta,9000\n", TWO),
        (clp, "Fecha;Glosa;Monto\n46083;Kiosco;-4500\n46097;Venta;9000\n", TWO),
        (clp, "02/03/2026,Kiosco,4500,\n16/03/2026,Venta,,9000\n", "UNKNOWN_COLUMNS@1"),
        (clp.with("columns: { debit: 3, credit: 4 }"), "02/03/2026,Kiosco,4500,\n16/03/2026,Venta,,9000\n", TWO),
        (
            clp.with("columns: { date: Cuándo, description: Qué, debit: Sale, credit: Entra }"),
            "Informe\nCuando;Que;Entra;Sale\n02/03/2026;Kiosco;;4500\n16/03/2026;Venta;9000;\n",
            TWO,
        ),
        (clp.with("columns: { amount: Neto }"), "Fecha;Glosa;Monto\n02/03/2026;Kiosco;-4500\n", "UNKNOWN_COLUMNS@1"),
        (clp, "Fecha;Glosa;Monto;Importe\n02/03/2026;Kiosco;-4500;-4000\n", "UNKNOWN_COLUMNS@1"),
        (clp, "Fecha;Glosa;Cargo;Otro\n02/03/2026;Kiosco;4500;0\n16/03/2026;Venta;0;9000\n", "UNKNOWN_COLUMNS@1"),
        (clp, "Fecha;Glosa;Monto\n", ""),
    ]);
}

#[test]
fn signs_come_from_columns_flags_tags_or_balances() {
    let clp = account("CLP");
    expect(&[
        (clp, "Fecha;Glosa;Monto;Tipo\n02/03/2026;Kiosco;4500;C\n16/03/2026;Venta;9000;A\n", TWO),
        (clp, "Fecha;Glosa;Monto;Tipo\n02/03/2026;Kiosco;4500;D\n16/03/2026;Venta;9000;C\n", TWO),
        (clp, "Fecha;Glosa;Monto;Tipo\n02/03/2026;Kiosco;4500;C\n", "AMBIGUOUS_SIGN@2"),
        (clp, "Fecha;Glosa;Monto;Tipo\n02/03/2026;Kiosco;-4500;Crédito\n16/03/2026;Venta;9000;Débito\n", TWO),
        (
            clp.with("directions: { E: in, S: out }"),
            "Fecha;Glosa;Monto;T\n2/3/2026;Kiosco;4500;S\n16/3/2026;Venta;9000;E\n",
            TWO,
        ),
        (clp, "Fecha;Glosa;Monto\n02/03/2026;Kiosco;4500 DR\n16/03/2026;Venta;9000\n", TWO),
        (clp, "Fecha;Glosa;Monto\n02/03/2026;Kiosco;4500\n16/03/2026;Venta;9000 CR\n", TWO),
        (clp, "Fecha;Glosa;Monto;Saldo\n02/03/2026;Kiosco;4500;500\n16/03/2026;Venta;-9000;9500\n", TWO),
        (
            clp,
            "Saldo inicial;5000\nFecha;Glosa;Monto;Saldo\n2/3/2026;Kiosco;4500;500\n16/3/2026;Venta;9000;9500\n",
            TWO,
        ),
        (clp, "Fecha;Glosa;Monto;Saldo\n2/3/2026;A;1;900\n3/3/2026;B;100;800\n4/3/2026;C;50;850\n", "AMBIGUOUS_SIGN@2"),
        (clp, "Fecha;Glosa;Monto\n02/03/2026;Compra kiosco;4500\n16/03/2026;Venta;9000\n", "AMBIGUOUS_SIGN@2"),
        (clp, "Cargos\nFecha;Glosa;Monto\n2/3/2026;Kiosco;4500\nAbonos\n16/3/2026;Venta;9000\n", "AMBIGUOUS_SIGN@1"),
        (
            clp,
            "Fecha;Glosa;Cargo;Abono\n2/3/2026;A;10;\n3/3/2026;B;20;\n4/3/2026;Reversa;-10;\n;Total;20;0\n",
            "03-02 -10 A | 03-03 -20 B | 03-04 10 Reversa",
        ),
        (clp, "Fecha;Glosa;Cargo;Abono\n02/03/2026;Kiosco;4500;9000\n", "AMBIGUOUS_SIGN@2"),
    ]);
}

#[test]
fn a_cards_purchases_are_money_out_however_they_are_signed() {
    let (clp, both) = (card("CLP"), "03-02 -45 Kiosco | 03-16 90 Pago tarjeta");
    expect(&[
        (clp, "Fecha;Glosa;Monto\n02/03/2026;Kiosco;45\n16/03/2026;Pago tarjeta;-90\n", both),
        (clp, "Fecha;Glosa;Monto\n02/03/2026;Kiosco;-45\n16/03/2026;Pago tarjeta;90\n", both),
        (clp, "Fecha;Glosa;Compras;Pagos\n02/03/2026;Kiosco;45;\n16/03/2026;Pago tarjeta;;-90\n", both),
        (clp, "Fecha;Glosa;Monto\n16/03/2026;Pago tarjeta;-90\n", "03-16 90 Pago tarjeta"),
        (clp, "Fecha;Glosa;Monto\n16/03/2026;Pago luz;90\n", "03-16 -90 Pago luz"),
        (clp, "Fecha;Glosa;Monto\n02/03/2026;Kiosco;45\n16/03/2026;Pago tarjeta;90\n", "AMBIGUOUS_SIGN@3"),
        (
            clp.with("money_in: [Pago tarjeta]"),
            "Fecha;Glosa;Monto\n2/3/2026;Kiosco;45\n16/3/2026;Pago tarjeta;90\n",
            both,
        ),
        (clp, "Fecha;Glosa;Monto\n02/03/2026;Kiosco;45\n16/03/2026;Bazar;-90\n", "AMBIGUOUS_SIGN"),
        (clp, "Fecha;Glosa;Cuotas;Monto\n02/03/2026;Bazar;2 de 6;45\n", "03-02 -45 Bazar [2/6]"),
        (clp, "Fecha;Glosa;Cuotas;Monto\n02/03/2026;Bazar;2026-06-02;45\n", "UNREADABLE_INSTALMENT@2"),
    ]);
    let debt = clp.read("Fecha;Glosa;Monto;Saldo\n02/03/2026;Kiosco;45;145\n16/03/2026;Pago tarjeta;-90;55\n").unwrap();
    assert_eq!(balances(&debt), ["03-02 -100", "03-02 -145", "03-16 -55"]);
}

#[test]
fn only_movements_are_read_as_movements() {
    let clp = account("CLP");
    let under = |footer: &str| format!("Fecha;Glosa;Monto\n02/03/2026;Kiosco;-4500\n16/03/2026;Venta;9000\n{footer}\n");
    expect(&[
        (clp, &under("Total;;4500"), TWO),
        (clp, &under(";;4500"), TWO),
        (clp, &under("16/03/2026;Total;4500"), TWO),
        (clp, &under("17/03/2026;TOTAL;-100"), &format!("{TWO} | 03-17 -100 TOTAL")),
        (clp, &under("17/03/2026;Balance transfer;-100"), &format!("{TWO} | 03-17 -100 Balance transfer")),
        (clp, &under("17/03/2026;Saldo;700"), "AMBIGUOUS_ROW@4"),
        (clp, &under("17/03/2026;S A L D O;5000\nSaldo inicial: 500"), TWO),
        (clp, "Fecha;Glosa;Monto;Saldo\n2/3/2026;A;-10;90\n3/3/2026;Saldo;5;95\n", "03-02 -10 A | 03-03 5 Saldo"),
        (clp, &under("17/03/2026;Ajuste;0"), TWO),
        (clp, &under(";Gracias por su preferencia"), TWO),
        (clp, &under("\nCupo disponible;;500000"), TWO),
        (clp, &under("Resumen de comisiones\n02/03/2026;Kiosco;-4500"), TWO),
        (clp, &under("Total;;4000"), "BALANCE_MISMATCH@4"),
        (clp, &under("\n3O/03/2026;Bazar;-100"), "UNREADABLE_DATE@5"),
        (clp, &under("\n17/03/2026;Bazar;"), "UNREADABLE_AMOUNT@5"),
        (clp, &under(";Bazar;-100"), "UNREADABLE_DATE@4"),
        (clp, &under("\n;Bazar;-100"), "UNREADABLE_DATE@5"),
        (clp, &under("\nOtros\nDetalle;Fecha;Cargo\nBazar;17/03/2026;100"), "SEVERAL_TABLES@7"),
        (clp, &under("Movimientos pendientes\n17/03/2026;Bazar;-100"), &format!("{TWO} | 03-17 -100 Bazar [pending]")),
        (clp, &under("Pendiente;Bazar;-100"), &format!("{TWO} | -100 Bazar [pending]")),
        (clp, "Fecha;Glosa;Monto\n02/03/2026\n;Kiosco;-4500\n16/03/2026\n;Venta;9000\n", TWO),
        (clp, "Fecha;Glosa;Monto\n02/03/2026;Kiosco;-1\n-;Bazar;-2\n", "03-02 -1 Kiosco | 03-02 -2 Bazar"),
        (
            clp,
            "Fecha;Glosa;Monto\n2/3/2026;Pago;-1\n;luz\n3/3/2026;Pago;-2\n;gas\n",
            "03-02 -1 Pago luz | 03-03 -2 Pago gas",
        ),
        (
            clp,
            "Date,Description,Amount,State\n2026-03-02,A,-1,COMPLETED\n2026-03-03,B,-2,DECLINED\n2026-03-04,C,-3,PENDING\n",
            "03-02 -1 A | 03-04 -3 C [pending]",
        ),
    ]);
}

#[test]
fn the_date_order_and_year_are_decided_once_for_the_file() {
    let (usd, clp) = (account("USD"), account("CLP"));
    let remembering =
        Feed { remembered: Conventions { date_order: Some(DateOrder::MonthFirst), decimal_mark: None }, ..usd };
    expect(&[
        (usd, "Date,Amount\n03/02/2026,-1\n", "AMBIGUOUS_DATE_ORDER@2"),
        (usd, "Fecha,Monto\n03/02/2026,-1\n", "02-03 -1.00"),
        (usd, "Date,Amount\n03/02/2026,-1\n03/16/2026,-2\n", "03-02 -1.00 | 03-16 -2.00"),
        (usd, "Period,03/01/2026 to 03/31/2026\nDate,Amount\n03/02/2026,-1\n", "03-02 -1.00"),
        (remembering, "Date,Amount\n03/02/2026,-1\n", "03-02 -1.00"),
        (remembering, "Date,Amount\n13/02/2026,-1\n", "02-13 -1.00"),
        (clp, "Fecha,Monto\n13/02/2026,-1\n14/02/2026,-1\n02/15/2026,-1\n", "IMPOSSIBLE_DATE@4"),
        (clp, "Fecha,Monto\n26/03/01,-1\n26/03/02,-1\n", "AMBIGUOUS_DATE_ORDER@2"),
        (clp.with("date_order: year_first"), "Fecha,Monto\n26/03/01,-1\n", "03-01 -1"),
        (clp, "Fecha,Monto\n1969-12-31,-1\n", "IMPOSSIBLE_DATE@2"),
        (clp, "Fecha,Monto\n2028-01-01,-1\n", "IMPOSSIBLE_DATE@2"),
        (clp, "Desde;15/12/2025\nHasta;14/01/2026\nFecha;Monto\n31/12;-1\n02/01;-2\n", "2025-12-31 -1 | 01-02 -2"),
        (clp, "Cartola de marzo de 2025\nFecha;Monto\n31 mar;-1\n", "2025-03-31 -1"),
        (clp, "Movimientos al 05/01/2026\nFecha;Monto\n31/12;-1\n", "2025-12-31 -1"),
        (clp, "Período;01/01/2025 al 30/06/2026\nFecha;Monto\n15/03;-1\n", "MISSING_YEAR@3"),
        (clp, "Fecha;Monto\n15/03;-1\n", "MISSING_YEAR@2"),
        (clp.with("year: 2024"), "Fecha;Monto\n29/02;-1\n", "2024-02-29 -1"),
    ]);
}

#[test]
fn the_decimal_mark_is_decided_once_for_the_file() {
    let (usd, open) = (account("USD"), "Fecha;Monto\n13/03/2026;-1,230\n");
    let remembering =
        Feed { remembered: Conventions { date_order: None, decimal_mark: Some(DecimalMark::Dot) }, ..usd };
    expect(&[
        (usd, open, "AMBIGUOUS_DECIMAL_MARK@2"),
        (usd.with("decimal_mark: comma"), open, "03-13 -1.23"),
        (remembering, open, "03-13 -1230.00"),
        (usd, "Fecha;Monto\n13/03/2026;-1,230\n14/03/2026;-0.5\n", "03-13 -1230.00 | 03-14 -0.50"),
        (usd, "Fecha;Monto;Saldo\n13/03/2026;5;2000\n14/03/2026;-1,230;770\n", "03-13 5.00 | 03-14 -1230.00"),
        (
            account("CLP"),
            "Fecha;Monto\n13/03/2026;-45.000\n14/03/2026;-10.00\n15/03/2026;-20.00\n",
            "UNREADABLE_AMOUNT@2",
        ),
        (account("CLP"), "Fecha;Monto\n13/03/2026;-45.5\n", "UNREADABLE_AMOUNT@2"),
    ]);
    let proved = usd.read("Fecha;Monto\n13/03/2026;-1,5\n").unwrap().conventions;
    assert_eq!(proved, Conventions { date_order: Some(DateOrder::DayFirst), decimal_mark: Some(DecimalMark::Comma) });
    assert_eq!(usd.read("Fecha;Monto\n01/03/2026;-1\n").unwrap().conventions, Conventions::default());
}

#[test]
fn balances_prove_a_file_wherever_the_bank_puts_them() {
    for rows in [
        "2/3/2026;A;-10;90\n2/3/2026;B;-20;70\n3/3/2026;C;5;75",
        "3/3/2026;C;5;75\n2/3/2026;B;-20;70\n2/3/2026;A;-10;90",
        "2/3/2026;B;-20;70\n2/3/2026;A;-10;90\n3/3/2026;C;5;75",
        "2/3/2026;A;-10;\n2/3/2026;B;-20;70\n3/3/2026;C;5;75",
        "2/3/2026;A;-10;70\n2/3/2026;B;-20;70\n3/3/2026;C;5;75",
        "2/3/2026;A;-10;\n2/3/2026;B;-20;\n2/3/2026;Saldo del día;;70\n3/3/2026;C;5;\n3/3/2026;Saldo del día;;75",
        "1/3/2026;Saldo anterior;100;\n2/3/2026;A;-10;\n2/3/2026;B;-20;\n3/3/2026;C;5;\nSaldo final: $75",
    ] {
        let file = format!("Fecha;Glosa;Monto;Saldo\n{rows}\n");
        let statement = account("CLP").read(&file).unwrap();
        assert!(statement.proven, "{rows}");
        assert_eq!(balances(&statement), ["03-02 100", "03-02 70", "03-03 75"], "{rows}");

        let altered = file.replace("C;5", "C;6");
        assert_eq!(account("CLP").read(&altered).unwrap_err().code, "BALANCE_MISMATCH", "{rows}");
        let ignored = Feed { ignore_balances: true, ..account("CLP") }.read(&altered).unwrap();
        assert!(!ignored.proven && balances(&ignored).is_empty(), "{rows}");
    }
}

#[test]
fn balances_follow_the_posting_day() {
    let file = "Fecha;Fecha contable;Monto;Saldo\n28/2/2026;2/3/2026;-10;90\n2/3/2026;2/3/2026;-20;70\n1/3/2026;3/3/2026;5;75\n";
    assert_eq!(balances(&account("CLP").read(file).unwrap()), ["03-02 100", "03-02 70", "03-03 75"]);
    // Without posting days, a balance closes a day only where no row is out of order across it.
    let late = "Fecha;Monto;Saldo\n1/3/2026;-10;90\n3/3/2026;-20;70\n2/3/2026;5;75\n4/3/2026;5;80\n";
    assert_eq!(balances(&account("CLP").read(late).unwrap()), ["03-01 100", "03-01 90", "03-04 80"]);
}

#[test]
fn a_partial_read_keeps_the_bad_rows_and_proves_nothing() {
    let partial = Feed { partial: true, ..account("CLP") };
    let file = "Fecha;Glosa;Monto;Saldo\n2/3/2026;A;-10;90\n3/3/2026;B;-2O;70\n4/3/2026;C;5;75\n5/3/2026;D;5;80\n";
    expect(&[
        (account("CLP"), file, "UNREADABLE_AMOUNT@3"),
        (partial, file, "03-02 -10 A | unreadable@3 | 03-04 5 C | 03-05 5 D"),
        (partial, &file.replace(";80", ";81"), "BALANCE_MISMATCH@5"),
        (partial, "Fecha;Monto\n2/3/2026;1O\n", "UNREADABLE_AMOUNT@2"),
    ]);
    assert!(!partial.read(file).unwrap().proven);
}

#[test]
fn a_row_keeps_its_cells_and_gives_the_same_text_however_it_was_saved() {
    let file =
        "Fecha,Glosa,Contraparte,Referencia,Id,Monto,Nota\n2026-03-02, Cafe\u{301}  Sur ,Ejemplo SpA,00120,0,-10,\n";
    let statement = account("CLP").read(file).unwrap();
    let row = statement.row(0);
    let Reading::Movement(movement) = row.reading else { panic!("{:?}", row.reading) };
    assert_eq!(
        (movement.description, movement.counterparty, movement.reference, movement.source_id),
        ("Café Sur", Some("Ejemplo SpA"), Some("120"), None)
    );
    assert_eq!(
        row.cells().collect::<Vec<_>>(),
        ["2026-03-02", " Cafe\u{301}  Sur ", "Ejemplo SpA", "00120", "0", "-10", ""]
    );
    assert_eq!((row.line, statement.header.len()), (2, 7));

    for written in ["3526000", "3.526.000", "3 526 000", "3526000.0", "3.526000E+06"] {
        let statement = account("CLP").read(format!("Fecha;Monto;Docto.\n2026-03-02;-1;{written}\n")).unwrap();
        assert!(
            matches!(statement.row(0).reading, Reading::Movement(found) if found.reference == Some("3526000")),
            "{written}"
        );
    }
}
