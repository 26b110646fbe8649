"""A video site that misbehaves on request, and notes what it is asked."""

import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

_TYPES = {".html": "text/html", ".m3u8": "application/x-mpegurl", ".mpd": "application/dash+xml"}


class Request(NamedTuple):
    name: str
    target: str
    headers: dict
    seconds: float


class Reply(NamedTuple):
    status: int = 200
    headers: dict | None = None
    cut: float = 1.0
    """The share of the body that is sent."""
    declares_length: bool = True
    says: str | None = None
    """In the status line."""


class Site:
    def __init__(self, folder, url):
        self.folder, self.url = Path(folder), url
        self.requests = []
        self.rule = lambda request: None
        """Gives a `Reply`, or None for the file of that name."""

    def asked_for(self):
        return {request.name for request in self.requests}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, name = self.server.site, urlsplit(self.path).path.rpartition("/")[2]
        request = Request(name, self.path, dict(self.headers), time.monotonic())
        site.requests.append(request)
        file = site.folder / name
        reply = site.rule(request) or Reply(200 if file.is_file() else 404)
        size = file.stat().st_size if reply.status == 200 else 0
        headers = {"Content-Type": _TYPES.get(file.suffix, "video/mp4")} | (reply.headers or {})
        if reply.declares_length:
            headers["Content-Length"] = size
        # yt-dlp first looks at a file's beginning and hangs up.
        with suppress(ConnectionError):
            self.send_response(reply.status, reply.says)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            if size:
                with file.open("rb") as body:
                    self.connection.sendfile(body, count=int(size * reply.cut))

    def log_message(self, *_):
        pass


@contextmanager
def video_site(folder, address="127.0.0.1"):
    with ThreadingHTTPServer((address, 0), _Handler) as server:
        server.site = Site(folder, f"http://{address}:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.site
        finally:
            server.shutdown()
