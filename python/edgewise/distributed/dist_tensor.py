"""A tensor whose rows are divided among the ranks."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from edgewise.distributed import routing
from edgewise.distributed.dist_context import Session, current
from edgewise.distributed.graph_partition_book import PartitionPolicy
from edgewise.distributed.id_map import checked_ids
from edgewise.distributed.shards import Shard
from edgewise.distributed.wire import Message
from edgewise.errors import DGLError
from edgewise.structure.ids import Ids, as_count

Initializer = Callable[[tuple[int, ...], torch.dtype], Tensor]


class DistTensor:
    """One row for each node or edge of a type, kept on the CPU of the rank that owns it.

    Every rank must make it; after that any rank may read or write any rows on its own.

    Args:
        shape: The shape of the whole tensor.
        dtype: Its type.
        name: One that is in use gives the same tensor again. By default it gets a new one.
        init_func: Makes this rank's rows from their shape and type. By default they are zeros.
        part_policy: The node or edge type. By default, the one with `shape[0]` of them.
        persistent: Whether it stays in use without a reference to it. Default: False.
        is_gdata: A hint for DGL's servers. Default: True.
        attach: A hint for DGL's servers. Default: True.

    >>> whole = dgl.graph(([0, 1, 2], [1, 2, 0]))
    >>> dgl.distributed.partition_graph(whole, "ring", 1, "parts", part_method="random")
    >>> g = dgl.distributed.DistGraph("ring", part_config="parts/ring.json")
    >>> policy = g.get_node_partition_policy("_N")
    >>> scores = dgl.distributed.DistTensor((3,), torch.float32, part_policy=policy)
    >>> scores[[2]] = torch.tensor([5.0])
    >>> scores[[0, 2]]
    tensor([0., 5.])
    """

    def __init__(
        self,
        shape: Sequence[int],
        dtype: torch.dtype,
        name: str | None = None,
        init_func: Initializer | None = None,
        part_policy: PartitionPolicy | None = None,
        persistent: bool = False,
        is_gdata: bool = True,
        attach: bool = True,
    ) -> None:
        session = current()
        shape = tuple(as_count(size, "a size", "DistTensor") for size in shape)
        policy = part_policy or _policy_for(session, shape)
        if shape[:1] != (policy.get_size(),):
            raise DGLError(
                f"DistTensor: the shape is {shape}, but {policy.policy_str} has "
                f"{policy.get_size()} rows."
            )
        name = f"anonymous-{next(session.numbers)}" if name is None else name
        key = f"{policy.policy_str}~{name}"
        if key not in session.shards or not session.shards[key].is_wanted:
            session.agree(f"the tensor {key!r} of {dtype} and shape {shape}")
            own = (policy.get_part_size() * _owns_part(session, policy), *shape[1:])
            rows = torch.zeros(own, dtype=dtype) if init_func is None else init_func(own, dtype)
            if not isinstance(rows, Tensor) or rows.shape != own:
                raise DGLError(f"DistTensor: init_func must return a tensor of shape {own}.")
            session.shards[key] = Shard(rows.detach().to("cpu", dtype), persistent)
            self._attach(session, policy, name, key)
            session.barrier()
        self._attach(session, policy, name, key)
        if (self.shape, self.dtype) != (shape, dtype):
            raise DGLError(
                f"DistTensor: {name!r} exists already, with {self.dtype} and shape {self.shape}."
            )

    def _attach(self, session: Session, policy: PartitionPolicy, name: str, key: str) -> None:
        self.session, self.key, self.kvstore_key = session, key, key
        self.shard = session.shards[self.key]
        self.shard.users.add(self)
        self.name = self.tensor_name = name
        self.part_policy = policy
        self.dtype = self.shard.rows.dtype
        self.shape = (policy.get_size(), *self.shard.rows.shape[1:])

    @staticmethod
    def over(
        session: Session, policy: PartitionPolicy, name: str, rows: Tensor, graph: str
    ) -> DistTensor:
        """Make a tensor over rows that exist, as `DistGraph` does for a feature.

        A barrier must follow.

        Args:
            session: This rank's connection to the others.
            policy: How the rows are divided.
            name: The feature's name.
            rows: This rank's part.
            graph: The name of the graph.

        Returns:
            The tensor.
        """
        key = f"{graph}~{policy.policy_str}~{name}"
        session.shards[key] = Shard(rows if _owns_part(session, policy) else rows[:0], True)
        tensor: DistTensor = object.__new__(DistTensor)
        tensor._attach(session, policy, name, key)
        return tensor

    @property
    def local_partition(self) -> Tensor:
        """The rows that this rank owns, not copied."""
        return self.shard.rows

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"DistTensor({self.shape}, {self.dtype}, name={self.name!r})"

    def __getitem__(self, idx: Ids | slice) -> Tensor:
        """The rows with these ids, on the CPU."""
        bounds = self.part_policy.bounds
        return routing.look_up(self.session, "read", self.key, bounds, self._ids(idx))[0]

    def read(self, ids: Tensor) -> Tensor:
        """Read some rows, as a feature store does.

        Args:
            ids: Their ids.

        Returns:
            A row for each id.
        """
        return self[ids]

    read_later = read

    def version(self) -> None:
        """Unknown, since any rank may write at any time."""

    def __setitem__(self, idx: Ids | slice, val: Tensor | ArrayLike) -> None:
        """Write rows, which every rank sees once this returns. Of repeated ids the last counts."""
        ids = self._ids(idx)
        values = torch.as_tensor(val, dtype=self.dtype, device="cpu").detach()
        shape = (len(ids), *self.shape[1:])
        try:
            values = values.expand(shape)
        except RuntimeError:
            raise DGLError(
                f"DistTensor: the rows have shape {shape}, but the values {tuple(values.shape)}."
            ) from None
        ids, order = ids.sort(stable=True)
        ids, counts = ids.unique_consecutive(return_counts=True)
        last = order[counts.cumsum(0) - 1]
        pieces = routing.by_owner(self.session, self.part_policy.bounds, ids)
        requests = {rank: Message(self.key, [own, values[last[at]]]) for rank, at, own in pieces}
        self.session.cluster.call("write", requests)

    def __or__(self, other: DistTensor) -> DistTensor:
        """The union of two masks. Every rank must compute it."""
        if not self.part_policy.bounds.equal(other.part_policy.bounds):
            raise DGLError(f"DistTensor: {self.name!r} and {other.name!r} have different rows.")
        return DistTensor(
            self.shape,
            self.dtype,
            init_func=lambda *_: self.local_partition | other.local_partition,
            part_policy=self.part_policy,
        )

    def nonzero(self) -> Tensor:
        """The ascending ids of the rows of a mask that are set."""
        if any(size != 1 for size in self.shape[1:]):
            raise DGLError(f"DistTensor: {self.name!r} is no mask, as its shape is {self.shape}.")
        bounds = self.part_policy.bounds
        ranks = routing.owners(self.session, len(bounds) - 1)
        replies = self.session.cluster.call("nonzero", dict.fromkeys(ranks, Message(self.key)))
        return torch.cat([each.tensors[0] + bounds[i] for i, each in enumerate(replies.values())])

    def count_nonzero(self) -> int:
        """The number of rows of a mask that are set."""
        return len(self.nonzero())

    def state_dict(self) -> dict[str, Tensor]:
        """This rank's rows for torch.distributed.checkpoint, under a key that names their range."""
        return {self.rows_key: self.local_partition}

    def load_state_dict(self, state_dict: dict[str, Tensor]) -> None:
        """Restore this rank's rows. Other ranks may rely on them after a barrier.

        Args:
            state_dict: A result of `state_dict`.
        """
        rows = state_dict.get(self.rows_key)
        if rows is None or rows.shape != self.local_partition.shape:
            raise DGLError(
                f"DistTensor: the state has no {self.rows_key!r} of shape "
                f"{tuple(self.local_partition.shape)}. Resume with the same parts and ranks."
            )
        with self.shard.lock:
            self.local_partition.copy_(rows)

    @property
    def rows_key(self) -> str:
        """The range of this rank's rows, as the text that names them in a checkpoint."""
        first = int(self.part_policy.bounds[self.part_policy.part_id])
        return f"rows {first} to {first + len(self.local_partition)}"

    def _ids(self, idx: Ids | slice) -> Tensor:
        if isinstance(idx, slice):
            span = range(len(self))[idx]
            return span.start + span.step * torch.arange(len(span))
        return checked_ids(idx, len(self), f"DistTensor {self.name!r}")


def _owns_part(session: Session, policy: PartitionPolicy) -> bool:
    return session.cluster.rank in routing.owners(session, len(policy.bounds) - 1)


def _policy_for(session: Session, shape: tuple[int, ...]) -> PartitionPolicy:
    if session.book is None:
        raise DGLError("DistTensor: make the DistGraph first, whose parts divide the rows.")
    every = [each for kind in PartitionPolicy.of_each_type(session.book) for each in kind]
    fitting = [each for each in every if (each.get_size(),) == shape[:1]]
    if len(fitting) != 1:
        sizes = {each.policy_str: each.get_size() for each in every}
        raise DGLError(
            f"DistTensor: the shape {shape} fits {len(fitting)} of the types {sizes}. "
            "Name one with part_policy=g.get_node_partition_policy(ntype)."
        )
    return fitting[0]
