"""The whole `import` command on one statement in each format. Needs openpyxl, xlwt and a release build."""

import csv
import datetime
import importlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from harness import project, report
from imports import PIPELINES, statement

OPENING: int = 50_000_000
HEADER: list[str] = ["Fecha", "Glosa", "Contraparte", "Referencia", "Monto", "Saldo"]
XLS_MAX_ROWS: int = 65_000


class Row(NamedTuple):
    date: datetime.date
    text: str
    who: str
    reference: str
    amount: int
    balance: int


def read(path: Path) -> list[Row]:
    _, *rows = csv.reader(path.read_text().splitlines())
    return [Row(datetime.date.fromisoformat(d), t, w, r, int(a), int(b)) for d, t, w, r, a, b in rows]


def xlsx(rows: list[Row], path: Path) -> None:
    book = importlib.import_module("openpyxl").Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [HEADER, *rows]:
        sheet.append(list(row))
    book.save(path)


def xls(rows: list[Row], path: Path) -> None:
    book = importlib.import_module("xlwt").Workbook()
    sheet = book.add_sheet("Cartola")
    table: list[list[object]] = [[*HEADER], *([str(row.date), *row[1:]] for row in rows)]
    for line, row in enumerate(table):
        for column, cell in enumerate(row):
            sheet.write(line, column, cell)
    book.save(str(path))


def html(rows: list[Row], path: Path) -> None:
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>\n" for row in [HEADER, *rows])
    path.write_text(f'<html><meta charset="utf-8"><table>{body}</table></html>')


def ofx(rows: list[Row], path: Path) -> None:
    body = "".join(
        f"<STMTTRN><TRNTYPE>OTHER<DTPOSTED>{row.date:%Y%m%d}<TRNAMT>{row.amount}<FITID>{row.reference}"
        f"<NAME>{row.who}<MEMO>{row.text}</STMTTRN>\n"
        for row in rows
    )
    path.write_text(
        "OFXHEADER:100\nDATA:OFXSGML\nVERSION:102\nENCODING:UTF-8\n\n<OFX><BANKMSGSRSV1><STMTTRNRS><STMTRS><CURDEF>CLP"
        f"<BANKACCTFROM><ACCTID>1</BANKACCTFROM><BANKTRANLIST>\n{body}</BANKTRANLIST><LEDGERBAL><BALAMT>{rows[-1].balance}"
        f"<DTASOF>{rows[-1].date:%Y%m%d}</LEDGERBAL></STMTRS></STMTTRNRS></BANKMSGSRSV1></OFX>"
    )


def camt(rows: list[Row], path: Path) -> None:
    def money(amount: int) -> str:
        return f'<Amt Ccy="CLP">{abs(amount)}</Amt><CdtDbtInd>{"DBIT" if amount < 0 else "CRDT"}</CdtDbtInd>'

    def balance(code: str, amount: int, date: datetime.date) -> str:
        return f"<Bal><Tp><CdOrPrtry><Cd>{code}</Cd></CdOrPrtry></Tp>{money(amount)}<Dt><Dt>{date}</Dt></Dt></Bal>"

    body = "".join(
        f"<Ntry>{money(row.amount)}<Sts>BOOK</Sts><BookgDt><Dt>{row.date}</Dt></BookgDt><AcctSvcrRef>{row.reference}"
        f"</AcctSvcrRef><NtryDtls><TxDtls><RmtInf><Ustrd>{row.text}</Ustrd></RmtInf></TxDtls></NtryDtls></Ntry>\n"
        for row in rows
    )
    path.write_text(
        '<?xml version="1.0" encoding="UTF-8"?><Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.02">'
        "<BkToCstmrStmt><Stmt><Acct><Id><Othr><Id>1</Id></Othr></Id><Ccy>CLP</Ccy></Acct>"
        f"{balance('OPBD', OPENING, rows[0].date)}{balance('CLBD', rows[-1].balance, rows[-1].date)}{body}"
        "</Stmt></BkToCstmrStmt></Document>"
    )


def mt940(rows: list[Row], path: Path) -> None:
    def mark(amount: int) -> str:
        return "D" if amount < 0 else "C"

    body = "".join(f":61:{row.date:%y%m%d}{mark(row.amount)}{abs(row.amount)},NTRF{row.reference}\n:86:{row.text}\n" for row in rows)
    closing = f"{mark(rows[-1].balance)}{rows[-1].date:%y%m%d}CLP{abs(rows[-1].balance)},"
    path.write_text(f":20:1\n:25:1\n:28C:1\n:60F:C{rows[0].date:%y%m%d}CLP{OPENING},\n{body}:62F:{closing}\n")


def rate(file: Path, rows: int) -> float:
    with project(PIPELINES) as scratch:
        timed = scratch.run("import", file, "--feed", "bank")
        assert timed.output[0]["posted"] == rows
        return rows / timed.seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        plain = statement(Path(name), 100_000)
        rows, file, of_csv = read(plain), Path(name) / "statement", rate(plain, 100_000)
        report("csv", per_s=of_csv)
        writers: list[Callable[[list[Row], Path], None]] = [xlsx, xls, html, ofx, camt, mt940]
        for write in writers:
            rates = []
            for count in (25_000, XLS_MAX_ROWS if write is xls else len(rows)):
                write(rows[:count], file)
                rates.append(rate(file, count))
            report(write.__name__, per_s=rates[1], share_of_csv=rates[1] / of_csv, per_s_at_25k=rates[0])


if __name__ == "__main__":
    main()
