"""A table's file as text."""

import contextlib
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, cast

from edgewise.data._tables.files import open_bytes
from edgewise.errors import DGLError

_STAND_IN = "\x01"  # for a separator of several bytes


@dataclass(frozen=True)
class Dialect:
    """What the user said about files of delimited text."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    setting: str = "--{} {}"  # how the user says such a thing, for messages
    usual_decimal: str | None = None  # settles only what `decimal` and a column leave open
    keeps_spaces: bool = False  # whether those around an id are a part of it

    @property
    def mark(self) -> str | None:
        """The one character between cells in the text that `Text.open` gives."""
        return _STAND_IN if len((self.separator or "").encode()) > 1 else self.separator


@dataclass(frozen=True)
class Text:
    """The file `source`, or the CSV that it was `converted` to from another format."""

    source: str
    dialect: Dialect
    converted: bytes | None = None

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[str]]:
        """Whatever goes wrong in reading the file becomes a DGLError."""
        if self.converted is not None:
            yield io.TextIOWrapper(io.BytesIO(self.converted), "utf-8")
            return
        dialect = self.dialect
        with open_bytes(self.source) as (raw, _):
            encoding = dialect.encoding or json.detect_encoding(raw.read(4))
            raw.seek(0)
            try:
                with io.TextIOWrapper(raw, encoding) as file:
                    is_long = dialect.mark != dialect.separator
                    yield cast(IO[str], _Marked(file, str(dialect.separator))) if is_long else file
            except UnicodeError as error:
                example = dialect.setting.format("encoding", "cp1252")
                raise DGLError(
                    f"{self.source} is not {encoding} text. Save it as CSV in UTF-8. If it is CSV "
                    f"already, name its encoding, as in {example}."
                ) from error


class _Marked(io.TextIOBase):
    """Whole lines of a file, with one character for each long separator outside quotes."""

    def __init__(self, file: IO[str], separator: str) -> None:
        self._file = file
        self._pattern = re.compile(f'("[^"]*")|(?:{_as_pattern(separator)})')

    def readline(self, size: int | None = -1) -> str:  # type: ignore[override]
        return self._marked(self._file.readline(-1 if size is None else size))

    def read(self, size: int | None = -1) -> str:
        return "".join(map(self._marked, self._file.readlines(size or -1)))

    def _marked(self, line: str) -> str:
        bare = line.removesuffix("\n").strip(" ")
        marked = self._pattern.sub(lambda found: found[1] or _STAND_IN, bare)
        return marked + "\n" * line.endswith("\n")


def _as_pattern(separator: str) -> str:
    """It is a regular expression, as in DGL, unless it makes no sense as one, like "||"."""
    with contextlib.suppress(re.error):
        if not re.match(f"(?:{separator})", ""):
            return separator
    return re.escape(separator)
