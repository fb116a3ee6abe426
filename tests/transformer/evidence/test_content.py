import base64
import json
import tracemalloc
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Raw

from blocksight_transformer.evidence import content
from blocksight_transformer.evidence.content import Body, decode_headers
from blocksight_transformer.measurement import UnreadableError


def encoded(data):
    return Raw(json.dumps({"format": "base64", "data": base64.b64encode(data).decode()}).encode())


def peak_memory(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("codec", ["punycode", "idna", "utf-7", "unicode_escape", "rot13"])
def test_a_codec_that_the_web_does_not_know_is_never_run(codec):
    page = f"<meta charset={codec}>+AGE- \\u0061 xn--bcher-kva"
    assert Body(encoded(page.encode()), f"text/html; charset={codec}").text == page


@pytest.mark.parametrize(
    ("page", "codec", "content_type"),
    [
        ("<meta charset=windows-1254><p>Erişim", "cp1254", None),
        ("<p>접속 안내", "euc-kr", 'text/html; charset="EUC-KR"'),
        ("<meta charset=utf-8><p>تنبيه", "cp1256", "text/html;charset=windows-1256"),
        ("<p>Увага", "utf-16", "text/html; charset=koi8-u"),
    ],
)
def test_a_page_is_decoded_as_a_browser_would(page, codec, content_type):
    assert Body(encoded(page.encode(codec)), content_type).text == page


def test_a_flood_of_header_values_is_refused_before_it_is_decoded():
    flood = Raw(b'{"x":[' + b'"ab",' * 1_000_000 + b'"ab"]}')

    def decode():
        with pytest.raises(UnreadableError, match="over 256 KiB"):
            decode_headers(flood)

    assert peak_memory(decode) < len(flood) / 10


@pytest.mark.parametrize("shape", [b'[%b""]', b'{"data":"","more":[%b""]}'])
def test_a_flood_of_values_in_place_of_a_body_is_not_decoded(shape):
    flood = Raw(shape % (b'"ab",' * 1_000_000))
    assert Body(flood).text == ""
    assert peak_memory(lambda: Body(flood).text) < len(flood) / 10


@settings(derandomize=True, deadline=None)
@given(st.text(st.sampled_from('<p> "\\\nuaé語😀'), min_size=30), st.integers(1, 29))
def test_only_the_beginning_of_a_long_body_is_read_wherever_the_cut_falls(text, limit):
    with patch.object(content, "BODY_BYTES_READ", limit + 3):
        read = Body(Raw(json.dumps(f"<p>{text}").encode())).text
    assert 2 < len(read) <= limit + 2
    assert f"<p>{text}".startswith(read)
