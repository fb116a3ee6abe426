"""From the written corpus and saved pages to a page model file, and a report on it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
from threadpoolctl import threadpool_limits

from blocksight.core.atomic import atomic_path
from blocksight.core.errors import InvalidInputError
from blocksight.core.wording import some_of
from blocksight_training.pages.corpus import read_corpus
from blocksight_training.pages.export import to_onnx
from blocksight_training.pages.fit import fit_page_model
from blocksight_training.pages.samples import draw_samples
from blocksight_training.pages.saved import SavedPage, read_saved_pages
from blocksight_training.pages.validate import Arrivals, PageScores, judge, score_pages
from blocksight_transformer.pages.model import PageKind, PageModel, bundled_page_model

COMPOSED_PAGES = 12_000


class PageTrainingReport(msgspec.Struct, kw_only=True):
    format_version: int = 1
    output: str
    page_model_version: str
    trained_on: dict[str, int]
    """Saved pages, by kind."""
    left_out: int
    """Pages that are scored but not trained on, because of their licence."""
    bundled: PageScores | None
    new: PageScores | None
    cross_validated: PageScores | None
    warnings: list[str]


def train_page_model(
    paths: Iterable[Path],
    output: Path,
    folds: int | None = None,
    seed: int = 0,
    composed: int = COMPOSED_PAGES,
) -> PageTrainingReport:
    saved = read_saved_pages(paths)
    held_out = _split_by_family(saved, folds) if folds else []
    if output.is_dir():
        raise InvalidInputError(f"{output} is a folder. Name a file, such as {output / 'page_model.onnx'}.")
    try:
        with atomic_path(output) as scratch, scratch.open("wb") as file:
            file.write(content := build_page_model(saved, composed, seed))
    except OSError as error:
        raise InvalidInputError(f"Cannot write {output}: {error.strerror}.") from None

    model = PageModel(content)
    judged = _judge_all(saved, model)
    unseen = []
    for families in held_out:
        without = build_page_model([page for page in saved if page.family not in families], composed, seed)
        unseen += _judge_all([page for page in saved if page.family in families], PageModel(without))
    return PageTrainingReport(
        output=str(output),
        page_model_version=model.version,
        trained_on=dict(Counter(page.kind.value for page in saved if page.may_train)),
        left_out=sum(not page.may_train for page in saved),
        bundled=score_pages(_judge_all(saved, bundled_page_model())) if saved else None,
        new=score_pages(judged) if saved else None,
        cross_validated=score_pages(unseen) if unseen else None,
        warnings=list(_warnings(judged)),
    )


def build_page_model(saved: Sequence[SavedPage], composed: int = COMPOSED_PAGES, seed: int = 0) -> bytes:
    """Pages whose licence forbids it are left out."""
    usable = [page for page in saved if page.may_train]
    phrases = read_corpus()
    # Sums depend on how threads share them, and the same pages must give the same file.
    with threadpool_limits(1):
        weights = fit_page_model(*draw_samples(phrases, usable, composed, seed), seed)
    sources = Counter(f"{page.source} ({page.licence})" if page.source else "own" for page in usable)
    training = {"saved_pages": sources, "phrases": len(phrases), "composed_pages": composed, "seed": seed}
    return to_onnx(weights, training)


def _split_by_family(saved: Sequence[SavedPage], folds: int) -> list[set[str]]:
    families = sorted({page.family for page in saved})
    if len(families) < folds:
        raise InvalidInputError(
            f"{folds} folds need as many families of pages, and there are {len(families)}."
        )
    return [set(families[number::folds]) for number in range(folds)]


def _judge_all(pages: Sequence[SavedPage], model: PageModel) -> list[tuple[SavedPage, Arrivals]]:
    return [(page, judge(page, model)) for page in pages]


def _warnings(judged: Sequence[tuple[SavedPage, Arrivals]]) -> Iterator[str]:
    wrong = sorted(
        {
            page.family
            for page, arrivals in judged
            if page.may_train and (arrivals.other_server == "blocked") != (page.kind is PageKind.NOTICE)
        }
    )
    if wrong:
        named = some_of([f"{family!r:.80}" for family in wrong])
        yield (
            f"The new model misjudges pages that it was trained on: {named}. Check their kind. "
            "A page with no telling words needs a fingerprint."
        )
