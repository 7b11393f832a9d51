"""The stage that reads the features of a sample."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from torch.utils.data import functional_datapipe

from edgewise.errors import DGLError
from edgewise.graphbolt.batch import Features, MiniBatch
from edgewise.graphbolt.features import Feature
from edgewise.graphbolt.stages import MiniBatchTransformer, Pipe, as_minibatch
from edgewise.graphbolt.stores import BasicFeatureStore, FeatureStore
from edgewise.graphbolt.type_keys import Key, Tensors, etype_tuple_to_str, keyed

Names = Sequence[str] | Mapping[str, Sequence[str]]


@functional_datapipe("fetch_feature")
class FeatureFetcher(MiniBatchTransformer):
    """The stage `fetch_feature`, which sets `node_features` and `edge_features`.

    Args:
        datapipe: The stage before.
        feature_store: Has the features.
        node_feature_keys: Those to read for the input nodes: names, or a dict of them by type. By
            default, none.
        edge_feature_keys: The same for the edges of each layer. By default, none.
        overlap_fetch: Whether `DataLoader` may read a minibatch while the last is in use. Default:
            True.

    >>> import dgl.graphbolt as gb
    >>> graph = gb.from_dglgraph(dgl.graph(([0, 1, 2], [1, 2, 0])), is_homogeneous=True)
    >>> items = gb.ItemSampler(gb.ItemSet(torch.tensor([1]), names="seeds"), batch_size=1)
    >>> feature = gb.TorchBasedFeature(torch.tensor([[5.0], [6.0], [7.0]]))
    >>> store = gb.BasicFeatureStore({("node", None, "x"): feature})
    >>> stages = items.sample_neighbor(graph, [5]).fetch_feature(store, ["x"])
    >>> next(iter(stages)).node_features["x"].flatten()
    tensor([6., 5.])
    """

    def __init__(
        self,
        datapipe: Pipe,
        feature_store: FeatureStore,
        node_feature_keys: Names | None = None,
        edge_feature_keys: Names | None = None,
        overlap_fetch: bool = True,
    ) -> None:
        super().__init__(datapipe, self._read)
        self.feature_store = feature_store
        self.node_feature_keys = node_feature_keys
        self.edge_feature_keys = edge_feature_keys
        self.overlap_fetch = overlap_fetch

    def known_features(self) -> list[Feature] | None:
        """The features that are read, or None if any code that reads them is the user's own."""
        store = self.feature_store
        if not (_is_ours(self) and isinstance(store, BasicFeatureStore) and _is_ours(store)):
            return None
        keys = [
            (domain, key, name)
            for domain in ("node", "edge")
            for key, names in self._names(domain).items()
            for name in names
        ]
        found = [store[key] for key in keys if key in store]
        return found if all(map(_is_ours, found)) else None

    def _read(self, minibatch: MiniBatch) -> MiniBatch:
        batch = as_minibatch(minibatch, "fetch_feature")
        nodes, edges = self._names("node"), self._names("edge")
        batch.set_node_features(self._rows("node", nodes, batch.node_ids()))
        layers = []
        for layer in range(batch.num_layers()):
            ids = batch.edge_ids(layer) if edges else None
            if edges and ids is None:
                raise DGLError(
                    "fetch_feature: the sample has no edge ids by which to read edge features. "
                    "Preprocess the graph from its edge lists with include_original_edge_id=True."
                )
            layers.append(self._rows("edge", edges, ids))
        batch.set_edge_features(layers)
        return batch

    def _names(self, domain: str) -> dict[Key, Sequence[str]]:
        given = keyed(self.node_feature_keys if domain == "node" else self.edge_feature_keys)
        return {
            etype_tuple_to_str(key) if isinstance(key, tuple) else key: (
                [names] if isinstance(names, str) else names
            )
            for key, names in given.items()
            if names
        }

    def _rows(self, domain: str, names: dict[Key, Sequence[str]], ids: Tensors | None) -> Features:
        by_type = keyed(ids)
        if names and by_type and (None in names) != (None in by_type):
            form = "a list" if None in by_type else "a dict of lists by type"
            raise DGLError(f"fetch_feature: for this graph, {domain}_feature_keys must be {form}.")
        return {
            name if key is None else (key, name): self.feature_store.read(domain, key, name, own)
            for key, listed in names.items()
            if (own := by_type.get(key)) is not None
            for name in listed
        }


def _is_ours(value: object) -> bool:
    return type(value).__module__.startswith("edgewise.")
