"""Whether this Python can run the bundle's tests. If not, the last line that it prints says why.

Any Python 3 must be able to parse it. It is `probe.py` in the bundle.
"""

import importlib.util
import sys

version = sys.version.split()[0]
if sys.hexversion < 0x030C0000:
    sys.exit("it is " + version + ", and the wheel needs 3.12")
# blazarr is not tried here: its faults must fail the tests, and not pass for a lack in Python.
numpy, cupy = importlib.import_module("numpy"), importlib.import_module("cupy")
if numpy.__version__.startswith("1."):
    sys.exit("its NumPy is " + numpy.__version__ + ", and blazarr needs 2")
cupy.empty(1)
print("NumPy", numpy.__version__, "and CuPy", getattr(cupy, "__version__", "as a stand-in"))
print("Python", version, "at", sys.executable)
for name, library in (("PyTorch", "torch"), ("JAX", "jax")):
    if not importlib.util.find_spec(library):
        print("Python tests with", name + ": NOT RUN, since it is not installed")
