"""Graph neural networks on a C++ core. `import dgl` gives the same objects."""

from typing import TYPE_CHECKING

from edgewise import _startup
from edgewise._version import __version__ as __version__
from edgewise.doctor import doctor as doctor
from edgewise.errors import DGLError as DGLError
from edgewise.errors import DGLWarning as DGLWarning

_failure: _startup.Failure | None = None


def _import_api() -> None:
    """Fill this namespace from `_api`, or raise the reason why that cannot be done."""
    global _failure
    if _failure := _failure or _startup.import_foundations():
        raise _failure.error()
    api = vars(_startup.import_without_collecting("edgewise._api"))
    public = {name: value for name, value in api.items() if not name.startswith("_")}
    globals().update(public, __all__=sorted(public))


if TYPE_CHECKING:
    from edgewise._api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        wanted = name == "__all__" or not (name.startswith("_") or name in _startup.STANDALONE)
        if _failure and wanted:
            raise _failure.error()
        raise AttributeError(f"module 'edgewise' has no attribute {name!r}")

    # The command imports torch itself if it needs it: the doctor must outlive a torch that crashes.
    if not _startup.is_the_command():
        _failure = _startup.import_foundations()
        if _failure is None:
            _import_api()
