"""Input at each stated limit and just past it, under a cap on memory and time. Needs a release build."""

import contextlib
import http.client
import io
import json
import os
import signal
import subprocess
import threading
import time
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness import Api, Project, memory_mib, project, report, serving

MIB: int = 1 << 20
MOST_MIB: int = 4096
MOST_SECONDS: int = 120
HEADER: str = "Fecha,Glosa,Monto\n"
ROW: str = "2025-03-14,BUS,-900"
PIPELINES: str = "organizations: { bench: { feeds: { bank: { currency: CLP } } } }"


@dataclass
class Limit:
    name: str
    most: int
    make: Callable[[int], str | bytes]
    # The path of a POST, or a command that reads FILE or else the declarations.
    door: str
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


def model(inside: str) -> str:
    return f'<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"><process id="p"><startEvent id="n1"/>{inside}</process></definitions>'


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


IMPORT: str = "import FILE --feed bank"
LIMITS: list[Limit] = [
    Limit("bytes of a file", 256 * MIB, padded_statement, IMPORT),
    Limit("bytes of a file over HTTP", 256 * MIB, padded_statement, "/api/v1/feeds/bank/imports?dryRun=true"),
    Limit("bytes once unzipped", 256 * MIB, zip_of, IMPORT, False),
    Limit("rows", 5_000_000, lambda rows: HEADER + f"{ROW}\n" * (rows - 1), f"{IMPORT} --dry-run"),
    Limit("columns", 1024, lambda columns: HEADER[:-1] + "".join(f",c{n}" for n in range(columns - 3)) + f"\n{ROW}{',' * (columns - 3)}\n", IMPORT),
    Limit("bytes of a row", 64 << 10, lambda size: f"{HEADER}{ROW}{' ' * size}\n", IMPORT, False),
    Limit("bytes of JSON", 16 * MIB, lambda size: '{"kind": "noop"}'.ljust(size), "/api/v1/jobs"),
    Limit("depth of JSON", 64, lambda depth: '{"kind": "noop", "args": {"a":' + "[" * (depth - 2) + "]" * (depth - 2) + "}}", "/api/v1/jobs"),
    Limit("bytes of a job's arguments", 256 << 10, lambda size: '{"kind": "noop", "args": {"a":"' + "x" * (size - 8) + '"}}', "/api/v1/jobs"),
    Limit("jobs in a batch", 100_000, lambda jobs: json.dumps([{"kind": "noop"}] * jobs), "/api/v1/jobs/batch"),
    Limit("manual entries", 10_000, lambda entries: json.dumps([{"transactionDate": "2025-03-14", "amount": -9, "description": "BUS"}] * entries), "/api/v1/feeds/bank/entries"),
    Limit("lines of an entry", 1000, journal_entry, "/api/v1/ledger/entries"),
    Limit("steps of a pipeline", 500, steps, "check"),
    Limit("rules", 1000, rules, "check"),
    Limit("bytes of a model", 4 * MIB, lambda size: chain(2).ljust(size), "/api/v1/process-definitions"),
    Limit("nodes of a model", 2000, chain, "/api/v1/process-definitions"),
    Limit("depth of a model", 64, lambda depth: model("<subProcess>" * depth + "</subProcess>" * depth), "process check FILE", False),
    Limit("depth of an expression", 32, lambda depth: condition("(" * depth + "true" + ")" * depth), "process check FILE", False),
]


@contextlib.contextmanager
def capped(pid: int, name: str, is_past: bool) -> Iterator[None]:
    started, peak, is_done = time.perf_counter(), [0.0], threading.Event()

    def watch() -> None:
        with contextlib.suppress(OSError, IndexError):
            while not is_done.wait(0.005):
                peak[0] = memory_mib(pid, "VmHWM")
                if peak[0] > MOST_MIB or time.perf_counter() - started > MOST_SECONDS:
                    os.kill(pid, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    yield
    is_done.set()
    report(name, is_past=is_past, seconds=time.perf_counter() - started, peak_mib=peak[0])


def refusal_by_command(scratch: Project, limit: Limit, content: bytes, is_past: bool) -> str | None:
    (scratch.folder / ("FILE" if "FILE" in limit.door else "pipelines.yaml")).write_bytes(content)
    child = subprocess.Popen(scratch.command(*limit.door.split()), cwd=scratch.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    with capped(child.pid, limit.name, is_past):
        said = child.communicate()[0].decode()
    (scratch.folder / "pipelines.yaml").write_text(PIPELINES)
    assert child.returncode in (0, 1), f"{limit.name}: exited with {child.returncode}"
    return said if child.returncode else None


def refusal_over_http(api: Api, limit: Limit, content: bytes, is_past: bool) -> str | None:
    connection = http.client.HTTPConnection("127.0.0.1", api.port)
    with capped(api.pid, limit.name, is_past):
        # A refusal may come before the body has gone.
        with contextlib.suppress(ConnectionError):
            connection.request("POST", limit.door, content, {"Authorization": f"Bearer {api.key}"})
        response = connection.getresponse()
        said = response.read().decode()
    assert response.status < 500, said
    return said if response.status >= 400 else None


def main() -> None:
    for limit in LIMITS:
        with project(PIPELINES) as scratch:
            for is_past in (False, True) if limit.is_reachable else (True,):
                made = limit.make(limit.most + is_past)
                content = made.encode() if isinstance(made, str) else made
                if limit.door.startswith("/"):
                    with serving(scratch, "--no-workers") as api:
                        refusal = refusal_over_http(api, limit, content, is_past)
                else:
                    refusal = refusal_by_command(scratch, limit, content, is_past)
                numbers = [str(limit.most // unit) for unit in (1, 1 << 10, MIB) if limit.most % unit == 0]
                names_the_limit = refusal is not None and any(number in refusal.replace(",", "") for number in numbers)
                assert names_the_limit if is_past else refusal is None, f"{limit.name}: {refusal}"


if __name__ == "__main__":
    main()
