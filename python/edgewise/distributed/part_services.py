"""What a rank answers about the structure of its part."""

from collections.abc import Sequence

from torch import Tensor

from edgewise._kernels.sampling.neighbors import Request, Rule, pick_all
from edgewise.distributed.part import Part
from edgewise.distributed.shards import Shards
from edgewise.distributed.wire import Message
from edgewise.sampling.arguments import excluded_by_row

_SentRule = tuple[int, int, str, int, str | None]  # relation, fan-out, choice, key, weights


class PartServices:
    """A request's note names the query and its relation. Ids are places within the part."""

    def __init__(self, part: Part, shards: Shards) -> None:
        self._part, self._shards = part, shards

    def __call__(self, request: Message) -> Message:
        (query, argument), tensors = request
        if query == "sample":
            return Message(None, self._sample(argument, tensors[::2], tensors[1::2]))
        if query == "endpoints":
            return Message(None, self._part.endpoints(argument, tensors[0]))
        if query == "out_edges":
            return Message(None, self._part.out_edges(argument, tensors[0]))
        if query == "out_degrees":
            return Message(None, [self._part.out_degrees(argument, tensors[0])])
        return Message(None, [self._part.relations[argument].degrees("v")[tensors[0]]])

    def _sample(
        self, rules: Sequence[_SentRule], seeds: Sequence[Tensor], excluded: Sequence[Tensor]
    ) -> list[Tensor]:
        """The sources, destinations and ids of the edges that each rule picks."""
        part, requests = self._part, []
        for sent, own, left_out in zip(rules, seeds, excluded, strict=True):
            i, fanout, choice, key, name = sent
            weights = None if name is None else self._shards[name].rows.reshape(-1)
            pairs = excluded_by_row(part.relations[i], left_out, "csc")
            rule = Rule(fanout, choice, key, weights, excluded=pairs)
            requests.append(Request(part.relations[i], own, rule))
        found, picks = [], pick_all(requests, "csc", "sample_neighbors")
        for (i, *_), own, picked in zip(rules, seeds, picks, strict=True):
            destinations = picked.per_edge(own + part.first_node(i))
            found += [picked.nodes, destinations, picked.edge_ids() + part.first_edge(i)]
        return found
