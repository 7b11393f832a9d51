"""A run's two archives: the model, which may be shared, and what it keeps of the training data."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from edgewise.errors import DGLError

MODEL, TRAINING_DATA = "model.npz", "training_data.npz"
_VERSION = 2


@dataclass
class Stored:
    """What an archive holds: `settings` that JSON can write, and `arrays` of numbers by name."""

    settings: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of_module(cls, module: torch.nn.Module, **settings: Any) -> "Stored":
        """The weights of `module`, with the `settings` that it takes to build it again."""
        return cls(settings, {name: w.cpu().numpy() for name, w in module.state_dict().items()})

    def load_into(self, module: torch.nn.Module) -> None:
        """Give `module` the weights that `of_module` took."""
        module.load_state_dict({name: torch.tensor(w) for name, w in self.arrays.items()})

    def put(self, name: str, part: "Stored") -> None:
        """Keep `part` under `name`."""
        self.settings[name] = part.settings
        self.arrays |= {f"{name}/{key}": array for key, array in part.arrays.items()}

    def part(self, name: str) -> "Stored":
        """What was `put` under `name`."""
        start = f"{name}/"
        arrays = {k.removeprefix(start): v for k, v in self.arrays.items() if k.startswith(start)}
        return Stored(self.settings[name], arrays)


def save_run(folder: Path, task: str, model: Stored, data: Stored | None) -> None:
    """Write the `model` of a `task` into `folder`, and its `data` if it has any."""
    _save(folder / MODEL, model, task=task)
    if data is not None:
        _save(folder / TRAINING_DATA, data, model_sha256=digest((folder / MODEL).read_bytes()))


def load_run(path: Path) -> tuple[Stored, Stored | None]:
    """The model in the file or folder `path`, and its training data if that lies beside it."""
    path = path / MODEL if path.is_dir() else path
    model, beside = _load(path), path.with_name(TRAINING_DATA)
    if model.settings["version"] == 1:  # It holds its training labels itself.
        return model, None
    if not beside.exists():
        return model, None
    data = _load(beside)
    if data.settings.get("model_sha256") != digest(path.read_bytes()):
        raise DGLError(f"{beside} belongs to another model than {path}. Keep each run in a folder.")
    return model, data


def digest(contents: bytes) -> str:
    """The SHA-256 of `contents`."""
    return hashlib.sha256(contents).hexdigest()


def _save(path: Path, stored: Stored, **more: str) -> None:
    if objects := [name for name, array in stored.arrays.items() if array.dtype.hasobject]:
        raise TypeError(f"The arrays {objects} hold objects, which would need pickle.")
    text = json.dumps({**stored.settings, **more, "version": _VERSION})
    arrays: dict[str, Any] = {**stored.arrays, "settings": np.frombuffer(text.encode(), np.uint8)}
    np.savez_compressed(path, **arrays)


def _load(path: Path) -> Stored:
    """Nothing in the file is run."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        settings = json.loads(arrays.pop("settings").tobytes())
        version = settings["version"]
        if version == 1 and settings["classes"]:
            settings["task"] = "node"
    except OSError as error:
        raise DGLError(f"{path} cannot be read: {error.strerror or error}.") from error
    except Exception as error:  # zip, NumPy and JSON each have their own
        raise DGLError(f"{path} is damaged, or not from `edgewise train`: {error}") from error
    if version not in range(1, _VERSION + 1):
        raise DGLError(f"{path} has the format version {version!r}. Upgrade Edgewise.")
    return Stored(settings, arrays)
