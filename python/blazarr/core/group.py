"""What `create_hierarchy` takes to describe a group."""

from .._metadata import GroupMetadata

__all__ = ["GroupMetadata"]
