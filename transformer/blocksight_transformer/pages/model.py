"""Runs the page model, which says what kind of page a probe got."""

import hashlib
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blocksight.core.errors import ModelError
from blocksight_transformer.pages.features import Context, PageInput, hash_ngrams, page_input
from blocksight_transformer.pages.markup import Markup

BUNDLED_PAGE_MODEL = Path(__file__).with_name("page_model.onnx")
FORMAT_KEY = "page_model_format"
FORMAT_VERSION = "1"

_FATAL_ONLY = 4


class PageKind(StrEnum):
    """In the order of the model's output."""

    NOTICE = "notice"
    REFUSAL = "refusal"
    CHALLENGE = "challenge"
    ERROR = "error"
    PARKED = "parked"
    PORTAL = "portal"
    CONTENT = "content"


class PageModel:
    """One session, which any number of threads may share."""

    def __init__(self, content: bytes, name: str = "The page model") -> None:
        # Most rows never need it, and it takes a while to import.
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _FATAL_ONLY
        try:
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        except Exception:  # ONNX Runtime's errors share no narrower base.
            raise ModelError(f"{name} is not an ONNX file.") from None
        stamp = self._session.get_modelmeta().custom_metadata_map.get(FORMAT_KEY)
        if stamp is None:
            raise ModelError(f"{name} is not a page model. 'blocksight train-pages' writes one.")
        if stamp != FORMAT_VERSION:
            raise ModelError(f"{name} has format {stamp!r:.20}, which needs a newer blocksight.")
        self.version = _version(content)
        self._content = content

    def __reduce__(self) -> tuple[type["PageModel"], tuple[bytes]]:
        return PageModel, (self._content,)

    def read(self, markup: Markup, context: Context) -> dict[PageKind, float]:
        """The probability of each kind."""
        (probabilities,) = self._session.run(None, as_tensors(page_input(markup, context)))
        return dict(zip(PageKind, probabilities.tolist(), strict=True))


def as_tensors(page: PageInput) -> dict[str, NDArray[Any]]:
    ngrams = hash_ngrams(page.texts)
    return {
        **ngrams._asdict(),
        "text_count": np.array([len(page.texts)], np.int64),
        "facts": np.array(page.facts, np.float32),
    }


def load_page_model(path: Path | None) -> PageModel | None:
    """None stands for the bundled model, which is loaded when the first page needs it."""
    return None if path is None else _load(Path(path))


def _load(path: Path) -> PageModel:
    try:
        return PageModel(path.read_bytes(), str(path))
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from None


def page_model_version(model: PageModel | None) -> str:
    return model.version if model else _bundled_version()


@cache
def _bundled_version() -> str:
    return _version(BUNDLED_PAGE_MODEL.read_bytes())


def _version(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


@cache
def bundled_page_model() -> PageModel:
    return _load(BUNDLED_PAGE_MODEL)
