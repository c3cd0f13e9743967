import re
from pathlib import Path

from numpy.testing import assert_array_equal


def test_the_example_runs(tmp_path, monkeypatch):
    text = (Path(__file__).parents[2] / "README.md").read_text()
    (code,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code, names)
    assert_array_equal(names["crop"], names["a"][...][3, 100:200, ::-1])
    assert names["samples"].shape == (100_000,)
