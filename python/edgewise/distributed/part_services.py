"""What a rank answers about the structure of its part."""

from torch import Tensor

from edgewise._kernels.sampling.neighbors import Rule
from edgewise.distributed.part import Part
from edgewise.distributed.shards import Shards
from edgewise.distributed.wire import Message
from edgewise.sampling.arguments import excluded_by_row


class PartServices:
    """A request's note names the query and its relation. Ids are places within the part."""

    def __init__(self, part: Part, shards: Shards) -> None:
        self._part, self._shards = part, shards

    def __call__(self, request: Message) -> Message:
        (query, argument), tensors = request
        if query == "sample":
            pairs = zip(argument, tensors[::2], tensors[1::2], strict=True)
            found = [self._sample(seeds, excluded, *rule) for rule, seeds, excluded in pairs]
            return Message(None, [each for edges in found for each in edges])
        if query == "endpoints":
            return Message(None, self._part.endpoints(argument, tensors[0]))
        if query == "out_degrees":
            return Message(None, [self._part.out_degrees(argument, tensors[0])])
        return Message(None, [self._part.relations[argument].degrees("v")[tensors[0]]])

    def _sample(
        self,
        seeds: Tensor,
        excluded: Tensor,
        relation: int,
        fanout: int,
        choice: str,
        key: int,
        weights: str | None,
    ) -> list[Tensor]:
        rule = Rule(
            fanout,
            choice,
            key,
            None if weights is None else self._shards[weights].rows.reshape(-1),
            excluded=excluded_by_row(self._part.relations[relation], excluded, "csc"),
        )
        return self._part.picked(relation, seeds, rule)
