"""Unpacks archives."""

import contextlib
import gzip
import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from lzma import LZMAError
from pathlib import Path
from typing import Any

from edgewise.data._download import FilePath
from edgewise.errors import DGLError

_TAR = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
ARCHIVES = (*_TAR, ".zip", ".gz")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, LZMAError, zlib.error, EOFError)


def extract_archive(file: FilePath, target_dir: FilePath, overwrite: bool = True) -> None:
    """Unpack a zip, tar or gzip file into `target_dir`, and nowhere else.

    Without `overwrite`, nothing happens if that folder exists. A damaged archive changes nothing.
    """
    archive, target = Path(file), Path(target_dir)
    if target.exists() and not overwrite:
        return
    if not archive.name.endswith(ARCHIVES):
        raise DGLError(f"extract_archive: {archive} does not end in one of {', '.join(ARCHIVES)}.")
    # DGL takes a data set's folder for complete once it exists, so it appears last.
    nearby = target if target.exists() else target.parent
    nearby.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=nearby) as scratch:
        (staged := Path(scratch, "files").resolve()).mkdir()
        try:
            _unpack(archive, staged)
        except _DAMAGE as e:
            raise DGLError(f"{archive} cannot be unpacked: {e}. Get a fresh copy.") from e
        _move_into(staged, target)


def _unpack(archive: Path, folder: Path) -> None:
    if archive.name.endswith(_TAR):
        with tarfile.open(archive) as tar:
            for member in tar:
                _copy_member(tar, member, folder)
            _check_end(tar)
    elif archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            zipped.extractall(folder)  # drops ".." and a leading "/" from names, and makes no links
    else:
        with gzip.open(archive) as source, (folder / archive.stem).open("wb") as plain:
            shutil.copyfileobj(source, plain)


def _check_end(tar: Any) -> None:
    """`tarfile` stops short of the stream's checksum, and takes a damaged header for the end."""
    tar.fileobj.seek(tar.offset + tarfile.BLOCKSIZE)
    if any(tar.fileobj.read(tarfile.BLOCKSIZE)):  # the end is two blocks of zeros
        raise tarfile.TarError("a member's header is damaged")
    while tar.fileobj.read(2**20):
        pass


def _copy_member(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    """`extractall` has no safe mode before Python 3.10.12 and 3.11.4, as on Debian 12."""
    path = Path(os.path.normpath(folder / member.name.lstrip("/")))
    if not path.is_relative_to(folder):
        raise tarfile.TarError(f"{member.name!r} lies outside the folder")
    if member.isdir():
        path.mkdir(parents=True, exist_ok=True)
        return
    source = None
    with contextlib.suppress(KeyError, RecursionError):  # a link to nothing, or to itself
        source = tar.extractfile(member)
    if source is None:
        raise tarfile.TarError(f"{member.name!r} is neither a file nor a link to one of its files")
    path.parent.mkdir(parents=True, exist_ok=True)
    with source, path.open("wb") as copy:
        shutil.copyfileobj(source, copy)


def _move_into(source: Path, target: Path) -> None:
    """Rename a file or folder. An existing folder keeps the files that `source` lacks."""
    if source.is_dir() and target.is_dir():
        for child in list(source.iterdir()):
            _move_into(child, target / child.name)
    else:
        os.replace(source, target)
