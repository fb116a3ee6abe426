"""A country as a measurement names it."""

UNKNOWN_COUNTRY = "ZZ"


def country_code(text: str) -> str:
    """Anyone can upload any text as a country, and it goes on to folders' names, pages and alerts."""
    code = text.strip()
    return code.upper() if len(code) == 2 and code.isascii() and code.isalpha() else UNKNOWN_COUNTRY
