"""An argument of the wrong type gets a message, and never the signature of a C++ function."""

import inspect

import numpy as np
import pytest

import blazarr as bz

WRONG = ["2", 2.5, None, [1.5], b"x", object(), {1: 2}, 2**70]
FUNCTIONS = [name for name in bz.__all__ if inspect.isfunction(getattr(bz, name))]
CLASSES = ["Array", "Group", "StreamWriter"]
METHODS = [
    f"{kind}.{name}"
    for kind in CLASSES
    for name, _ in inspect.getmembers(getattr(bz, kind), inspect.isfunction)
    if not name.startswith("_")
]


def fresh(name):
    """The callable, and good values for its parameters."""
    group = bz.create_group({})
    array = group.create_array("a", data=np.ones((4, 4)), dimension_names=["y", "x"])
    good = {"store": {}, "shape": (2, 2), "dtype": "f4", "name": "a", "path": "a", "a": array}
    good |= {"source": array, "target": {}, "selection": 0, "value": 1, "arrays": {"a": array}}
    good |= {"data": np.ones((4, 4)), "items": [group]}
    if name.startswith(("open", "load", "consolidate")):
        good["store"] = group.store
    kind, _, method = name.partition(".")
    if not method:
        return getattr(bz, name), good
    owners = {"Array": lambda: array, "Group": lambda: group}
    return getattr(owners.get(kind, lambda: bz.StreamWriter(group, threads=0))(), method), good


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", sorted({*FUNCTIONS, *METHODS, "StreamWriter", "PaddedReader"} - {"configure"})
)
def test_every_parameter(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parameters = inspect.signature(fresh(name)[0]).parameters.values()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    for parameter, wrong in [(p, wrong) for p in named for wrong in WRONG]:
        call, good = fresh(name)
        needed = [p for p in named if p.default is p.empty or p.name in ("store", "shape", "dtype")]
        given = {p.name: good.get(p.name) for p in needed} | {parameter.name: wrong}
        try:
            call(*[given.pop(p.name) for p in needed if p.kind == p.POSITIONAL_ONLY], **given)
        except Exception as error:
            assert "incompatible function" not in str(error), (parameter.name, wrong)


def test_the_message_names_the_argument():
    with pytest.raises(TypeError, match="zarr_format must be an integer, not '2'"):
        bz.create_array({}, shape=(1,), dtype="u1", zarr_format="2")
    with pytest.raises(TypeError, match="threads must be an integer"):
        bz.configure(threads="4")


def test_errors_are_of_public_classes(tmp_path):
    (tmp_path / "file").touch()
    group = bz.create_group(tmp_path / "g")
    for fail in (lambda: bz.create_group(tmp_path / "file"), lambda: bz.open_array(group.store)):
        with pytest.raises((OSError, ValueError)) as caught:
            fail()
        assert caught.type.__name__ in bz.errors.__all__
