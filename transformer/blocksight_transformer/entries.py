"""From a file's entry to the pipeline's row."""

from msgspec.structs import replace

from blocksight.core.files.entry import Entry
from blocksight.core.result import Subject
from blocksight_transformer.examination import examine
from blocksight_transformer.fingerprints import Fingerprints
from blocksight_transformer.observation import Row, Unreadable
from blocksight_transformer.pages.model import PageModel


def examine_entry(
    entry: Entry,
    fingerprints: Fingerprints | None,
    describe: bool = False,
    page_model: PageModel | None = None,
) -> Row:
    return with_origin(examine(entry.document, fingerprints, describe, page_model), entry)


def with_origin(row: Row, entry: Entry) -> Row:
    """Add what only the file knows: why the row was refused, and its uid if it has none of its own."""
    if entry.refusal:
        row = Unreadable(Subject(), entry.refusal, False)
    if entry.measurement_uid is None or row.subject.measurement_uid:
        return row
    uid = entry.measurement_uid.encode(errors="replace").decode()  # A tar's names can be any bytes.
    return replace(row, subject=replace(row.subject, measurement_uid=uid))
