"""Servers on the loopback address: files with range requests, delay and faults; and a real STAC API."""

import json
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit


class Request(NamedTuple):
    path: str
    query: str
    first: int
    sent: int


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def reply(self, status, body=b"", headers=(), first=0, cut=None):
        """With ``cut``, the connection drops after that share of the body."""
        sent = b"" if self.command == "HEAD" else body if cut is None else body[: int(cut * len(body))]
        self.server.log.append(Request(self.name, self.query, first, len(sent)))
        self.close_connection = cut is not None
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(sent)

    def send_file(self, cut=None, ranges=True):
        path = self.server.folder / self.name.lstrip("/")
        if not path.is_file():
            return self.reply(404)
        status = path.stat()
        headers = {"ETag": f'"{status.st_mtime_ns}"', "Accept-Ranges": "bytes"}
        if self.command == "HEAD":
            return self.reply(200, headers=headers | {"Content-Length": status.st_size})
        if not (ranges and (wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")))):
            return self.reply(200, path.read_bytes(), headers, cut=cut)
        first, last = int(wanted[1]), min(int(wanted[2]), status.st_size - 1)
        with path.open("rb") as stream:
            stream.seek(first)
            body = stream.read(last - first + 1)
        return self.reply(206, body, headers | {"Content-Range": f"bytes {first}-{last}/{status.st_size}"}, first, cut)

    def forward(self, api):
        """Answer as the server at ``api`` does."""
        with closing(HTTPConnection(urlsplit(api).netloc)) as connection:
            connection.request(self.command, self.path, self.body or None, {"Content-Type": "application/json"})
            response = connection.getresponse()
            self.reply(response.status, response.read(), {"Content-Type": "application/json"})

    def do_GET(self):
        self.name, self.query = unquote(urlsplit(self.path).path), urlsplit(self.path).query
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep(self.server.delay)
        self.server.answer(self)

    do_HEAD = do_POST = do_GET


class FileServer(ThreadingHTTPServer):
    """Serves ``folder``. To add faults, replace ``answer``, which is given each request."""

    request_queue_size = 256

    def __init__(self, folder, delay=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.delay, self.log = Path(folder), delay, []
        self.answer = _Handler.send_file
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


@contextmanager
def stac_api(items, folder, address=None):
    """The URL of ``rustac serve`` with these items. ``address`` is what its links name, if it is behind a proxy."""
    path = Path(folder) / "served.json"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": items}))
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = [Path(sys.executable).with_name("rustac"), "serve", path, "--create-collections"]
    command += ["--bind", f"127.0.0.1:{port}", "--addr", address or url]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while True:
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                if process.poll() is not None:
                    raise RuntimeError("rustac serve did not start")
                time.sleep(0.02)
            yield url
        finally:
            process.kill()
