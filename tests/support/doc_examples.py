"""Runs the code of a page of the manual: `python doc_examples.py PAGE`, in an empty folder.

The blocks run from top to bottom, and share the folder.

python        In one namespace. A comment after `print(...)` is what it prints, and a comment such
              as `# ValueError: some words` after a statement is what it raises. A block that
              imports a library of `OPTIONAL` that is not installed is left out.
sh, console   The lines that start with `blazarr` or `$ blazarr`. What a console block shows must
              be printed, but for numbers and spacing. `...` stands for any text.
cpp           All of a page's blocks are the body of one `main`, which runs at the last of them. One
              with its own `main` is a program by itself.

`<!-- not run: REASON -->` on the line before a block leaves it out. Python between a line
`<!-- setup` and a line `-->` runs, and readers do not see it.
"""

import ast
import contextlib
import importlib.util
import io
import json
import os
import re
import shlex
import subprocess
import sys
import tokenize
from dataclasses import dataclass
from pathlib import Path

from checkout import BUILD, PROGRAM, ROOT

LIBRARY = BUILD / "libblazarr.so"
DOUBLE = BUILD / "tests/gpu/libblazarr_double.so"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

OPTIONAL = ("boto3", "dask", "icechunk", "jax", "obstore", "torch", "xarray", "zarr")
BLOCK = re.compile(
    r"^(?:<!-- not run: (?P<reason>[^\n]+) -->\n+)?"
    r"(?:```(?P<language>\w*)\n(?P<shown>.*?)^```|<!-- setup\n(?P<hidden>.*?)^-->)",
    re.DOTALL | re.MULTILINE,
)
COMMAND = re.compile(r"^(?:\$ )?blazarr ", re.MULTILINE)
INCLUDE = re.compile(r"^#include .*", re.MULTILINE)
URL = re.compile(r"\b(?!memory:|file:|icechunk:)[a-z][a-z0-9]*://[^/\s\"']*")


@dataclass
class Block:
    page: Path
    line: int  # of the first line of code
    language: str
    code: str
    reason: str | None  # why it is not run

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def blocks_of(page):
    """The blocks that have something to run."""
    text = page.read_text()
    blocks = []
    for match in BLOCK.finditer(text):
        part = "shown" if match["hidden"] is None else "hidden"
        language, code = "python" if part == "hidden" else match["language"], match[part]
        if language in ("python", "cpp") or (
            language in ("sh", "console") and COMMAND.search(code)
        ):
            line = text.count("\n", 0, match.start(part)) + 1
            blocks.append(Block(page, line, language, code, match["reason"]))
    return blocks


def uses_a_gpu(page):
    """A page that uses a GPU runs on the host double, with stand-ins for CuPy and PyTorch."""
    return any(re.search(r'import cupy|"cuda', block.code) for block in blocks_of(page))


def why_not_run(block):
    imported = set(re.findall(r"^(?:import|from) (\w+)", block.code, re.MULTILINE))
    if uses_a_gpu(block.page):
        imported.discard("torch")
    absent = [name for name in OPTIONAL if name in imported and not importlib.util.find_spec(name)]
    return block.reason or (f"needs {' and '.join(absent)}" if absent else None)


def run_page(page, folder, *, urls=None, environment=None, only=None):
    """Runs a page in a new process. `urls` has what replaces the scheme and host of each URL.

    `only` is a language, to leave out the blocks of the others.
    """
    command = [sys.executable, __file__, page, json.dumps(urls or {}), only or ""]
    settings = {"PYTHONPATH": str(ROOT / "python"), "JAX_PLATFORMS": "cpu", "LC_ALL": "C.UTF-8"}
    if uses_a_gpu(page):
        settings["PYTHONPATH"] += f"{os.pathsep}{ROOT}/tests/gpu/stand_ins"
        settings["BLAZARR_CUDA_LIBRARY"] = str(DOUBLE)
    result = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | settings | (environment or {}),
        capture_output=True,
        text=True,
        timeout=100,
        check=False,
    )
    assert result.returncode == 0, f"exit status {result.returncode}\n{result.stderr}"


def says(text, shown):
    """Whether `text` is what a page shows, but for spacing and what `...` stands for."""
    parts = (re.escape("".join(part.split())) for part in shown.split("..."))
    return re.fullmatch(".*".join(parts), "".join(text.split())) is not None


def run_python(block, names):
    source = "\n" * (block.line - 1) + block.code
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    comments = {t.start[0]: t.string.lstrip("# ") for t in tokens if t.type == tokenize.COMMENT}
    for statement in ast.parse(source, block.page).body:
        code = compile(ast.Module([statement], []), block.page, "exec")
        comment = comments.get(statement.end_lineno, "")
        where = f"{block.page.name}:{statement.lineno}"
        if promised := re.fullmatch(r"(\w+Error)(?:: (.*))?", comment):
            error = error_of(code, names)
            kinds = [kind.__name__ for kind in type(error).__mro__]
            assert promised[1] in kinds, f"{where} raises {error!r}"
            assert says(str(error), f"...{promised[2] or ''}..."), f"{where} raises {error!r}"
            continue
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, names)
        if comment and ast.unparse(statement).startswith("print("):
            assert says(printed.getvalue(), comment), f"{where} prints {printed.getvalue()}"


def error_of(code, names):
    try:
        exec(code, names)
    except Exception as error:
        return error
    return None


def run_commands(block):
    start = r"^\$ " if block.language == "console" else "^"
    for entry in re.split(start, block.code.replace("\\\n", ""), flags=re.MULTILINE):
        line, _, shown = entry.partition("\n")
        if not COMMAND.match(line):
            continue
        command = [PROGRAM, *shlex.split(line, comments=True)[1:]]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        printed = result.stdout + result.stderr
        if shown.strip():
            masked = (re.sub(r"\d+([.,]\d+)*", "0", text) for text in (printed, shown))
            assert says(*masked), f"{block}: `{line}` prints\n{printed}"
        else:
            assert result.returncode == 0, f"{block}: `{line}` fails\n{printed}"


def has_main(block):
    return "int main(" in block.code


def run_cpp(blocks):
    source = "".join(f'#line {block.line} "{block.page}"\n{block.code}' for block in blocks)
    if not has_main(blocks[0]):
        includes = "\n".join(["#include <blazarr/blazarr.h>", *INCLUDE.findall(source)])
        source = f"{includes}\nint main() {{\n{INCLUDE.sub('', source)}}}\n"
    command = [os.getenv("CXX", "c++"), "-std=c++20", "-xc++", "-", f"-I{ROOT}/include"]
    command += ["-xnone", LIBRARY, f"-Wl,-rpath,{BUILD}", "-o", "example"]
    subprocess.run(command, input=source, text=True, check=True)
    subprocess.run(["./example"], check=True)


def main(page, urls="{}", only=""):
    blocks = [block for block in blocks_of(Path(page)) if not why_not_run(block)]
    blocks = [block for block in blocks if only in ("", block.language)]
    stand_ins = json.loads(urls)
    for block in blocks:
        unknown = set(URL.findall(block.code)) - stand_ins.keys()
        assert not unknown, f"{block}: no server of the tests stands for {unknown}"
        block.code = URL.sub(lambda match: stand_ins[match[0]], block.code)
    fragments = [block for block in blocks if block.language == "cpp" and not has_main(block)]
    names = {"__name__": "__main__"}
    for block in blocks:
        if block.language == "python":
            run_python(block, names)
        elif block.language != "cpp":
            run_commands(block)
        elif has_main(block):
            run_cpp([block])
        elif block is fragments[-1]:
            run_cpp(fragments)


if __name__ == "__main__":
    main(*sys.argv[1:])
