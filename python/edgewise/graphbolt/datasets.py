"""A graph with its features and tasks."""

from __future__ import annotations

import torch

from edgewise.data.adapter import AsNodePredDataset
from edgewise.data.dgl_dataset import DGLDataset
from edgewise.graph.parts import edge_frames_of, node_frames_of
from edgewise.graphbolt.building import from_dglgraph
from edgewise.graphbolt.features import Feature, Metadata, TorchBasedFeature, as_columns
from edgewise.graphbolt.fused_graph import FusedCSCSamplingGraph
from edgewise.graphbolt.items import HeteroItemSet, ItemSet
from edgewise.graphbolt.placement import described
from edgewise.graphbolt.stores import BasicFeatureStore, FeatureStore
from edgewise.graphbolt.type_keys import Key, etype_tuple_to_str, keyed

Items = ItemSet | HeteroItemSet


class Task:
    """The base of tasks. Each set is an `ItemSet` or a `HeteroItemSet`, or None if there is none.

    Attributes:
        metadata: Such as the task's "name" and "num_classes".
        train_set: The items to train on.
        validation_set: Those to validate on.
        test_set: Those to test on.

    >>> import dgl.graphbolt as gb
    >>> seeds = gb.ItemSet(torch.arange(10), names="seeds")
    >>> task = gb.OnDiskTask({"name": "classes"}, seeds, None, None)
    >>> task.metadata["name"], len(task.train_set)
    ('classes', 10)
    """

    metadata: Metadata
    train_set: Items | None
    validation_set: Items | None
    test_set: Items | None


class OnDiskTask(Task):
    """A task of given parts.

    Args:
        metadata: Such as the task's "name" and "num_classes".
        train_set: The items to train on.
        validation_set: Those to validate on.
        test_set: Those to test on.

    >>> import dgl.graphbolt as gb
    >>> seeds = gb.ItemSet(torch.arange(10), names="seeds")
    >>> task = gb.OnDiskTask({"name": "classes"}, seeds, None, None)
    >>> task.metadata["name"], len(task.train_set)
    ('classes', 10)
    """

    def __init__(
        self,
        metadata: Metadata,
        train_set: Items | None,
        validation_set: Items | None,
        test_set: Items | None,
    ) -> None:
        self.metadata = metadata
        self.train_set = train_set
        self.validation_set = validation_set
        self.test_set = test_set

    def __repr__(self) -> str:
        return described(self, vars(self))


class Dataset:
    """The base of data sets.

    Attributes:
        dataset_name: Its name.
        graph: The graph to sample.
        feature: The store of its features.
        tasks: A list of `Task`.
        all_nodes_set: Every node as a seed.

    >>> import dgl.graphbolt as gb
    >>> import pathlib
    >>> gb.numpy_save_aligned("edges.npy", torch.tensor([[0, 1], [1, 2]]).numpy())
    >>> _ = pathlib.Path("metadata.yaml").write_text('''
    ... dataset_name: path
    ... graph: {nodes: [{num: 3}], edges: [{format: numpy, path: edges.npy}]}
    ... ''')
    >>> gb.OnDiskDataset(".").load().graph.num_edges
    2
    """

    dataset_name: str | None
    graph: FusedCSCSamplingGraph | None
    feature: FeatureStore
    tasks: list[Task]
    all_nodes_set: Items | None


class LegacyDataset(Dataset):
    """A data set of `dgl.data` or OGB for classifying nodes, with GraphBolt's attributes.

    Args:
        legacy: The data set, which must have a split.

    >>> import dgl.graphbolt as gb
    >>> legacy = dgl.data.AsNodePredDataset(dgl.data.BAShapeDataset(verbose=False), [0.8, 0.1, 0.1])
    >>> len(gb.LegacyDataset(legacy).tasks[0].train_set)
    560
    """

    def __init__(self, legacy: DGLDataset) -> None:
        target = getattr(legacy, "target_ntype", None) or getattr(legacy, "predict_category", None)
        if isinstance(item := legacy[0], tuple) and isinstance(item[1], dict):
            target = next(iter(item[1]))  # OGB's labels by node type
        adapted = AsNodePredDataset(legacy, target_ntype=target)
        g = adapted[0]
        is_typed = not g.is_homogeneous
        self.dataset_name = adapted.name
        self.graph = from_dglgraph(g, is_homogeneous=not is_typed)
        self.all_nodes_set = all_nodes(self.graph)

        features: dict[tuple[str, Key, str], Feature] = {}
        for domain, types, frames in (
            ("node", g.ntypes, node_frames_of(g)),
            ("edge", map(etype_tuple_to_str, g.canonical_etypes), edge_frames_of(g)),
        ):
            for key, frame in zip(types, frames, strict=True):
                for name, rows in frame.items():
                    features[domain, key if is_typed else None, name] = TorchBasedFeature(
                        as_columns(rows)
                    )
        self.feature = BasicFeatureStore(features)

        labels, key = g.nodes[target].data["label"], target or g.ntypes[0]
        sets = [
            joined({key if is_typed else None: ItemSet((ids, labels[ids]), ("seeds", "labels"))})
            for ids in (adapted.train_idx, adapted.val_idx, adapted.test_idx)
        ]
        metadata: Metadata = {"num_classes": adapted.num_classes, "name": "node_classification"}
        self.tasks = [OnDiskTask(metadata, *sets)]


def all_nodes(graph: FusedCSCSamplingGraph) -> Items:
    """Every node of `graph` as a seed."""
    idtype, counts = graph.indices.dtype, keyed(graph.num_nodes).items()
    return joined(
        {key: ItemSet(torch.tensor(n, dtype=idtype, device="cpu"), "seeds") for key, n in counts}
    )


def joined(sets: dict[Key, ItemSet]) -> Items:
    """The one set without a type, or the `sets` of all types together."""
    return (
        sets[None] if None in sets else HeteroItemSet({str(key): own for key, own in sets.items()})
    )
