"""Runs a user-defined reduce function once for each in-degree."""

from collections.abc import Callable

import torch
from torch import Tensor

from edgewise._kernels.torch_private import is_plain, is_transformed
from edgewise.errors import DGLError
from edgewise.features.frame import Frame, Initializer, Scheme
from edgewise.messages.udf import Rows
from edgewise.structure.ranges import ranks
from edgewise.structure.relation import Relation


class _Mail:
    """The messages of all buckets. Each field is gathered once, so its backward is one pass."""

    def __init__(
        self, messages: dict[str, Tensor], edges: Tensor, shapes: list[tuple[int, int]]
    ) -> None:
        self.messages = messages
        self.edges = edges
        self.shapes = shapes
        self.pieces: dict[str, tuple[Tensor, ...]] = {}

    def read(self, name: str, bucket: int) -> Tensor:
        if name not in self.pieces:
            ordered = self.messages[name].index_select(0, self.edges)
            # The pieces of a plain split would refuse in-place changes by the reduce function.
            sizes = [nodes * degree for nodes, degree in self.shapes]
            if is_plain(ordered):
                self.pieces[name] = ordered.unsafe_split_with_sizes(sizes)
            else:  # vmap has no rule for that one.
                self.pieces[name] = tuple(piece.clone() for piece in ordered.split(sizes))
        return torch.unflatten(self.pieces[name][bucket], 0, self.shapes[bucket])


class _Mailbox(Rows):
    def __init__(self, mail: _Mail, bucket: int) -> None:
        super().__init__(mail.messages, mail.edges)
        self._mail = mail
        self._bucket = bucket

    def _gather(self, name: str) -> Tensor:
        return self._mail.read(name, self._bucket)


def reduce_by_degree(
    relation: Relation,
    messages: dict[str, Tensor],
    reduce_bucket: Callable[[Tensor, Rows], dict[str, Tensor]],
    initializers: dict[str | None, Initializer] | None,
    caller: str,
) -> dict[str, Tensor]:
    """Join the results of `reduce_bucket(nodes, mailbox)`. Initializers fill in for degree 0."""
    if relation.num_edges == 0:
        return {}
    nodes, shapes = _nodes_by_degree(relation), bucket_shapes(relation)

    def sort_edges() -> Tensor:
        node_ranks = ranks(nodes, relation.num_dst).index_select(0, relation.coo()[1])
        return node_ranks.argsort(stable=True).to(relation.idtype)

    edges = relation.plan("edges by in-degree", sort_edges)
    if shapes[0][1] == 0:
        nodes = nodes[shapes.pop(0)[0] :]

    mail = _Mail(messages, edges, shapes)
    buckets = nodes.split_with_sizes([count for count, _ in shapes])
    results = [reduce_bucket(bucket, _Mailbox(mail, i)) for i, bucket in enumerate(buckets)]
    _check_alike(results, shapes, caller)
    joined = {name: torch.cat([result[name] for result in results]) for name in results[0]}
    if len(shapes) == 1 and shapes[0][0] == relation.num_dst and not initializers:
        return joined  # The one bucket has every node, in order.
    frame = Frame(relation.num_dst, relation.device, None, initializers)
    frame.assign(joined, nodes)
    return frame.columns


def bucket_shapes(relation: Relation) -> list[tuple[int, int]]:
    """For each in-degree from the smallest on, 0 included: (how many nodes have it, the degree)."""

    def count() -> Tensor:
        degrees = relation.degrees("v").index_select(0, _nodes_by_degree(relation))
        distinct, counts = degrees.unique_consecutive(return_counts=True)
        return torch.cat([counts, distinct.long()]).cpu()

    numbers = _as_list(relation.plan("bucket shapes for cpu", count))
    half = len(numbers) // 2
    return list(zip(numbers[:half], numbers[half:], strict=True))


def _nodes_by_degree(relation: Relation) -> Tensor:
    return relation.plan(
        "nodes by in-degree", lambda: relation.degrees("v").argsort(stable=True).to(relation.idtype)
    )


def _as_list(numbers: Tensor) -> list[int]:
    """Under a transform of torch 2.4, `tolist` finds no memory."""
    return [int(each) for each in numbers] if is_transformed() else numbers.tolist()


def _check_alike(
    results: list[dict[str, Tensor]], shapes: list[tuple[int, int]], caller: str
) -> None:
    rows = [{name: list(value.shape)[1:] for name, value in result.items()} for result in results]
    for i, row in enumerate(rows):
        if row != rows[0]:
            first, other = ({k: Scheme.of(v) for k, v in results[j].items()} for j in (0, i))
            raise DGLError(
                f"{caller}: the reduce function must return the same names and row shapes for "
                f"every degree, but gave {first} for degree {shapes[0][1]} and {other} for "
                f"degree {shapes[i][1]}."
            )
