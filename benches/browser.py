"""A visitor of the console, with no JavaScript."""

import http.client
import re
from urllib.parse import urlencode

from harness import Api


class Browser:
    def __init__(self, api: Api) -> None:
        self.connection: http.client.HTTPConnection = http.client.HTTPConnection("127.0.0.1", api.port)
        self.cookie: str = ""
        self.cookie = self.send("POST", "/console", f"key={api.key}".encode())[0]["Set-Cookie"].split(";")[0]

    def send(self, method: str, path: str, body: bytes | None = None, content_type: str = "") -> tuple[http.client.HTTPMessage, str]:
        self.connection.request(method, path, body, {"Cookie": self.cookie, "Content-Type": content_type})
        response = self.connection.getresponse()
        page = response.read().decode()
        assert response.status in (200, 303), (path, response.status, page)
        return response.headers, page

    def get(self, path: str) -> str:
        return self.send("GET", path)[1]

    def import_file(self, feed: str, content: bytes) -> None:
        """Uploads it, opens its preview and confirms."""
        token = field(self.get(feed), "csrf")
        head = f'--edge\r\nContent-Disposition: form-data; name="csrf"\r\n\r\n{token}\r\n--edge\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
        preview = self.send("POST", f"{feed}/files", head.encode() + content + b"\r\n--edge--", "multipart/form-data; boundary=edge")[0]["Location"]
        page = self.get(preview)
        roles = re.findall(r'<select name="(c\d+)"(?:(?!</select>).)*?value="(\w+)" selected', page)
        self.send("POST", preview, urlencode([("csrf", token), ("verb", "confirm"), ("shown", field(page, "shown")), *roles]).encode())


def field(page: str, name: str) -> str:
    return str(re.findall(f'name="{name}" value="(\\w+)"', page)[0])
