"""A local webhook that keeps what it is sent, and can be made to fail."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cret-t0ken"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = 400 if self.server.refuses and self.server.refuses in body["title"] else self.server.status
        if status == 200:
            self.server.messages.append(body)
        time.sleep(self.server.delay)
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def local_webhook():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.status, server.messages, server.delay, server.refuses = 200, [], 0, None
        server.url = f"json://user:{SECRET}@127.0.0.1:{server.server_port}/{SECRET}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
