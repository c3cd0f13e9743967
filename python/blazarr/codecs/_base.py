"""The base of codec descriptions, and conversion from and to JSON."""

import enum
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from blazarr import _json
from blazarr._display import printable

NUMCODECS = "numcodecs."

_classes: dict[str, type["Codec"]] = {}


class Codec:
    """A codec's name and settings. The engine checks them when an array is created."""

    name: str
    _configuration: dict[str, Any]
    _nested: ClassVar[tuple[str, ...]] = ()  # the settings that are lists of codecs

    def __init_subclass__(cls, *, name: str | None = None) -> None:
        if name is not None:
            cls.name = name
            _classes[name] = cls

    def __init__(self, **configuration: Any) -> None:
        self._configuration = {
            key: value.value if isinstance(value, enum.Enum) else value
            for key, value in configuration.items()
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any] | str) -> Self:
        """Makes a codec from its JSON in either format."""
        name, configuration = _name_and_configuration(codec_to_json(data))
        kind = _classes.get(name) or _classes.get(NUMCODECS + name) or Codec
        if kind is Codec and name.startswith(NUMCODECS):
            kind = Numcodec
        codec = object.__new__(kind)
        if not isinstance(codec, cls):
            raise ValueError(f"{name!r} does not name a {cls.__name__}")
        vars(codec).update(name=name, _configuration=configuration)
        return codec

    def to_dict(self) -> dict[str, Any]:
        """The codec's JSON in format 3."""
        if not self._configuration:
            return {"name": self.name}
        return {"name": self.name, "configuration": _json.loads(_json.dumps(self._configuration))}

    def __getattr__(self, setting: str) -> Any:
        if setting.startswith("_") or setting not in self._configuration:
            raise AttributeError(f"{type(self).__name__} has no setting {setting!r}")
        value = self._configuration[setting]
        if setting in self._nested:
            return tuple(map(Codec.from_dict, value))
        return tuple(value) if isinstance(value, list) else value

    def __eq__(self, other: object) -> bool:
        if not (hasattr(other, "to_dict") or hasattr(other, "get_config")):
            return NotImplemented
        return _name_and_configuration(self.to_dict()) == _name_and_configuration(
            codec_to_json(other)
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        named = {} if self.name in _classes else {"name": self.name}
        settings = (f"{k}={v!r}" for k, v in (named | self._configuration).items())
        return printable(f"{type(self).__name__}({', '.join(settings)})")


class Numcodec(Codec):
    """A codec of numcodecs, which is how format 2 names all of its codecs."""

    @property
    def codec_id(self) -> str:
        return self.name.removeprefix(NUMCODECS)

    def get_config(self) -> dict[str, Any]:
        """The codec's JSON in format 2."""
        return {"id": self.codec_id, **self.to_dict().get("configuration", {})}


def _name_and_configuration(codec: Mapping[str, Any] | str) -> tuple[str, dict[str, Any]]:
    if isinstance(codec, str):
        return codec, {}
    if "id" in codec:
        return NUMCODECS + codec["id"], {k: v for k, v in codec.items() if k != "id"}
    return codec["name"], dict(codec.get("configuration") or {})


def codec_name(codec: Mapping[str, Any] | str) -> str:
    return _name_and_configuration(codec)[0]


def codec_to_json(codec: Any) -> Any:
    """Takes a codec of ours, zarr-python's or numcodecs', its JSON, or its name."""
    if isinstance(codec, str):
        return codec
    if isinstance(codec, type):
        raise TypeError(f"{codec.__name__} is a class: call it to make a codec")
    if isinstance(codec, Mapping):
        if not isinstance(codec.get("id", codec.get("name")), str):
            raise ValueError(f"a codec's JSON has a 'name' or an 'id', but this is {codec!r}")
        document = codec
    elif hasattr(codec, "to_dict"):
        document = _zarr_python_json(codec)
    elif hasattr(codec, "get_config"):
        document = codec.get_config()
    else:
        raise TypeError(f"expected a codec, its JSON or its name, not {codec!r}")
    return _json.loads(_json.dumps(document))


def _zarr_python_json(codec: Any) -> Any:
    document = codec.to_dict()
    # zarr-python's blosc holds stand-ins for the settings that are to follow from the data type.
    for setting in getattr(codec, "_tunable_attrs", ()):
        document["configuration"].pop(setting, None)
    return document


def codecs_to_json(codecs: Any) -> list[Any]:
    """Takes None, one codec or several."""
    if codecs is None:
        return []
    several = hasattr(codecs, "__iter__") and not isinstance(codecs, str | Mapping)
    return [codec_to_json(codec) for codec in (codecs if several else [codecs])]


# The codecs that turn an array into bytes, of which a chain in format 3 has exactly one.
SERIALIZERS = frozenset(
    ["bytes", "endian", "sharding_indexed", "vlen-bytes", "vlen-utf8"]
    + [NUMCODECS + name for name in ("pcodec", "vlen-bytes", "vlen-utf8", "zfpy")]
)


def split_chain(chain: list[Any]) -> tuple[list[Any], Any, list[Any]]:
    """The filters, serializer and compressors in a list of codecs' JSON."""
    for i, codec in enumerate(chain):
        if codec_name(codec) in SERIALIZERS:
            return chain[:i], codec, chain[i + 1 :]
    raise ValueError("codecs must include one that turns an array into bytes, such as 'bytes'")
