//! Tables in web pages.

use super::{account, expect};

#[test]
fn a_page_is_read_as_a_browser_shows_it() {
    let clp = account("CLP");
    let table = |rows: &str| format!("<html><table><tr><th>Fecha<th>Sucursal<th>Glosa<th>Cargo<th>Abono{rows}</table>");
    expect(&[
        (
            clp,
            &table("<tr><td rowspan=2>2/3/2026<td ROWSPAN='2'>Talca<td>Pan<td>700<td><tr><td>Venta<td><td>9.000"),
            "03-02 -700 Pan | 03-02 9000 Venta",
        ),
        (
            clp,
            &table(
                "<tr><td rowspan=2>2/3/2026<td rowspan=2><td>Pago<td rowspan=2>700<td rowspan=2><tr><td>luz<tr><td>3/3/2026<td><td>Pan<td>5<td>",
            ),
            "03-02 -700 Pago luz | 03-03 -5 Pan",
        ),
        (
            clp,
            &table(
                "<script>if (a<b) w('<tr><td>1/1/2026')</script><!-- <tr><td>x --><tr><td>2/3/2026<td><td>Caf&eacute &amp; t&#233; &ndash; a < b<br>c<td>&dollar;&nbsp;700<td>",
            ),
            "03-02 -700 Café & té – a < b c",
        ),
        (
            clp,
            &format!(
                "<table><tr><td rowspan=9>Menú<td>{}</table>",
                table("<tr><td>2/3/2026<td colspan=1>Talca<td>Pan<td>700<td>")
            ),
            "03-02 -700 Pan",
        ),
        (clp, &"<table>".repeat(100), "CORRUPT_FILE"),
    ]);
}
