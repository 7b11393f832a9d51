from edgewise.errors import DGLError

__all__ = ["DGLError"]
