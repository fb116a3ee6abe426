"""The report as one HTML file that needs no network."""

import base64
import hashlib
import zlib
from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files

import jinja2
import msgspec

from blocksight.analysis.report.contents import Report
from blocksight.analysis.report.export import REPORT_FORMAT_VERSION
from blocksight.analysis.report.grade import EVIDENCE
from blocksight.analysis.report.page.data import page_data

# They are joined into one module, and each builds on those before it.
_SCRIPTS = (
    *("dom", "data", "counts", "wording", "grading", "search", "view", "selection"),
    *("charts", "figures", "timeline", "comparison", "answer", "detail", "sites", "download"),
    *("controls", "main"),
)
_STYLES = ("base", "tables", "charts", "phone", "print")
# Higher levels take several times as long, for a few percent.
_COMPRESSION_LEVEL = 4
_MOST_PLAIN_ROWS = 2_000


def render_page(report: Report) -> str:
    script, style = _joined("scripts", _SCRIPTS, "js"), _joined("styles", _STYLES, "css")
    data = page_data(report)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return environment.get_template("page.html").render(
        script=script,
        style=style,
        # Should text ever slip through as markup, the browser still runs and fetches nothing for it.
        policy="default-src 'none'; base-uri 'none'; img-src data:; "
        f"script-src {_hash(script)}; style-src {_hash(style)}",
        data=_packed(msgspec.json.encode(data.lists)),
        columns={
            name: {
                "bytes": column.itemsize,
                "packed": _packed(column.astype(f"<u{column.itemsize}").tobytes()),
            }
            for name, column in data.columns.items()
        },
        countries=data.lists["countries"],
        mechanisms=data.lists["mechanisms"],
        categories=data.lists["categories"],
        scope=data.lists["scope"],
        comparison=report.comparison,
        left_out=data.details_left_out,
        cautions=filter(None, [data.sites_left_out, *report.overview.cautions]),
        findings=sorted(report.findings, key=lambda each: EVIDENCE.index(each.evidence)),
        most_plain_rows=_MOST_PLAIN_ROWS,
        provenance=report.provenance,
        version=version("blocksight"),
        format_version=REPORT_FORMAT_VERSION,
    )


def _joined(folder: str, names: Sequence[str], suffix: str) -> str:
    return "\n".join((files(__name__) / folder / f"{name}.{suffix}").read_text("utf-8") for name in names)


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, _COMPRESSION_LEVEL)).decode()


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
