"""The exception and the warning that Edgewise raises."""


class DGLError(Exception):
    """A call could not be carried out. The message says what was wrong and what to do.

    >>> try:
    ...     dgl.graph(([0], [5]), num_nodes=2)
    ... except dgl.DGLError:
    ...     print("refused")
    refused
    """


class DGLWarning(UserWarning):
    """A call was carried out, but perhaps not as its caller expects.

    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", dgl.DGLWarning)  # stop at any of them
    """
