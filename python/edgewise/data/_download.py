"""Fetches a data set's raw files."""

from collections.abc import Sequence
from pathlib import Path

from edgewise.errors import DGLError


def download_missing(dataset: str, base_url: str, names: Sequence[str], folder: Path) -> None:
    """Download those of the files that `folder` lacks. A file appears whole or not at all."""
    import pooch

    source = pooch.Pooch(folder, base_url, registry=dict.fromkeys(names), retry_if_failed=1)
    try:
        for name in names:
            source.fetch(name)
    except OSError as error:  # the errors of requests are OSErrors too
        missing = ", ".join(name for name in names if not (folder / name).is_file())
        raise DGLError(
            f"{dataset}: its files are missing, and downloading them failed "
            f"({error.strerror or type(error).__name__}). "
            f"Get {missing} from {base_url} and put them in {folder}."
        ) from error
