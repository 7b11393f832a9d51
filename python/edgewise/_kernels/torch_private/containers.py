"""Makes a class a container of tensors to torch's pytree."""

import functools
from collections.abc import Callable
from typing import Any

from torch.fx._pytree import register_pytree_flatten_spec
from torch.utils import _pytree as pytree

from edgewise._kernels.torch_private.torchscript import refuse_in_torchscript
from edgewise.errors import DGLError


def register_container(
    kind: type,
    name: str,
    flatten: Callable[[Any], tuple[list[Any], Any]],
    unflatten: Callable[[Any, Any], Any],
    names_in: Callable[[Any], list[str]],
    to_json: Callable[[Any], Any],
    from_json: Callable[[Any], Any],
) -> None:
    """Lets tracers and transforms find the tensors in a `kind`, which files know by this `name`."""

    def flatten_with_keys(value: Any) -> tuple[list[Any], Any]:
        parts, context = flatten(value)
        return list(zip(_keys(names_in, context), parts, strict=True)), context

    def flatten_as(value: Any, expected: Any) -> list[Any]:
        parts, context = flatten(value) if isinstance(value, kind) else ([], type(value).__name__)
        if context != expected.context:
            raise DGLError(f"This program was traced with {expected.context}, but got {context}.")
        return parts

    refuse_in_torchscript(kind)
    register_pytree_flatten_spec(kind, flatten_as)
    pytree.register_pytree_node(
        kind,
        flatten,
        unflatten,
        serialized_type_name=name,
        to_dumpable_context=to_json,
        from_dumpable_context=from_json,
        flatten_with_keys_fn=flatten_with_keys,
    )


def children_by_key(container: object) -> dict[str, Any]:
    """The parts of an instance of a class from `register_container`."""
    flatten: Any = pytree.SUPPORTED_NODES[type(container)].flatten_with_keys_fn
    return {step.key: value for step, value in flatten(container)[0]}


@functools.lru_cache(maxsize=64)
def _keys(names_in: Callable[[Any], list[str]], context: Any) -> list[Any]:
    """An exported program asks for them on every call."""
    return list(map(pytree.MappingKey, names_in(context)))
