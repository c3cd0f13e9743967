"""The manual: its code runs, as doc_examples.py describes, and its links lead somewhere."""

import json
import re
import runpy

import doc_examples
import pytest
from doc_examples import DOUBLE, LIBRARY, PAGES, PROGRAM, ROOT, blocks_of, run_page, why_not_run


def page_cases():
    """A case for each page, and a skipped one for each block that cannot run here."""
    for page in PAGES:
        blocks = blocks_of(page)
        if blocks:
            yield pytest.param(page, id=page.name)
        for block in blocks:
            if reason := why_not_run(block):
                yield pytest.param(page, id=str(block), marks=pytest.mark.skip(f"{block} {reason}"))


def need(file):
    if not file.exists():
        pytest.skip(f"{file} is built by ./dev test")


def public_bucket(minio):
    """Its URL, and the variables that lead to it."""
    name = minio.new_bucket()
    anyone_reads = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{name}/*"],
    }
    policy = {"Version": "2012-10-17", "Statement": [anyone_reads]}
    minio.client.put_bucket_policy(Bucket=name, Policy=json.dumps(policy))
    return f"s3://{name}", {
        "AWS_ENDPOINT_URL": minio.url,
        "AWS_ALLOW_HTTP": "true",  # for obstore
        "AWS_ACCESS_KEY_ID": minio.key,
        "AWS_SECRET_ACCESS_KEY": minio.secret,
    }


@pytest.mark.parametrize("page", list(page_cases()))
def test_the_code_runs(page, tmp_path, server, request):
    blocks = [block for block in blocks_of(page) if not why_not_run(block)]
    languages = {block.language for block in blocks}
    code = "".join(block.code for block in blocks)
    urls, environment = {"https://example.org": server.url}, {}
    if languages & {"sh", "console"}:
        need(PROGRAM)
    if "cpp" in languages:
        need(LIBRARY)
    if "s3://bucket" in code:
        urls["s3://bucket"], environment = public_bucket(request.getfixturevalue("minio"))
    if doc_examples.uses_a_gpu(page):
        need(DOUBLE)
    run_page(page, tmp_path, urls=urls, environment=environment)


@pytest.mark.parametrize(
    ("language", "code", "complaint"),
    [
        ("python", "x = 1\nprint(x + 1)  # 3", "page.md:3 prints 2"),
        ("python", "int('1')  # ValueError", "page.md:2 raises None"),
        ("python", "int('x')  # ValueError: too long", "page.md:2 raises ValueError"),
        ("python", "url = 'https://elsewhere.invalid/a'", "no server of the tests"),
        ("sh", "blazarr info absent.zarr", "fails"),
        ("console", "$ blazarr --version\nsomething else", "prints"),
    ],
)
def test_a_wrong_page_fails(tmp_path, language, code, complaint):
    need(PROGRAM)
    page = tmp_path / "page.md"
    page.write_text(f"```{language}\n{code}\n```\n")
    with pytest.raises(AssertionError, match=complaint):
        run_page(page, tmp_path)


def prose_of(page):
    return doc_examples.BLOCK.sub("", page.read_text())


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "bench/README.md"], ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert [page.name for page in others if f"(docs/{page.name})" not in prose_of(readme)] == []


def test_the_demo(capsys):
    """On a smaller field. The other examples are run beside the tests of what they show."""
    main = runpy.run_path(ROOT / "examples/demo.py")["main"]
    main.__globals__["SHAPE"] = (24, 10, 120, 160)
    main()
    assert "Every value is right" in capsys.readouterr().out
