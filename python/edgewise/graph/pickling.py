"""The pickled form of a graph: plain containers and tensors under a version number."""

from typing import Any

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.graph.batch_sizes import check_counts
from edgewise.graph.core import GraphCore
from edgewise.graph.dgl_pickles import restore_from_dgl
from edgewise.graph.frame import Frame
from edgewise.graph.partition import Partition
from edgewise.graph.schema import HOMOGENEOUS, Schema
from edgewise.graph.stored import ORIGIN, check_idtypes, stored_adjacency
from edgewise.structure.adjacency import Adjacency
from edgewise.structure.ids import check_range

VERSION = 1


class Pickling(GraphCore):
    """pickle, torch.save and copy.deepcopy. Users' own attributes travel with the graph."""

    def __getstate__(self) -> dict[str, Any]:
        schema = self._schema
        return {
            "edgewise_version": VERSION,
            "ntypes": schema.ntypes,
            "canonical_etypes": schema.canonical_etypes,
            "num_srctypes": schema.num_srctypes,
            "relations": [_relation_state(adjacency) for adjacency in self._adjacencies],
            "nodes": _row_states(self._node_frames, self._node_partitions),
            "edges": _row_states(self._edge_frames, self._edge_partitions),
            "attributes": _users_own(vars(self)),
        }

    def __setstate__(self, state: Any) -> None:
        if not isinstance(state, dict) or state.keys().isdisjoint(("edgewise_version", "_graph")):
            raise DGLError(
                f"{ORIGIN} is corrupt, or from a DGL before 0.5. "
                "Write it there with save_graphs, whose files of any age open."
            )
        try:
            if "edgewise_version" in state:
                attributes = self._restore(state)
            else:
                is_block = any(each.__name__ == "DGLBlock" for each in type(self).__mro__)
                attributes = restore_from_dgl(self, state, is_block)
            self.__dict__.update(_users_own(attributes))
        except DGLError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise DGLError(f"{ORIGIN} is corrupt: {error!r}.") from error

    def _restore(self, state: dict[str, Any]) -> dict[str, Any]:
        """Fill this graph from a state of ours. Returns the user's attributes."""
        if (version := state["edgewise_version"]) > VERSION:
            raise DGLError(
                f"This graph was pickled in format {version}, but this Edgewise reads formats up "
                f"to {VERSION}. Upgrade Edgewise."
            )
        schema = Schema(state["ntypes"], state["canonical_etypes"], state["num_srctypes"])
        schema = HOMOGENEOUS if schema.same_types(HOMOGENEOUS) else schema
        counts = [rows["count"] for _, rows in zip(schema.ntypes, state["nodes"], strict=True)]
        adjacencies = [
            stored_adjacency(relation["formats"], counts[u], counts[v], relation["allowed"])
            for relation, (u, v) in zip(state["relations"], schema.ends, strict=True)
        ]
        check_idtypes(adjacencies)
        device = adjacencies[0].device
        node_frames = [_read_frame(rows, rows["count"], device) for rows in state["nodes"]]
        edge_frames = [
            _read_frame(rows, adjacency.num_edges, device)
            for rows, adjacency in zip(state["edges"], adjacencies, strict=True)
        ]
        self._fill(schema, adjacencies, node_frames, edge_frames)
        self._node_partitions = _read_partitions(state["nodes"], node_frames)
        self._edge_partitions = _read_partitions(state["edges"], edge_frames)
        return state["attributes"]


def _users_own(attributes: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in attributes.items() if k not in GraphCore.__annotations__}


def _compact(tensor: Any) -> Any:
    """A small view would otherwise take its whole storage along, as those from `unbatch` do."""
    if type(tensor) is not Tensor or tensor.layout != torch.strided or tensor.requires_grad:
        return tensor
    wasteful = tensor.untyped_storage().nbytes() > 2 * tensor.nbytes
    return tensor.clone() if wasteful and not (tensor.is_cpu and tensor.is_shared()) else tensor


def _relation_state(adjacency: Adjacency) -> dict[str, Any]:
    # Formats can be made again, so one is enough; but those in shared memory cost nothing to send.
    formats = {
        name: [_compact(tensor) for tensor in tensors]
        for name, tensors in adjacency.formats.items()
        if name == adjacency.layout or (tensors[0].is_cpu and tensors[0].is_shared())
    }
    return {"formats": formats, "allowed": adjacency.allowed}


def _row_states(frames: list[Frame], partitions: dict[int, Partition]) -> list[dict[str, Any]]:
    return [
        {
            "count": frame.num_rows,
            "features": {name: _compact(value) for name, value in frame.columns.items()},
            "initializers": frame.initializers,
            "batch_counts": partitions[i].counts if i in partitions else None,
            "batch_owners": partitions[i].scattered if i in partitions else None,
        }
        for i, frame in enumerate(frames)
    ]


def _read_frame(rows: dict[str, Any], count: int, device: torch.device) -> Frame:
    frame = Frame(count, device, None, rows["initializers"])
    frame.assign(rows["features"])
    return frame


def _read_partitions(states: list[dict[str, Any]], frames: list[Frame]) -> dict[int, Partition]:
    partitions = {}
    for i, (rows, frame) in enumerate(zip(states, frames, strict=True)):
        counts, owners = rows["batch_counts"], rows["batch_owners"]
        if counts is not None:
            check_counts(counts, frame.num_rows, "unpickling")
            if owners is not None:
                check_range(owners, len(counts), "the batch", "unpickling")
                if not Partition.from_owners(owners, len(counts)).counts.equal(counts):
                    raise DGLError(f"{ORIGIN} is corrupt: its batch's rows and sizes disagree.")
            partitions[i] = Partition(counts, frame.num_rows, owners)
    return partitions
