"""Opens a table's file as text."""

import bz2
import contextlib
import gzip
import json
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from edgewise.errors import DGLError

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


@dataclass(frozen=True)
class Dialect:
    """What the user said about a file. The rest is found from its first lines."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    setting: str = "--{} {}"  # how the user says such a thing, for messages


@contextlib.contextmanager
def open_text(path: str, dialect: Dialect) -> Iterator[IO[str]]:
    """Whatever goes wrong in reading the file becomes a DGLError."""
    if os.path.exists(path) and not os.path.isfile(path):  # it is read more than once
        raise DGLError(f"{path} is a folder or a pipe, but must be a file.")
    opener = _OPENERS.get(os.path.splitext(path)[1].lower(), open)
    encoding = dialect.encoding
    try:
        if encoding is None:
            with opener(path, "rb") as raw:
                encoding = json.detect_encoding(raw.read(4))
        with opener(path, "rt", encoding=encoding) as file:
            yield file
    except UnicodeError as error:
        raise DGLError(
            f"{path} is not {encoding} text. Save it as CSV in UTF-8. If it is CSV already, "
            f"name its encoding, as in {dialect.setting.format('encoding', 'cp1252')}."
        ) from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DGLError(f"{path} cannot be read: {reason}.") from error
