"""Kernels along a mailbox's second dimension, for all degrees at once."""

from __future__ import annotations

import torch
from torch import Tensor

from edgewise._kernels.edge_softmax import edge_softmax
from edgewise._kernels.uploads import send
from edgewise.fusion import lowering, switch
from edgewise.fusion.deferred import Deferred
from edgewise.fusion.expression import Term
from edgewise.fusion.stand_in import stored
from edgewise.messages.mail import Degree, Mail, NeedsBuckets
from edgewise.ops.message import edge_messages, reduce_messages
from edgewise.structure.relation import Relation


class Segments:
    """The messages of each node that has some. The other nodes have no rows here.

    Messages have the shape (edges, 1, ...), and their reductions the shape (nodes, 1, ...).

    Args:
        relation: The edges, of which there is at least one.
        reduces_once: A hint that the function makes a single reduction.
    """

    def __init__(self, relation: Relation, reduces_once: bool) -> None:
        self.relation = relation
        self.reduces_once = reduces_once
        degrees = relation.degrees("v")
        self.receivers = relation.plan("receivers", lambda: degrees.nonzero().squeeze(1))
        self.reaches_all = len(self.receivers) == relation.num_dst
        self.distinct = relation.plan("distinct in-degrees", lambda: self.own(degrees).unique())
        on_host = relation.plan("distinct in-degrees for cpu", self.distinct.cpu)
        self.degree = Degree(on_host.tolist())
        self.has_few_degrees = len(self.distinct) <= switch.FEW_DEGREES

    def mail(self, tensor: Tensor, at: str) -> Mail:
        return Mail(tensor, at, self.degree)

    def own(self, rows: Tensor) -> Tensor:
        """From a row for each destination to one for each node that has messages."""
        return rows if self.reaches_all else rows.index_select(0, self.receivers)

    def spread(self, rows: Tensor) -> Tensor:
        """A value of the shape (nodes, 1, ...), repeated for each message."""
        if rows.ndim < 2 or rows.shape[1] != 1:
            raise NeedsBuckets("it lines up a node's features with its messages")
        if not self.reaches_all:
            places = self.relation.plan(
                "places among receivers",
                lambda: ((self.relation.degrees("v") > 0).cumsum(0) - 1).clamp(min=0),
            )
            rows = rows.index_select(0, places)
        return edge_messages(self.relation, "copy", rows, "v", may_defer=True)

    def column(self, degree: Degree, like: Mail) -> Tensor:
        """A number that depends on the degree, for each node, shaped to broadcast over `like`."""
        if not like.dtype.is_floating_point or like.dtype.itemsize < 4:
            raise NeedsBuckets("it combines the degree with integers or narrow floats")
        places = self.relation.plan(
            "places among distinct in-degrees",
            lambda: torch.searchsorted(self.distinct, self.own(self.relation.degrees("v"))),
        )
        values = send(torch.tensor(degree.by_degree, dtype=like.dtype, device="cpu"), like.device)
        return values.index_select(0, places).view(-1, *[1] * (like.ndim - 1))

    def softmax(self, scores: Tensor) -> Tensor:
        return edge_softmax(self.relation, stored(scores, "softmax"), "v")

    def reduce(self, messages: Tensor, reducer: str) -> Tensor:
        """By "sum", "mean", "max" or "min"."""
        return self.own(reduce_messages(self.relation, "copy", reducer, messages, "e"))

    def reduction(self, mail: Mail, name: str) -> Tensor:
        """As torch's function of this name. A function that asks twice gets the same tensor."""
        relation = self.relation
        # Among equals, the first message gets the gradient, and a bucket has them by edge id.
        is_shuffled = relation.layout == "csc" and relation.csc().edge_ids is not None
        if name in ("max", "min") and is_shuffled:
            raise NeedsBuckets("the graph's edges are not stored in the order of their ids")
        if self.reduces_once and name in ("sum", "mean") and isinstance(mail.message, Deferred):
            total = lowering.reduced(
                relation, Term("e", mail.message), name, name, is_last_use=True
            )
            return self.own(total if mail.message is mail.source else total.unsqueeze(1))
        if name not in mail.reductions:
            reduce = self._shared_extreme if name in ("amax", "amin") else self.reduce
            mail.reductions[name] = reduce(mail.source, name.removeprefix("a"))
        return mail.reductions[name]

    def variance(self, mail: Mail, correction: float) -> Tensor:
        """From the differences to the mean, since a difference of squares would cancel."""
        if min(self.degree.by_degree) <= correction:
            raise NeedsBuckets("it takes the variance of too few messages")
        offsets = mail.tensor - self.spread(self.reduction(mail, "mean"))
        squares = self.own(reduce_messages(self.relation, "mul", "sum", offsets, "e", offsets, "e"))
        return squares / self.column(Degree([d - correction for d in self.degree.by_degree]), mail)

    def deviation(self, mail: Mail, correction: float) -> Tensor:
        """As in `torch.std`, the gradient is 0 where all messages are equal."""
        variance = self.variance(mail, correction)
        with torch.no_grad():
            # Rounding may leave a trace of variance among equal messages.
            is_flat = self.reduce(mail.tensor, "max") == self.reduce(mail.tensor, "min")
            is_flat = (is_flat & variance.isfinite()) | (variance == 0)
        return variance.masked_fill(is_flat, 1).sqrt().masked_fill(is_flat, 0)

    def _shared_extreme(self, messages: Tensor, reducer: str) -> Tensor:
        """`amax` shares the gradient evenly among equals."""
        if not messages.requires_grad or not torch.is_grad_enabled():
            return self.reduce(messages, reducer)
        if self.has_few_degrees:
            raise NeedsBuckets(f"a{reducer} is faster on so few buckets")
        with torch.no_grad():
            best = self.reduce(messages, reducer)
        if not best.isfinite().all():
            raise NeedsBuckets(f"it takes a{reducer} of numbers that are not finite")
        wins = messages == self.spread(best)
        shared = self.reduce(torch.where(wins, messages, 0), "sum") / self.reduce(wins, "sum")
        return best + (shared - shared.detach())
