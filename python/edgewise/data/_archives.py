"""Unpacks archives."""

import contextlib
import gzip
import os
import shutil
import tarfile
import zipfile
import zlib
from lzma import LZMAError
from pathlib import Path

from edgewise.data._download import FilePath
from edgewise.data._files import UnreadableError
from edgewise.errors import DGLError
from edgewise.io.atomic import move_file, move_folder, scratch_folder

_TAR = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
ARCHIVES = (*_TAR, ".zip", ".gz")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, LZMAError, zlib.error, EOFError)


def extract_archive(file: FilePath, target_dir: FilePath, overwrite: bool = True) -> None:
    """Unpack an archive into a folder, and nowhere else. A damaged archive changes nothing.

    Args:
        file: A zip, tar or gzip file.
        target_dir: The folder. It is made if it is missing.
        overwrite: Whether members replace the files of the same names. If False, nothing happens
            when the folder exists. Default: True.

    >>> import shutil
    >>> dgl.data.utils.makedirs("files/cora")
    >>> archive = shutil.make_archive("cora", "zip", "files")
    >>> dgl.data.utils.extract_archive(archive, "unpacked")
    """
    if overwrite or not Path(target_dir).exists():
        unpack(Path(file), Path(target_dir), replace=True)


def unpack(archive: Path, target: Path, *, replace: bool) -> None:
    """Without `replace`, only the files that `target` lacks are added to it."""
    if not archive.name.endswith(ARCHIVES):
        raise DGLError(f"extract_archive: {archive} does not end in one of {', '.join(ARCHIVES)}.")
    # DGL takes a data set's folder for complete once it exists, so it appears last.
    target = target.resolve()
    with scratch_folder(target if target.exists() else target.parent) as scratch:
        (staged := scratch / "files").mkdir()
        try:
            _unpack(archive, staged)
        except _DAMAGE as e:
            raise UnreadableError(f"{archive} cannot be unpacked: {e}. Get a fresh copy.") from e
        for member in staged.rglob("*"):
            old = target / member.relative_to(staged)
            if old.exists() and (old.is_dir() != member.is_dir() or old.samefile(archive)):
                raise DGLError(f"{archive} would replace {old}. Unpack it into another folder.")
        _move_into(staged, target, replace)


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


def _check_end(tar: tarfile.TarFile) -> None:
    """`tarfile` stops short of the stream's checksum, and takes a damaged header for the end."""
    assert tar.fileobj is not None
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


def _move_into(source: Path, target: Path, replace: bool) -> None:
    """Move a file or folder. An existing folder keeps the files that `source` lacks."""
    if source.is_file():
        if replace or not target.exists():
            move_file(source, target)
        return
    if not target.exists():
        with contextlib.suppress(OSError):  # another process may unpack the same archive
            return move_folder(source, target)
    for child in list(source.iterdir()):
        _move_into(child, target / child.name, replace)
