"""Sampling weights, with the decimal and thousands marks of any locale."""

import math
import re
from collections.abc import Sequence

from blocksight.core.errors import InvalidInputError

_EITHER_MARK = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_LAST_MARK = re.compile(r"[.,](?=\d+(?:[eE][-+]?\d+)?$)")


def decimal_mark(weights: Sequence[str], usual: str) -> str:
    """The mark that a file's unambiguous weights use, else `usual`. Empty if it cannot be told."""
    clear = (text for text in weights if not _EITHER_MARK.fullmatch(text))
    marks = {last[0] for text in clear if (last := _LAST_MARK.search(text)) and text.count(last[0]) == 1}
    if len(marks) == 1:
        return marks.pop()
    return "" if marks or any("," in text for text in weights) else usual


def read_weight(text: str, mark: str) -> float:
    if not mark and _EITHER_MARK.fullmatch(text):
        raise InvalidInputError(
            f"the sampling weight {text!r} can hold decimals or thousands; "
            f"write {text}0 or {re.sub('[.,]', '', text)}"
        )
    thousands = {".": ",", ",": "."}.get(mark, "")
    digits = re.sub(rf"(?<=\d)[\s{thousands}](?=\d{{3}}(?!\d))", "", text)
    try:
        weight = float(digits.replace(",", "."))
    except ValueError:
        weight = math.nan
    if not 1e-12 <= weight <= 1e12:
        raise InvalidInputError(f"the sampling weight {text[:60]!r} is not a number between 1e-12 and 1e12")
    return weight
