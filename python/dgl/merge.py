from edgewise.graph import merge

__all__ = ["merge"]
