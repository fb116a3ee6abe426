"""Lists and fetches the bucket's files, anonymously."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from blocksight.core.errors import InvalidInputError, NotFoundError, UnavailableError

BUCKET = "ooni-data-eu-fra"
CONNECTIONS = 8

_REGION = "eu-central-1"
_PAGE_KEYS = 1000
_ATTEMPTS = 5


class ArchiveFile(NamedTuple):
    key: str
    size: int
    etag: str

    @property
    def url(self) -> str:
        return f"s3://{BUCKET}/{self.key}"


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
            max_pool_connections=CONNECTIONS,
        )
        try:
            self._client = boto3.session.Session().client("s3", endpoint_url=endpoint, config=config)
        except ValueError:
            raise InvalidInputError("the S3 endpoint must be a URL such as http://127.0.0.1:9000") from None
        except BotoCoreError as error:
            raise InvalidInputError(f"the AWS settings cannot be used: {error}") from None
        self._closed = threading.Event()

    def list_files(self, prefixes: Sequence[str]) -> list[ArchiveFile]:
        """In the order of the prefixes. Of two twins only the JSON Lines file."""
        threads = ThreadPoolExecutor(CONNECTIONS)
        try:
            listings = threads.map(self._list, prefixes)
            files = [file for listing in listings for file in listing]
        except (BotoCoreError, ClientError) as error:
            raise UnavailableError(f"cannot list s3://{BUCKET}: {error}") from None
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
        twins = {file.key.removesuffix(".jsonl.gz") + ".tar.gz" for file in files}
        return [file for file in files if file.key not in twins and not file.key.endswith("/")]

    def download(self, file: ArchiveFile, target: Path) -> None:
        transfer = TransferConfig(use_threads=False, num_download_attempts=_ATTEMPTS)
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

    def _list(self, prefix: str) -> list[ArchiveFile]:
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=BUCKET, Prefix=prefix, PaginationConfig={"PageSize": _PAGE_KEYS}
        )
        return [
            ArchiveFile(found["Key"], found["Size"], found.get("ETag", ""))
            for page in pages
            for found in page.get("Contents", [])
        ]
