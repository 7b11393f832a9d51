"""Orders in which to visit a graph, and message passing along them."""

__all__: list[str] = []
