"""The exceptions and warnings, under zarr-python's names where it has one.

An error that comes from the engine has `store` and `key`, which name what it concerns or are "".
"""

import builtins
import errno
from typing import Self

__all__ = [
    "ArrayIndexError",
    "ArrayNotFoundError",
    "BaseZarrError",
    "BoundsCheckError",
    "ChunkNotFoundError",
    "ContainsArrayAndGroupError",
    "ContainsArrayError",
    "ContainsGroupError",
    "CorruptChunkError",
    "DataTypeValidationError",
    "DeviceError",
    "GroupNotFoundError",
    "LimitError",
    "MetadataError",
    "MetadataValidationError",
    "NegativeStepError",
    "NodeNotFoundError",
    "NodeTypeValidationError",
    "NotAGroupError",
    "NotAnArrayError",
    "PickleCodecDisabledError",
    "ReadOnlyError",
    "StoreError",
    "StoreFileExistsError",
    "StoreFileNotFoundError",
    "StoreIsADirectoryError",
    "StoreNotADirectoryError",
    "StorePermissionError",
    "UnknownCodecError",
    "UnstableSpecificationWarning",
    "UnsupportedError",
    "VindexInvalidSelectionError",
    "ZarrDeprecationWarning",
    "ZarrFutureWarning",
    "ZarrRuntimeWarning",
    "ZarrUserWarning",
]
__dir__ = __all__.copy  # so that imports are not offered


class BaseZarrError(ValueError):
    """The base of all errors here but `StoreError` and `DeviceError`."""

    store: str = ""
    key: str = ""

    # Dask's tblib would otherwise call only `__new__`, which fails with two built-in bases.
    def __reduce__(self) -> tuple[type[Self], tuple[object, ...], dict[str, object]]:
        return type(self), self.args, vars(self)


class NodeNotFoundError(BaseZarrError, FileNotFoundError):
    """There is no array or group at a path."""


class ArrayNotFoundError(NodeNotFoundError):
    """There is no array at a path."""


class GroupNotFoundError(NodeNotFoundError):
    """There is no group at a path."""


class MetadataValidationError(BaseZarrError):
    """zarr-python's name for a `MetadataError`."""


class MetadataError(MetadataValidationError):
    """A metadata document is invalid. The message names the field."""


class NodeTypeValidationError(MetadataValidationError):
    """A node is not of the kind that was asked for."""


class ContainsArrayError(BaseZarrError):
    """An array is in the way."""


class ContainsGroupError(BaseZarrError):
    """A group is in the way."""


class ContainsArrayAndGroupError(BaseZarrError):
    """Never raised: for scripts that catch zarr-python's error of this name."""


class UnsupportedError(BaseZarrError):
    """Valid Zarr that uses something this library does not have. The message names it."""


class UnknownCodecError(UnsupportedError):
    """Neither this library nor numcodecs has a codec of that name."""


# zarr-python's names for two things that are not supported.
DataTypeValidationError = PickleCodecDisabledError = UnsupportedError


class LimitError(BaseZarrError):
    """The input is past a limit that bounds time and memory."""


class CorruptChunkError(BaseZarrError):
    """The bytes under `key` do not decode to the chunk that the metadata describes."""


class ChunkNotFoundError(BaseZarrError):
    """A chunk is absent, and the read asked to be told."""


class ReadOnlyError(BaseZarrError):
    """A change was asked of a store, array or group that is open for reading."""


class StoreError(OSError):
    """The store failed. It is also the built-in error for its `errno`, such as PermissionError."""

    store: str = ""
    key: str = ""


# A bad selection raises what it raises in NumPy, so each of zarr-python's names has to catch that.
ArrayIndexError = BoundsCheckError = NegativeStepError = VindexInvalidSelectionError = IndexError


class DeviceError(RuntimeError):
    """A GPU, or one of the libraries that drive it, failed."""


class ZarrUserWarning(UserWarning):
    """Something may not do what was meant."""


class ZarrRuntimeWarning(RuntimeWarning):
    """An argument has no effect."""


class ZarrDeprecationWarning(DeprecationWarning):
    """Never issued: for scripts that filter zarr-python's warnings."""


class ZarrFutureWarning(FutureWarning):
    """Never issued: for scripts that filter zarr-python's warnings."""


class UnstableSpecificationWarning(ZarrFutureWarning):
    """Never issued: for scripts that filter zarr-python's warnings."""


class NotAnArrayError(ContainsGroupError, NodeTypeValidationError, ArrayNotFoundError):
    """A group is where an array was asked for. zarr-python raises one of these three bases."""


class NotAGroupError(ContainsArrayError, NodeTypeValidationError, GroupNotFoundError):
    """An array is where a group was asked for. zarr-python raises one of these three bases."""


class StoreFileExistsError(StoreError, FileExistsError):
    """A `StoreError` that is also a `FileExistsError`."""


class StoreFileNotFoundError(StoreError, FileNotFoundError):
    """A `StoreError` that is also a `FileNotFoundError`."""


class StoreIsADirectoryError(StoreError, IsADirectoryError):
    """A `StoreError` that is also an `IsADirectoryError`."""


class StoreNotADirectoryError(StoreError, NotADirectoryError):
    """A `StoreError` that is also a `NotADirectoryError`."""


class StorePermissionError(StoreError, PermissionError):
    """A `StoreError` that is also a `PermissionError`."""


_STORE_ERRORS: dict[int, type[StoreError]] = {
    errno.EACCES: StorePermissionError,
    errno.EEXIST: StoreFileExistsError,
    errno.EISDIR: StoreIsADirectoryError,
    errno.ENOENT: StoreFileNotFoundError,
    errno.ENOTDIR: StoreNotADirectoryError,
    errno.EPERM: StorePermissionError,
}


def _store_error(code: int, message: str) -> StoreError:
    return _STORE_ERRORS.get(code, StoreError)(code, message) if code else StoreError(message)


def _from_native(kind: str, message: str, store: str, key: str, code: int) -> BaseException:
    """Called by the engine with the name of a class. `code` is the errno of a StoreError."""
    error: BaseException
    if kind == "StoreError":
        error = _store_error(code, message)
    elif kind == "CancelledError":
        from concurrent.futures import CancelledError

        error = CancelledError(message)
    else:
        error = (globals().get(kind) or getattr(builtins, kind))(message)
    vars(error).update(store=store, key=key)
    return error


def _recast(error: BaseZarrError, kind: type[BaseZarrError]) -> BaseZarrError:
    """The same error, as an instance of a more precise class."""
    precise = kind(*error.args)
    vars(precise).update(vars(error))
    return precise
