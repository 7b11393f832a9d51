"""Statistics of labelled graphs."""

__all__: list[str] = []
