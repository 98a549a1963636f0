//! Every column that varies and every row with a figure is accounted for, and each advised way out works.

use super::{Feed, account, balances, card, expect};

const TWO: &str = "03-02 -4500 Kiosco | 03-16 9000 Venta";
const THREE: &str = "03-02 -4500 Kiosco | 03-16 9000 Venta | 03-17 -700 Pan";

#[test]
fn a_column_that_may_be_a_flag_is_never_passed_over_beside_unsigned_amounts() {
    let clp = account("CLP");
    let flagged = |name: &str, out: &str, r#in: &str| {
        format!(
            "Fecha;Glosa;{name};Monto\n2/3/2026;Kiosco;{out};4500\n16/3/2026;Venta;{in};9000\n17/3/2026;Pan;{out};700\n"
        )
    };
    expect(&[
        (clp, &flagged("Clase", "Nota de Débito", "Nota de Crédito"), THREE),
        (clp, &flagged("Flujo", "Sale", "Entra"), "AMBIGUOUS_SIGN"),
        (clp.with("directions: { sale: out, ENTRA: in }"), &flagged("Flujo", "Sale", "Entra"), THREE),
        (clp, &flagged("Signo", "1", "2"), "AMBIGUOUS_SIGN"),
        (clp.with("directions: { '1': out, '2': in }"), &flagged("Signo", "1", "2"), THREE),
        (clp, &flagged("", "X", ""), "AMBIGUOUS_SIGN"),
        (clp.with("directions: { X: out, '': in }"), &flagged("", "X", ""), THREE),
        (clp.with("sign: money_out_negative"), &flagged("Flujo", "Sale", "Entra"), &THREE.replace(" -", " ")),
        (clp, &flagged("Sucursal", "Talca", "Curicó"), &THREE.replace(" -", " ")),
        (card("CLP"), &flagged("Tipo", "Consumo", "Descuento"), "AMBIGUOUS_SIGN"),
        (card("CLP"), &flagged("Ciudad", "Talca", "Curicó"), &THREE.replace("9000", "-9000")),
        (
            clp,
            "Fecha;Glosa;Flujo;Monto;Saldo\n2/3/2026;Kiosco;S;4500;500\n16/3/2026;Venta;E;9000;9500\n17/3/2026;Pan;S;700;8800\n",
            THREE,
        ),
    ]);
}

#[test]
fn a_cards_sign_needs_a_payments_words_or_a_clear_majority() {
    let rows =
        |rows: &[&str]| rows.iter().fold("Fecha;Glosa;Monto\n".to_owned(), |all, row| format!("{all}2/3/2026;{row}\n"));
    expect(&[
        (card("CLP"), &rows(&["Bazar;50", "Zeta;-20", "Omega;-30"]), "AMBIGUOUS_SIGN"),
        (
            card("CLP").with("money_in: [Gracias]"),
            &rows(&["Bazar;50", "Gracias;20", "Nota de crédito;30"]),
            "AMBIGUOUS_SIGN@4",
        ),
        (
            card("CLP").with("money_in: [Gracias]"),
            &rows(&["Bazar;50;Purchase", "Gracias;20;Payment", "Zeta;30;Refund"]),
            "AMBIGUOUS_SIGN@4",
        ),
        (
            card("CLP"),
            &rows(&["Bazar;50", "Autopay 1;-20", "Autopay 1;-30"]),
            "03-02 -50 Bazar | 03-02 20 Autopay 1 | 03-02 30 Autopay 1",
        ),
        (
            card("CLP"),
            &rows(&["A;1", "B;2", "C;4", "D;8", "E;-9"]),
            "03-02 -1 A | 03-02 -2 B | 03-02 -4 C | 03-02 -8 D | 03-02 9 E",
        ),
    ]);
}

#[test]
fn a_second_column_of_amounts_is_read_ruled_out_or_asked_about() {
    let clp = account("CLP");
    let with = |header: &str, [first, second]: [&str; 2]| {
        format!("{header}2/3/2026;Kiosco;{first}\n16/3/2026;Venta;{second}\n")
    };
    let fees = with("Fecha;Glosa;Monto;Comisión\n", ["-4400;100", "9000;0"]);
    let late = format!("{}20/3/2026;Venta;0;9000\n", "2/3/2026;Kiosco;-1;0\n".repeat(400));
    expect(&[
        (clp, &with("Fecha;Glosa;Monto;Tarifa;Neto;Monto cashback\n", ["-4500;0;-4500;5", "9300;-300;9000;0"]), TWO),
        (clp, &with("Fecha;Glosa;Monto cashback;Neto\n", ["5;-4500", "7;9000"]), "UNKNOWN_COLUMNS@1"),
        (clp, &with("Fecha;Glosa;Monto neto;IVA;Total\n", ["-3782;-718;-4500", "7563;1437;9000"]), TWO),
        (clp, &with("Fecha;Glosa;Monto;Monto ajuste\n", ["-4500;", "9000;"]), TWO),
        (clp, &with("Fecha;Glosa;Importe divisa;Importe\n", ["-5;-4500", "10;9000"]), TWO),
        (clp, &with("Fecha;Glosa;Monto;Importe;Saldo\n", ["-5;-4500;500", "10;9000;9500"]), TWO),
        (clp, &with("Fecha;Glosa;Monto;Otro\n", ["-4500;0", "0;9000"]), "UNKNOWN_COLUMNS@1"),
        (clp.with("columns: { debit: 3, credit: 4 }"), &with("Fecha;Glosa;Monto;Otro\n", ["-4500;0", "0;9000"]), TWO),
        (
            clp,
            &with("Fecha;Glosa;Cheques;Otros cargos;Abonos\n", ["4500;;", ";700;"]),
            "03-02 -4500 Kiosco | 03-16 -700 Venta",
        ),
        (clp, &with("Fecha;Glosa;Cheques;Otros cargos;Abonos\n", ["4500;1;", ";700;"]), "UNKNOWN_COLUMNS@1"),
        (clp, &with("", ["-4500;0", "0;9000"]), TWO),
        (clp, &with("", ["4500;;500", ";9000;9500"]), TWO),
        (clp, &with("", [";4500;500", "9000;;9500"]), TWO),
        (clp, &late, &format!("{}03-20 9000 Venta", "03-02 -1 Kiosco | ".repeat(400))),
        (clp, &fees, "UNKNOWN_COLUMNS@1"),
        (clp.with("columns: { fee: 4 }"), &fees, TWO),
        (clp.with("columns: { fee: 0 }"), &fees, &TWO.replace("4500", "4400")),
        (clp, &with("Fecha;Glosa;Monto;Comisión\n", ["0;4500", "9000;0"]), TWO),
        (clp, &with("Fecha;Glosa;Monto;Comisión;Saldo\n", ["-4500;0;500", "9100;-100;9500"]), TWO),
        (clp, &with("Fecha;Glosa;Monto;Comisión;Saldo\n", ["-4500;0;500", "9000;100;9500"]), TWO),
        (clp, &with("Fecha;Glosa;Monto;Peaje;Saldo\n", ["-4500;0;500", "9100;100;9500"]), TWO),
        // Only the first row has a fee, and no balance stands before it.
        (clp, &with("Fecha;Glosa;Monto;Comisión;Saldo\n", ["-4400;100;500", "9000;0;9500"]), "UNKNOWN_COLUMNS@1"),
    ]);
}

#[test]
fn a_balance_is_known_by_its_behaviour_and_may_be_kept_in_other_ways() {
    let clp = account("CLP");
    for (header, rows) in [
        ("Queda", "2/3/2026;Kiosco;-4500;500\n16/3/2026;Venta;9000;9500\n17/3/2026;Pan;-700;8800"),
        ("Saldo", "2/3/2026;Kiosco;-4500;5000\n16/3/2026;Venta;9000;500\n17/3/2026;Pan;-700;9500"),
        ("Saldo", "2/3/2026;Kiosco;-4500;500\n17/3/2026;Pan;-700;8800\n16/3/2026;Venta;9000;9500"),
        (
            "Saldo",
            "2/3/2026;Kiosco;-4500;\n2/3/2026;Cierre;;500\n16/3/2026;Venta;9000;\n17/3/2026;Pan;-700;\n17/3/2026;Cierre;;8800",
        ),
        (
            "Saldo inicial;Saldo final",
            "2/3/2026;Kiosco;-4500;5000;8800\n16/3/2026;Venta;9000;5000;8800\n17/3/2026;Pan;-700;5000;8800",
        ),
    ] {
        let file = format!("Fecha;Glosa;Monto;{header}\n{rows}\n");
        expect(&[(clp, &file, THREE)]);
        let stated = balances(&clp.read(&file).unwrap());
        assert_eq!([&stated[0], &stated[stated.len() - 1]], ["03-02 5000", "03-17 8800"], "{file}");
        let altered = clp.read(file.replace("Venta;9000", "Venta;9001"));
        assert_eq!(altered.map(drop).map_err(|refusal| refusal.code), Err("BALANCE_MISMATCH"), "{file}");
    }
    expect(&[
        // Sorted by description, with a balance that comes twice in a day.
        (
            clp,
            "Fecha;Glosa;Monto;Saldo\n3/3/2026;A;-7;93\n2/3/2026;B;-5;100\n3/3/2026;C;20;100\n3/3/2026;D;-20;80\n",
            "03-02 -5 B | 03-03 -20 D | 03-03 20 C | 03-03 -7 A",
        ),
        (clp, "Fecha;Glosa;Monto;Saldo actual\n2/3/2026;Kiosco;-4500;70\n16/3/2026;Venta;9000;70\n", TWO),
        (
            clp,
            "Fecha;Glosa;Estado;Monto;Saldo\n2/3/2026;A;Listo;-8;2\n3/3/2026;B;Pendiente;8;10\n4/3/2026;C;Listo;-3;7\n",
            "03-02 -8 A | 03-03 8 B [pending] | 03-04 -3 C",
        ),
    ]);
}

#[test]
fn a_row_that_restates_the_others_is_no_movement_under_any_label() {
    let clp = account("CLP");
    let under = |rows: &str| format!("Fecha;Glosa;Monto\n2/3/2026;Kiosco;-4510\n16/3/2026;Venta;9000\n{rows}\n");
    let two = TWO.replace("4500", "4510");
    let daily = |first: &str, last: &str| {
        format!(
            "Fecha;Glosa;Monto\n1/3/2026;{first};5000\n2/3/2026;Kiosco;-4510\n2/3/2026;Cierre;490\n16/3/2026;Venta;9000\n16/3/2026;Cierre;9490\n17/3/2026;Pan;-700\n17/3/2026;Cierre;{last}\n"
        )
    };
    expect(&[
        (clp, &under("31/3/2026;Variación;4490"), "AMBIGUOUS_ROW@4"),
        (clp.with("rows: { variacion: skip }"), &under("31/3/2026;Variación;4490"), &two),
        (
            clp.with("rows: { variacion: movement }"),
            &under("31/3/2026;Variación;4490"),
            &format!("{two} | 03-31 4490 Variación"),
        ),
        (clp, &under("31/3/2026;Variación;4490\nSaldo inicial: 10\nSaldo final: 4500"), &two),
        (clp, &under("31/3/2026;Bono;4490\nSaldo inicial: 10\nSaldo final: 8990"), &format!("{two} | 03-31 4490 Bono")),
        (clp, &under("17/3/2026;Barrido;-4490"), &format!("{two} | 03-17 -4490 Barrido")),
        (clp, &under("17/3/2026;New Balance;-700"), "AMBIGUOUS_ROW@4"),
        (
            clp.with("rows: { New Balance: movement }"),
            &under("17/3/2026;New Balance;-700"),
            &format!("{two} | 03-17 -700 New Balance"),
        ),
        (
            clp,
            "Fecha;Glosa;Monto\n2/3/2026;A;-100\n3/3/2026;B;-200\n4/3/2026;C;-300\n",
            "03-02 -100 A | 03-03 -200 B | 03-04 -300 C",
        ),
        (clp, &daily("Saldo anterior", "8790"), &format!("{two} | 03-17 -700 Pan")),
        (clp, &daily("Saldo anterior", "8000"), "BALANCE_MISMATCH@8"),
        (clp, &daily("Viene de febrero", "8790"), "AMBIGUOUS_ROW@2"),
        (clp.with("rows: { Viene de: skip }"), &daily("Viene de febrero", "8790"), &format!("{two} | 03-17 -700 Pan")),
        (clp, "Fecha;Glosa;Monto\n02/28/2026;Saldo anterior;5000\n03/02/2026;Kiosco;-4500\n", "03-02 -4500 Kiosco"),
    ]);
}

#[test]
fn currencies_accounts_and_registers_are_told_for_what_they_are() {
    let clp = account("CLP");
    let with = |name: &str, [a, b, c]: [&str; 3]| {
        format!(
            "Fecha;Glosa;{name};Monto\n2/3/2026;Kiosco;{a};-4500\n16/3/2026;Venta;{b};9000\n17/3/2026;Pan;{c};-700\n"
        )
    };
    let parties = with("Cuenta", ["11110", "22220", "11110"]);
    expect(&[
        (clp, &with("Moneda", ["CLP", "Pesos", "ETH"]), "OTHER_CURRENCY@4"),
        (clp, &with("Activo", ["CLP", "USD", "CLP"]), "OTHER_CURRENCY@3"),
        (clp.with("columns: { currency: 0 }"), &with("Activo", ["CLP", "USD", "CLP"]), THREE),
        (clp, &with("Moneda original", ["CLP", "USD", "CLP"]), THREE),
        (clp, &with("Cuenta", ["11110", "22220", "33330"]), THREE),
        (clp, &parties, "SEVERAL_ACCOUNTS"),
        (Feed { known_account_number: Some("11110"), ..clp }, &parties, "SEVERAL_ACCOUNTS"),
        (clp.with("columns: { account: 0 }"), &parties, THREE),
        (
            clp,
            "Cuenta;Fecha;Glosa;Monto;Saldo\n11110;2/3/2026;Kiosco;-4500;500\n22220;16/3/2026;Venta;9000;9500\n",
            TWO,
        ),
        (
            clp,
            "Nro;Tipo Doc;Folio;Fecha Docto;Monto Exento;Monto Neto;Monto Total\n1;33;7;02/03/2026;0;100;119\n",
            "SII_REGISTER",
        ),
    ]);
}

#[test]
fn a_time_with_an_offset_is_dated_in_the_organizations_zone() {
    let clp = account("CLP");
    expect(&[
        (clp, "Fecha;Glosa;Monto\n2026-03-03T01:10:00Z;Kiosco;-4500\n2026-03-16T00:00:00Z;Venta;9000\n", TWO),
        (clp, "20260303011000[0:GMT],Kiosco,-4500\n20260316235959,Venta,9000\n", TWO),
    ]);
}

#[test]
fn one_cut_letter_garbles_only_itself_and_a_feed_can_state_its_encoding() {
    let cut = [b"Fecha;Glosa;Monto\n2/3/2026;", "Ñandú".as_bytes(), b";-1\n3/3/2026;Caf\xc3;-2\n"].concat();
    assert_eq!(account("CLP").outcome(cut), "03-02 -1 Ñandú | 03-03 -2 Caf\u{fffd}");
    let czech = encoding_rs::WINDOWS_1250.encode("Fecha;Glosa;Monto\n2/3/2026;Čaj;-1\n").0;
    assert_eq!(account("CLP").with("encoding: windows-1250").outcome(czech), "03-02 -1 Čaj");
}

#[test]
fn a_status_is_known_declared_proven_by_balances_or_asked_about() {
    let clp = account("CLP");
    let file = |status: &str| {
        format!(
            "Fecha;Glosa;Monto;Estado\n2/3/2026;Kiosco;-4500;Realizada\n16/3/2026;Venta;9000;\n17/3/2026;Pan;-700;{status}\n"
        )
    };
    expect(&[
        (clp, &file("Pagado"), THREE),
        (clp, &file("No realizada"), TWO),
        (clp, &file("Rechazada por saldo"), TWO),
        (clp, &file("Cancelado"), "AMBIGUOUS_ROW"),
        (clp.with("statuses: { cancelado: posted }"), &file("Cancelado"), THREE),
        (clp.with("statuses: { cancelado: skip }"), &file("Cancelado"), TWO),
        (clp.with("columns: { status: 0 }"), &file("Cancelado"), THREE),
        (clp, "Fecha;Glosa;Monto;Estado\n2/3/2026;Kiosco;-4500;SP\n16/3/2026;Venta;9000;RJ\n", TWO),
        (clp, "Fecha;Glosa;Monto;Estado;Saldo\n2/3/2026;Kiosco;-4500;Uno;1\n16/3/2026;Venta;9000;Otro;9001\n", TWO),
    ]);
}

#[test]
fn a_flag_counts_under_any_name_and_despite_a_blank_a_third_value_or_a_reversal() {
    let clp = account("CLP");
    let declared = clp.with("directions: { Sale: out, Entra: in, Interno: skip, '': skip }");
    let file = |name: &str, last: &str| {
        format!(
            "Fecha;Glosa;{name};Monto\n2/3/2026;Kiosco;Sale;4500\n16/3/2026;Venta;Entra;9000\n17/3/2026;Pan;Sale;700\n\
             18/3/2026;Té;Sale;30\n19/3/2026;{last}\n"
        )
    };
    let four = format!("{THREE} | 03-18 -30 Té");
    for (name, last, rest) in [
        ("Flujo", "Ahorro;Interno;8", ""),
        ("Flujo", "Ajuste;;8", ""),
        ("Flujo", "Reversa;Sale;-30", " | 03-19 30 Reversa"),
        ("Estado", "Sal;Sale;8", " | 03-19 -8 Sal"),
        ("Referencia", "Sal;Sale;8", " | 03-19 -8 Sal"),
    ] {
        expect(&[(clp, &file(name, last), "AMBIGUOUS_SIGN"), (declared, &file(name, last), &format!("{four}{rest}"))]);
    }
    let sent = "Fecha;Destinatario;Monto\n2/3/2026;Kiosco;4500\n";
    expect(&[(clp, sent, "AMBIGUOUS_SIGN@2"), (clp.with("sign: money_out_positive"), sent, "03-02 -4500 Kiosco")]);
}

#[test]
fn a_title_names_the_currency_of_the_rows_under_it() {
    let clp = account("CLP");
    let table = "Fecha;Glosa;Monto\n2/3/2026;Kiosco;-4500\n16/3/2026;Venta;9000\n";
    expect(&[
        (clp, &format!("Cuenta Corriente en Dólares\n\n{table}"), "OTHER_CURRENCY@1"),
        (account("USD"), &format!("Cartola en pesos\n\n{table}"), "OTHER_CURRENCY@1"),
        (clp, &format!("{table}\nMovimientos internacionales (USD)\n{table}"), "OTHER_CURRENCY@5"),
        (clp, &format!("{table}\nMovimientos internacionales (USD)\n"), TWO),
        (clp, &format!("Cuenta en pesos\nTitular: Dolar SpA\n{table}"), TWO),
        (clp, "Fecha;Glosa;Monto origen;Monto USD\n2/3/2026;Hotel;-4500;-5\n", "UNKNOWN_COLUMNS@1"),
    ]);
}

#[test]
fn a_figure_beside_or_under_the_amounts_is_not_taken_for_what_it_only_resembles() {
    let clp = account("CLP");
    let table = "Fecha;Glosa;Monto\n2/3/2026;Kiosco;-4500\n16/3/2026;Venta;9000\n";
    expect(&[
        (clp, "Fecha;Glosa;Monto;Devuelto\n2/3/2026;Kiosco;-4500;0\n16/3/2026;Venta;9000;9000\n", TWO),
        (clp, "Fecha;Glosa;Monto;Charges\n2/3/2026;Kiosco;-4400;100\n16/3/2026;Venta;9000;\n", "UNKNOWN_COLUMNS@1"),
        (
            clp,
            "Fecha;Glosa;Monto;Comisión;Saldo\n2/3/2026;Kiosco;-4400;100;1\n16/3/2026;Venta;9300;300;9001\nTotal;;4900;400;\n",
            TWO,
        ),
        (clp, &format!("{table}31/3/2026;Total;4400\n"), "AMBIGUOUS_ROW@4"),
        (clp, &format!("{table}31/3/2026;Solde au 31/03/2026;5500\n"), TWO),
        (clp, &format!("{table}31/3/2026;Endsaldo;5500\n"), TWO),
    ]);
}

#[test]
fn one_year_is_not_given_to_both_sides_of_new_year_and_a_heading_may_give_the_zone() {
    let clp = account("CLP");
    let table = "Fecha;Glosa;Monto\n30/12;Kiosco;-4500\n02/01;Venta;9000\n";
    expect(&[
        (clp.with("year: 2025"), table, "MISSING_YEAR"),
        (clp, &format!("Period: 01/12/2025 - 31/01/2026\n{table}"), "2025-12-30 -4500 Kiosco | 01-02 9000 Venta"),
        (clp, "Date (UTC),Description,Amount\n2026-03-03 01:30:00,Kiosco,-4500\n2026-03-16 12:00:00,Venta,9000\n", TWO),
    ]);
}
