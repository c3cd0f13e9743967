"""What `create_hierarchy` takes to describe a group."""

from blazarr._node.metadata import GroupMetadata

__all__ = ["GroupMetadata"]
