"""The codecs of numcodecs, for either format. Each takes the keywords that it takes there."""

from blazarr.codecs._base import Numcodec

__all__ = [
    "BZ2",
    "CRC32",
    "CRC32C",
    "LZ4",
    "LZMA",
    "ZFPY",
    "Adler32",
    "AsType",
    "BitRound",
    "Blosc",
    "Delta",
    "FixedScaleOffset",
    "Fletcher32",
    "GZip",
    "JenkinsLookup3",
    "PCodec",
    "PackBits",
    "Quantize",
    "Shuffle",
    "Zlib",
    "Zstd",
]
__dir__ = __all__.copy  # so that imports are not offered


class Adler32(Numcodec, name="numcodecs.adler32"):
    """Adds an Adler-32 checksum."""


class AsType(Numcodec, name="numcodecs.astype"):
    """Stores `decode_dtype` as `encode_dtype`."""


class BZ2(Numcodec, name="numcodecs.bz2"):
    """bzip2."""


class BitRound(Numcodec, name="numcodecs.bitround"):
    """Rounds floats to `keepbits` bits of mantissa."""


class Blosc(Numcodec, name="numcodecs.blosc"):
    """Blosc."""


class CRC32(Numcodec, name="numcodecs.crc32"):
    """Adds a CRC-32 checksum."""


class CRC32C(Numcodec, name="numcodecs.crc32c"):
    """Adds a CRC-32C checksum."""


class Delta(Numcodec, name="numcodecs.delta"):
    """Stores the differences between neighbours."""


class FixedScaleOffset(Numcodec, name="numcodecs.fixedscaleoffset"):
    """Stores `(value - offset) * scale`, rounded."""


class Fletcher32(Numcodec, name="numcodecs.fletcher32"):
    """Adds HDF5's Fletcher checksum."""


class GZip(Numcodec, name="numcodecs.gzip"):
    """Deflate, in gzip's framing."""


class JenkinsLookup3(Numcodec, name="numcodecs.jenkins_lookup3"):
    """Adds Jenkins's lookup3 checksum."""


class LZ4(Numcodec, name="numcodecs.lz4"):
    """LZ4."""


class LZMA(Numcodec, name="numcodecs.lzma"):
    """LZMA."""


class PCodec(Numcodec, name="numcodecs.pcodec"):
    """Pcodec, which needs numcodecs and pcodec installed."""


class PackBits(Numcodec, name="numcodecs.packbits"):
    """Stores eight booleans in a byte."""


class Quantize(Numcodec, name="numcodecs.quantize"):
    """Rounds floats to `digits` decimal places."""


class Shuffle(Numcodec, name="numcodecs.shuffle"):
    """Groups the bytes of elements by their position."""


class ZFPY(Numcodec, name="numcodecs.zfpy"):
    """ZFP, which needs numcodecs and zfpy installed."""


class Zlib(Numcodec, name="numcodecs.zlib"):
    """Deflate, in zlib's framing."""


class Zstd(Numcodec, name="numcodecs.zstd"):
    """Zstandard."""
