"""Helpers for those who write a data set."""

import os
import pickle
import warnings
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from edgewise.data._archives import extract_archive
from edgewise.data._download import FilePath, check_sha1, download
from edgewise.data._shifted_splits import add_node_property_split, mask_nodes_by_property
from edgewise.data._splits import (
    Subset,
    add_nodepred_split,
    generate_mask_tensor,
    idx2mask,
    split_dataset,
)
from edgewise.io import load_graphs, load_labels, load_tensors, save_graphs, save_tensors
from edgewise.io.atomic import atomic

__all__ = [
    "Subset",
    "add_node_property_split",
    "add_nodepred_split",
    "check_sha1",
    "deprecate_class",
    "deprecate_function",
    "deprecate_property",
    "download",
    "extract_archive",
    "generate_mask_tensor",
    "get_download_dir",
    "idx2mask",
    "load_graphs",
    "load_info",
    "load_labels",
    "load_tensors",
    "loadtxt",
    "makedirs",
    "mask_nodes_by_property",
    "save_graphs",
    "save_info",
    "save_tensors",
    "split_dataset",
]


def get_download_dir() -> str:
    """The folder for data sets, $DGL_DOWNLOAD_DIR or else ~/.dgl. It is made if missing.

    >>> import os
    >>> os.path.isdir(dgl.data.utils.get_download_dir())
    True
    """
    folder = _default_dir()
    os.makedirs(folder, exist_ok=True)
    return folder


def _default_dir() -> str:
    return os.environ.get("DGL_DOWNLOAD_DIR") or os.path.join(os.path.expanduser("~"), ".dgl")


def _get_dgl_url(file_url: str) -> str:
    """The address of a file on DGL's mirror. DGL names a data set's folder after it."""
    return os.environ.get("DGL_REPO", "https://data.dgl.ai").removesuffix("/") + "/" + file_url


def _mirror_is_chosen() -> bool:
    return "DGL_REPO" in os.environ


def makedirs(path: FilePath) -> None:
    """Make a folder and its parents, where they are missing.

    Args:
        path: The folder.

    >>> dgl.data.utils.makedirs("cache/cora")
    """
    os.makedirs(os.path.expanduser(os.path.normpath(path)), exist_ok=True)


def save_info(path: FilePath, info: object) -> None:
    """Pickle an object. The file is replaced whole or not at all.

    Args:
        path: The file to write. Missing folders are made.
        info: Anything that pickle takes.

    >>> dgl.data.utils.save_info("info.pkl", {"num_classes": 7})
    >>> dgl.data.utils.load_info("info.pkl")
    {'num_classes': 7}
    """
    with atomic(path) as temporary, temporary.open("wb") as file:
        pickle.dump(info, file)


def load_info(path: FilePath) -> Any:
    """What `save_info` stored. This is `pickle.load`, which can run code from the file.

    Args:
        path: A file that you trust.

    Returns:
        The object.

    >>> dgl.data.utils.save_info("info.pkl", {"num_classes": 7})
    >>> dgl.data.utils.load_info("info.pkl")
    {'num_classes': 7}
    """
    with open(path, "rb") as file:
        return pickle.load(file)


def loadtxt(path: FilePath, delimiter: str, dtype: DTypeLike | None = None) -> np.ndarray:
    """A table without a header, as a matrix.

    Args:
        path: The text file.
        delimiter: What divides its cells.
        dtype: The type of the result. By default the contents decide it.

    Returns:
        A NumPy array of (rows, columns).

    >>> import pathlib
    >>> _ = pathlib.Path("edges.txt").write_text("0,1")
    >>> dgl.data.utils.loadtxt("edges.txt", ",")
    array([[0, 1]])
    """
    import pandas

    return pandas.read_csv(path, delimiter=delimiter, header=None, dtype=dtype).to_numpy(copy=True)


def deprecate_property(old: str, new: str) -> None:
    """Warn that an attribute has a successor.

    Args:
        old: The attribute's name.
        new: What to write in its place.

    >>> import warnings
    >>> with warnings.catch_warnings(record=True):
    ...     dgl.data.utils.deprecate_property("dataset.graph", "dataset[0]")
    """
    warnings.warn(f"{old} is deprecated. Use {new}.", stacklevel=3)


deprecate_class = deprecate_function = deprecate_property
