"""Adagrad and Adam, applied row by row."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels.backend import accumulator
from edgewise.cuda.nccl import sparse_all_to_all_push
from edgewise.cuda.replicas import gather_all
from edgewise.errors import DGLError
from edgewise.nn.sparse_emb import NodeEmbedding


class SparseGradOptimizer(ABC):
    """Updates the rows of NodeEmbeddings that have a gradient.

    A row that was looked up several times, in one process or in several, gets the mean of its
    gradients. Under torch.distributed every process must call `step`.

    It is the base of the sparse optimizers. A subclass writes `setup` and `update`.

    Args:
        params: The embeddings.
        lr: The learning rate.

    >>> table = dgl.nn.NodeEmbedding(4, 1, "nodes")
    >>> isinstance(dgl.optim.SparseAdam([table], 0.1), dgl.optim.SparseGradOptimizer)
    True
    """

    def __init__(self, params: Iterable[NodeEmbedding], lr: float) -> None:
        self._params = list(params)
        if not self._params or not all(isinstance(p, NodeEmbedding) for p in self._params):
            raise self._error("params must be a list of one or more dgl.nn.NodeEmbedding.")
        names = [table.name for table in self._params]
        if len(set(names)) != len(names):
            raise self._error(f"the embeddings need distinct names, but have {names}.")
        self._check_setting("lr", lr)
        self.param_groups: list[dict[str, Any]] = [{"lr": lr}]

    @abstractmethod
    def setup(self, params: list[NodeEmbedding]) -> None:
        """Give each embedding its `optm_state`.

        Args:
            params: The embeddings.
        """

    @abstractmethod
    def update(self, idx: Tensor, grad: Tensor, emb: NodeEmbedding) -> None:
        """Apply the gradients `grad` to the rows `idx`, which may repeat.

        Args:
            idx: The ids of the rows, as a vector.
            grad: A gradient for each id, as (ids, embedding_dim).
            emb: The embedding that they belong to.
        """

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients of all look-ups since the last step."""
        for table in self._params:
            ids, grads = traced_gradients(table.trace, table.weight)
            if table.partition is None:
                self.update(gather_all(ids), gather_all(grads), table)
            else:
                ids, grads = sparse_all_to_all_push(ids, grads, table.partition)
                self.update(table.partition.map_to_local(ids), grads, table)
            table.reset_trace()

    def zero_grad(self) -> None:
        """Discard the gradients so far. A look-up that still awaits `backward` is kept."""
        for table in self._params:
            table.trace = [(ids, rows) for ids, rows in table.trace if rows.grad is None]

    def state_dict(self) -> dict[str, Any]:
        """A copy on the CPU of each embedding's state, by name, and of the settings."""
        return {
            "state": {
                table.name: tuple(table.whole(part) for part in _state(table))
                for table in self._params
            },
            "param_groups": [dict(group) for group in self.param_groups],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore what `state_dict` gave. Nothing changes if it does not fit.

        Args:
            state_dict: A result of `state_dict`.
        """
        stored, groups = state_dict["state"], state_dict["param_groups"]
        for table in self._params:
            wanted = [(table.num_embeddings, *part.shape[1:]) for part in _state(table)]
            found = [tuple(part.shape) for part in stored.get(table.name, ())]
            if found != wanted:
                raise self._error(
                    f"{table.name!r} needs a state with shapes {wanted}, but has one with {found}."
                )
        self.param_groups[0].update(groups[0])
        for table in self._params:
            for part, values in zip(_state(table), stored[table.name], strict=True):
                part.copy_(table.own_rows(values))

    def _check_setting(self, name: str, value: float, limit: float = math.inf) -> None:
        if not 0 <= value < limit:
            raise self._error(f"{name} must be at least 0 and less than {limit}, but is {value}.")

    def _error(self, message: str) -> DGLError:
        return DGLError(f"{type(self).__name__}: {message}")


class SparseAdagrad(SparseGradOptimizer):
    """Duchi, Hazan and Singer (2011): `s += g * g`, then `w -= lr * g / sqrt(s + eps)`.

    Args:
        params: The embeddings.
        lr: The learning rate.
        eps: Added under the root. Default: 1e-10.

    >>> table = dgl.nn.NodeEmbedding(4, 1, "nodes")
    >>> optimizer = dgl.optim.SparseAdagrad([table], lr=0.5)
    >>> table(torch.tensor([1])).sum().backward()
    >>> optimizer.step()
    >>> table.weight.flatten()
    tensor([ 0.0000, -0.5000,  0.0000,  0.0000])
    """

    def __init__(self, params: Iterable[NodeEmbedding], lr: float, eps: float = 1e-10) -> None:
        super().__init__(params, lr)
        self._check_setting("eps", eps)
        self.param_groups[0]["eps"] = eps
        self.setup(self._params)

    def setup(self, params: list[NodeEmbedding]) -> None:
        """The state is (sum of squared gradients,).

        Args:
            params: The embeddings.
        """
        for table in params:
            table.set_optm_state((torch.zeros_like(table.weight),))

    def update(self, idx: Tensor, grad: Tensor, emb: NodeEmbedding) -> None:
        """Apply the gradients `grad` to the rows `idx`, which may repeat.

        Args:
            idx: The ids of the rows, as a vector.
            grad: A gradient for each id, as (ids, embedding_dim).
            emb: The embedding that they belong to.
        """
        settings, (squares,) = self.param_groups[0], _state(emb)
        ids, grad = _mean_by_row(idx, grad)
        total = squares.index_select(0, ids).addcmul_(grad, grad)
        squares.index_copy_(0, ids, total)
        change = grad.div_(total.add_(settings["eps"]).sqrt_())
        emb.weight.index_add_(0, ids, change, alpha=-settings["lr"])


class SparseAdam(SparseGradOptimizer):
    """Kingma and Ba (2015). Each row counts its own steps for the correction of bias.

    Args:
        params: The embeddings.
        lr: The learning rate.
        betas: How slowly the mean of the gradients, and that of their squares, change. Default:
            (0.9, 0.999).
        eps: Added to the root of the second. Default: 1e-08.
        use_uva: A hint of how a GPU reaches the means. They are always on the embedding's device.
            By default there is no hint.
        dtype: The type in which the means are stored. Default: torch.float32.

    >>> table = dgl.nn.NodeEmbedding(4, 1, "nodes")
    >>> optimizer = dgl.optim.SparseAdam([table], lr=0.5)
    >>> table(torch.tensor([1])).sum().backward()
    >>> optimizer.step()
    >>> table.weight.flatten()
    tensor([ 0.0000, -0.5000,  0.0000,  0.0000])
    """

    def __init__(
        self,
        params: Iterable[NodeEmbedding],
        lr: float,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-08,
        use_uva: bool | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        super().__init__(params, lr)
        first, second = betas
        self._check_setting("betas[0]", first, 1)
        self._check_setting("betas[1]", second, 1)
        self._check_setting("eps", eps)
        if dtype not in (torch.float16, torch.bfloat16, torch.float32):
            raise self._error(f"dtype must be float32, float16 or bfloat16, not {dtype}.")
        self.param_groups[0].update(betas=(first, second), eps=eps)
        self._dtype = dtype
        self.setup(self._params)

    def setup(self, params: list[NodeEmbedding]) -> None:
        """The state is (steps taken, mean of the gradients, mean of their squares).

        Args:
            params: The embeddings.
        """
        for table in params:
            steps = table.weight.new_zeros(len(table.weight), dtype=torch.int32)
            means = torch.zeros_like(table.weight, dtype=self._dtype)
            table.set_optm_state((steps, means, torch.zeros_like(means)))

    def update(self, idx: Tensor, grad: Tensor, emb: NodeEmbedding) -> None:
        """Apply the gradients `grad` to the rows `idx`, which may repeat.

        Args:
            idx: The ids of the rows, as a vector.
            grad: A gradient for each id, as (ids, embedding_dim).
            emb: The embedding that they belong to.
        """
        settings, state = self.param_groups[0], _state(emb)
        first, second = settings["betas"]
        ids, grad = _mean_by_row(idx, grad)
        steps = state[0].index_select(0, ids).add_(1)
        mean = state[1].index_select(0, ids).float().lerp_(grad, 1 - first)
        square = state[2].index_select(0, ids).float().lerp_(grad.square_(), 1 - second)
        # A square that float16 rounds to 0 would leave the mean divided by eps alone.
        kept = square.clamp(2**-24, 65504) if state[2].dtype == torch.float16 else square
        for part, rows in zip(state, (steps, mean, kept), strict=True):
            part.index_copy_(0, ids, rows.to(part.dtype))
        mean /= _weight_so_far(first, steps)
        square /= _weight_so_far(second, steps)
        change = mean.div_(square.sqrt_().add_(settings["eps"]))
        emb.weight.index_add_(0, ids, change, alpha=-settings["lr"])


def traced_gradients(trace: list[tuple[Tensor, Tensor]], weight: Tensor) -> tuple[Tensor, Tensor]:
    """The ids of the look-ups that have a gradient, and a row of it for each, beside `weight`."""
    ids, grads = [weight.new_zeros(0, dtype=torch.int64)], [weight[:0]]
    for looked_up, rows in trace:
        if rows.grad is not None:
            ids.append(looked_up.flatten())
            grads.append(rows.grad.reshape(-1, weight.shape[1]).to(weight.device))
    return torch.cat(ids), torch.cat(grads)


def _state(table: NodeEmbedding) -> tuple[Tensor, ...]:
    return table.optm_state or ()


def _mean_by_row(ids: Tensor, grad: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct ids, and a new tensor with the mean gradient of each."""
    distinct, places, counts = ids.long().unique(return_inverse=True, return_counts=True)
    wide = grad.to(accumulator(grad.dtype))
    total = wide.new_zeros(len(distinct), grad.shape[1]).index_add_(0, places, wide)
    return distinct, total.div_(counts.unsqueeze(1)).to(grad.dtype)


def _weight_so_far(beta: float, steps: Tensor) -> Tensor:
    """1 - beta ** steps as a column, without the cancellation that a beta near 1 brings."""
    return -torch.expm1(steps.unsqueeze(1) * (math.log(beta) if beta else -math.inf))
