import pytest

from edgewise.cli import main
from edgewise.data import citation_graph


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs the command in this process, cut off from the data's publisher."""
    monkeypatch.setattr(citation_graph, "_PUBLISHER", "http:///")  # no host

    def command(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return command


@pytest.fixture(autouse=True)
def no_arguments(monkeypatch):
    """A run's script reads the arguments of the process, which are pytest's."""
    monkeypatch.setattr("sys.argv", ["script"])
