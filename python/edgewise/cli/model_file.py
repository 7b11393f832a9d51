"""A trained model, with all that it takes to apply it to tables, and its file."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.cli.features import Feature
from edgewise.cli.network import Classifier, surroundings_width
from edgewise.errors import DGLError
from edgewise.io.atomic import atomic

FILE_NAME = "model.npz"
_VERSION = 1


@dataclass
class SavedModel:
    classes: list[str]
    features: list[Feature]
    id_column: str = "id"
    directed: bool = True
    ends: list[str | None] = field(default_factory=lambda: [None, None])  # as --src and --dst
    # The training labels by id, if the network reads them, and edges to know their graph by.
    known_labels: dict[str, int] = field(default_factory=dict)
    landmarks: list[list[str]] = field(default_factory=list)
    accuracy_without_labels: float | None = None
    kind: str = ""
    hidden: int = 0
    weights: dict[str, Tensor] = field(default_factory=dict)

    def network(self) -> Classifier:
        width = sum(feature.width for feature in self.features)
        width += surroundings_width(len(self.classes)) if self.known_labels else 0
        with torch.device("meta"):  # only the weights that the file holds take memory
            network = Classifier(self.kind, width, self.hidden, len(self.classes))
        network.load_state_dict(self.weights, assign=True)
        return network.eval()

    def save(self, path: Path) -> None:
        settings = asdict(replace(self, weights={})) | {"version": _VERSION}
        del settings["weights"]
        arrays: dict[str, Any] = {
            name: weight.cpu().numpy() for name, weight in self.weights.items()
        }
        text = np.frombuffer(json.dumps(settings).encode(), np.uint8)
        with atomic(path) as temporary:
            np.savez(temporary, settings=text, **arrays)


def load_model(path: Path) -> SavedModel:
    """From the file, or the folder that holds it. Nothing in the file is run."""
    path = path / FILE_NAME if path.is_dir() else path
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            settings = json.loads(arrays["settings"].tobytes())
            if (version := settings.pop("version")) != _VERSION:
                raise DGLError(f"{path} has the format version {version!r}. Upgrade Edgewise.")
            weights = {k: torch.from_numpy(v).float() for k, v in arrays.items() if k != "settings"}
        settings["features"] = [Feature(**feature) for feature in settings["features"]]
        model = SavedModel(**settings, weights=weights)
        model.network()
    except OSError as error:
        raise DGLError(f"{path} cannot be read: {error.strerror or error}.") from error
    except DGLError:
        raise
    except Exception as error:  # zip, NumPy, JSON and torch each have their own
        raise DGLError(f"{path} is damaged, or not from `edgewise train`: {error}") from error
    return model
