"""The base classes of data sets."""

import contextlib
import hashlib
import os
import warnings
from pathlib import Path
from typing import Any

from edgewise._kernels.devices import on_host
from edgewise.data._download import cause_of, fetch
from edgewise.data._transform import OnCopy, Transform
from edgewise.data.utils import _default_dir, extract_archive
from edgewise.errors import DGLError, DGLWarning
from edgewise.graph import DGLGraph
from edgewise.io.atomic import move_file, scratch_folder

Folder = str | os.PathLike[str]


class DGLDataset:
    """A sequence of graphs that is ready once constructed.

    Subclasses write `process`, `__getitem__` and `__len__`. The constructor calls `load` if
    `has_cache` says so and `force_reload` is off. Otherwise it calls `download` (unless `raw_path`
    exists), `process` and `save`.

    Args:
        name: The data set's name, from which its folders' are made.
        url: Where `download` finds the raw files. By default there is nothing to download.
        raw_dir: The folder that holds `raw_path`; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl.
        save_dir: The folder that holds `save_path`; by default `raw_dir`.
        hash_key: The settings that `hash` tells apart. Default: ().
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: A function of a graph, for `__getitem__` to apply as `self._transform`. It is
            given a copy of the graph and its features, so it may change them in place. By default
            there is none.

    >>> class Paths(dgl.data.DGLDataset):
    ...     def process(self):
    ...         self.graphs = [dgl.graph((range(n), range(1, n + 1))) for n in (1, 2)]
    ...     def __getitem__(self, index):
    ...         return self.graphs[index]
    ...     def __len__(self):
    ...         return len(self.graphs)
    >>> [g.num_edges() for g in Paths("paths")]
    [1, 2]
    """

    def __init__(
        self,
        name: str,
        url: str | None = None,
        raw_dir: Folder | None = None,
        save_dir: Folder | None = None,
        hash_key: tuple[object, ...] = (),
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        self._name = name
        self._url = url
        self._raw_dir = _default_dir() if raw_dir is None else os.path.expanduser(raw_dir)
        self._save_dir = self._raw_dir if save_dir is None else os.path.expanduser(save_dir)
        self._hash_key = hash_key
        self._hash = digest(str(hash_key))
        self._force_reload = force_reload
        self._verbose = verbose
        self._transform = transform
        # Edgewise's own data sets go through numpy. A user's may count on the default device.
        is_own = str(getattr(self.process, "__module__", "")).startswith("edgewise.")
        with on_host() if is_own else contextlib.nullcontext():
            self._load()

    def download(self) -> None:
        """Fetch the raw files into `raw_path`."""

    def process(self) -> None:
        """Make the graphs from the raw files."""

    def save(self) -> None:
        """Store what `process` made under `save_path`."""

    def load(self) -> None:
        """Read what `save` stored."""

    def has_cache(self) -> bool:
        """Whether there is something for `load` to read."""
        return False

    def _load(self) -> None:
        if not self._force_reload and self.has_cache():
            try:
                self.load()
                return
            except Exception as error:  # whatever is wrong with a cache, it can be made again
                warn_of_cache(self.name, error)
        self._download()
        self.process()
        self.save()

    def _download(self) -> None:
        if not os.path.exists(self.raw_path):
            os.makedirs(self.raw_dir or ".", exist_ok=True)
            self.download()

    @property
    def _transform(self) -> Transform | None:
        """Subclasses call this on their stored graphs, which must stay as they are."""
        given = vars(self).get("_transform")
        return OnCopy(given) if callable(given) else given

    @_transform.setter
    def _transform(self, transform: Transform | None) -> None:
        vars(self)["_transform"] = transform.transform if type(transform) is OnCopy else transform

    def _transformed(self, g: DGLGraph) -> DGLGraph:
        return g if self._transform is None else self._transform(g)

    def _folder_name(self) -> str:
        return self.name if self._url is None else f"{self.name}_{digest(self._url)}"

    @property
    def name(self) -> str:
        """The data set's name."""
        return self._name

    @property
    def url(self) -> str | None:
        """Where the raw files are downloaded from, or None."""
        return self._url

    @property
    def raw_dir(self) -> str:
        """The folder that holds `raw_path`."""
        return self._raw_dir

    @property
    def raw_path(self) -> str:
        """This data set's folder of raw files."""
        return os.path.join(self.raw_dir, self._folder_name())

    @property
    def save_dir(self) -> str:
        """The folder that holds `save_path`."""
        return self._save_dir

    @property
    def save_path(self) -> str:
        """This data set's cache folder."""
        return os.path.join(self.save_dir, self._folder_name())

    @property
    def verbose(self) -> bool:
        """Whether the data set was asked to print more."""
        return self._verbose

    @property
    def hash(self) -> str:
        """A digest of `hash_key`, to keep the caches of different settings apart."""
        return self._hash

    def __getitem__(self, idx: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__.")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__.")

    def __repr__(self) -> str:
        return f'Dataset("{self.name}", num_graphs={len(self)}, save_path={self.save_path})'


class DGLBuiltinDataset(DGLDataset):
    """A data set whose raw files are in the zip archive at `url`. Caches go in `raw_dir` too.

    Args:
        name: The data set's name, from which its folders' are made.
        url: The address of the archive, or None.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl. Missing
            files are downloaded to it.
        hash_key: The settings that `hash` tells apart. Default: ().
        force_reload: Whether to pass over the cache. Default: False.
        verbose: A hint to print more. Default: False.
        transform: Is applied to a copy of a graph on each access. By default there is none.

    >>> issubclass(dgl.data.CoraGraphDataset, dgl.data.DGLBuiltinDataset)
    True
    """

    def __init__(
        self,
        name: str,
        url: str | None,
        raw_dir: Folder | None = None,
        hash_key: tuple[object, ...] = (),
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        super().__init__(name, url, raw_dir, None, hash_key, force_reload, verbose, transform)

    def download(self) -> None:
        """Unpack the archive into `raw_path`. It is kept as `raw_dir/NAME.zip` if that is free."""
        if self.url is None:
            return
        kept = Path(self.raw_dir, f"{self.name}.zip")
        with scratch_folder(kept.parent) as scratch:
            try:
                fetch(self.url, archive := scratch / kept.name, retries=5)
            except (OSError, ValueError) as error:
                raise DGLError(
                    f"{self.name}: fetching {self.url} failed ({cause_of(error)}). "
                    f"Get it in another way and unpack it into {self.raw_path}."
                ) from error
            extract_archive(archive, self.raw_path)
            if not kept.exists():
                move_file(archive, kept)


def warn_of_cache(name: str, error: Exception) -> None:
    message = f"{name}: the cache cannot be used ({error!r}), so it is made again."
    warnings.warn(message, DGLWarning, stacklevel=4)


def digest(text: str) -> str:
    return hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()[:8]
