"""A backfill of 100,000 movements from Fintoc's API, and through a JavaScript connector, beside the import of them as CSV."""

import bisect
import datetime
import json
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from formats import Row, rate, read
from harness import project, report
from imports import statement

ROWS: int = 100_000
ACCOUNT: dict[str, str] = {"id": "acc_1", "number": "1", "currency": "CLP"}


def api(rows: list[Row]) -> ThreadingHTTPServer:
    """Its rows are written beforehand, so that it takes little of the cores that it shares with the product."""
    shift = datetime.date.today() - rows[-1].date
    dates = [str(row.date + shift) for row in rows]
    movements = [
        json.dumps({
            "id": f"mov_{row.reference}", "object": "movement", "amount": row.amount, "currency": "CLP", "description": row.text,
            "post_date": f"{date}T00:00:00Z", "transaction_date": None, "type": "transfer", "status": "confirmed", "pending": False,
            "reference_id": row.reference, "comment": None, "sender_account": None, "recipient_account": {"holder_name": row.who},
        })
        for row, date in zip(rows, dates)
    ]
    payments = [
        json.dumps({
            "id": row.reference, "status": "paid", "amount": row.amount, "currency": "CLP", "customer": row.who,
            "paid_at": f"{date}T15:00:00Z", "updated_at": f"{date}T15:00:00Z",
        })
        for row, date in zip(rows, dates)
    ]

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            url = urlsplit(self.path)
            query, headers = dict(parse_qsl(url.query)), {}
            if url.path.endswith("/movements"):
                first, end = (bisect.bisect_left(dates, query.get(key, "9999")) for key in ("since", "until"))
                start = first + (int(query["page"]) - 1) * 300
                headers = {"X-Total-Count": str(end - first), "Link": f'<?>; rel="{"next" if start + 300 < end else "first"}"'}
                body = f"[{','.join(movements[start : min(start + 300, end)])}]"
            elif url.path.endswith("/payments"):
                start = int(query.get("after", 0))
                end = start + int(query["limit"])
                body = f'{{"data":[{",".join(payments[start:end])}],"next_cursor":{end if end < ROWS else "null"}}}'
            else:
                body = json.dumps([ACCOUNT] if url.path.endswith("/accounts") else {"id": "link_1"})
            self.send_response(200)
            for name, value in {**headers, "Content-Length": str(len(body))}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        plain = statement(Path(name), ROWS)
        port, of_csv = api(read(plain)).server_port, rate(plain, ROWS)
    for connector in ("fintoc-v1", "example-payments-v1"):
        credentials = dict.fromkeys(("secretKey", "linkToken", "apiKey"), "secret")
        feed = {"connector": connector, "currency": "CLP", "config": {"base_url": f"http://127.0.0.1:{port}"}, "credentials": credentials}
        with project(json.dumps({"organizations": {"bench": {"feeds": {"bank": feed}}}, "network": {"allow": ["127.0.0.1"]}})) as scratch:
            timed = scratch.run("feeds", "sync", "bank")
            assert sum(one["posted"] for one in timed.output["imports"]) == ROWS
            report(connector, per_s=ROWS / timed.seconds, csv_per_s=of_csv, share_of_csv=ROWS / timed.seconds / of_csv)


if __name__ == "__main__":
    main()
