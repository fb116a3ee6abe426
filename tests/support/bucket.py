"""A local S3 server laid out like OONI's bucket, which can be made to fail."""

import gzip
import threading
from collections import Counter
from contextlib import contextmanager

import boto3
from moto.s3.models import s3_backends
from moto.server import create_backend_app
from werkzeug.serving import WSGIRequestHandler, make_server

from blocksight.bulk.archive.bucket import BUCKET
from support.packing import json_lines, postcan


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class LocalBucket:
    def __init__(self):
        self._s3 = create_backend_app("s3")
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True, request_handler=_Quiet)
        self.url = f"http://127.0.0.1:{self._server.port}"
        self._owner = boto3.session.Session("owner", "secret", region_name="us-east-1").client(
            "s3", endpoint_url=self.url
        )
        self.reset()

    def reset(self):
        self.fetched = Counter()
        self.signed, self.listings = False, 0
        self.faults = {}
        """By key, what each GET meets in turn: a status line, "cut", or an Event to wait for."""

    def put(self, key, content):
        self._owner.put_object(Bucket=BUCKET, Key=key, Body=content, ACL="public-read")

    def put_hour(self, hour, country, rows, part=0, test="webconnectivity"):
        """Store both twins, and return the key of the tar."""
        stem = f"raw/{hour[:8]}/{hour[8:]}/{country}/{test}/{hour}_{country}_{test}.n0.{part}"
        self.put(f"{stem}.jsonl.gz", gzip.compress(json_lines(rows)))
        self.put(f"{stem}.tar.gz", gzip.compress(postcan(rows)))
        return f"{stem}.tar.gz"

    def _answer(self, environ, start_response):
        key = environ["PATH_INFO"].removeprefix(f"/{BUCKET}").lstrip("/")
        self.signed |= "HTTP_AUTHORIZATION" in environ
        self.listings += environ["REQUEST_METHOD"] == "GET" and not key
        if environ["REQUEST_METHOD"] != "GET" or not key:
            return self._s3(environ, start_response)
        self.fetched[key] += 1
        fault = self.faults[key].pop(0) if self.faults.get(key) else None
        if isinstance(fault, threading.Event):
            fault.wait(120)
        elif fault == "cut":
            return [b"".join(self._s3(environ, start_response))[:40]]
        elif fault:
            start_response(fault, [("Content-Length", "0")])
            return []
        return self._s3(environ, start_response)


@contextmanager
def local_bucket():
    bucket = LocalBucket()
    threading.Thread(target=bucket._server.serve_forever, daemon=True).start()
    try:
        bucket._owner.create_bucket(Bucket=BUCKET, ACL="public-read")
        yield bucket
    finally:
        bucket._server.shutdown()
        bucket._server.server_close()
        s3_backends.reset()  # moto keeps its objects for the whole process.
