import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from edgewise import DGLError
from edgewise.data import CoraGraphDataset, citation_graph


@pytest.fixture
def publisher(write_planetoid, tmp_path, monkeypatch):
    """A loopback server in the publisher's place. It can break off one file half-way."""

    class Handler(SimpleHTTPRequestHandler):
        def copyfile(self, source, target):
            server.served.append(self.path)
            target.write(source.read(9 if self.path == server.breaks_off else -1))

    folder = write_planetoid(tmp_path / "published")
    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    server.served, server.breaks_off = [], None
    monkeypatch.setattr(citation_graph, "_PUBLISHER", f"http://127.0.0.1:{server.server_port}/")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_files_are_downloaded_once(publisher, tmp_path):
    for _ in range(2):
        assert CoraGraphDataset()[0].num_nodes() == 6
    assert len(publisher.served) == len(list((tmp_path / "default/cora").iterdir())) == 8


def test_a_broken_download_leaves_no_half_file_and_resumes(publisher, tmp_path):
    publisher.breaks_off = "/ind.cora.tx"
    with pytest.raises(DGLError, match=r"save \S+ as ind\.cora\.tx, "):
        CoraGraphDataset()
    assert {file.name for file in (tmp_path / "default/cora").iterdir()} == {
        "ind.cora.x",
        "ind.cora.y",
    }
    publisher.breaks_off = None
    assert CoraGraphDataset()[0].num_nodes() == 6
    assert publisher.served.count("/ind.cora.x") == 1


def test_offline_the_error_says_which_files_go_where(publisher, write_planetoid, tmp_path):
    folder = write_planetoid(tmp_path / "mine/cora")
    (folder / "ind.cora.graph").unlink()
    publisher.shutdown()
    publisher.server_close()
    with pytest.raises(DGLError) as caught:
        CoraGraphDataset(raw_dir=folder.parent)
    advice = f"In {folder}, save {citation_graph._PUBLISHER}ind.cora.graph as ind.cora.graph."
    assert advice in str(caught.value)


def test_a_folder_that_cannot_be_made_is_named(publisher, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(DGLError, match="Not a directory"):
        CoraGraphDataset(raw_dir=tmp_path / "file")
