"""Makes zarr-python read and write through the engine.

zarr.config.set({"codec_pipeline.path": "blazarr.zarr_pipeline.Pipeline"})

zarr-python imports this whichever pipeline is chosen, so it must import under each of its versions.
"""

from typing import TYPE_CHECKING, Any, NoReturn

from zarr.registry import register_pipeline

__all__ = ["Pipeline"]
__dir__ = __all__.copy  # so that imports are not offered


def _refusing(cause: Exception) -> type:
    """A stand-in pipeline that raises when it is used, so that only those who choose it fail."""

    def refuse(*arguments: Any, **keywords: Any) -> NoReturn:
        raise ImportError(f"blazarr's pipeline does not fit this zarr-python: {cause}") from cause

    makers = ("__new__", "from_codecs", "from_array_metadata_and_store")
    return type("Pipeline", (), dict.fromkeys(makers, refuse))


try:
    from blazarr._pipeline.pipeline import Pipeline
except Exception as error:
    if not TYPE_CHECKING:
        Pipeline = _refusing(error)

register_pipeline(Pipeline)
