import base64
import gzip
import json

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blocksight.core.errors import InvalidInputError
from blocksight_training.pages.corpus import ADDRESSES, read_corpus
from blocksight_training.pages.saved import read_saved_pages
from blocksight_training.pages.train import train_page_model
from blocksight_training.pages.validate import judge, score_pages
from blocksight_transformer.pages.model import BUNDLED_PAGE_MODEL, PageKind, bundled_page_model
from support.commands import run
from support.measurements import fetch, measurement

HTTP = "http://harbour.example/"
# In no language, so only a model that was shown it can know it.
STRANGE_NOTICE = "<title>Vorthu</title><p>Zelmak vorthu pirnastel okkume, dravish tolmeny vorthu kazpel.</p>"


def save(path, *lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def training_record(path):
    return json.loads({each.key: each.value for each in onnx.load(path).metadata_props}["training"])


@pytest.fixture(scope="module")
def real_pages(shared_data):
    return read_saved_pages([shared_data / "pages" / "pages.jsonl.gz"])


def test_the_written_text_has_notices_and_look_alikes_in_40_languages():
    kinds = {}
    for phrase in read_corpus():
        kinds.setdefault(phrase.language, set()).add(phrase.kind)
    needed = {PageKind.NOTICE, PageKind.REFUSAL, PageKind.ERROR, PageKind.CONTENT}
    assert sum(needed <= own for language, own in kinds.items() if language != ADDRESSES) >= 40


def test_the_bundled_model_saw_todays_text_and_only_permissive_pages(real_pages):
    record = training_record(BUNDLED_PAGE_MODEL)
    assert record["phrases"] == len(read_corpus()), "rebuild it: see docs/page-model.md"
    assert sum(record["saved_pages"].values()) == sum(page.may_train for page in real_pages)
    assert not [source for source in record["saved_pages"] if "GPL" in source or "none" in source]


def test_the_bundled_model_on_real_pages(real_pages):
    scores = score_pages([(page, judge(page, bundled_page_model())) for page in real_pages])
    assert scores.notices_found >= 0.9 and scores.articles_ok >= 0.9
    assert scores.notices_called_ok <= 0.02 and scores.false_alarms <= 0.02


def test_a_user_teaches_it_a_notice(tmp_path):
    (tmp_path / "pages" / "Notices").mkdir(parents=True)
    (tmp_path / "pages" / "Notices" / "ours.html").write_text(STRANGE_NOTICE)
    printed, _ = run("train-pages", "pages", "-o", "ours.onnx", cwd=tmp_path)
    assert "1 notice" in printed and "--page_model ours.onnx" in printed

    row = measurement(HTTP, [fetch(HTTP, body=STRANGE_NOTICE)])
    verdicts = [
        json.loads(run("classify", "-", *flags, stdin=row, cwd=tmp_path)[0])["verdict"]
        for flags in ([], ["--page_model", "ours.onnx"])
    ]
    assert verdicts == ["unknown", "blocked"]


def test_cross_validation_holds_out_whole_families(tmp_path):
    pages = save(
        tmp_path / "pages.jsonl",
        *[{"kind": "notice", "body": STRANGE_NOTICE, "family": "ours"}] * 3,
        {"kind": "error", "body": "<h1>Not Found</h1>", "licence": "GPL-3.0"},
    )
    report = train_page_model([pages], tmp_path / "model.onnx", folds=2, composed=1500)
    assert (report.trained_on, report.left_out) == ({"notice": 3}, 1)
    assert report.cross_validated.notices_found < report.new.notices_found == 1


def test_a_folder_and_a_file_give_the_same_page(tmp_path):
    text = '<meta charset="windows-1251"><p>Сайт закрыт</p>'
    (tmp_path / "pages" / "notice" / "a_files").mkdir(parents=True)
    (tmp_path / "pages" / "notice" / "a.HTML").write_bytes(text.encode("cp1251"))
    (tmp_path / "pages" / "notice" / "a_files" / "advert.html").write_text("<p>Buy</p>")
    line = {"kind": " Block", "body_b64": base64.b64encode(text.encode("cp1251")).decode()}
    (tmp_path / "pages.jsonl.gz").write_bytes(gzip.compress(f"\n{json.dumps(line)}\r\n".encode()))
    pages = read_saved_pages([tmp_path / "pages", tmp_path / "pages.jsonl.gz"])
    assert [(page.kind, page.html) for page in pages] == [(PageKind.NOTICE, text)] * 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"kind": "spam", "body": ""}, "line 1: the kind 'spam' is not one of notice"),
        ({"kind": "notice"}, "neither body nor body_b64"),
        ({"body": "<p>"}, "not a labelled page.*kind"),
    ],
)
def test_a_wrong_line_is_named(tmp_path, line, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read_saved_pages([save(tmp_path / "pages.jsonl", line)])


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.dictionaries(
        st.sampled_from(["kind", "body", "body_b64", "status", "headers", "family"]),
        st.sampled_from(["notice", "PHA+", 200, None, [["Content-Type", "text/html; charset=x"]]])
        | st.text(max_size=6),
    )
)
def test_any_line_is_read_or_refused_in_words(tmp_path_factory, line):
    try:
        (page,) = read_saved_pages([save(tmp_path_factory.getbasetemp() / "line.jsonl", line)])
    except InvalidInputError as error:
        assert "line 1" in str(error)
    else:
        assert page.kind is PageKind.NOTICE
