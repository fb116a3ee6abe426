"""Reading Citizen Lab's test lists."""

import pytest

from blocksight.analysis.categories import Categories, read_categories
from blocksight.core.errors import InvalidInputError

HEADER = "url,category_code,category_description,date_added,source,notes\n"
LISTS = {
    "global.csv": [
        "https://www.social.example/,GRP,Social Networking",
        "https://paper.example/,NEWS,News Media",
        "https://bücher.example/,CULTR,Culture",
    ],
    "ir.csv": [
        "https://social.example/activist,POLR,Political Criticism",
        "http://paper.example,POLR,Political Criticism",
        "https://blogs.example/a,REL,Religion",
        "https://blogs.example/b,HUMR,Human Rights Issues",
        "https://blogs.example/c,HUMR,Human Rights Issues",
        "not a url",
    ],
}


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists" / "00-LEGEND-new_category_codes.csv").write_text("Category Description,New Code\n")
    for name, rows in LISTS.items():
        (tmp_path / "lists" / name).write_text(HEADER + "\n".join(rows), "utf-8")
    return tmp_path


@pytest.mark.parametrize(
    ("country", "site", "code"),
    [
        ("IR", "paper.example", "POLR"),
        ("IT", "www.paper.example", "NEWS"),
        ("IR", "social.example", "GRP"),
        ("IR", "blogs.example", "HUMR"),
        ("IR", "xn--bcher-kva.example", "CULTR"),
    ],
)
def test_a_site_has_the_category_of_its_front_page_or_of_most_urls(repository, country, site, code):
    assert read_categories(repository).of(country, site).code == code


def test_a_countrys_list_says_nothing_of_another_country(repository):
    assert read_categories(repository / "lists").of("IT", "blogs.example") is None
    assert Categories().of("IR", "blogs.example") is None


def test_a_wrong_folder_or_file_is_named(repository):
    with pytest.raises(InvalidInputError, match="cannot read the test lists"):
        read_categories(repository / "absent")
    (repository / "empty").mkdir()
    with pytest.raises(InvalidInputError, match="holds no test list"):
        read_categories(repository / "empty")
    (repository / "lists" / "it.csv").write_text("address,kind\na,b\n")
    with pytest.raises(InvalidInputError, match=r"it\.csv.*category_code"):
        read_categories(repository)


def test_a_list_that_a_spreadsheet_saved(repository):
    expected = read_categories(repository)
    for path in (repository / "lists" / name for name in LISTS):
        text = path.read_text("utf-8").replace(",", ";").replace("url;category_code", "URL;Category Code")
        path.write_text(f"Our copy\n\n{text}\n;;\n", "utf-16")
    assert read_categories(repository) == expected
