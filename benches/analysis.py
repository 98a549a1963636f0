"""A whole pass of the analysis, and a pass after 100 new rows, on ledgers that both have 100 movements a day."""

import datetime
import tempfile
from pathlib import Path
from statistics import median

from formats import read
from harness import Project, project, report
from imports import statement

PIPELINES: str = """
organizations: { bench: { feeds: { bank: { currency: CLP } } } }
pipelines: { whole: { steps: { only: { job: analysis.run, with: { full: true } } } } }
"""
PER_DAY: int = 100
NEW_DAYS: int = 5


def last_pass_seconds(scratch: Project) -> float:
    return float(scratch.sql("select extract(epoch from ended_at - started_at) from finished_jobs where kind = 'analysis.run' order by id desc limit 1"))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        for count in (10_000, 1_000_000):
            rows, file = read(statement(Path(name), count + NEW_DAYS * PER_DAY)), Path(name) / "part.csv"
            first_day = datetime.date.today() - datetime.timedelta(len(rows) // PER_DAY)
            lines = [f"{first_day + datetime.timedelta(at // PER_DAY)},{row.text},{row.who},{row.amount}\n" for at, row in enumerate(rows)]
            with project(PIPELINES) as scratch:
                passes = []
                for start, end in [(0, count), *((start, start + PER_DAY) for start in range(count, len(rows), PER_DAY))]:
                    file.write_text("Fecha,Glosa,Contraparte,Monto\n" + "".join(lines[start:end]))
                    scratch.run("import", file, "--feed", "bank")
                    passes.append(last_pass_seconds(scratch))
                scratch.run("run", "whole")
                whole = len(rows) / last_pass_seconds(scratch)
                report(f"{count:,} movements", first_pass_per_s=count / passes[0], whole_pass_per_s=whole, after_100_ms=median(passes[1:]) * 1000)


if __name__ == "__main__":
    main()
