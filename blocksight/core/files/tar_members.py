"""Streams the members of a tar."""

import tarfile
from collections.abc import Iterator
from typing import Any, Self

from blocksight.core.files.entry import BrokenStreamError
from blocksight.core.files.layers import Layer

# tarfile drops a read that it cannot fill, so small reads save the most from a member that is cut.
_READ_BYTES = 4096


def is_tar(layer: Layer) -> bool:
    return layer.head(tarfile.BLOCKSIZE)[257:263] in (b"ustar\0", b"ustar ")


def tar_members(layer: Layer) -> Iterator[tuple[str, Layer]]:
    """Yield each regular file's name and content. The content must be read before the next is asked for."""
    try:
        with _StrictTar.open(fileobj=layer.buffered(), mode="r|", ignore_zeros=True) as tar:
            while (member := tar.next()) is not None:
                tar.members.clear()  # type: ignore[attr-defined]  # Or memory grows with each member.
                if member.isfile():
                    content: Any = tar.extractfile(member)
                    yield member.name, Layer(content.read1, "tar", read_bytes=_READ_BYTES)
    except (tarfile.TarError, ValueError) as error:
        raise BrokenStreamError("the tar is corrupt or cut short") from error


class _StrictHeader(tarfile.TarInfo):
    """Left alone, tarfile takes a missing or corrupt header for the archive's end, and reports no loss."""

    @classmethod
    def fromtarfile(cls, tar: Any) -> Self:
        try:
            header = super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            kind = type(error).__name__
            tar.saw_end_mark |= kind == "EOFHeaderError"
            if tar.saw_end_mark and kind != "InvalidHeaderError":
                raise
            raise tarfile.ReadError from error
        tar.saw_end_mark = False
        return header


class _StrictTar(tarfile.TarFile):
    tarinfo = _StrictHeader
    saw_end_mark = False
