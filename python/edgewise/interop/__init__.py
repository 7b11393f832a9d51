"""Conversion to and from other graph libraries."""

__all__: list[str] = []
