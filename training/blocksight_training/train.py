"""Training from end to end: dataset, held-out evaluation, fit, export."""

import dataclasses
import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas
from sklearn.pipeline import Pipeline

from blocksight.core.errors import InvalidInputError
from blocksight.core.runner import Runner, Scores
from blocksight.core.schema import Tensors
from blocksight.core.wording import count_of
from blocksight_predictor.onnx_runner import OnnxRunner
from blocksight_training import export
from blocksight_training.comparison import AgainstBundled, compare
from blocksight_training.dataset import Dataset, read_dataset, simulated_dataset
from blocksight_training.evaluation.cases import Case, cases_of
from blocksight_training.evaluation.summary import Scorecard, Summary
from blocksight_training.examples import Examples
from blocksight_training.fit import fit, mean_one_by_class
from blocksight_training.recipe import OWN_ROW_WEIGHT, SIMULATED_ROWS, Recipe
from blocksight_training.replay import load_reader
from blocksight_training.split import first_test_day, splits

REPORT_FORMAT_VERSION = 1
LEAST_ROWS_OF_A_CLASS = 20
AMPLE_ROWS_OF_A_CLASS = 100
_LEAST_ROWS_FOR_A_SPLIT = 5
_ROWS_TO_COMPARE_ON = 4000
_MIX_IN = f"mix in simulated rows with --simulated {SIMULATED_ROWS}"


class TrainingReport(msgspec.Struct, kw_only=True):
    format_version: int = REPORT_FORMAT_VERSION
    model_version: str
    output: str
    training: dict[str, Any]
    """As in the model's metadata."""
    tested_from: date | None
    """The first held-out day; None if the rows could be split by site alone."""
    evaluation: Summary | None
    """Of the user's rows if there are any, else of the simulated ones; None if too few can be held out."""
    warnings: list[str]
    against_bundled: list[AgainstBundled]


class _Rows(NamedTuple):
    """The rows to hold out from, and simulated rows that only ever teach."""

    main: Dataset
    mixed_in: Examples | None

    def to_learn(self, examples: Examples) -> Examples:
        if self.mixed_in is None:
            return examples
        own = examples._replace(weights=mean_one_by_class(examples) * OWN_ROW_WEIGHT)
        return own.joined_with(self.mixed_in)


class _HeldOut(NamedTuple):
    """The same rows, judged by models that did not learn from them, and by the bundled model."""

    new: list[Case]
    bundled: list[Case]


class _FittedRunner(NamedTuple):
    pipeline: Pipeline
    threshold: float

    def run(self, tensors: Tensors) -> Scores:
        frame = pandas.DataFrame({name: tensor[:, 0] for name, tensor in tensors.items()})
        probabilities = self.pipeline.predict_proba(frame)
        return Scores((probabilities[:, 1] >= self.threshold).astype(np.int64), probabilities, "held-out")


def train(paths: Sequence[Path | str], labels: Path | None, output: Path, **options: Any) -> dict[str, Any]:
    """`train_model`, with its report as plain JSON values."""
    report: dict[str, Any] = msgspec.to_builtins(train_model(paths, labels, output, **options))
    return report


def train_model(
    paths: Sequence[Path | str],
    labels: Path | None,
    output: Path,
    *,
    recipe: Recipe | None = None,
    simulated_rows: int | None = None,
    fingerprints: Path | None = None,
    page_model: Path | None = None,
    history: str = "memory",
) -> TrainingReport:
    """Train on labelled measurements, simulated ones, or both, and write the model to `output`."""
    recipe = recipe or Recipe()
    _check_arguments(paths, labels, output)
    if simulated_rows is None:
        simulated_rows = 0 if paths else SIMULATED_ROWS
    reader = load_reader(fingerprints, page_model)
    if labels is not None:
        own = read_dataset(paths, labels, reader, history)
        mixed_in = simulated_dataset(simulated_rows, recipe.seed, reader).lessons if simulated_rows else None
        rows = _Rows(own, mixed_in)
    else:
        rows = _Rows(simulated_dataset(simulated_rows, recipe.seed, reader), None)

    main = rows.main.lessons
    everything = rows.to_learn(main)
    warnings = list(rows.main.warnings)
    if paths and not rows.main.teaches.any():
        nothing = "No readable measurement has a clear label, so there is nothing of yours to train on."
        raise InvalidInputError("\n".join([nothing, *warnings]))
    _require_both_classes(everything, warnings, has_own=bool(paths))
    if paths:
        warnings += _own_data_warnings(rows, recipe)
    held_out = _test_on_held_out(rows, recipe, warnings)
    evaluation = Scorecard(held_out.new).summary(recipe.base_rate) if held_out else None

    simulated = rows.mixed_in if paths else main
    training = {
        **dataclasses.asdict(recipe),
        "own_rows": main.class_counts() if paths else None,
        "simulated_rows": simulated.class_counts() if simulated else None,
        "fingerprints_version": reader.fingerprints.version if reader.fingerprints else None,
    }
    pipeline = fit(everything, recipe)
    model = export.convert(pipeline, recipe, training)
    export.write(model, pipeline, everything.features, output)

    # Another seed is another world, which neither model has seen.
    unseen = simulated_dataset(_ROWS_TO_COMPARE_ON, recipe.seed + 1, reader)
    comparisons = [compare("own", *held_out)] if paths and held_out else []
    comparisons.append(compare("simulated", _cases(unseen, OnnxRunner(output)), _cases(unseen, OnnxRunner())))
    if shortfalls := [words for each in comparisons for words in each.shortfalls()]:
        remedy = _remedy(recipe, simulated_rows, has_own=bool(paths))
        warnings.append(f"This model is worse than the bundled one: {'; '.join(shortfalls)}. {remedy}")
    cut = first_test_day(rows.main.days)
    return TrainingReport(
        model_version=export.content_version(model),
        output=str(output),
        training=training,
        tested_from=date.fromordinal(cut) if cut and evaluation else None,
        evaluation=evaluation,
        warnings=warnings,
        against_bundled=comparisons,
    )


def _check_arguments(paths: Sequence[Path | str], labels: Path | None, output: Path) -> None:
    if paths and labels is None:
        raise InvalidInputError("Training on measurements needs their labels: add --labels FILE.")
    if labels is not None and not paths:
        raise InvalidInputError("Name the files or folders that hold the labelled measurements.")
    if output.is_dir():
        raise InvalidInputError(f"{output} is a folder; name a file, such as {output / 'model.onnx'}.")
    folder = next(parent for parent in output.absolute().parents if os.path.exists(parent))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InvalidInputError(f"Cannot write {output}: {folder} is not a writable folder.")
    if labels is not None and output.resolve() in {Path(path).resolve() for path in (*paths, labels)}:
        raise InvalidInputError(f"The model would overwrite the input {output}; name another file.")


def _require_both_classes(examples: Examples, warnings: list[str], has_own: bool) -> None:
    for name, count in examples.class_counts().items():
        if count < LEAST_ROWS_OF_A_CLASS:
            advice = f"Label more, or {_MIX_IN}." if has_own else "Raise --simulated."
            shortage = (
                f"Too few {name} rows to train: {count}, and at least {LEAST_ROWS_OF_A_CLASS} are needed."
            )
            raise InvalidInputError("\n".join([f"{shortage} {advice}", *warnings]))


def _own_data_warnings(rows: _Rows, recipe: Recipe) -> list[str]:
    own = rows.main.lessons
    remedy = f"Label more, or {_MIX_IN}." if rows.mixed_in is None else "The simulator supplies most of them."
    warnings = [
        f"Only {count_of(count, f'{name} row')}: too few to learn that class well "
        f"(aim for {AMPLE_ROWS_OF_A_CLASS} or more). {remedy}"
        for name, count in own.class_counts().items()
        if count < AMPLE_ROWS_OF_A_CLASS
    ]
    share = np.average(own.censored, weights=own.weights)
    weighted = any(item.label and item.label.weight for item in rows.main.items)
    if weighted and 0 < share < 1 and not 0.5 < share / recipe.base_rate < 2:
        warnings.append(
            f"The sampling weights put censored rows at {share:.2%}, but the model is calibrated at "
            f"{recipe.base_rate:.2%}. To match them, add --base-rate {share:.4f}."
        )
    return warnings


def _remedy(recipe: Recipe, simulated_rows: int, has_own: bool) -> str:
    steps = [_MIX_IN] if simulated_rows < SIMULATED_ROWS else []
    changed = [
        f"--{name.replace('_', '-')}"
        for name in ("trees", "depth", "base_rate", "threshold")
        if getattr(recipe, name) != getattr(Recipe, name)
    ]
    if changed:
        steps.append(f"leave out {', '.join(changed)}")
    if not steps:
        check = "check the labels that 'blocksight evaluate' lists as wrong"
        steps.append(check if has_own else "use another --seed")
    return f"Keep the bundled model, or {' and '.join(steps)} and train again."


def _cases(dataset: Dataset, runner: Runner) -> list[Case]:
    return cases_of(dataset.items, dataset.batch, runner)


def _test_on_held_out(rows: _Rows, recipe: Recipe, warnings: list[str]) -> _HeldOut | None:
    dataset, held_out, bundled = rows.main, _HeldOut([], []), OnnxRunner()
    for split in splits(dataset.examples, dataset.days, recipe.seed):
        lesson = rows.to_learn(dataset.examples.take(split.learn & dataset.teaches))
        if min(lesson.class_counts().values()) < _LEAST_ROWS_FOR_A_SPLIT:
            warnings.append(
                "The model is not evaluated: with a third of the sites and the latest days held out, "
                "too few rows of a class are left to learn from. Label more sites and more days."
            )
            return None
        tested = dataset.take(split.test)
        held_out.new.extend(_cases(tested, _FittedRunner(fit(lesson, recipe), recipe.threshold)))
        held_out.bundled.extend(_cases(tested, bundled))

    if first_test_day(dataset.days) is None:
        warnings.append("The labelled rows span less than two days, so they are split by site alone.")
    for name, censored in (("censored", True), ("clean", False)):
        if (count := sum(case.censored is censored for case in held_out.new)) < LEAST_ROWS_OF_A_CLASS:
            warnings.append(f"Only {count_of(count, f'held-out {name} row')}: too few to judge the model.")
    return held_out
