"""Holds the one name that zarr-python's user guide imports from `zarr.core`."""
