"""The report as one HTML file that needs no network.

There is no build step. `python docs/report_picture.py` redraws the picture in the manual.
"""

import base64
import zlib
from importlib.metadata import version

import msgspec

from blocksight.analysis.report import phrases
from blocksight.analysis.report.contents import Report
from blocksight.analysis.report.export import REPORT_FORMAT_VERSION
from blocksight.analysis.report.outline import outline
from blocksight.analysis.report.page.assets import content_policy, joined, templates
from blocksight.analysis.report.page.data import page_data

# They are joined into one module, and each builds on those before it.
_SCRIPTS = (
    *("dom", "data", "counts", "wording", "search", "view", "selection"),
    *("charts", "figures", "timeline", "comparison", "answer", "detail", "sites", "download"),
    *("events", "signatures", "controls", "main"),
)
_STYLES = ("base", "tables", "charts", "phone", "print")
# Higher levels take several times as long, for a few percent.
_COMPRESSION_LEVEL = 4
_MOST_PLAIN_ROWS = 2_000


def render_page(report: Report) -> str:
    script, style = joined(__name__, "scripts", _SCRIPTS, "js"), joined(__name__, "styles", _STYLES, "css")
    data, overview = page_data(report), report.overview
    page = templates(__name__).get_template("page.html")
    return page.render(
        script=script,
        style=style,
        policy=content_policy(script, style),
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
        cautions=filter(None, [data.sites_left_out, *overview.cautions]),
        outline=outline(report),
        report=report,
        phrases=phrases,
        from_elsewhere=overview.counts.measurements - overview.counts.error - overview.from_ooni,
        most_plain_rows=_MOST_PLAIN_ROWS,
        provenance=report.provenance,
        version=version("blocksight"),
        format_version=REPORT_FORMAT_VERSION,
    )


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, _COMPRESSION_LEVEL)).decode()
