//! Writes a list of movements as a bank might: in a layout drawn from a seed.

use std::io::{Cursor, Write};

use chrono::{Datelike, Days, NaiveDate};
use fastrand::Rng;
use habilitalo::money::Currency;
use rust_decimal::Decimal;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub date: NaiveDate,
    pub amount: Decimal,
    pub description: String,
}

/// Movements from December 2025 on, oldest first, with some equal rows. There are two or so a day.
pub fn ledger(seed: u64, count: usize, currency: Currency) -> Vec<Line> {
    const OUT: [&str; 5] =
        ["COMPRA CAFÉ ÑANDÚ", "Peaje; ruta 5", "Librería \"Ejemplo\"", "TOTAL ENERGIES", "Luz, agua & gas"];
    const IN: [&str; 3] = ["Depósito", "Venta factura 1.234", "Devolución compra"];
    let mut rng = Rng::with_seed(seed);
    let mut date = NaiveDate::from_ymd_opt(2025, 12, rng.u32(1..=31)).unwrap();
    let mut lines: Vec<Line> = Vec::new();
    while lines.len() < count {
        date = date + Days::new(rng.u64(0..2));
        let digits = rng.u32(2..9);
        let amount = Decimal::new(rng.i64(1..10_i64.pow(digits)), currency.decimals());
        lines.push(match (lines.last(), rng.u8(0..10)) {
            (Some(last), 0) => last.clone(),
            (_, 1..4) => Line { date, amount, description: pick(&mut rng, &IN).into() },
            _ => Line { date, amount: -amount, description: pick(&mut rng, &OUT).into() },
        });
    }
    lines
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Container {
    Text { delimiter: u8, line_end: &'static str, encoding: Encoding },
    Xlsx { native_numbers: bool },
    Html,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoding {
    Utf8,
    Utf8WithMark,
    Utf16,
    Windows1252,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Field {
    Date,
    Description,
    Signed,
    Unsigned,
    Flag,
    Debit,
    Credit,
    Balance,
    Branch,
    Gap,
}

/// A way to write an account's statement that needs no settings to be read.
#[derive(Clone, Debug)]
pub struct Layout {
    /// Whether each row has its running balance.
    pub has_balance: bool,
    container: Container,
    columns: Vec<(Field, &'static str)>,
    date_format: &'static str,
    /// Thousands separator and decimal mark.
    marks: (&'static str, &'static str),
    /// Around a negative amount.
    minus: (&'static str, &'static str),
    flags: (&'static str, &'static str),
    unused_side: &'static str,
    is_newest_first: bool,
    has_summary: bool,
    has_total_row: bool,
    rows_per_page: usize,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl Layout {
    pub fn random(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let mut fields = vec![Field::Date, Field::Description];
        fields.extend(pick(
            rng,
            &[&[Field::Signed][..], &[Field::Unsigned, Field::Flag], &[Field::Debit, Field::Credit]],
        ));
        fields.extend([Field::Balance, Field::Branch, Field::Gap].into_iter().filter(|_| rng.bool()));
        rng.shuffle(&mut fields);
        let name = |rng: &mut Rng, field| match field {
            Field::Date => pick(rng, &["Fecha", "FECHA OPERACIÓN", "Data", "Fecha mov."]),
            Field::Description => pick(rng, &["Descripción", "GLOSA", "Histórico", "Details", "Concepto"]),
            Field::Signed | Field::Unsigned => pick(rng, &["Monto", "IMPORTE ($)", "Valor", "Amount"]),
            Field::Flag => pick(rng, &["Cargo/Abono", "Tipo", "Naturaleza"]),
            Field::Debit => pick(rng, &["Cargos", "Débito", "Money out", "Giros o cargos"]),
            Field::Credit => pick(rng, &["Abonos", "Crédito", "Money in", "Depósitos"]),
            Field::Balance => pick(rng, &["Saldo", "Running balance", "SALDO ($)"]),
            Field::Branch => pick(rng, &["Sucursal", "Canal"]),
            Field::Gap => "",
        };
        let text = Container::Text {
            delimiter: pick(rng, b",;\t|"),
            line_end: pick(rng, &["\n", "\r\n", "\r"]),
            encoding: pick(rng, &[Encoding::Utf8, Encoding::Utf8WithMark, Encoding::Utf16, Encoding::Windows1252]),
        };
        let xlsx = Container::Xlsx { native_numbers: rng.bool() };
        Self {
            has_balance: fields.contains(&Field::Balance),
            container: pick(rng, &[text, text, text, xlsx, xlsx, Container::Html]),
            columns: fields.into_iter().map(|field| (field, name(rng, field))).collect(),
            date_format: pick(rng, &["%Y-%m-%d", "%d/%m/%Y", "%-d.%-m.%Y", "%d-%b-%y", "%Y%m%d", "%d%m%Y", "%d/%m"]),
            marks: pick(rng, &[(".", ","), (",", "."), ("", ","), ("", "."), ("\u{a0}", ",")]),
            minus: pick(rng, &[("-", ""), ("", "-"), ("(", ")"), ("-$", "")]),
            flags: pick(rng, &[("Cargo", "Abono"), ("Débito", "Crédito"), ("DR", "CR")]),
            unused_side: pick(rng, &["", "0", "-", "$0"]),
            is_newest_first: rng.bool(),
            has_summary: rng.bool(),
            has_total_row: rng.bool(),
            rows_per_page: pick(rng, &[7, usize::MAX]),
        }
    }

    /// The file for these movements, which are oldest first and span less than a year. `opening` precedes them.
    pub fn write(&self, lines: &[Line], opening: Decimal) -> Vec<u8> {
        let text = |cells: &[&str]| cells.iter().map(|cell| Cell::Text((*cell).into())).collect::<Vec<_>>();
        let mut balance = opening;
        let mut movements: Vec<_> = lines
            .iter()
            .map(|line| {
                balance += line.amount;
                self.row(line, balance)
            })
            .collect();
        if self.is_newest_first {
            movements.reverse();
        }
        let mut rows = Vec::new();
        if let (Some(first), Some(last), true) =
            (lines.first(), lines.last(), self.has_summary || self.date_format == "%d/%m")
        {
            let start = first.date.with_day(1).unwrap().format("%d/%m/%Y");
            rows.push(text(&["Cartola de Empresa Ejemplo SpA"]));
            rows.push(text(&["Período", &format!("{start} al {}", last.date.format("%d/%m/%Y"))]));
        }
        if self.has_summary {
            rows.extend([
                text(&["Saldo inicial", "Saldo final"]),
                vec![self.amount(opening), self.amount(balance)],
                vec![],
            ]);
        }
        let header = text(&self.columns.iter().map(|(_, name)| *name).collect::<Vec<_>>());
        rows.push(header.clone());
        for (index, movement) in movements.into_iter().enumerate() {
            if index > 0 && index % self.rows_per_page == 0 {
                rows.extend([text(&["Página siguiente"]), vec![], header.clone()]);
            }
            rows.push(movement);
        }
        if self.has_total_row {
            rows.extend([self.total_row(lines), vec![], text(&["Fin del informe"])]);
        }
        match self.container {
            Container::Text { delimiter, line_end, encoding } => delimited(&rows, delimiter, line_end, encoding),
            Container::Xlsx { .. } => xlsx(&[&rows]),
            Container::Html => html(&rows),
        }
    }

    fn row(&self, line: &Line, balance: Decimal) -> Vec<Cell> {
        let is_out = line.amount.is_sign_negative();
        let cell = |(field, _): &(Field, &str)| match field {
            Field::Date => Cell::Text(line.date.format(self.date_format).to_string()),
            Field::Description => Cell::Text(line.description.clone()),
            Field::Signed => self.amount(line.amount),
            Field::Debit | Field::Credit if is_out != (*field == Field::Debit) => Cell::Text(self.unused_side.into()),
            Field::Unsigned | Field::Debit | Field::Credit => self.amount(line.amount.abs()),
            Field::Flag => Cell::Text(if is_out { self.flags.0 } else { self.flags.1 }.into()),
            Field::Balance => self.amount(balance),
            Field::Branch => Cell::Text("INTERNET".into()),
            Field::Gap => Cell::Text(String::new()),
        };
        self.columns.iter().map(cell).collect()
    }

    fn total_row(&self, lines: &[Line]) -> Vec<Cell> {
        let sum = |keep: fn(&Decimal) -> bool| lines.iter().map(|line| line.amount).filter(keep).sum::<Decimal>();
        let cell = |(field, _): &(Field, &str)| match field {
            Field::Description => Cell::Text("Total".into()),
            Field::Signed | Field::Unsigned => self.amount(sum(|_| true)),
            Field::Debit => self.amount(sum(Decimal::is_sign_negative).abs()),
            Field::Credit => self.amount(sum(Decimal::is_sign_positive)),
            _ => Cell::Text(String::new()),
        };
        self.columns.iter().map(cell).collect()
    }

    fn amount(&self, amount: Decimal) -> Cell {
        if self.container == (Container::Xlsx { native_numbers: true }) {
            return Cell::Number(amount);
        }
        let plain = amount.abs().to_string();
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(|group| str::from_utf8(group).unwrap()).collect();
        let mark = if fraction.is_empty() { "" } else { self.marks.1 };
        let (before, after) = if amount < Decimal::ZERO { self.minus } else { ("", "") };
        Cell::Text(format!("{before}{}{mark}{fraction}{after}", groups.join(self.marks.0)))
    }
}

#[derive(Clone, Debug)]
pub enum Cell {
    Text(String),
    Number(Decimal),
}

impl Cell {
    fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
        }
    }

    fn escaped(&self) -> String {
        self.text().replace('&', "&amp;").replace('<', "&lt;")
    }
}

fn delimited(rows: &[Vec<Cell>], delimiter: u8, line_end: &str, encoding: Encoding) -> Vec<u8> {
    let delimiter = char::from(delimiter);
    let quoted = |cell: &Cell| match cell.text() {
        text if text.contains([delimiter, '"']) => format!("\"{}\"", text.replace('"', "\"\"")),
        text => text,
    };
    let line = |row: &Vec<Cell>| row.iter().map(quoted).collect::<Vec<_>>().join(&delimiter.to_string()) + line_end;
    let text: String = rows.iter().map(line).collect();
    match encoding {
        Encoding::Utf8 => text.into(),
        Encoding::Utf8WithMark => format!("\u{feff}{text}").into(),
        Encoding::Utf16 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        Encoding::Windows1252 => encoding_rs::WINDOWS_1252.encode(&text).0.into(),
    }
}

fn html(rows: &[Vec<Cell>]) -> Vec<u8> {
    let cells = |row: &Vec<Cell>| row.iter().map(|cell| format!("<td><b>{}</b></td>", cell.escaped())).collect();
    let rows: Vec<String> = rows.iter().map(cells).collect();
    format!("<html><body><table><tr>{}</table></body></html>", rows.join("</tr>\n<tr>")).into()
}

/// A workbook with these sheets, named `Hoja1` and so on.
pub fn xlsx(sheets: &[&[Vec<Cell>]]) -> Vec<u8> {
    let cell = |cell: &Cell| match cell {
        Cell::Text(_) => format!("<c t=\"inlineStr\"><is><t>{}</t></is></c>", cell.escaped()),
        Cell::Number(number) => format!("<c><v>{number}</v></c>"),
    };
    let row = |cells: &Vec<Cell>| format!("<row>{}</row>", cells.iter().map(cell).collect::<String>());
    let sheet = |rows: &&[Vec<Cell>]| format!("<sheetData>{}</sheetData>", rows.iter().map(row).collect::<String>());
    xlsx_of(&sheets.iter().map(sheet).collect::<Vec<_>>())
}

/// A workbook whose sheets have this XML inside.
pub fn xlsx_of(sheets: &[String]) -> Vec<u8> {
    const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let relation = |id: usize, kind: &str, target: &str| {
        format!("<Relationship Id=\"r{id}\" Type=\"{RELATIONS}/{kind}\" Target=\"{target}\"/>")
    };
    let each = |write: &dyn Fn(usize) -> String| (1..=sheets.len()).map(write).collect::<String>();
    let names = each(&|n| format!("<sheet name=\"Hoja{n}\" sheetId=\"{n}\" r:id=\"r{n}\"/>"));
    let targets = each(&|n| relation(n, "worksheet", &format!("worksheets/sheet{n}.xml")));
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, content: String| {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    };
    add("[Content_Types].xml", "<Types/>".into());
    add("_rels/.rels", format!("<Relationships>{}</Relationships>", relation(1, "officeDocument", "xl/workbook.xml")));
    add("xl/workbook.xml", format!("<workbook xmlns:r=\"{RELATIONS}\"><sheets>{names}</sheets></workbook>"));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{targets}</Relationships>"));
    for (n, sheet) in (1..).zip(sheets) {
        add(&format!("xl/worksheets/sheet{n}.xml"), format!("<worksheet>{sheet}</worksheet>"));
    }
    archive.finish().unwrap().into_inner()
}
