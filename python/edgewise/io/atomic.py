"""Writes a file so that a failure or a kill leaves the old one whole."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from edgewise._kernels.backend import core
from edgewise._kernels.files import FileName, local_path


@contextlib.contextmanager
def atomic(path: FileName) -> Iterator[Path]:
    """Give an empty file to write, which replaces `path` if the block ends without an exception.

    It lies beside `path` and has the same suffix. Missing folders are made.
    """
    replacement = core.Replacement(local_path(path))
    try:
        yield Path(os.fsdecode(replacement.temporary()))
        replacement.commit()
    finally:
        replacement.discard()
