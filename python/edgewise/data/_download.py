"""Fetches one file."""

import contextlib
import functools
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from edgewise.errors import DGLError
from edgewise.io.atomic import move_file, scratch_folder

if TYPE_CHECKING:
    from rich.progress import Progress

FilePath = str | os.PathLike[str]
_CHUNK = 2**16


def download(
    url: str,
    path: FilePath | None = None,
    overwrite: bool = True,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
    log: bool = True,
) -> str:
    """Fetch a file, which appears whole or not at all, and return its name.

    Args:
        url: Its address.
        path: The file to write, or the folder to put it in. By default it is the current folder.
        overwrite: If False, a file that is already there is kept, unless it fails `sha1_hash`.
            Default: True.
        sha1_hash: The digest that the file must have. The addresses of several built-in data sets
            have a known one, which is checked by default.
        retries: The number of attempts after the first. Default: 5.
        verify_ssl: Whether to check the server's certificate. Default: True.
        log: Whether to show a progress bar. Default: True.

    Returns:
        The path of the file.

    >>> dgl.data.utils.download("https://example.org/cora.zip", "data")  # doctest: +SKIP
    """
    if retries < 0:
        raise DGLError(f"download: retries must be 0 or more, not {retries}.")
    target = "" if path is None else os.path.expanduser(path)
    if not os.path.basename(target) or os.path.isdir(target):
        if not (name := url.rpartition("/")[2]):
            raise DGLError(f"download: {url} ends in no file name. Give one as `path`.")
        target = os.path.join(target, name)
    usable = os.path.exists(target) and (not sha1_hash or check_sha1(target, sha1_hash))
    if overwrite or not usable:
        try:
            fetch(url, Path(target), sha1_hash and f"sha1:{sha1_hash}", retries, verify_ssl, log)
        except (OSError, ValueError) as error:
            raise DGLError(
                f"download: fetching {url} failed ({cause_of(error)}). "
                f"Get it in another way and save it as {os.path.abspath(target)}."
            ) from error
    return target


@functools.cache
def known_digests() -> dict[str, str]:
    """By address, in the form "sha256:..."."""
    lines = Path(__file__).with_name("checksums.txt").read_text().splitlines()
    rows = (line.split() for line in lines if line and not line.startswith("#"))
    return {url: digest for digest, url in rows}


def fetch(
    url: str,
    target: Path,
    digest: str | None = None,
    retries: int = 1,
    verify_ssl: bool = True,
    log: bool = True,
) -> None:
    """Raises OSError if the transfer fails, and ValueError if the file fails its digest."""
    import pooch
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    columns = *Progress.get_default_columns(), DownloadColumn()
    with (
        scratch_folder(target.parent) as scratch,
        Progress(*columns, console=Console(stderr=True), disable=not log) as progress,
        _quiet(pooch.get_logger()),
    ):
        registry = {"file": digest or known_digests().get(url)}
        store = pooch.Pooch(scratch, "", registry, {"file": url}, retry_if_failed=retries)
        downloader = pooch.HTTPDownloader(_Bar(progress, target.name), _CHUNK, verify=verify_ssl)
        move_file(Path(store.fetch("file", downloader=downloader)), target)


def cause_of(error: Exception) -> str:
    """Why `fetch` failed, in a few words."""
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP status {response.status_code}"
    if isinstance(error, OSError):  # the errors of requests are OSErrors too
        return error.strerror or type(error).__name__
    return "its checksum is not the expected one"


@contextlib.contextmanager
def _quiet(logger: logging.Logger) -> Iterator[None]:
    """Pooch would announce the name of the scratch file."""
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)


class _Bar:
    """A rich progress bar with the interface that pooch documents for one."""

    def __init__(self, progress: "Progress", name: str) -> None:
        from rich.markup import escape

        self.progress, self.task, self.total = progress, progress.add_task(escape(name)), 0

    def update(self, count: int) -> None:
        self.progress.update(self.task, total=self.total or None, advance=count)

    def reset(self) -> None:
        self.progress.reset(self.task)

    def close(self) -> None:
        self.progress.stop_task(self.task)


def check_sha1(filename: FilePath, sha1_hash: str) -> bool:
    """Whether a file has a SHA-1 digest.

    Args:
        filename: The file.
        sha1_hash: The digest, in hexadecimal digits.

    Returns:
        True if the digests are equal.

    >>> open("empty", "w").close()
    >>> dgl.data.utils.check_sha1("empty", "da39a3ee5e6b4b0d3255bfef95601890afd80709")
    True
    """
    import pooch

    return bool(pooch.file_hash(os.fspath(filename), "sha1") == sha1_hash.lower())
