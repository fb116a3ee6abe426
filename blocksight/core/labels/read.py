"""Reads a label file: a table under any title rows, or OONI's JSON export."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from blocksight.core.errors import InvalidInputError
from blocksight.core.labels.label import (
    KNOWN_FIELDS,
    Fields,
    Labels,
    can_label,
    is_judged,
    is_superseded,
    to_label,
)
from blocksight.core.labels.weights import decimal_mark
from blocksight.core.tables.read import field_name, read_table, text_lines
from blocksight.core.wording import count_of, some_of

_FIELDS_NEEDED = (
    "'censored' (or 'label'), and one of: 'measurement_uid'; "
    "'report_id', 'input' and 'measurement_start_time'; 'file'"
)


class _Export(msgspec.Struct):
    labels: list[dict[str, Any]]


def read_labels(path: Path) -> Labels:
    try:
        # Notes in another encoding do no harm, and a spoilt key is reported as matching nothing.
        with path.open("rb") as stream:
            return _parse(list(text_lines(stream)), str(path))
    except OSError as error:
        raise InvalidInputError(f"Cannot read the labels in {path}: {error.strerror}.") from error
    except InvalidInputError as error:
        raise InvalidInputError(f"{path}: {error}.") from None


def _records(lines: list[str]) -> tuple[Sequence[tuple[str, Fields]], str]:
    """Each label's place and fields, and the decimal mark that such a file usually has."""
    text = "".join(lines)
    if not text.strip():
        raise InvalidInputError("the file is empty")
    if re.match(r"\s*(\{|\[\s*[{\]])", text):
        return list(_json_records(text)), "."
    if table := read_table(lines, can_label, KNOWN_FIELDS):
        # Spreadsheets save semicolons where the comma marks decimals, and the point may mark thousands.
        return list(table.rows), "" if table.delimiter == ";" else "."
    if '"labels":' in text:
        raise InvalidInputError("text stands before the JSON; the file must start with {")
    raise InvalidInputError(f"found no header row; it needs the columns {_FIELDS_NEEDED}, saved as CSV")


def _parse(lines: list[str], source: str) -> Labels:
    records, usual_mark = _records(lines)
    mark = decimal_mark([fields.get("sampling_weight", "") for _, fields in records], usual_mark)
    labels, superseded, not_judged = [], 0, []
    for place, fields in records:
        if is_superseded(fields):
            superseded += 1
        elif not is_judged(fields):
            not_judged.append(place)
        else:
            try:
                labels.append(to_label(fields, place, mark))
            except InvalidInputError as error:
                raise InvalidInputError(f"{place}: {error}") from None
    if not labels:
        left_out = f" ({superseded} superseded, {len(not_judged)} blank or unadjudicated)"
        raise InvalidInputError("the file holds no labels" + (left_out if superseded or not_judged else ""))

    warnings, blanks = [], ""
    if superseded:
        warnings.append(f"Left out {count_of(superseded, 'superseded label')}.")
    if not_judged:
        blanks = (
            f"Left out {count_of(len(not_judged), 'blank or unadjudicated label')}: {some_of(not_judged)}."
        )
        warnings.append(blanks)
    unweighted = [label.place for label in labels if label.weight is None and label.censored is not None]
    if unweighted and any(label.weight for label in labels):
        lacking = count_of(len(unweighted), "label")
        warnings.append(f"Gave a weight of 1 to {lacking} without a sampling weight: {some_of(unweighted)}.")
    return Labels(source, labels, warnings, blanks)


def _json_records(text: str) -> Iterator[tuple[str, Fields]]:
    try:
        export = msgspec.json.decode(text, type=_Export | list[dict[str, Any]])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInputError(f'not a label export of the form {{"labels": [...]}}: {error}') from None
    for number, record in enumerate(export.labels if isinstance(export, _Export) else export, 1):
        fields = {field_name(name): _json_cell(value) for name, value in record.items()}
        if not can_label(fields):
            raise InvalidInputError(f"label {number} needs the fields {_FIELDS_NEEDED}")
        yield f"label {number}", fields


def _json_cell(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(str, value))
    return "" if value is None else str(value).strip()
