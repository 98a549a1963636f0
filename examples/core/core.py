"""A stand-in banking core for docs/processes.md: `python3 core.py [PORT]`. It books each Idempotency-Key once."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

ENTRIES: dict[str, dict[str, object]] = {}


class Core(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer({"threshold": 1_000_000, "entries": list(ENTRIES.values())})

    def do_POST(self) -> None:
        entry = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(ENTRIES.setdefault(self.headers["Idempotency-Key"], {"id": len(ENTRIES) + 1, **entry}))

    def answer(self, body: object) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8090), Core)
    print(f"listening on http://127.0.0.1:{server.server_port}", file=sys.stderr, flush=True)
    server.serve_forever()
