"""The codec pipeline for zarr-python. `blazarr.zarr_pipeline` is where it is public."""
