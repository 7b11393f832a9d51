"""Training on a graph that is partitioned over several processes."""

__all__: list[str] = []
