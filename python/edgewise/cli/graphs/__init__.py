"""`--task graph`: predicts something about whole graphs, such as molecules."""
