"""Input at each stated limit and just past it, under a cap on memory and time. Needs openpyxl, xlwt, psql and a release build."""

import importlib
import io
import json
import math
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass

from doors import PIPELINES, Door, Trial, command, instance, post, reply, transform
from harness import project, report
from processes import CALL

KIB: int = 1 << 10
MIB: int = 1 << 20
HEADER: str = "Fecha,Glosa,Monto\n"
ROW: str = "2025-03-14,BUS,-900"


@dataclass
class Limit:
    name: str
    most: int
    make: Callable[[int], str | bytes]
    door: Door
    # Whether `make` can build an acceptable input right at the limit.
    is_reachable: bool = True


def padded_statement(size: int) -> str:
    row = f"2025-03-14,{'x' * 900},-900\n"
    return (HEADER + row * (size // len(row) - 1)).ljust(size, "\n")


def zip_of(size: int) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * size)
    return file.getvalue()


def wide_statement(cells: int) -> str:
    """Of a hundred columns."""
    return HEADER[:-1] + "".join(f",c{n}" for n in range(97)) + "\n" + f"{ROW}{',x' * 97}\n" * ((cells - 1) // 100)


def workbook(sheets: int) -> bytes:
    book, file = importlib.import_module("openpyxl").Workbook(), io.BytesIO()
    for line in (HEADER[:-1], ROW):
        book.active.append(line.split(","))
    for _ in range(sheets - 1):
        book.create_sheet()
    book.save(file)
    return file.getvalue()


def sparse_xls(cells: int) -> bytes:
    book, file = importlib.import_module("xlwt").Workbook(), io.BytesIO()
    sheet = book.add_sheet("s")
    sheet.write(0, 0, "x")
    sheet.write(cells // 200, 199, "x")
    book.save(file)
    return file.getvalue()


def mt940(statements: int) -> str:
    one = ":20:{0}\n:25:1\n:28C:{0}\n:60F:C250314CLP{0},\n:61:250314C1,NTRFX\n:86:BUS\n:62F:C250314CLP{1},\n-\n"
    return "".join(one.format(number, number + 1) for number in range(statements))


def model(inside: str) -> str:
    namespace = "http://www.omg.org/spec/BPMN/20100524/MODEL"
    return f'<definitions xmlns="{namespace}" xmlns:bpmn="{namespace}"><process id="p"><startEvent id="n1"/>{inside}</process></definitions>'


def flows(count: int, target: str = "n2") -> str:
    return "".join(f'<sequenceFlow id="{target}f{n}" sourceRef="n1" targetRef="{target}"/>' for n in range(count))


def passes(count: int, is_sequential: str = "false") -> str:
    return f'<multiInstanceLoopCharacteristics isSequential="{is_sequential}"><loopCardinality>{count}</loopCardinality></multiInstanceLoopCharacteristics>'


def tasks(*counts: int) -> str:
    """Side by side, each with so many passes."""
    return model("".join(f'<userTask id="u{n}">{passes(count)}</userTask>{flows(1, f"u{n}")}' for n, count in enumerate(counts)))


def caller(inside: str = "") -> str:
    return model(CALL.format(id="n2").replace("${response.approved}", "done") + f"{inside}</bpmn:serviceTask>{flows(1)}")


def chain(nodes: int) -> str:
    return model("".join(f'<userTask id="n{n + 1}"/><sequenceFlow id="f{n}" sourceRef="n{n}" targetRef="n{n + 1}"/>' for n in range(1, nodes)))


def condition(text: str) -> str:
    return model(f'<endEvent id="e"/><sequenceFlow id="f" sourceRef="n1" targetRef="e"><conditionExpression>${{{text}}}</conditionExpression></sequenceFlow>')


def journal_entry(lines: int) -> str:
    debits = [{"account": "expenses:bus", "entryType": "debit", "amount": "1", "currency": "CLP"}] * (lines - 1)
    credit = {"account": "assets:cash", "entryType": "credit", "amount": str(lines - 1), "currency": "CLP"}
    return json.dumps({"transactionDate": "2025-03-14", "description": "BUS", "lines": [*debits, credit]})


def steps(count: int) -> str:
    return json.dumps({"pipelines": {"p": {"steps": {f"s{n}": {"job": "noop", "needs": [f"s{m}" for m in range(n)][-20:]} for n in range(count)}}}})


def rules(count: int) -> str:
    return json.dumps({"rules": [{"match": {"description": f"local {n}$"}, "account": f"expenses:{n}"} for n in range(count)]})


IMPORT: Door = command("import FILE --feed bank")
PREVIEW: Door = command("import FILE --feed bank --dry-run")
CHECK: Door = command("check", "pipelines.yaml")
CHECK_MODEL: Door = command("process check FILE")
VARIABLES: dict[str, object] = {"account": "a", "amount": 1}
LOOP: str = model('<task id="n2"/><sequenceFlow id="back" sourceRef="n2" targetRef="n2"/>' + flows(1))
LIMITS: list[Limit] = [
    Limit("bytes of a file", 256 * MIB, padded_statement, IMPORT),
    Limit("bytes of a file over HTTP", 256 * MIB, padded_statement, post("feeds/bank/imports?dryRun=true")),
    Limit("bytes once unzipped", 256 * MIB, zip_of, IMPORT, False),
    Limit("rows", 5_000_000, lambda rows: HEADER + f"{ROW}\n" * (rows - 1), PREVIEW),
    Limit("columns", 1024, lambda columns: HEADER[:-1] + "".join(f",c{n}" for n in range(columns - 3)) + f"\n{ROW}{',' * (columns - 3)}\n", IMPORT),
    Limit("bytes of a row", 64 * KIB, lambda size: f"{HEADER}{ROW}{' ' * size}\n", IMPORT, False),
    Limit("cells", 50_000_000, wide_statement, PREVIEW),
    Limit("cells of an xls", 4_000_000, sparse_xls, IMPORT, False),
    Limit("sheets", 256, workbook, IMPORT),
    Limit("rows above the header", 300, lambda rows: "Cartola\n" * (2 * rows) + f"{HEADER}{ROW}\n", IMPORT, False),
    Limit("statements in a file", 100_000, mt940, IMPORT),
    Limit("bytes of an incoming webhook", MIB, lambda size: "{}".ljust(size), post("hooks/bench/orders"), False),
    Limit("bytes of a polled reply", 32 * MIB, lambda size: '{"data": []}'.ljust(size), reply(lambda trial: trial.command("feeds sync payments"))),
    Limit("milliseconds of a transform", 250, lambda _: "for (;;);", transform, False),
    Limit("memory of a transform", 64 * MIB, lambda size: f"new ArrayBuffer({size})", transform, False),
    Limit("output of a transform", MIB, lambda size: f"return {{ payload: 'x'.repeat({size}) }}", transform, False),
    Limit("bytes of JSON", 16 * MIB, lambda size: '{"kind": "noop"}'.ljust(size), post("jobs")),
    Limit("depth of JSON", 64, lambda depth: '{"kind": "noop", "args": {"a":' + "[" * (depth - 2) + "]" * (depth - 2) + "}}", post("jobs")),
    Limit("bytes of a job's arguments", 256 * KIB, lambda size: '{"kind": "noop", "args": {"a":"' + "x" * (size - 8) + '"}}', post("jobs")),
    Limit("jobs in a batch", 100_000, lambda jobs: json.dumps([{"kind": "noop"}] * jobs), post("jobs/batch")),
    Limit("manual entries", 10_000, lambda entries: json.dumps([{"transactionDate": "2025-03-14", "amount": -9, "description": "BUS"}] * entries), post("feeds/bank/entries")),
    Limit("lines of an entry", 1000, journal_entry, post("ledger/entries")),
    Limit("steps of a pipeline", 500, steps, CHECK),
    Limit("rules", 1000, rules, CHECK),
    Limit("bytes of a model", 4 * MIB, lambda size: chain(2).ljust(size), post("process-definitions")),
    Limit("nodes of a model", 2000, chain, post("process-definitions")),
    Limit("depth of a model", 64, lambda depth: model("<subProcess>" * depth + "</subProcess>" * depth), CHECK_MODEL, False),
    Limit("depth of an expression", 32, lambda depth: condition("(" * depth + "true" + ")" * depth), CHECK_MODEL, False),
    Limit("bytes of an expression", 16 * KIB, lambda size: condition("true".ljust(size)), CHECK_MODEL, False),
    Limit("terms of an expression", 200, lambda terms: condition(" or ".join("x" * terms)), CHECK_MODEL, False),
    Limit("attributes of an element", 100, lambda count: model("<task " + " ".join(f'a{n}=""' for n in range(count)) + "/>"), CHECK_MODEL, False),
    Limit("flows of a model", 4000, lambda count: model('<userTask id="n2"/>' + flows(count)), CHECK_MODEL),
    Limit("bytes of variables", 2 * MIB, lambda size: "x" * size, lambda trial, text: instance(trial, chain(2).encode(), {"a": text.decode()}), False),
    Limit("parallel passes", 1000, tasks, instance),
    Limit("passes in sequence", 10_000, lambda count: caller(passes(count, "true")), lambda trial, xml: reply(lambda _: instance(trial, xml, VARIABLES))(trial, b"{}")),
    Limit("tokens", 5000, lambda tokens: tasks(*[999] * math.ceil(tokens / 1000)), instance),
    Limit("steps at once", 20_000, lambda _: LOOP, instance, False),
    Limit("bytes of a call's reply", MIB, lambda size: "{}".ljust(size), reply(lambda trial: instance(trial, caller().encode(), VARIABLES))),
]


def try_it(limit: Limit, is_past: bool) -> None:
    made = limit.make(limit.most + is_past)
    with project(PIPELINES) as scratch:
        trial = Trial(scratch)
        refusal = limit.door(trial, made.encode() if isinstance(made, str) else made)
    numbers = [str(limit.most // unit) for unit in (1, KIB, MIB) if limit.most % unit == 0]
    names_the_limit = refusal is not None and any(number in refusal.replace(",", "") for number in numbers)
    assert names_the_limit if is_past else refusal is None, f"{limit.name}: {refusal}"
    report(limit.name, is_past=is_past, seconds=trial.seconds, peak_mib=trial.peak_mib)


if __name__ == "__main__":
    for limit in LIMITS:
        if limit.name in sys.argv[1:] or len(sys.argv) == 1:
            for is_past in (False, True) if limit.is_reachable else (True,):
                try_it(limit, is_past)
