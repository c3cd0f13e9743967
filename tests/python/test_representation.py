"""`repr`, `info`, `tree` and HTML: readable, and never acting on what a file holds."""

from html.parser import HTMLParser

import numpy as np
import pytest
import zarr
from peers import is_older

import blazarr as bz

HOSTILE = "<img src=x onerror='a'>&lt;\x1b[2J\x9b\r\n\u202e"


def build(library, store=None):
    root = library.group(store)
    root.create_array("a/x", shape=(40, 30), chunks=(20, 20), dtype="f4")[:20] = 1
    root.create_group("a/y/z")
    root.create_group("a-b")
    return root


def facts(info):
    return dict(map(str.strip, line.split(":", 1)) for line in repr(info).splitlines())


def test_same_as_zarr_python(tmp_path):
    ours = build(bz, tmp_path)
    theirs = zarr.open_group(tmp_path)
    assert repr(ours) == repr(theirs)
    assert repr(ours["a/x"]) == repr(theirs["a/x"])
    assert repr(ours.tree()) == repr(theirs.tree(plain=True))
    assert repr(ours.tree(level=1)) == repr(theirs.tree(level=1, plain=True))
    assert facts(ours.info_complete()) == facts(theirs.info_complete())
    mine, reference = (facts(group["a/x"].info_complete()) for group in (ours, theirs))
    assert mine.keys() == reference.keys()
    # zarr-python 3.1 prints the serializer's byte order as an enum.
    different = {"Data type", "Serializer"} if is_older("zarr", "3.2") else {"Data type"}
    for label in mine.keys() - different:
        assert mine[label] == reference[label]


def test_a_long_tree_is_cut():
    assert repr(build(bz).tree(max_nodes=2)).splitlines()[-1].startswith("and 3 more")


@pytest.fixture
def views(tmp_path):
    root = bz.group(tmp_path / HOSTILE, attributes={HOSTILE: HOSTILE})
    group = root.create_group(HOSTILE, attributes={"list": [HOSTILE]})
    options = {"shape": 1, "dimension_names": [HOSTILE], "attributes": {HOSTILE: 1}}
    text = group.create_array(HOSTILE, dtype=str, fill_value=HOSTILE, **options)
    struct = group.create_array("struct", dtype=np.dtype([(HOSTILE, "i1")]), **options)
    root.create_group("broken" + HOSTILE)
    (root.store.root / ("broken" + HOSTILE) / "zarr.json").write_text(HOSTILE)
    nodes = [root, group, text, struct]
    descriptions = [
        view for node in nodes for view in (node.info, node.info_complete(), node.attrs)
    ]
    return [*nodes, *root.values(), *descriptions, root.tree()]


def test_text_has_no_control_characters(views):
    for view in [*views, views[0].store, views[2].store_path, views[2].metadata]:
        for text in (repr(view), str(view)):
            assert text.replace("\n", "").isprintable()
            assert "\r\n" not in text
    assert len(repr(views[-1]).splitlines()) == 5


def test_html_has_only_our_elements(views):
    tags, text = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = text.append
    for view in views:
        parser.feed(view._repr_html_())
    assert tags == {"details", "summary", "table", "tr", "th", "td", "pre"}
    assert "<img src=x onerror='a'>&lt;\\x1b" in "".join(text)
