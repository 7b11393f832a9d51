"""The exception and the warning that Edgewise raises."""


class DGLError(Exception):
    """A call could not be carried out. The message says what was wrong and what to do."""


class DGLWarning(UserWarning):
    """A call was carried out, but perhaps not as its caller expects."""
