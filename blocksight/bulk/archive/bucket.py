"""Lists and fetches the bucket's files, anonymously."""

import posixpath
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from blocksight.bulk.archive.layout import ANY_COUNTRY, prefixes_of, shared_start
from blocksight.core.errors import InvalidInputError, NotFoundError, UnavailableError

BUCKET = "ooni-data-eu-fra"

_REGION = "eu-central-1"
_CONNECTIONS = 32
_PAGE_KEYS = 1000
# To parse this many keys takes about as long as to make a request.
_KEYS_WORTH_A_REQUEST = 40
_ATTEMPTS = 5


class ArchiveFile(NamedTuple):
    key: str
    size: int
    etag: str

    @property
    def url(self) -> str:
        return f"s3://{BUCKET}/{self.key}"


Listing = dict[str, list[ArchiveFile]]


class Bucket:
    def __init__(self, endpoint: str | None) -> None:
        # Unsigned, with a region and fixed defaults, boto3 looks for no credentials or instance metadata.
        config = Config(
            signature_version=UNSIGNED,
            region_name=_REGION,
            defaults_mode="standard",
            retries={"mode": "standard", "total_max_attempts": _ATTEMPTS},
            connect_timeout=15,
            read_timeout=60,
            max_pool_connections=_CONNECTIONS,
        )
        try:
            self._client = boto3.session.Session().client("s3", endpoint_url=endpoint, config=config)
        except ValueError:
            raise InvalidInputError("the S3 endpoint must be a URL such as http://127.0.0.1:9000") from None
        except BotoCoreError as error:
            raise InvalidInputError(f"the AWS settings cannot be used: {error}") from None
        self.endpoint: str = self._client.meta.endpoint_url
        self._closed = threading.Event()

    def list_files(self, prefixes: Sequence[str]) -> list[ArchiveFile]:
        """In the order of the prefixes. Of two twins only the tar, which alone has the uids."""
        return one_of_each_twin(self.list_with_twins(prefixes).values())

    def list_with_twins(self, prefixes: Sequence[str]) -> Listing:
        days = defaultdict(list)
        for prefix in prefixes:
            days[shared_start(prefix)].append(prefix)
        listing: Listing = {prefix: [] for prefix in prefixes}
        threads = ThreadPoolExecutor(_CONNECTIONS)
        try:
            with _listing():
                for prefix, file in chain.from_iterable(threads.map(self._list, days.values())):
                    listing[prefix].append(file)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
        return listing

    def has_files(self, prefix: str) -> bool:
        with _listing():
            return bool(self._client.list_objects_v2(Bucket=BUCKET, Prefix=prefix, MaxKeys=1).get("Contents"))

    def download(self, file: ArchiveFile, target: Path) -> None:
        # One request for the whole file: there are many files to fetch side by side.
        transfer = TransferConfig(
            use_threads=False, num_download_attempts=_ATTEMPTS, multipart_threshold=1 << 40
        )
        try:
            self._client.download_file(
                BUCKET, file.key, str(target), Config=transfer, Callback=self._stop_if_closed
            )
        except (BotoCoreError, Boto3Error, ClientError, OSError) as error:
            response = error.response if isinstance(error, ClientError) else {}
            if (status := response.get("ResponseMetadata", {}).get("HTTPStatusCode")) in (403, 404):
                raise NotFoundError(f"the bucket lists it but answers {status}") from None
            raise UnavailableError(
                f"cannot fetch {file.url}: {error}. The same command will resume from here."
            ) from None

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def _stop_if_closed(self, _: int) -> None:
        if self._closed.is_set():
            raise UnavailableError("the run has ended")

    def _list(self, prefixes: list[str]) -> list[tuple[str, ArchiveFile]]:
        """One pass over a day's keys, which jumps to the next wanted folder after each page.

        Pages grow while they are full of wanted folders, and stay small among other countries' keys.
        """
        wanted, found = set(prefixes), []
        starts = sorted({prefix.partition(ANY_COUNTRY)[0] for prefix in prefixes})
        common, last, keys = posixpath.commonpath(starts) + "/", "", _KEYS_WORTH_A_REQUEST
        while starts:
            page = self._client.list_objects_v2(
                Bucket=BUCKET, Prefix=common, StartAfter=max(starts[0], last), MaxKeys=min(keys, _PAGE_KEYS)
            )
            files = [
                ArchiveFile(each["Key"], each["Size"], each.get("ETag", ""))
                for each in page.get("Contents", [])
            ]
            found += [
                (prefix, file) for file in files for prefix in prefixes_of(file.key) if prefix in wanted
            ]
            if not page.get("IsTruncated"):
                break
            last = files[-1].key
            passed = [start for start in starts if start < last and not last.startswith(start)]
            starts = starts[len(passed) :]
            places = len({posixpath.dirname(start[:-1]) for start in passed})  # A country's hour is one.
            # Inside a folder the rest of it is wanted, however long it is.
            inside = bool(starts) and last.startswith(starts[0])
            keys = max(_KEYS_WORTH_A_REQUEST * max(places, 1), 2 * len(files) * inside)
        return found


def one_of_each_twin(
    folders: Iterable[list[ArchiveFile]], is_kept: Callable[[ArchiveFile], bool] = lambda _: False
) -> list[ArchiveFile]:
    """The tar, unless only the other twin is kept already."""
    chosen: dict[str, ArchiveFile] = {}
    for file in chain.from_iterable(folders):
        stem = re.sub(r"\.(jsonl|tar)\.gz$", "/", file.key)
        if stem not in chosen or is_kept(file) or not is_kept(chosen[stem]):  # A tar is listed second.
            chosen[stem] = file
    return list(chosen.values())


@contextmanager
def _listing() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise UnavailableError(f"cannot list s3://{BUCKET}: {error}") from None
