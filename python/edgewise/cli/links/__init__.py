"""The tasks on pairs of nodes: `--task link` and `--task edge`."""
