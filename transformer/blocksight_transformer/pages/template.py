"""Names a page's template: what stays the same when it is served for another site, visitor or time."""

import hashlib
import re

from blocksight_transformer.pages.features import fold
from blocksight_transformer.pages.markup import Markup

# Adverts and news, which change, come after a notice's own words.
_CHARACTERS_READ, _WORDS_KEPT = 2_000, 30
_FEW_WORDS = 5
# Chinese and Japanese set an address among their words with no space.
_TOKEN = re.compile(r"[^\s\u2e80-\uffff]+|[\u2e80-\uffff]{1,4}")
# Anything with a digit, a host, URL or mail address, a random id, and a date's English words.
_VARIABLE = re.compile(
    r"\d|\w[./@]\w|://|\[scrubbed]|[a-z][A-Z].*[a-z][A-Z]|^\W*(?i:[a-f:-]{8,}|[ap]m|utc|gmt|(?:mon|tues?|wed"
    r"(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may"
    r"|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\W*$"
)
_DATE = re.compile(r"\b\d{1,2}\.? (?:[^\s\d]{1,12} ){1,3}\d{4}\b")
_FIELD = re.compile(r"(.*?)(?<![\d:])[:\uff1a](?!//|:)\s*(.*)")
_LONGEST_VALUE = 5
"""In words. What follows a colon is a field's value, as in "Category: Gambling", unless it is a sentence."""


def page_template(markup: Markup) -> str | None:
    """None for a page with nothing to know it by. Users' fingerprints name it, so it must not change."""
    words = _fixed_words([markup.title]) + _fixed_words(markup.prose)
    if len(words) < _FEW_WORDS:
        addresses = (*markup.frames[:1], *markup.moves[:1], *markup.pictures[:1])
        words += [fold(re.split(r"[?#]", address[:200])[0]) for address in addresses]
    text = " ".join(words[:_WORDS_KEPT]).strip()
    # The letter keeps a spreadsheet from reading it as a number.
    return "t" + hashlib.blake2b(text.encode(errors="replace"), digest_size=6).hexdigest() if text else None


def _fixed_words(texts: list[str]) -> list[str]:
    words: list[str] = []
    after_a_label = False
    for text in "\n".join(texts[:100])[:_CHARACTERS_READ].splitlines():
        if len(words) >= _WORDS_KEPT:
            break
        field = _FIELD.match(text)
        is_value = after_a_label and not field and len(text.split()) <= _LONGEST_VALUE
        after_a_label = field is not None and not field[2]
        if is_value:
            continue
        fixed = field[1] if field and len(field[2].split()) <= _LONGEST_VALUE else text
        tokens = _TOKEN.findall(_DATE.sub(" ", fixed))
        words += fold(" ".join(token for token in tokens if not _VARIABLE.search(token))).split()
    return words
