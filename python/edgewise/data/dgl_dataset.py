"""The base class of data sets."""

import hashlib
import os
import warnings
from collections.abc import Callable
from typing import Any

from edgewise.data.utils import _default_dir
from edgewise.errors import DGLWarning

Folder = str | os.PathLike[str]
Transform = Callable[[Any], Any]


class DGLDataset:
    """A sequence of graphs that is ready once constructed.

    Subclasses write `process`, `__getitem__` and `__len__`. The constructor calls `load` if
    `has_cache` says so and `force_reload` is off. Otherwise it calls `download` (unless `raw_path`
    exists), `process` and `save`. `transform` is kept as `_transform` for `__getitem__` to apply.
    """

    def __init__(
        self,
        name: str,
        url: str | None = None,
        raw_dir: Folder | None = None,
        save_dir: Folder | None = None,
        hash_key: tuple[Any, ...] = (),
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform | None = None,
    ) -> None:
        self._name = name
        self._url = url
        self._raw_dir = _default_dir() if raw_dir is None else os.path.expanduser(raw_dir)
        self._save_dir = self._raw_dir if save_dir is None else os.path.expanduser(save_dir)
        self._hash_key = hash_key
        self._hash = _digest(str(hash_key))
        self._force_reload = force_reload
        self._verbose = verbose
        self._transform = transform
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
                message = f"{self.name}: the cache cannot be read ({error!r}), so it is made again."
                warnings.warn(message, DGLWarning, stacklevel=3)
        self._download()
        self.process()
        self.save()

    def _download(self) -> None:
        if not os.path.exists(self.raw_path):
            os.makedirs(self.raw_dir or ".", exist_ok=True)
            self.download()

    def _folder_name(self) -> str:
        return self.name if self._url is None else f"{self.name}_{_digest(self._url)}"

    @property
    def name(self) -> str:
        return self._name

    @property
    def url(self) -> str | None:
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


def _digest(text: str) -> str:
    return hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()[:8]
