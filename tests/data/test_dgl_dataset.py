import os

import pytest

from edgewise import DGLWarning
from edgewise.data import DGLDataset, KarateClubDataset


class Recorder(DGLDataset):
    def __init__(self, cache=None, **options):
        self.cache, self.calls = cache, []
        super().__init__("mine", **options)

    def has_cache(self):
        return self.cache is not None

    def load(self):
        self.calls.append("load")
        if self.cache == "damaged":
            raise EOFError

    def download(self):
        self.calls.append("download")
        os.mkdir(self.raw_path)

    def process(self):
        self.calls.append("process")

    def save(self):
        self.calls.append("save")


def test_steps_run_only_when_needed():
    assert Recorder().calls == ["download", "process", "save"]
    assert Recorder().calls == ["process", "save"]
    assert Recorder("whole").calls == ["load"]
    assert Recorder("whole", force_reload=True).calls == ["process", "save"]
    with pytest.warns(DGLWarning, match="EOFError"):
        assert Recorder("damaged").calls == ["load", "process", "save"]


def test_folders_and_hashes_are_named_as_dgl_names_them(tmp_path):
    dataset = Recorder(url="u", raw_dir=tmp_path, save_dir=tmp_path / "cache", hash_key=(1, "a"))
    assert dataset.raw_path == str(tmp_path / "mine_51e69892")
    assert dataset.save_path == str(tmp_path / "cache/mine_51e69892")
    assert dataset.hash == "bac4adb5"
    assert Recorder().save_path == str(tmp_path / "default/mine")


def test_the_karate_club_needs_no_files(tmp_path):
    dataset = KarateClubDataset()
    [g] = dataset
    assert (g.num_nodes(), g.num_edges(), dataset.num_classes) == (34, 156, 2)
    assert g.ndata["label"][[0, 33]].tolist() == [0, 1]
    assert g.ndata["label"].sum() == 17
    assert not any(tmp_path.iterdir())


def test_a_data_set_as_dgl_pickles_it_opens():
    g, dataset = KarateClubDataset()[0], object.__new__(KarateClubDataset)
    dataset.__setstate__({"_name": "karate_club", "_graph": g, "_transform": None})
    assert list(dataset) == [g]
