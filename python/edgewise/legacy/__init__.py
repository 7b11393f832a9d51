"""Names that DGL removed or kept for other frameworks, which programs still call."""

__all__: list[str] = []
