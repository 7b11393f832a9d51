"""Switches and helpers of DGL's own machinery, which programs touch in passing."""

_libxsmm = True


def use_libxsmm(flag: bool) -> None:
    """Set what `is_libxsmm_enabled` answers. Edgewise's kernels do not use that library.

    Args:
        flag: The answer.

    >>> dgl.use_libxsmm(True)
    >>> dgl.is_libxsmm_enabled()
    True
    """
    global _libxsmm
    _libxsmm = bool(flag)


def is_libxsmm_enabled() -> bool:
    """What `use_libxsmm` was last given; at first True.

    >>> dgl.use_libxsmm(True)
    >>> dgl.is_libxsmm_enabled()
    True
    """
    return _libxsmm
