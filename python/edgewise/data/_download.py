"""Fetches one file."""

import os
from pathlib import Path
from typing import Any

from edgewise.errors import DGLError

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
    """Fetch `url` to the file `path`, or into the folder `path`, and return the file's name.

    The file appears whole or not at all. Without `overwrite`, a file that is already there is
    kept, unless it fails `sha1_hash`. `retries` counts the attempts after the first.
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


def fetch(
    url: str,
    target: Path,
    digest: str | None = None,
    retries: int = 1,
    verify_ssl: bool = True,
    log: bool = True,
) -> None:
    """Raises OSError if the transfer fails, and ValueError if the file fails `digest`."""
    from pooch import HTTPDownloader
    from pooch.core import stream_download
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    def transfer(url: str, temporary: str, _: Any) -> None:
        os.remove(temporary)  # only its owner could read it; made anew, it follows the umask
        HTTPDownloader(bar, _CHUNK, verify=verify_ssl)(url, temporary, None)

    columns = *Progress.get_default_columns(), DownloadColumn()
    with Progress(*columns, console=Console(stderr=True), disable=not log) as progress:
        bar = _Bar(progress, target.name)
        stream_download(url, target, digest or None, transfer, retry_if_failed=retries)


def cause_of(error: Exception) -> str:
    """Why `fetch` failed, in a few words."""
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP status {response.status_code}"
    if isinstance(error, OSError):  # the errors of requests are OSErrors too
        return error.strerror or type(error).__name__
    return "its checksum is not the expected one"


class _Bar:
    """A rich progress bar with the interface that pooch drives."""

    def __init__(self, progress: Any, name: str) -> None:
        from rich.markup import escape

        self.progress, self.task, self.total = progress, progress.add_task(escape(name)), 0

    def update(self, count: int) -> None:
        self.progress.update(self.task, total=self.total or None, advance=count)

    def reset(self) -> None:
        self.progress.reset(self.task)

    def close(self) -> None:
        self.progress.stop_task(self.task)


def check_sha1(filename: FilePath, sha1_hash: str) -> bool:
    """Whether the file has this SHA-1 digest."""
    import pooch

    return bool(pooch.file_hash(os.fspath(filename), "sha1") == sha1_hash.lower())
