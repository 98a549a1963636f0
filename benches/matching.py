"""Imports that overlap what the account has, beside a first import. Needs psql and a release build."""

import csv
import datetime
import random
import tempfile
from pathlib import Path
from statistics import median

from harness import Timed, chosen, project, report
from imports import PASSES, PIPELINES, statement


def reworded(file: Path, date_heading: str, most_lag: int) -> Path:
    """The same movements with no balance or reference, in other words, and dated up to some days earlier."""
    chance = random.Random(2)
    with open(file) as source:
        rows = [
            (datetime.date.fromisoformat(row["Fecha"]) - datetime.timedelta(chance.randint(0, most_lag)), row["Glosa"], row["Monto"])
            for row in csv.DictReader(source)
        ]
    lines = [f"{date};{text.removeprefix('COMPRA ').title()} Santiago;{amount}\n" for date, text, amount in sorted(rows, key=lambda row: row[0])]
    other = file.with_name(f"lag-{most_lag}.csv")
    other.write_text(f"{date_heading};Detalle;Monto\n{''.join(lines)}")
    return other


def import_both(first: Path, second: Path) -> tuple[Timed, Timed]:
    with project(PIPELINES) as scratch:
        return scratch.run("import", first, "--feed", "bank"), scratch.run("import", second, "--feed", "bank")


def overlap(folder: Path) -> None:
    posted = statement(folder, 100_000)
    same_dates, bought = reworded(posted, "Fecha", 0), reworded(posted, "Fecha operación", 4)
    for name, files in [("the same dates", (posted, same_dates)), ("purchase dates", (posted, bought)), ("posting dates", (bought, posted))]:
        passes = [import_both(*files) for _ in range(PASSES)]
        first, second = (median(timed.seconds for timed in column) for column in zip(*passes))
        counts = passes[0][1].output[0]
        assert (counts["staged"], counts["duplicates"] + counts["inReview"]) == (0, 100_000), counts
        report(f"100,000 known rows in another layout, with {name}", seconds=second, times_the_first=second / first, reviews=counts["inReview"], peak_mib=passes[0][1].peak_mib)


def equal(folder: Path) -> None:
    first, second = folder / "first.csv", folder / "second.csv"
    for rows in (10_000, 40_000):
        first.write_text("Fecha;Glosa;Monto\n2026-03-02;FERIA;-7\n" + "2026-03-09;PEAJE RUTA SUR;-800\n" * rows + "2026-03-16;GRIFO;-9\n")
        for heading, day in [("Fecha", 9), ("Fecha operación", 7)]:
            second.write_text(f"{heading};Detalle;Monto\n2026-03-02;Feria;-7\n" + f"2026-03-0{day};Peaje Ruta Sur CL;-800\n" * rows + "2026-03-16;Grifo;-9\n")
            one, other = import_both(first, second)
            assert other.output[0]["staged"] == 0, other.output
            report(f"{rows:,} equal rows in a day, then under {heading}", first_seconds=one.seconds, seconds=other.seconds)


def undo(folder: Path) -> None:
    """Rows that share only their amount and date with the first file's all wait on it."""
    files = [folder / "first.csv", folder / "second.csv"]
    for file, heading, text in zip(files, ("Glosa", "Detalle"), ("FERIA", "GRIFO")):
        file.write_text(f"Fecha;{heading};Monto\n" + "".join(f"2026-03-{1 + row // 200:02};{text};-{1000 + row}\n" for row in range(4000)))
    with project(PIPELINES) as scratch:
        first, second = scratch.run("import", *files, "--feed", "bank").output
        assert second["inReview"] == 4000
        seconds = scratch.run("imports", "undo", first["importId"]).seconds
        assert scratch.sql("select count(*) from reviews where answer is null") == "0"
        report("an undo that frees 4,000 reviews", seconds=seconds)


def rematch(folder: Path) -> None:
    posted = statement(folder, 100_000)
    with project(PIPELINES) as scratch:
        scratch.run("import", posted, reworded(posted, "Fecha operación", 4), "--feed", "bank")
        timed = scratch.run("review", "rematch")
        report("matching two files of 100,000 rows again", seconds=timed.seconds, reviews=timed.output[0]["inReview"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for benchmark in chosen(overlap, equal, undo, rematch):
            benchmark(Path(name))
