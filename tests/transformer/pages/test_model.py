import pickle
from pathlib import Path

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blocksight.core.errors import ModelError
from blocksight_transformer.pages.features import Context, fold, page_input
from blocksight_transformer.pages.markup import MOST_CHARACTERS, MOST_TAGS, read_markup
from blocksight_transformer.pages.model import (
    BUNDLED_PAGE_MODEL,
    FORMAT_KEY,
    bundled_page_model,
    load_page_model,
)

SITE = Context("harbour.example")
PIECES = (
    *(
        "<p>",
        "</p>",
        "<a href=",
        "<title>",
        "<script>",
        "</script>",
        "<!--",
        "<iframe src='http://[",
        "'>",
        "<h1>",
    ),
    *(
        "<meta http-equiv=refresh content='0;url=",
        "location='",
        "&#99999999999;",
        "\0",
        "İ",
        "語",
        "blocked ",
    ),
)


def test_only_what_a_reader_sees_is_prose():
    markup = read_markup(
        "<TITLE>A &amp; B</TITLE><style>p{}</style><!-- <p>no</p> --><script>top.location='/x?a>b'</script>"
        "<META HTTP-EQUIV=Refresh CONTENT='0; URL=http://b.example/'><p title='a>b'>one\n two<p>thr&#101;e"
    )
    assert (markup.title, markup.prose) == ("A & B", ["one two", "three"])
    assert markup.moves == ["http://b.example/", "/x?a>b"]


@pytest.mark.parametrize("filler", ["<b>" * MOST_TAGS, " " * MOST_CHARACTERS], ids=["tags", "characters"])
def test_reading_is_bounded(filler):
    assert read_markup(f"<p>first</p>{filler}<p>last</p>").prose == ["first"]


def test_the_models_input_does_not_grow_with_the_page():
    texts = page_input(
        read_markup(f"<title>{'a ' * 9000}</title>" + f"<h1>{'word ' * 99}</h1>" * 900), SITE
    ).texts
    assert sum(map(len, texts)) < 8_000


@pytest.mark.parametrize(
    ("one", "other"), [("ERİŞİM", "erisim"), ("Accès, REFUSÉ!", "acces refuse"), ("كي", "کی")]
)
def test_spellings_fold_together(one, other):
    assert fold(one) == fold(other)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=25).map("".join))
def test_any_page_gets_probabilities(html):
    assert sum(bundled_page_model().read(read_markup(html), SITE).values()) == pytest.approx(1, abs=1e-4)


def test_a_model_reaches_a_worker_process_whole():
    model, markup = load_page_model(BUNDLED_PAGE_MODEL), read_markup("<p>Hello</p>")
    copy = pickle.loads(pickle.dumps(model))
    assert (copy.version, copy.read(markup, SITE)) == (model.version, model.read(markup, SITE))


def test_a_wrong_file_is_named(tmp_path):
    newer = onnx.load(BUNDLED_PAGE_MODEL)
    onnx.helper.set_model_props(newer, {FORMAT_KEY: "99"})
    onnx.save(newer, tmp_path / "newer.onnx")
    for path, cause in (
        (tmp_path / "absent.onnx", "Cannot read"),
        (Path(__file__), "not an ONNX file"),
        (Path(__file__).parents[2] / "released" / "model.onnx", "not a page model"),
        (tmp_path / "newer.onnx", "newer blocksight"),
    ):
        with pytest.raises(ModelError, match=cause):
            load_page_model(path)
