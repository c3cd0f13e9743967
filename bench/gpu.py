"""Coding on a GPU against coding on the CPU: how fast a large read is, and from how many chunks on
the GPU wins.

Files are in the page cache, and each figure is the best of several calls. It needs only NumPy and
CuPy, so that it runs from the bundle of `./dev gpu-check`.
"""

import argparse
import tempfile
import time

import cupy
import numpy as np

import blazarr as bz

KIB, MIB = 1 << 10, 1 << 20
# With these, the default `gpu_decode` decodes on the GPU.
CODECS = {
    "lz4": [{"id": "shuffle", "elementsize": 4}, "lz4"],
    "zstd": [{"name": "zstd", "configuration": {"level": 1, "checksum": False}}, "crc32c"],
}
AIM_GB_S, AIM_RATIO = 10, 3
COUNTS = (1, 4, 16, 32, 64, 128, 256, 1024, 4096)
# A GPU may take seconds over a few large chunks, and such a call is not repeated.
SECONDS_FOR_REPEATS = 0.2


def measurements(size: int) -> np.ndarray:
    """A random walk with the precision of an instrument."""
    steps = np.random.default_rng(0).integers(-8, 9, size // 4, dtype="i1")
    return np.cumsum(steps, dtype="i4").astype("f4") / 16


def best_rate(read, expected: np.ndarray, repeats: int) -> float:
    """In GB/s. The first read, which is checked, is not timed."""
    if not np.array_equal(read().get(), expected):
        raise SystemExit("a read gave wrong values")
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        read()
        seconds.append(time.perf_counter() - start)
    return expected.nbytes / min(seconds) / 1e9


def measure(array: bz.Array, values: np.ndarray, repeats: int) -> list[float]:
    """The rates of decoding on the GPU, of the CPU's with overlapped uploads, and of one upload."""
    rates, on_host = [], np.empty_like(values)
    for choice in ("always", "never"):
        bz.configure(gpu_decode=choice)
        with bz.profile() as profile:
            array.read(device="cuda")
        stats = profile.stats
        if stats["gpu_decoded"] != (choice == "always") * stats["chunks_decoded"]:
            raise SystemExit(f"with {choice!r}, chunks took another route:\n{profile}")
        rates.append(best_rate(lambda: array.read(device="cuda"), values, repeats))

    def read_then_upload():
        result = cupy.asarray(array.read(out=on_host))
        result[:1].get()  # waits for the copy
        return result

    return [*rates, best_rate(read_then_upload, values, repeats)]


def report_throughput(values: np.ndarray, options: argparse.Namespace) -> None:
    print(f"{options.mib} MiB into device memory, in GB/s. The ratio is to the faster CPU route.")
    print("codec  chunk   stored  GPU decodes  CPU, overlapped  CPU, then upload  ratio")
    for name, codecs in CODECS.items():
        for mib in (1, 8):
            with tempfile.TemporaryDirectory() as folder:
                array = bz.create_array(
                    folder, data=values, chunks=(mib * MIB // 4,), compressors=codecs
                )
                share = array.nbytes_stored() / values.nbytes
                gpu, overlapped, plain = measure(array, values, options.repeats)
            ratio = gpu / max(overlapped, plain)
            verdict = "meets the aim" if gpu >= AIM_GB_S and ratio >= AIM_RATIO else "below the aim"
            print(
                f"{name:5}  {mib} MiB  {share:7.0%}  {gpu:11.2f}  {overlapped:15.2f}  {plain:16.2f}"
                f"  {ratio:5.2f}  {'HOST DOUBLE, no GPU' if options.double else verdict}",
                flush=True,
            )


def best_seconds(call, counter: str, coded: int, repeats: int) -> float:
    """The first call also checks that the GPU codes `coded` chunks."""
    start = time.perf_counter()
    with bz.profile() as profile:
        call()
    seconds = [time.perf_counter() - start]
    if profile.stats[counter] != coded:
        raise SystemExit(f"{counter} is not {coded}:\n{profile}")
    while len(seconds) <= repeats and sum(seconds) < SECONDS_FOR_REPEATS:
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def gains(values: np.ndarray, codecs: list, count: int, repeats: int) -> dict[str, float]:
    """By direction, the CPU's time over the GPU's for `values` in `count` chunks, in memory."""
    array = bz.create_array(
        {}, shape=values.shape, dtype="f4", chunks=(values.size // count,), compressors=codecs
    )
    on_gpu, out = cupy.asarray(values), cupy.asarray(np.zeros_like(values))
    calls = {"encode": lambda: array.write(on_gpu), "decode": lambda: array.read(out=out)}
    found = {}
    for direction, call in calls.items():
        seconds = {}
        # The CPU is last, so that both decode what the CPU encoded.
        for choice, coded in (("always", count), ("never", 0)):
            bz.configure(gpu_decode=choice)
            seconds[choice] = best_seconds(call, f"gpu_{direction}d", coded, repeats)
            result = array[...] if direction == "encode" else out.get()
            if not np.array_equal(result, values):
                raise SystemExit(f"wrong values after {direction} with {choice!r}")
        found[direction] = seconds["never"] / seconds["always"]
    return found


def crossover(by_count: dict[int, float]) -> int | None:
    """The least count at which the GPU wins, and goes on winning."""
    last_loss = max((count for count, gain in by_count.items() if gain <= 1), default=0)
    return min((count for count in by_count if count > last_loss), default=None)


def report_crossover(values: np.ndarray, options: argparse.Namespace) -> None:
    print(f"The CPU's time on {bz._core.settings()['threads']} threads over the GPU's, by chunks.")
    print("codec      chunk        ", *(f"{count:5}" for count in COUNTS), " GPU wins from")
    for name, codecs in CODECS.items():
        for size in (64 * KIB, 256 * KIB, MIB, 8 * MIB):
            found = {
                count: gains(values[: count * size // 4], codecs, count, options.repeats)
                for count in COUNTS
                if count * size <= values.nbytes
            }
            for direction in ("decode", "encode") if found else ():
                row = {count: both[direction] for count, both in found.items()}
                cells = (f"{row[count]:5.2f}" if count in row else " " * 5 for count in COUNTS)
                verdict = "HOST DOUBLE, no GPU" if options.double else crossover(row) or "none"
                print(
                    f"{name:5}  {size // KIB:5} KiB  {direction}", *cells, "", verdict, flush=True
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=2048, help="the size of the largest array")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--double", action="store_true", help="say that no GPU is being measured")
    options = parser.parse_args()
    values = measurements(options.mib * MIB)
    report_throughput(values, options)
    # It makes many more calls, so on less.
    report_crossover(values[: values.size // 4], options)


if __name__ == "__main__":
    main()
