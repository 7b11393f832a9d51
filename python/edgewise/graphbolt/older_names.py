"""The names that DGL 2.1 has for the seeds of a minibatch."""

from collections.abc import Mapping

import torch
from torch import Tensor

from edgewise.errors import DGLError
from edgewise.graphbolt.subgraphs import Pairs, rows_by_type
from edgewise.graphbolt.type_keys import Key, Tensors, keyed, unkeyed

Ends = tuple[Tensor, Tensor] | dict[str, tuple[Tensor, Tensor]]
"""(sources, destinations), or that for each edge type."""


class OlderNames:
    """Views of `seeds` and `compacted_seeds`, which list the positive pairs before the negative.

    So both spellings always agree. The negatives have a row for each positive pair.
    """

    seeds: Tensors | None = None
    compacted_seeds: Tensors | None = None
    labels: Tensors | None = None
    indexes: Tensors | None = None
    _num_positives: Mapping[Key, int] = {}

    @property
    def seed_nodes(self) -> Tensors | None:
        """The seeds, if they are nodes."""
        return self.seeds if all(ids.dim() == 1 for ids in keyed(self.seeds).values()) else None

    @seed_nodes.setter
    def seed_nodes(self, nodes: Tensors | None) -> None:
        if nodes is not None or self.seed_nodes is not None:
            self.seeds = nodes

    @property
    def node_pairs(self) -> Ends | None:
        """The positive pairs, if the seeds are pairs."""
        return self._positives(self.seeds)

    @node_pairs.setter
    def node_pairs(self, pairs: Pairs | Mapping[str, Pairs] | None) -> None:
        if pairs is not None:
            self.seeds = unkeyed(rows_by_type(pairs))
            self._num_positives = {}

    @property
    def negative_srcs(self) -> Tensors | None:
        """The sources of the negative pairs."""
        return self._negative_end(self.seeds, 0)

    @negative_srcs.setter
    def negative_srcs(self, nodes: Tensors | None) -> None:
        self._set_negative_end(nodes, 0)

    @property
    def negative_dsts(self) -> Tensors | None:
        """The destinations of the negative pairs."""
        return self._negative_end(self.seeds, 1)

    @negative_dsts.setter
    def negative_dsts(self, nodes: Tensors | None) -> None:
        self._set_negative_end(nodes, 1)

    @property
    def compacted_node_pairs(self) -> Ends | None:
        """`node_pairs` as places among the destinations of the last layer."""
        return self._positives(self.compacted_seeds)

    positive_node_pairs = compacted_node_pairs

    @property
    def compacted_negative_srcs(self) -> Tensors | None:
        """`negative_srcs` as places among the destinations of the last layer."""
        return self._negative_end(self.compacted_seeds, 0)

    @property
    def compacted_negative_dsts(self) -> Tensors | None:
        """`negative_dsts` as places among the destinations of the last layer."""
        return self._negative_end(self.compacted_seeds, 1)

    @property
    def negative_node_pairs(self) -> Ends | None:
        """`compacted_negative_srcs` and `compacted_negative_dsts` together."""
        found = self._negatives(self.compacted_seeds)
        return unkeyed({key: (x[..., 0], x[..., 1]) for key, x in found.items()}) if found else None

    @property
    def node_pairs_with_labels(self) -> tuple[Ends, Tensors | None] | None:
        """(All pairs as places among the destinations of the last layer, their labels).

        With negatives, those are 1 for the positive pairs and 0 for the others.
        """
        pairs = _pairs_among(self.compacted_seeds)
        if not pairs:
            return None
        ends = unkeyed({etype: (rows[:, 0], rows[:, 1]) for etype, rows in pairs.items()})
        return ends, self._link_labels() if self._num_positives else self.labels

    def set_pairs(self, pairs: dict[Key, Tensor], num_positives: dict[Key, int]) -> None:
        """Make the seeds `pairs`, of which the first `num_positives` of each type are edges.

        Args:
            pairs: A row (source, destination) for each pair, by edge type.
            num_positives: How many of each type's pairs are edges.
        """
        self.seeds, self._num_positives = unkeyed(pairs), num_positives

    def label_negatives(self) -> None:
        """Set `labels` to 1 or 0 for each pair, and `indexes` to the place of its positive pair."""
        indexes = {}
        for etype, rows in _pairs_among(self.seeds).items():
            count = self._num_positives.get(etype, len(rows))
            own = torch.arange(count, device=rows.device)
            ratio = (len(rows) - count) // max(count, 1)
            indexes[etype] = torch.cat([own, own.repeat_interleave(ratio)])
        self.labels, self.indexes = self._link_labels(), unkeyed(indexes)

    def _link_labels(self) -> Tensors:
        labels = {}
        for etype, rows in _pairs_among(self.seeds).items():
            labels[etype] = torch.zeros(len(rows), device=rows.device)
            labels[etype][: self._num_positives.get(etype)] = 1
        return unkeyed(labels)

    def _positives(self, seeds: Tensors | None) -> Ends | None:
        found = {key: x[: self._num_positives.get(key)] for key, x in _pairs_among(seeds).items()}
        return unkeyed({key: (x[:, 0], x[:, 1]) for key, x in found.items()}) if found else None

    def _negatives(self, seeds: Tensors | None) -> dict[Key, Tensor]:
        """Of the shape (positives, negatives for each, 2)."""
        return {
            etype: rows[count:].reshape(count, (len(rows) - count) // max(count, 1), 2)
            for etype, rows in _pairs_among(seeds).items()
            if (count := self._num_positives.get(etype)) is not None
        }

    def _negative_end(self, seeds: Tensors | None, end: int) -> Tensors | None:
        found = self._negatives(seeds)
        return (
            unkeyed({key: x[..., end].contiguous() for key, x in found.items()}) if found else None
        )

    def _set_negative_end(self, nodes: Tensors | None, end: int) -> None:
        given = {etype: ids for etype, ids in keyed(nodes).items() if ids is not None}
        if not given:
            return
        pairs, counts = _pairs_among(self.seeds), dict(self._num_positives)
        old = self._negatives(self.seeds)
        for etype, ids in given.items():
            if etype not in pairs:
                raise DGLError("MiniBatch: negatives need the node_pairs that they stand against.")
            positives = pairs[etype][: counts.get(etype)]
            counts[etype] = count = len(positives)
            ratio = ids.numel() // max(count, 1)
            if ratio * count != ids.numel():
                raise DGLError(
                    f"MiniBatch: {ids.numel()} negatives cannot be shared among {count} pairs."
                )
            is_kept = etype in old and old[etype].shape[1] == ratio
            rows = old[etype].clone() if is_kept else positives[:, None].repeat(1, ratio, 1)
            rows[..., end] = ids.reshape(count, ratio)
            pairs[etype] = torch.cat([positives, rows.reshape(-1, 2)])
        self.set_pairs(pairs, counts)


def _pairs_among(seeds: Tensors | None) -> dict[Key, Tensor]:
    return {etype: rows for etype, rows in keyed(seeds).items() if rows.shape[1:] == (2,)}
