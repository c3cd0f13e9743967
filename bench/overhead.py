"""What a read costs beyond its data: the peak memory of a large one, the time of a small one."""

import subprocess
import sys
import time

import floor
from datasets import Dataset

import blazarr

BIG = (10_000, 10_000)
MOST_PEAK = 1.15
MOST_MICROSECONDS = 5
PEAK = """
import re, sys, blazarr
def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
array, before = blazarr.open_array(sys.argv[1], mode="r"), peak()
size = array[...].nbytes
print((peak() - before) / size)
"""


def peak_over_output(dataset: Dataset) -> float:
    """In a new process, so that no memory is there to be reused."""
    return float(subprocess.check_output([sys.executable, "-c", PEAK, dataset.stored()]))


def microseconds_per_chunk() -> tuple[float, float]:
    """A Python call for each chunk, and the floor's bare read and decode of it on one thread."""
    dataset = Dataset("ramp", (100, 100), (10, 10), "zstd")
    array = blazarr.open_array(dataset.stored(), mode="r")
    keys = [
        (slice(y, y + 10), slice(x, x + 10)) for y in range(0, 100, 10) for x in range(0, 100, 10)
    ]
    bare = floor.reader(dataset, 4, count=100 * len(keys), threads=1)
    ours = least = float("inf")
    for _ in range(15):
        start = time.perf_counter()
        for key in keys * 100:
            array[key]
        middle = time.perf_counter()
        bare(None)
        ours, least = min(ours, middle - start), min(least, time.perf_counter() - middle)
    return 1e6 * ours / (100 * len(keys)), 1e6 * least / (100 * len(keys))


def main() -> int:
    peaks = []
    for chunks, codec in [
        ((100, 10_000), "zstd"),
        ((10_000, 100), "zstd"),
        (BIG, "zstd"),
        (BIG, "raw"),
    ]:
        peaks.append(peak_over_output(Dataset("ramp", BIG, chunks, codec)))
        print(f"400 MB in {codec} chunks of {chunks}: peak {peaks[-1]:.3f} times the output")
    ours, least = microseconds_per_chunk()
    print(f"one chunk of 400 bytes: {ours:.2f} µs, of which the file and zstd take {least:.2f}")
    return int(max(peaks) > MOST_PEAK or ours - least > MOST_MICROSECONDS)


if __name__ == "__main__":
    sys.exit(main())
