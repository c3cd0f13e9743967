"""Lists the public Python API. `python tests/release/public_names.py` prints public_names.txt."""

import dataclasses
import enum
import importlib
import inspect
import pkgutil
import sys
import types

import blazarr as bz

# Only the library makes these, so their constructors are not public.
HANDLES = (bz.Array, bz.Group, bz.Future, bz.VerifyReport, bz.storage.Store)
# The libraries that these plug into decide their members.
PLUG_INS = ("blazarr.xarray_backend", "blazarr.zarr_pipeline")
PROTOCOLS = {
    f"__{name}__"
    for name in (
        *("getitem", "getitems", "setitem", "delitem", "contains", "iter", "len", "bool"),
        *("array", "await", "enter", "exit", "truediv"),
    )
}


def modules():
    # PyTorch is large, and only lends base classes.
    data = types.SimpleNamespace(Dataset=object, IterableDataset=object)
    sys.modules["torch"] = types.SimpleNamespace(utils=types.SimpleNamespace(data=data))
    names = [found.name for found in pkgutil.walk_packages(bz.__path__, "blazarr.")]
    names = set(names) - {"blazarr.libblazarr_cuda"}  # which `./dev cuda` links there
    return [bz, *(importlib.import_module(name) for name in sorted(names) if "._" not in name)]


def exported(module):
    names = getattr(module, "__all__", [])
    for name, value in vars(module).items():
        if getattr(value, "__module__", None) == module.__name__ and not name.startswith("_"):
            assert name in names, f"{module.__name__}.{name} is neither private nor in __all__"
    offered = [name for name in dir(module) if not name.startswith("_") and name not in names]
    assert all(inspect.ismodule(getattr(module, name)) for name in offered), offered
    return {f"{module.__name__}.{name}": getattr(module, name) for name in names}


def reached():
    """The classes that have no public name, by the attribute that gives one."""
    array = bz.zeros(1, zarr_format=2)
    return {
        "blazarr.Array.attrs": type(array.attrs),
        "blazarr.Array.compressor": type(array.compressor).__base__,
        "blazarr.Array.config": type(array.config),
        "blazarr.Array.metadata": type(array.metadata),
        "blazarr.Array.metadata.chunk_grid": type(array.metadata.chunk_grid),
        "blazarr.Array.oindex": type(array.oindex),
    }


def parameters(function):
    """`0:x` is the first by position or by name, `0:` by position only, and `x` by name only."""
    words = []
    for name, parameter in inspect.signature(function).parameters.items():
        marks = {
            parameter.POSITIONAL_ONLY: f"{len(words)}:",
            parameter.POSITIONAL_OR_KEYWORD: f"{len(words)}:{name}",
            parameter.VAR_POSITIONAL: "*",
            parameter.KEYWORD_ONLY: name,
            parameter.VAR_KEYWORD: "**",
        }
        word, default = marks[parameter.kind], parameter.default
        if default is not parameter.empty:
            is_literal = isinstance(default, str | int | float | None) or default == ()
            word += f"={default!r}" if is_literal else "=..."
        if name != "self":
            words.append(word)
    return ["()", *words]


def describe_class(name, kind, listed):
    if issubclass(kind, enum.Enum):
        yield name, [f".{member.name}" for member in kind]
        return
    bases = [c for c in kind.__mro__[1:] if c in listed or c.__module__ == "builtins"]
    words = sorted(f"<{c.__name__}" for c in bases if c not in (Exception, BaseException, object))
    if kind not in (*HANDLES, *reached().values()) and inspect.isfunction(kind.__init__):
        words += parameters(kind.__init__)
    yield name, words
    own = [c for c in kind.__mro__ if c.__module__.startswith("blazarr") and c not in bases]
    fields = {f.name for f in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    inherited = set().union(*map(dir, bases), ["name"] if bz.codecs.Codec in bases else [])
    for member in sorted(fields.union(*map(vars, own)) - inherited):
        if not member.startswith("_") or member in PROTOCOLS:
            value = getattr(kind, member, None)
            is_called = callable(value) and member not in PROTOCOLS
            yield f"{name}.{member}", parameters(value) if is_called else []


def listing():
    """For each name, the words that say what is promised of it."""
    names = {name: value for module in modules() for name, value in exported(module).items()}
    names |= reached()
    listed = {value for value in names.values() if inspect.isclass(value)}
    lines = {}
    for name, value in names.items():
        if inspect.isclass(value) and not name.startswith(PLUG_INS):
            lines.update(describe_class(name, value, listed))
        else:
            lines[name] = parameters(value) if inspect.isfunction(value) else []
    return lines


if __name__ == "__main__":
    for name, words in sorted(listing().items()):
        print(name, *words)
