"""Packs measurements as OONI's archive does."""

import io
import json
import tarfile


def json_lines(rows):
    return b"".join(json.dumps(row, ensure_ascii=False).encode() + b"\n" for row in rows)


def tar(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return packed.getvalue()


def postcan(rows):
    """Its members' uids are uid-0, uid-1 and so on."""
    posts = (json.dumps({"format": "json", "content": row}).encode() for row in rows)
    return tar({f"var/incoming/uid-{number}.post": post for number, post in enumerate(posts)})
