"""OME-Zarr metadata and .ozx files, against the community's validators."""

import base64
import io
import json
import re
import zipfile

import matplotlib.image
import numpy as np
import pytest
import zarr

import blazarr as bz

models, yaozarrs, ngff_zarr = (
    pytest.importorskip(name, reason="it needs Python 3.12")
    for name in ("ome_zarr_models", "yaozarrs", "ngff_zarr")
)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

VALUES = np.random.default_rng(0).integers(0, 200, (2, 6, 21, 30)).astype("u2")
WINDOW = {"min": 0, "max": 255, "start": 0, "end": 200}
OMERO = {
    "channels": [{"label": name, "color": "00FF00", "window": WINDOW} for name in ("DAPI", "GFP")]
}


def validate(path, kind="Image"):
    opened = models.open_ome_zarr(zarr.open_group(path, mode="r"))
    assert type(opened).__name__ == kind
    yaozarrs.validate_zarr_store(path)


def fields(group):
    return dict(group.attrs.get("ome", group.attrs))


def old_image(path):
    """Version 0.4, from zarr-python, with one level and a label image that has no channels."""

    def write(group, values, names, scale, **more):
        axes = [{"name": name, "type": "space", "unit": "nanometer"} for name in names]
        axes[: len(names) - 3] = [{"name": "c", "type": "channel"}][: len(names) - 3]
        steps = [{"type": "scale", "scale": scale}]
        steps.append({"type": "translation", "translation": [0] * (len(names) - 1) + [10]})
        level = {"path": "full", "coordinateTransformations": steps}
        image = {"version": "0.4", "name": "embryo", "axes": axes, "datasets": [level]}
        group.attrs.update({"multiscales": [image], **more})
        group.create_array("full", data=values)

    root = zarr.create_group(path, zarr_format=2)
    write(root, VALUES, "czyx", [1, 4, 1, 1], omero=OMERO, note="mine")
    labels = root.create_group("labels", attributes={"labels": ["cells"]})
    colors = {"version": "0.4", "colors": [{"label-value": 9, "rgba": [1, 2, 3, 4]}]}
    write(
        labels.create_group("cells"), VALUES[0] % 2 * 9, "zyx", [4, 1, 1], **{"image-label": colors}
    )
    return path


@pytest.mark.parametrize("version", ["0.4", "0.5"])
@pytest.mark.parametrize("axes", ["yx", "cyx", "tyx", "zyx", "czyx", "tczyx"])
def test_validators_accept_an_image_and_ngff_zarr_reads_it(tmp_path, version, axes):
    values = VALUES[None][(0,) * (5 - len(axes))]
    path = tmp_path / "a.zarr"
    image = bz.pyramid(values, path, axes=axes, version=version, chunks=8, scale=0.5, units="um")
    validate(path)
    read = ngff_zarr.from_ngff_zarr(path)
    assert len(read.images) == 3
    assert (read.images[2].scale["x"], read.images[2].translation["x"]) == (2, 0.75)
    np.testing.assert_array_equal(read.images[0].data, values)
    np.testing.assert_array_equal(read.images[2].data, image["2"][...])


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_an_image_keeps_its_metadata_and_labels(tmp_path, version):
    path = tmp_path / "b.zarr"
    image = bz.pyramid(old_image(tmp_path / "a"), path, version=version, chunks=(1, 4, 8, 8))
    validate(path)
    own = {"well": "B03", "plate": {"version": "rev7"}, "labels": ["DAPI"]}
    bz.open_group(tmp_path / "a").attrs.update(own)
    assert own.items() <= dict(bz.pyramid(tmp_path / "a", {}, version=version).attrs).items()
    validate(path / "labels/cells", "ImageLabel")
    assert fields(image)["omero"]["channels"] == OMERO["channels"]
    assert image.attrs["note"] == "mine"
    multiscale = fields(image)["multiscales"][0]
    assert (multiscale["name"], multiscale["axes"][1]["unit"]) == ("embryo", "nanometer")
    assert multiscale["datasets"][1]["coordinateTransformations"] == [
        {"type": "scale", "scale": [1, 4, 2, 2]},
        {"type": "translation", "translation": [0, 0, 0.5, 10.5]},
    ]
    cells = image["labels/cells"]
    assert fields(cells)["image-label"]["colors"][0]["label-value"] == 9
    for name, level in image.arrays():
        assert cells[name].shape == level.shape[1:]
        assert set(np.unique(cells[name][...])) <= {0, 9}
    # A label image that is the source uses the mode too, and labels follow a new scale.
    alone = bz.pyramid(cells, tmp_path / "c", levels=2)
    np.testing.assert_array_equal(alone["1"][...], cells["1"][...])
    rescaled = bz.pyramid(image, tmp_path / "d", scale=1, levels=2)
    assert rescaled["labels/cells/1"].shape == rescaled["1"].shape[1:] == (3, 11, 15)


def test_copy_converts_images_labels_and_plates(tmp_path):
    old, new, back = (tmp_path / f"{name}.zarr" for name in "abc")
    well = {"path": "A/1", "rowIndex": 0, "columnIndex": 0}
    plate = {"version": "0.4", "name": "p", "rows": [{"name": "A"}], "columns": [{"name": "1"}]}
    root = zarr.create_group(old, zarr_format=2, attributes={"plate": plate | {"wells": [well]}})
    root.create_group("A/1", attributes={"well": {"version": "0.4", "images": [{"path": "0"}]}})
    root.create_group("table", attributes={"labels": ["not", "images"]})
    old_image(old / "A/1/0")
    bz.copy(old, new, zarr_format=3)
    bz.copy(new, back, zarr_format=2)
    for path, version in {new: "0.5", back: "0.4"}.items():
        validate(path, "HCS")
        validate(path / "A/1/0")
        validate(path / "A/1/0/labels/cells", "ImageLabel")
        image = bz.open_group(path / "A/1/0")
        assert (fields(image) | fields(image)["multiscales"][0])["version"] == version
        assert image.attrs["note"] == "mine"
        assert bz.open_group(path / "table").attrs == {"labels": ["not", "images"]}
        np.testing.assert_array_equal(
            ngff_zarr.from_ngff_zarr(path / "A/1/0").images[0].data, VALUES
        )
    assert bz.open_group(back).attrs == root.attrs.asdict()
    assert (back / "A/1/0/full/0/0/0/0").is_file()


def test_copy_leaves_other_conventions_alone(tmp_path):
    attributes = {"multiscales": [{"datasets": [{"path": "0"}], "type": "reduce"}], "well": 3}
    bz.create_group(tmp_path / "a", zarr_format=2, attributes=attributes)
    bz.copy(tmp_path / "a", tmp_path / "b", zarr_format=3)
    assert bz.open_group(tmp_path / "b").attrs == attributes


def check_ozx(path):
    with zipfile.ZipFile(path) as file:
        assert file.testzip() is None
        order = {"centralDirectory": {"jsonFirst": True}}
        assert json.loads(file.comment) == {"ome": {"version": "0.5", "zipFile": order}}
        assert {member.compress_type for member in file.infolist()} == {zipfile.ZIP_STORED}
        names = file.namelist()
        documents = [name for name in names if name.endswith("zarr.json")]
        assert len(set(names)) == len(names)
        assert names[: len(documents)] == sorted(documents, key=lambda name: name.count("/"))
        assert (names[0], file.infolist()[0].header_offset) == ("zarr.json", 0)
        file.extractall(path.with_suffix(".zarr"))
    assert b"PK\x06\x06" in path.read_bytes()[-400:]  # Zip64
    validate(path.with_suffix(".zarr"))
    np.testing.assert_array_equal(ngff_zarr.from_ngff_zarr(path).images[0].data[1], VALUES[1])


@pytest.mark.parametrize("make", [bz.pyramid, bz.copy])
def test_an_ozx_file_is_laid_out_as_rfc_9_says_and_stays_so(tmp_path, server, make):
    path = tmp_path / "b.ozx"
    make(old_image(tmp_path / "a"), path)
    check_ozx(path)
    level = fields(bz.open_group(path, mode="r"))["multiscales"][0]["datasets"][0]["path"]
    with bz.storage.ZipStore(path, mode="a") as store:
        image = bz.open_group(store)
        image[level][0] = 5
        image.attrs["note"] = "changed"
        image.create_group("extra")
    check_ozx(path)
    served = bz.open_group(f"{server.url}/b.ozx", mode="r")
    assert (served.attrs["note"], served[level][0, 1, 2, 3]) == ("changed", 5)


def test_an_ozx_file_holds_only_format_3(tmp_path):
    with pytest.raises(ValueError, match="in format 3"):
        bz.pyramid(VALUES, tmp_path / "a.ozx", version="0.4")
    assert not list(tmp_path.iterdir())


def test_a_notebook_shows_the_coarsest_level(tmp_path):
    ramp = np.broadcast_to(np.arange(40.0), (3, 20, 40)).copy()
    ramp[0, :2, :2] = np.nan
    image = bz.pyramid(ramp, tmp_path, axes="cyx", levels=2)
    data = re.search(r'src="data:image/png;base64,([^"]*)"', image._repr_html_())[1]
    picture = matplotlib.image.imread(io.BytesIO(base64.b64decode(data)))
    np.testing.assert_allclose(picture, np.tile(np.linspace(0, 1, 20), (10, 1)), atol=0.01)
    del image["1"]
    assert "<img" not in image._repr_html_()
