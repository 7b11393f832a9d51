"""Sets of features."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from edgewise._kernels.devices import Device
from edgewise.errors import DGLError
from edgewise.features.frame import MissingFeatureError
from edgewise.graphbolt.features import (
    DiskBasedFeature,
    Feature,
    Metadata,
    TorchBasedFeature,
    as_columns,
)
from edgewise.graphbolt.files import read_tensor
from edgewise.graphbolt.metadata import OnDiskFeatureData
from edgewise.graphbolt.placement import all_pinned, described, moved
from edgewise.graphbolt.type_keys import Key

_FeatureKey = tuple[str, Key, str]


class FeatureKey(NamedTuple):
    """What names a feature in a store. A plain tuple does too.

    Args:
        domain: "node", "edge" or "graph".
        type: The node or edge type, or None for a graph without types.
        name: The name of the feature.

    >>> import dgl.graphbolt as gb
    >>> gb.FeatureKey("node", "user", "x") == ("node", "user", "x")
    True
    """

    domain: str  # "node", "edge" or "graph"
    type: Key  # None for a graph without types
    name: str


class FeatureStore:
    """The base of stores. A subclass writes `__getitem__` for a `FeatureKey`, or else `read`.

    >>> import dgl.graphbolt as gb
    >>> feature = gb.TorchBasedFeature(torch.tensor([[5.0], [6.0], [7.0]]))
    >>> store = gb.BasicFeatureStore({("node", None, "x"): feature})
    >>> store.read("node", None, "x", torch.tensor([2]))
    tensor([[7.]])
    """

    def __getitem__(self, feature_key: _FeatureKey) -> Feature:
        raise NotImplementedError

    def read(
        self, domain: str, type_name: Key, feature_name: str, ids: Tensor | None = None
    ) -> Tensor:
        """Some rows of a feature.

        Args:
            domain: "node", "edge" or "graph".
            type_name: The node or edge type, or None for a graph without types.
            feature_name: The name of the feature.
            ids: The numbers of the rows. By default, all.

        Returns:
            A row for each id.
        """
        return self[domain, type_name, feature_name].read(ids)

    def size(self, domain: str, type_name: Key, feature_name: str) -> torch.Size:
        """The shape of one row of a feature.

        Args:
            domain: "node", "edge" or "graph".
            type_name: The node or edge type, or None for a graph without types.
            feature_name: The name of the feature.

        Returns:
            The shape, without the first dimension.
        """
        return self[domain, type_name, feature_name].size()

    def count(self, domain: str, type_name: Key, feature_name: str) -> int:
        """The number of rows of a feature.

        Args:
            domain: "node", "edge" or "graph".
            type_name: The node or edge type, or None for a graph without types.
            feature_name: The name of the feature.

        Returns:
            The number of nodes or edges that it covers.
        """
        return self[domain, type_name, feature_name].count()

    def metadata(self, domain: str, type_name: Key, feature_name: str) -> Metadata:
        """Whatever else is known about a feature.

        Args:
            domain: "node", "edge" or "graph".
            type_name: The node or edge type, or None for a graph without types.
            feature_name: The name of the feature.

        Returns:
            A dict.
        """
        return self[domain, type_name, feature_name].metadata()

    def update(
        self,
        domain: str,
        type_name: Key,
        feature_name: str,
        value: Tensor,
        ids: Tensor | None = None,
    ) -> None:
        """Change some rows of a feature.

        Args:
            domain: "node", "edge" or "graph".
            type_name: The node or edge type, or None for a graph without types.
            feature_name: The name of the feature.
            value: The new rows.
            ids: Their numbers. By default `value` takes the place of all rows.
        """
        self[domain, type_name, feature_name].update(value, ids)

    def keys(self) -> list[_FeatureKey]:
        """The (domain, type, name) of every feature."""
        raise NotImplementedError


class BasicFeatureStore(FeatureStore):
    """Features of any kind, which can be read and set as in a dict.

    Args:
        features: Each under its (domain, type, name), such as ("node", None, "x").

    >>> import dgl.graphbolt as gb
    >>> feature = gb.TorchBasedFeature(torch.tensor([[5.0], [6.0], [7.0]]))
    >>> store = gb.BasicFeatureStore({("node", None, "x"): feature})
    >>> store.read("node", None, "x", torch.tensor([2]))
    tensor([[7.]])
    """

    def __init__(self, features: dict[_FeatureKey, Feature]) -> None:
        self._features = features  # programs read it by this name

    def __getitem__(self, feature_key: _FeatureKey) -> Feature:
        if feature_key not in self._features:
            raise MissingFeatureError(f"There is no feature {feature_key}, only {self.keys()}.")
        return self._features[feature_key]

    def __setitem__(self, feature_key: _FeatureKey, feature: Feature) -> None:
        self._features[feature_key] = feature

    def __contains__(self, feature_key: object) -> bool:
        return feature_key in self._features

    def __len__(self) -> int:
        return len(self._features)

    def keys(self) -> list[_FeatureKey]:
        """The (domain, type, name) of every feature."""
        return list(self._features)

    def __repr__(self) -> str:
        return described(self, {"features": self._features})


class TorchBasedFeatureStore(BasicFeatureStore):
    """Features from files. A vector becomes a matrix of one column.

    Args:
        feat_data: An entry for each.

    >>> import dgl.graphbolt as gb
    >>> gb.numpy_save_aligned("x.npy", torch.tensor([[5.0], [6.0]]).numpy())
    >>> entry = gb.OnDiskFeatureData(domain="node", name="x", format="numpy", path="x.npy")
    >>> gb.TorchBasedFeatureStore([entry]).read("node", None, "x", torch.tensor([1]))
    tensor([[6.]])
    """

    def __init__(self, feat_data: Iterable[OnDiskFeatureData | Mapping[str, object]]) -> None:
        super().__init__({})
        for entry in map(OnDiskFeatureData.parse_obj, feat_data):
            key = FeatureKey(entry.domain.value, entry.type, entry.name)
            if key in self:
                raise DGLError(f"{entry.path} is the second file for the feature {tuple(key)}.")
            if entry.format == "numpy" and not entry.in_memory:
                self[key] = DiskBasedFeature(entry.path, entry.extra_fields)
            else:
                rows = read_tensor(entry.path, entry.format, entry.in_memory)
                self[key] = TorchBasedFeature(as_columns(rows), entry.extra_fields)

    def pin_memory_(self) -> TorchBasedFeatureStore:
        """Move the features that are in memory to pinned memory. Returns this store."""
        for feature in self._features.values():
            if isinstance(feature, TorchBasedFeature):
                feature.pin_memory_()
        return self

    def is_pinned(self) -> bool:
        """Whether all features are in pinned memory."""
        return all_pinned({"features": self._features})

    def to(self, device: Device) -> TorchBasedFeatureStore:
        """A store with the features that are in memory on a device.

        Args:
            device: Where, or "pinned".

        Returns:
            A new store.
        """
        twin = copy.copy(self)
        BasicFeatureStore.__init__(twin, moved(self._features, device))  # type: ignore[arg-type]
        return twin
