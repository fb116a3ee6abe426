import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from blocksight.bulk import fingerprint_update
from blocksight.bulk.fingerprint_update import update_fingerprints
from blocksight.core.errors import BlocksightError
from blocksight.core.ports import free_ports
from blocksight_transformer.fingerprints import load_fingerprints

HEADER = b"name,scope,location_found,pattern_type,pattern,notes\n"
HTTP, DNS = "fingerprints_http.csv", "fingerprints_dns.csv"
OLD = {
    HTTP: HEADER + b"page,isp,body,contains,Closed by order,\n",
    DNS: HEADER + b"hole,nat,dns,full,192.0.2.1,\n",
}
NEW = {name: content + b"more,nat,dns,full,192.0.2.2,\n" for name, content in OLD.items()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        folder, _, name = self.path.rpartition("/")
        content = self.server.files.get(name)
        self.send_response(302 if folder == "/moved" else 200 if content is not None else 404)
        self.send_header("Location", f"/main/{name}")
        self.send_header("Content-Length", len(content or b"") + (name == self.server.breaks_off))
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.breaks_off = dict(NEW), None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def folder(tmp_path):
    for name, content in OLD.items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_command_fills_a_new_folder_and_says_how_to_use_it(server, tmp_path):
    command = [Path(sys.executable).with_name("blocksight"), "fingerprints", "update", "--url", server.url]
    env = os.environ | {"BLOCKSIGHT_FINGERPRINTS": str(tmp_path / "new")}
    first, second = (subprocess.check_output(command, env=env, text=True) for _ in range(2))
    version = load_fingerprints(tmp_path / "new").version
    assert first.startswith(f"Updated to version {version}: 2 in {HTTP}")
    assert first.endswith(f"--fingerprints {tmp_path / 'new'}\n")
    assert second.startswith(f"Already at version {version}")


def test_both_files_are_replaced_through_a_redirect(server, folder):
    assert update_fingerprints(folder, f"{server.url}/moved/").changed
    assert contents(folder) == NEW


@pytest.mark.parametrize(
    ("second_file", "cause"),
    [
        (None, "answered 404"),
        (b"<html>Please log in</html>", f"nothing: {DNS} is not a fingerprint file"),
        (b"", "not a fingerprint file"),
        (b"\xff\xfe\x00", "not a fingerprint file"),
        (HEADER + b"bad,isp,body,regexp,(,\n", "bad regular expression"),
        (HEADER, "holds no fingerprints"),
        (NEW[DNS][:-5], "cut off"),
        (NEW[DNS] * 100, "larger than"),
    ],
)
def test_a_bad_download_changes_neither_file(server, folder, monkeypatch, second_file, cause):
    monkeypatch.setattr(fingerprint_update, "MAX_FILE_BYTES", 1000)
    server.files[DNS] = second_file
    with pytest.raises(BlocksightError, match=cause):
        update_fingerprints(folder, server.url)
    assert contents(folder) == OLD


def test_a_connection_that_breaks_off_changes_neither_file(server, folder):
    server.breaks_off = DNS
    with pytest.raises(BlocksightError, match=f"Cannot download {DNS}"):
        update_fingerprints(folder, server.url)
    assert contents(folder) == OLD


@pytest.mark.parametrize("scheme", ["http://", "ftp://", ""])
def test_an_unusable_url_is_refused_without_repeating_its_password(server, folder, scheme):
    with pytest.raises(BlocksightError) as refusal:
        update_fingerprints(folder, f"{scheme}user:secret@127.0.0.1:{free_ports(1)[0]}/")
    assert "secret" not in str(refusal.value)
    assert contents(folder) == OLD
