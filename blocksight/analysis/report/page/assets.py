"""What makes a page one file that needs no network: its templates, and its inlined styles and scripts."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files

import jinja2


def templates(package: str) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )


def joined(package: str, folder: str, names: Sequence[str], suffix: str) -> str:
    return "\n".join((files(package) / folder / f"{name}.{suffix}").read_text("utf-8") for name in names)


def content_policy(script: str, style: str) -> str:
    """Should text ever slip through as markup, the browser still runs and fetches nothing for it."""
    return (
        "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; "
        f"script-src {_hash(script)}; style-src {_hash(style)}"
    )


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
