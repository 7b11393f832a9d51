import pickle
import socket

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from edgewise.data import citation_graph


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """No test here may reach the publisher or the user's own folder."""
    monkeypatch.setattr(citation_graph, "_PUBLISHER", "http:///")  # no host
    resolve = socket.getaddrinfo

    def loopback_only(host, *arguments):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "offline")
        return resolve(host, *arguments)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    monkeypatch.setenv("DGL_DOWNLOAD_DIR", str(tmp_path / "default"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("DGL_REPO", raising=False)


@pytest.fixture
def write_planetoid():
    """Writes six nodes: 0 trains, 1 and 2 validate, 5 and 3 test, and 4 is in no table."""

    def write(folder, name="cora", protocol=2):
        allx = np.array([[1, 1], [0, 2], [0, 0]], dtype=np.float32)
        ally = np.eye(3, dtype=np.int32)
        parts = {
            "x": csr_matrix(allx[:1]),
            "y": ally[:1],
            "allx": csr_matrix(allx),
            "ally": ally,
            "tx": csr_matrix(np.array([[1, 3], [4, 0]], dtype=np.float32)),
            "ty": ally[[2, 1]],
            "graph": {0: [3, 1, 3], 1: [0], 2: [2], 3: [0], 4: [], 5: [1]},
        }
        folder.mkdir(parents=True, exist_ok=True)
        for part, value in parts.items():
            (folder / f"ind.{name}.{part}").write_bytes(pickle.dumps(value, protocol))
        (folder / f"ind.{name}.test.index").write_text("5\n3\n")
        return folder

    return write
