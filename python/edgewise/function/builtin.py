"""Descriptions of messages and reductions that run as one kernel."""


class BuiltinFunction:
    """A message or reduce function that the library computes itself.

    >>> isinstance(fn.copy_u("h", "m"), fn.BuiltinFunction)
    True
    """

    name: str
    out_field: str


class MessageFunction(BuiltinFunction):
    """A message from one or two features of the source "u", edge "e" or destination "v".

    Functions such as `u_mul_e` make one.

    Args:
        combine: "copy", "add", "sub", "mul", "div" or "dot".
        lhs_target: Where the left feature is: "u", "e" or "v".
        lhs_field: Its name.
        rhs_target: Where the right feature is.
        rhs_field: Its name, or None for a copy.
        out_field: The name of the message.

    >>> fn.u_mul_e("h", "w", "m").out_field
    'm'
    """

    def __init__(
        self,
        combine: str,
        lhs_target: str,
        lhs_field: str,
        rhs_target: str,
        rhs_field: str | None,
        out_field: str,
    ) -> None:
        self.combine = combine
        self.lhs_target = lhs_target
        self.lhs_field = lhs_field
        self.rhs_target = rhs_target
        self.rhs_field = rhs_field
        self.out_field = out_field
        self.name = (
            f"copy_{lhs_target}" if combine == "copy" else f"{lhs_target}_{combine}_{rhs_target}"
        )

    def __repr__(self) -> str:
        fields = (self.lhs_field, self.rhs_field, self.out_field)
        return f"{self.name}({', '.join(repr(field) for field in fields if field is not None)})"


class ReduceFunction(BuiltinFunction):
    """The sum, mean, maximum or minimum of the messages that reach each node.

    Args:
        name: "sum", "mean", "max" or "min".
        msg_field: The name of the messages.
        out_field: The name of the node feature that gets the result.

    >>> fn.sum("m", "h").name
    'sum'
    """

    def __init__(self, name: str, msg_field: str, out_field: str) -> None:
        self.name = name
        self.msg_field = msg_field
        self.out_field = out_field

    def __repr__(self) -> str:
        return f"{self.name}({self.msg_field!r}, {self.out_field!r})"
