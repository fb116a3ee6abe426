"""Reads measurement files as they come: any common layout, compression and encoding, told by content."""

from blocksight.core.files.entry import Damage, Entry
from blocksight.core.files.reader import read_documents

__all__ = ["Damage", "Entry", "read_documents"]
