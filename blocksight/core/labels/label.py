"""One judgement of one measurement, from the fields of a table's row or of a JSON object."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from blocksight.core.errors import InvalidInputError
from blocksight.core.labels.weights import read_weight
from blocksight.core.tables.times import Span, read_spans

Fields = Mapping[str, str]

LAYERS = ("dns", "tcp", "tls", "http")
_MEANINGS: dict[str, bool | None] = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "blocked", "censored"), True),
    **dict.fromkeys(("no", "n", "false", "0", "0.0", "ok", "down"), False),
    **dict.fromkeys(("unclear", "unknown", "unusable"), None),
}
_NOT_JUDGED = ("", "unadjudicated")
_NOTHING = ("", "none", "null", "nan", "n/a", "na", "-", "false")
_JUDGEMENT_FIELDS = ("censored", "label")
_FILE_FIELDS = ("scenario", "file")
KNOWN_FIELDS = frozenset(
    {"measurement_uid", "report_id", "input", "measurement_start_time"}
    | {
        "layer",
        "mechanisms",
        "label_confidence",
        "sampling_weight",
        "superseded_by",
        *_JUDGEMENT_FIELDS,
        *_FILE_FIELDS,
    }
)


class Label(NamedTuple):
    censored: bool | None
    """None where the labeller could not tell."""
    place: str = ""
    layer: str = ""
    weight: float | None = None
    """How many measurements this one stands for, if it was drawn by a sampling design."""
    measurement_uid: str = ""
    report_id: str = ""
    input: str = ""
    spans: tuple[Span, ...] = ()
    file: str = ""
    down: bool = False
    """Not censored, since the site was down for everyone."""
    mechanisms: tuple[str, ...] = ()
    """In OONI's taxonomy, such as `tls.reset.sni`. A censor can use several at once."""
    confidence: str = ""
    """OONI's `certain`, `probable` or `uncertain`; empty if the file does not say."""

    @property
    def layers(self) -> tuple[str, ...]:
        """Every layer that the label names. `layer` is the one that a browser meets first."""
        return tuple(each for each in LAYERS if each == self.layer or each in _layers_of(self.mechanisms))

    @property
    def uncertain(self) -> bool:
        return self.confidence == "uncertain"


class Labels(NamedTuple):
    source: str
    labels: list[Label]
    warnings: list[str]
    blanks: str = ""
    """The one of the warnings that counts the rows which nobody has judged."""


def can_label(names: Collection[str]) -> bool:
    """Whether these fields hold both a judgement and a way to find its measurement."""
    keyed = any(name in names for name in ("measurement_uid", *_FILE_FIELDS)) or (
        "input" in names and ("report_id" in names or "measurement_start_time" in names)
    )
    return keyed and any(name in names for name in _JUDGEMENT_FIELDS)


def is_superseded(fields: Fields) -> bool:
    return fields.get("superseded_by", "").casefold() not in _NOTHING


def is_judged(fields: Fields) -> bool:
    return _first_of(fields, _JUDGEMENT_FIELDS).casefold() not in _NOT_JUDGED


def to_label(fields: Fields, place: str, decimal_mark: str) -> Label:
    judgement = _first_of(fields, _JUDGEMENT_FIELDS)
    if judgement.casefold() not in _MEANINGS:
        raise InvalidInputError(
            f"{judgement[:60]!r} is not a label; write yes, no or unclear (or blocked, down, ok, unusable)"
        )
    time = fields.get("measurement_start_time", "")
    weight = fields.get("sampling_weight", "")
    mechanisms = _mechanisms(fields.get("mechanisms", ""))
    confidence = fields.get("label_confidence", "").casefold()
    label = Label(
        censored=_MEANINGS[judgement.casefold()],
        place=place,
        layer=_layer(fields.get("layer", "")) or next(iter(_layers_of(mechanisms)), ""),
        weight=None if weight.casefold() in _NOTHING else read_weight(weight, decimal_mark),
        measurement_uid=fields.get("measurement_uid", ""),
        report_id=fields.get("report_id", ""),
        input=fields.get("input", ""),
        spans=read_spans(time) if time else (),
        file=_first_of(fields, _FILE_FIELDS),
        down=judgement.casefold() == "down",
        mechanisms=mechanisms,
        confidence="" if confidence in _NOTHING else confidence,
    )
    if not (label.measurement_uid or label.file or label.input or label.report_id):
        raise InvalidInputError("the label names no measurement; fill in its key or remove it")
    return label


def _first_of(fields: Fields, names: tuple[str, ...]) -> str:
    return next((fields[name] for name in names if name in fields), "")


def _mechanisms(text: str) -> tuple[str, ...]:
    """From a list in any spelling: `a.b; c.d`, or `['a.b', 'c.d']` as a DataFrame saves it."""
    return () if text.casefold() in _NOTHING else tuple(re.findall(r"[a-z][\w.]*", text.casefold()))


def _layers_of(mechanisms: Collection[str]) -> list[str]:
    # OONI has a layer `ip` for addresses with no route, which a probe meets as it connects.
    named = {re.sub("^ip$", "tcp", each.partition(".")[0]) for each in mechanisms}
    return [layer for layer in LAYERS if layer in named]


def _layer(text: str) -> str:
    layer = text.casefold().partition(".")[0]
    if layer in _NOTHING:
        return ""
    if layer not in LAYERS:
        raise InvalidInputError(f"{text[:60]!r} is not a layer; write {', '.join(LAYERS)} or none")
    return layer
