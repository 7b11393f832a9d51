"""Users' ratings of films (Harper, Konstan 2015)."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from edgewise.data._builtin import Fields, one_of
from edgewise.data._cache import Stored
from edgewise.data._files import floats, longs, parse_numbers, read_lines, reading
from edgewise.data._pickles import read_pickle
from edgewise.data._single_graph import SingleGraphDataset
from edgewise.data._splits import check_fractions, cut, masks_of
from edgewise.data.dgl_dataset import Folder, Transform
from edgewise.data.utils import _get_dgl_url
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph, heterograph

__all__ = ["MovieLensDataset"]

_MASKS = ("train_mask", "valid_mask", "test_mask")
_FILES = {  # films, users, ratings
    "ml-100k": ("u.item", "u.user", "u1.base", "u1.test"),
    "ml-1m": ("movies.dat", "users.dat", "ratings.dat"),
    "ml-10m": ("movies.dat", "ratings.dat", "ratings.dat"),
}


class MovieLensDataset(SingleGraphDataset):
    """A graph of "user" and "movie" nodes with "feat", from "ml-100k", "ml-1m" or "ml-10m".

    The edges "user-movie" and "movie-user" have "rate", "train_mask", "valid_mask" and
    "test_mask". A rating is in the same part in both directions.

    Args:
        name: Which of the three to read.
        valid_ratio: The share of the ratings that validate. With the published test set, it is a
            share of the others.
        test_ratio: The share that tests. "ml-100k" has a published test set of one fifth, which is
            used if this is None or 0.2. There is no default for the others.
        raw_dir: The folder of data sets; by default $DGL_DOWNLOAD_DIR, or else ~/.dgl.
        force_reload: Whether to pass over the cache. By default it is used.
        verbose: A hint; nothing is printed. By default there is no hint.
        transform: Is applied to a copy of the graph on each access. By default there is none.
        random_state: The seed of the split. Default: 0.

    >>> g = dgl.data.MovieLensDataset("ml-100k", valid_ratio=0.1)[0]  # doctest: +SKIP
    """

    graph = SingleGraphDataset._g
    _SLOW = True

    def __init__(
        self,
        name: str,
        valid_ratio: float,
        test_ratio: float | None = None,
        raw_dir: Folder | None = None,
        force_reload: bool | None = None,
        verbose: bool | None = None,
        transform: Transform | None = None,
        random_state: int = 0,
    ) -> None:
        name = one_of(str(name).lower(), _FILES, "name", self)
        if name != "ml-100k" and test_ratio is None:
            raise DGLError(f"MovieLensDataset: {name} needs a test_ratio.")
        self.valid_ratio, self.test_ratio, self.random_state = valid_ratio, test_ratio, random_state
        self._as_published = name == "ml-100k" and test_ratio in (None, 0.2)
        held_out = [valid_ratio, 0 if self._as_published else test_ratio or 0]
        check_fractions(held_out, 2, "MovieLensDataset", whole=False)
        self._fractions = [1 - held_out[0] - held_out[1], *held_out]
        url = _get_dgl_url(f"dataset/{name}.zip")
        super().__init__(name, url, raw_dir, (), bool(force_reload), bool(verbose), transform)

    @property
    def raw_path(self) -> str:
        return str(self._own_folder())

    def _files(self) -> list[str]:
        return ["movie_feat.pkl", *dict.fromkeys(_FILES[self.name])]

    def _unpack_into(self) -> Path:
        return Path(self.raw_dir)

    def _settings(self) -> tuple[object, ...]:
        settings = self._fractions, self.random_state
        # With a test_ratio of 0, the fractions alone are those of the published split.
        return (
            (*settings, "drawn") if self.name == "ml-100k" and not self._as_published else settings
        )

    def _read(self, folder: Path) -> Stored:
        film_file, user_file, *rating_files = (folder / name for name in _FILES[self.name])
        tables = [self._read_ratings(path) for path in rating_files]
        ratings = np.concatenate(tables)
        count = len(tables[0] if self._as_published else ratings)
        order = np.random.RandomState(self.random_state).permutation(count)
        train, valid, test = cut(order, self._fractions)
        if self._as_published:
            # Here DGL's edges go in the order of the split.
            ratings[: len(order)] = ratings[order]
            train, valid, test = np.split(np.arange(len(ratings)), [len(train), len(order)])
        raters, rated = longs(ratings[:, :2].T).numpy()
        if self.name == "ml-10m":  # which says nothing of its users
            users = np.unique(raters, return_inverse=True)[1]
            user_features = torch.zeros(users.max() + 1, 1)
        else:
            users, rows = self._number(raters, user_file)
            user_features = self._describe(rows)
        films, rows = self._number(rated, film_file)
        g = heterograph(
            {
                ("user", "user-movie", "movie"): (longs(users), longs(films)),
                ("movie", "movie-user", "user"): (longs(films), longs(users)),
            }
        )
        g.nodes["user"].data["feat"] = user_features
        g.nodes["movie"].data["feat"] = floats(read_pickle(folder / "movie_feat.pkl"))
        masks = masks_of([train, valid, test], len(ratings), _MASKS)
        for etype in g.etypes:
            g.edges[etype].data.update({"rate": floats(ratings[:, 2]), **masks})
        return [g], {}

    def _read_ratings(self, path: Path) -> np.ndarray:
        with reading(path):
            lines = [line.replace("::", " ") for line in read_lines(path)]
            return parse_numbers(lines, np.float64)

    def _number(self, ids: np.ndarray, path: Path) -> tuple[np.ndarray, list[list[str]]]:
        """The file's rows whose id occurs in `ids`, and the position of each id among them."""
        separator, used = "|" if self.name == "ml-100k" else "::", set(ids.tolist())
        with reading(path):
            # The titles are in Latin-1, and are not used.
            rows = [line.split(separator) for line in read_lines(path, errors="replace")]
            rows = [row for row in rows if int(row[0]) in used]
            position = {int(row[0]): i for i, row in enumerate(rows)}
            return np.array([position[each] for each in ids.tolist()]), rows

    def _describe(self, users: list[list[str]]) -> Tensor:
        """Age / 50, whether female, and the occupation one-hot."""
        _, ages, genders, jobs, _ = np.char.lower(np.char.strip(users)).T
        if self.name == "ml-1m":
            ages, genders, jobs = genders, ages, jobs.astype(int)
        kinds = np.unique(jobs)
        return floats(np.c_[ages.astype(float) / 50, genders == "f", jobs[:, None] == kinds])

    def _adopt(self, graphs: list[DGLGraph], fields: Fields) -> None:
        self._graphs = graphs
