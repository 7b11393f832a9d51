"""Which files may be replaced: only those that the same command wrote, and never an input."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from edgewise.cli.model_file import MODEL, TRAINING_DATA, digest, load_run
from edgewise.cli.table_files import read_written
from edgewise.errors import DGLError
from edgewise.io.atomic import atomic_folder

METRICS, PREDICTIONS, CURVE = "metrics.json", "predictions.csv", "learning_curve.png"
SETTINGS = "settings.yaml"
_FILES_OF_A_RUN = (MODEL, TRAINING_DATA, METRICS, PREDICTIONS, CURVE, SETTINGS)
_DIGESTS = "sha256"  # the key in metrics.json
_PREDICTED = {"id", "src", "dst", "relation", "prediction", "confidence", "score", "rank"}


@contextlib.contextmanager
def run_folder(out: Path, inputs: Sequence[Path]) -> Iterator[Path]:
    """A folder for `train` to fill. It replaces `out` if the block ends without an exception."""
    _check_run(out, inputs)
    with atomic_folder(out) as folder:
        yield folder
        _check_run(out, inputs)  # training takes a while


def metrics_text(metrics: Mapping[str, object], folder: Path) -> str:
    """The contents of metrics.json, with the digests by which `train` knows its files again."""
    digests = {path.name: digest(path.read_bytes()) for path in sorted(folder.iterdir())}
    digests[METRICS] = digest(json.dumps(metrics).encode())
    return json.dumps({**metrics, _DIGESTS: digests}, indent=2) + "\n"


def files_of_run(run: Path) -> list[Path]:
    """What `train` wrote in the folder `run`, or beside the model `run`."""
    folder = run if run.is_dir() else run.parent
    digests = _read_metrics(folder / METRICS).get(_DIGESTS)
    listed = digests if isinstance(digests, dict) else ()
    return [folder / name for name in (MODEL, TRAINING_DATA, *listed)]


def belongs_to_run(embeddings: Path, out: Path) -> bool:
    """Whether the file `embeddings` is to lie in the run's folder `out`."""
    path, folder = embeddings.resolve(), out.resolve()
    if path.is_relative_to(folder) and (path.parent != folder or path.name in _FILES_OF_A_RUN):
        raise DGLError(f"--embeddings cannot be {embeddings}. Try {out / 'embeddings.csv'}.")
    return path.parent == folder


def check_embeddings(path: Path, inputs: Sequence[Path]) -> None:
    """Refuse a file that `--embeddings` may not replace."""
    refuse_inputs([path], inputs, "--embeddings")
    if _has_contents(path):
        names = list(_table(path).columns)
        numbered = names[names.index("e0") :] if "e0" in names[:3] else ["none"]
        if numbered != [f"e{i}" for i in range(len(numbered))]:
            raise DGLError(f"--embeddings would overwrite {path}, which train did not write.")


def check_predictions(out: Path, predictions: pd.DataFrame) -> None:
    """Refuse a file that `predict` may not replace with `predictions`."""
    if _has_contents(out) and not _holds_predictions(_table(out), list(predictions.columns)):
        raise DGLError(
            f"--out would overwrite {out}, which holds no predictions like these. Name another."
        )


def refuse_inputs(replaced: Iterable[Path], inputs: Sequence[Path], flag: str = "--out") -> None:
    """Raise if a file that `flag` has `replaced` is one of the `inputs`, under whatever name."""
    for path in filter(Path.is_file, replaced):
        for given in inputs:
            if given.exists() and path.samefile(given):
                raise DGLError(f"{flag} would overwrite the input {given}.")


def _check_run(out: Path, inputs: Sequence[Path]) -> None:
    # A run may be repeated from its own settings, which are then written again.
    inputs = [given for given in inputs if given.resolve() != out.resolve() / SETTINGS]
    for given in inputs:
        if given.resolve().is_relative_to(out.resolve()):
            raise DGLError(f"--out would overwrite the input {given}. Name another folder.")
    if not out.exists():
        return
    refuse_inputs(out.iterdir(), inputs)
    if (name := _foreign_file(out)) is not None:
        raise DGLError(
            f"--out would replace {out}, which holds {name!r}: train did not write that, or it "
            "was changed since. Name another folder."
        )
    if out.samefile(".") or os.path.ismount(out.resolve()):
        raise DGLError(f"--out cannot replace {out}, which is in use. Name a folder inside it.")


def _foreign_file(folder: Path) -> str | None:
    """The name of something in the folder that is not as `train` left it."""
    paths = sorted(folder.iterdir())
    for path in paths:
        if not path.is_file() or path.is_symlink():
            return path.name
    metrics = _read_metrics(folder / METRICS)
    digests = metrics.pop(_DIGESTS, None)
    for path in paths:
        if isinstance(digests, dict):
            contents = json.dumps(metrics).encode() if path.name == METRICS else None
            is_ours = path.name in digests and (
                digests[path.name] == digest(contents or path.read_bytes())
            )
        elif path.name == METRICS:  # runs of Edgewise 0.1 have no digests, and are known by form
            is_ours = {"test_accuracy_of_commonest_class", "history"} <= metrics.keys()
        elif path.name == PREDICTIONS:
            table, columns = _table(path), ["id", "prediction", "confidence", "label", "split"]
            is_ours = list(table.columns) == columns and _holds_predictions(table, columns)
        else:
            is_ours = path.name in (MODEL, CURVE) and _is_model(folder / MODEL)
        if not is_ours:
            return path.name
    return None


def _read_metrics(path: Path) -> dict[str, object]:
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if isinstance(metrics := json.loads(path.read_bytes()), dict):
            return metrics
    return {}


def _is_model(path: Path) -> bool:
    try:
        load_run(path)
    except DGLError:
        return False
    return True


def _has_contents(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _table(path: Path) -> pd.DataFrame:
    """Without columns if the file is no table."""
    try:
        return read_written(path)
    except (DGLError, ValueError):
        return pd.DataFrame()


def _holds_predictions(table: pd.DataFrame, columns: list[str]) -> bool:
    """Whether `table` has these `columns` of predictions, or only those of another model."""
    found = {name for name in table.columns if not name.startswith("p_")}
    is_another_s = found <= _PREDICTED and ("prediction" in found or {"score", "rank"} <= found)
    if found != {name for name in columns if not name.startswith("p_")} and not is_another_s:
        return False
    scores = (table[name].dropna() for name in found & {"confidence", "score"})
    return all(pd.to_numeric(each, errors="coerce").notna().all() for each in scores)
