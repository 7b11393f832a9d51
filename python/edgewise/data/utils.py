"""Helpers for those who write a data set."""

import os

__all__ = ["get_download_dir"]


def get_download_dir() -> str:
    """The folder for data sets, $DGL_DOWNLOAD_DIR or else ~/.dgl. It is made if missing."""
    folder = _default_dir()
    os.makedirs(folder, exist_ok=True)
    return folder


def _default_dir() -> str:
    return os.environ.get("DGL_DOWNLOAD_DIR") or os.path.join(os.path.expanduser("~"), ".dgl")


def _get_dgl_url(file_url: str) -> str:
    """The address of a file on DGL's mirror. DGL names a data set's folder after it."""
    return os.environ.get("DGL_REPO", "https://data.dgl.ai").removesuffix("/") + "/" + file_url
