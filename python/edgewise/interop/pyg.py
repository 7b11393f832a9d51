"""Conversion to and from PyTorch Geometric. Outside batches, features are not copied."""

from __future__ import annotations

import importlib
from collections.abc import Collection, Mapping
from types import ModuleType
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from edgewise._kernels.refusals import run_uncompiled
from edgewise.errors import DGLError
from edgewise.graph import DGLGraph, graph, heterograph, unbatch
from edgewise.graph.parts import edge_frames_of, node_frames_of
from edgewise.structure.topology import topology_of

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData
    from torch_geometric.data.storage import BaseStorage

_STRUCTURE = frozenset({"edge_index", "adj_t", "num_nodes", "batch", "ptr"})


def from_pyg(
    data: Data | HeteroData,
    node_attrs: Collection[str] | None = None,
    edge_attrs: Collection[str] | None = None,
) -> DGLGraph:
    """The graph of a `Data` or `HeteroData`. A `Batch` gives a batched graph.

    By default every tensor that PyG counts as a node or an edge attribute becomes a feature of
    the same name. PyG goes by length, so name them where a graph's `y` could be taken for one.

    Args:
        data: PyG's graph.
        node_attrs: The names of the attributes that become node features. By default, all that PyG
            counts as such.
        edge_attrs: The names of those that become edge features. By default, all that PyG counts as
            such.

    Returns:
        A graph with those features.

    >>> from torch_geometric.data import Data
    >>> g = dgl.from_pyg(Data(x=torch.ones(3, 4), edge_index=torch.tensor([[0, 1], [1, 2]])))
    >>> g.num_edges(), g.ndata["x"].shape
    (2, torch.Size([3, 4]))
    """
    pyg = _import("data", "from_pyg")
    if not isinstance(data, pyg.Data | pyg.HeteroData):
        raise DGLError(f"from_pyg: give a Data or a HeteroData, not {type(data).__name__}.")
    if isinstance(data, pyg.Data):
        nodes, edges = {"_N": data.stores[0]}, {("_N", "_E", "_N"): data.stores[0]}
    else:
        nodes, edges = dict(data.node_items()), dict(data.edge_items())
    structure = {etype: _edges(store) for etype, store in edges.items()}
    ends = {etype: tuple(index) for etype, (index, _) in structure.items()}
    counts = {ntype: store.num_nodes for ntype, store in nodes.items()}
    if isinstance(data, pyg.Data):
        g = graph(*ends.values(), num_nodes=counts["_N"])
    else:
        g = heterograph(ends, counts)

    for ntype, store in nodes.items():
        names = [n for n in store.node_attrs() if n not in (edge_attrs or ())]
        g.nodes[ntype].data.update(_tensors(store, names if node_attrs is None else node_attrs))
    for etype, store in edges.items():
        names = [n for n in store.edge_attrs() if n not in (node_attrs or ())]
        features = _tensors(store, names if edge_attrs is None else edge_attrs)
        g.edges[etype].data.update(structure[etype][1] | features)
    for wanted, stores in ((node_attrs, nodes), (edge_attrs, edges)):
        for name in wanted or ():
            if not any(isinstance(store.get(name), Tensor) for store in stores.values()):
                raise DGLError(f"from_pyg: the data has no tensor called {name!r}.")

    if isinstance(data, pyg.Batch):
        g.set_batch_num_nodes({ntype: store.ptr.diff() for ntype, store in nodes.items()})
        owners = {etype: nodes[etype[0]].batch[src] for etype, (src, _) in ends.items()}
        g.set_batch_num_edges({e: o.bincount(minlength=data.num_graphs) for e, o in owners.items()})
    return g


def to_pyg(g: DGLGraph, hetero: bool = False) -> Data | HeteroData:
    """A `Data`, or a `HeteroData` if `g` has several types or `hetero` is set.

    A batch of several graphs gives a `Batch`. A `Data` has one set of names and tells edge
    attributes by theirs, so an edge feature such as "weight" becomes "edge_weight".

    Args:
        g: A graph that is no block.
        hetero: Whether to give a `HeteroData` even for one node and one edge type. Default: False.

    Returns:
        PyG's graph, with the features as attributes.

    >>> g = dgl.graph(([0, 1, 1], [1, 2, 3]))
    >>> dgl.to_pyg(g).edge_index
    tensor([[0, 1, 1],
            [1, 2, 3]])
    """
    pyg = _import("data", "to_pyg")
    if not isinstance(g, DGLGraph):
        raise DGLError(f"to_pyg: give a DGLGraph, not {type(g).__name__}.")
    if g.is_block:
        raise DGLError("to_pyg: PyG has no blocks. Convert this one with block_to_graph first.")
    if g.batch_size > 1:
        _refuse_renumbering(g)
        return pyg.Batch.from_data_list([to_pyg(each, hetero) for each in unbatch(g)])

    hetero = hetero or not g.is_homogeneous
    data = pyg.HeteroData() if hetero else pyg.Data()
    for ntype in g.ntypes:
        store = data[ntype] if hetero else data
        store.num_nodes = g.num_nodes(ntype)
        _add(store, g.nodes[ntype].data, "")
    for etype, relation in topology_of(g).by_etype().items():
        store = data[etype] if hetero else data
        store.edge_index = torch.stack(relation.coo()).long()
        _add(store, g.edges[etype].data, "" if hetero else "edge_")
    return data


def _refuse_renumbering(g: DGLGraph) -> None:
    """In a batch, PyG adds each graph's offset to the attributes that it takes for ids."""
    for frame in (*node_frames_of(g), *edge_frames_of(g)):
        for name in frame.columns:
            if "index" in name or "batch" in name or name == "face":
                raise DGLError(
                    f"to_pyg: in a batch, PyG would take the feature {name!r} for ids by its name "
                    "and change its values. Rename it."
                )


def _import(module: str, caller: str) -> ModuleType:
    run_uncompiled()
    try:
        return importlib.import_module(f"torch_geometric.{module}")
    except ModuleNotFoundError as error:
        raise ImportError(f"{caller} needs PyG: pip install torch_geometric ({error})") from error


def _edges(store: BaseStorage) -> tuple[Tensor, dict[str, Tensor]]:
    """The sources above the destinations, and the values if they come as a sparse matrix."""
    if "edge_index" in store:
        index = store.edge_index
        if not isinstance(index, Tensor) or index.dim() != 2 or len(index) != 2:
            raise DGLError("from_pyg: edge_index must be a tensor of the shape (2, edges).")
        return (index.as_tensor() if hasattr(index, "as_tensor") else index), {}
    if "adj_t" in store:
        transposed, values = _import("utils", "from_pyg").to_edge_index(store.adj_t)
        return transposed.flip(0), {"edge_weight": values}
    if "adj" in store:
        raise DGLError("from_pyg: give the edges as edge_index or adj_t, not as adj.")
    tensors = (value for value in store.values() if isinstance(value, Tensor))
    return next(tensors, torch.empty(0)).new_empty((2, 0), dtype=torch.int64), {}


def _tensors(store: BaseStorage, names: Collection[str]) -> dict[str, Tensor]:
    return {n: store[n] for n in names if n not in _STRUCTURE and isinstance(store.get(n), Tensor)}


def _add(store: BaseStorage, features: Mapping[str, Tensor], prefix: str) -> None:
    for name, value in features.items():
        key = name if name.startswith(prefix) else prefix + name
        if key in store or key in _STRUCTURE:
            raise DGLError(f"to_pyg: the name {key!r} is taken. Rename the feature {name!r}.")
        store[key] = value
