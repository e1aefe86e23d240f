"""examples/demo.py, and its readers of photographs and boxes."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

sys.path.append(str(Path(__file__).parents[2] / "examples"))

import demo
import demo_inputs


@pytest.mark.extended
def test_the_default_run_lowers_the_loss_and_writes_a_picture(tmp_path, capsys):
    demo.main(["--output", str(tmp_path / "new" / "demo.jpg")])
    before, after = re.search(r"loss from (\S+) to (\S+)\.", capsys.readouterr().out).groups()
    assert float(after) < float(before)
    with Image.open(tmp_path / "new" / "demo.jpg") as picture:
        assert np.std(picture) > 40


@pytest.mark.extended
def test_a_box_on_a_large_rotated_photograph_crops_what_a_viewer_shows_there(tmp_path, monkeypatch):
    upright = Image.new("RGB", (300, 2000), "blue")
    upright.paste("red", (20, 1400, 140, 1900))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright.rotate(90, expand=True).save(tmp_path / "photo.jpg", exif=exif)
    (tmp_path / "boxes.csv").write_text("x1,y1,x2,y2\n50,1430,110,1870\n170,100,280,900\n")
    seen, draw = [], demo.draw
    monkeypatch.setattr(demo, "draw", lambda *parts: seen.append(parts[1]) or draw(*parts))
    monkeypatch.chdir(tmp_path)
    demo.main(["--image", "photo.jpg", "--boxes", "boxes.csv", "--output", "out.png"])
    red, blue = seen[0]
    assert np.abs(red - [1, 0, 0]).max() < 0.05 and np.abs(blue - [0, 0, 1]).max() < 0.05


@pytest.mark.parametrize(
    "mode, stored, shown",
    [
        ("L", 90, (90, 90, 90)),
        ("I;16", 90 * 257, (90, 90, 90)),
        ("1", 1, (255, 255, 255)),
        ("P", (9, 8, 7), (9, 8, 7)),
        ("LA", (0, 0), (255, 255, 255)),
        ("RGBA", (255, 0, 0, 51), (255, 204, 204)),
    ],
)
def test_grey_and_transparent_photographs_become_rgb(tmp_path, mode, stored, shown):
    Image.new(mode, (50, 100), stored).save(tmp_path / "photo.png")
    scene = demo_inputs.load_scene(tmp_path / "photo.png", None)
    assert scene.photograph.getpixel((0, 0)) == shown
    assert_allclose(scene.boxes[scene.labels.index("centre")], [15, 30, 35, 70])


@pytest.mark.parametrize(
    "text",
    [
        "label,x1,y1,x2,y2\nred car,1,2,30.5,40",
        "\ufeffX1;Y1;X2;Y2;Label\r\n1;2;30.5;40;red car\r\n;;;;\r\n",
        'My boxes\n\nx1, x2, y1, y2, score, label\n# checked\n1, 30.5, 2, 40, 0.9, "red car",\n',
        "\tlabel\tx1\ty1\tx2\ty2\n0\tred car\t1\t2\t3.05e1\t40\n",
        'x1  y1  x2    y2  label\n 1   2  30.5  40  "red car"\n',
    ],
)
def test_boxes_are_read_however_the_table_was_saved(tmp_path, text):
    (tmp_path / "boxes.csv").write_bytes(text.encode())
    labels, boxes = demo_inputs.read_boxes(tmp_path / "boxes.csv", 100, 100)
    assert labels == ["red car"]
    assert_array_equal(boxes, [[1, 2, 30.5, 40]])


@pytest.mark.parametrize(
    "content, complaint",
    [
        (b"1,2,30,40", "needs a header"),
        (b"x,y,w,h\n1,2,30,40", "needs a header"),
        (b"x1,y1,x2,y2\n", "no boxes"),
        (b"x1,y1,x2,y2\n1,2,30", "line 2: y2 must be a number"),
        (b"x1,y1,x2,y2\n1,2,nan,40", "line 2: x2 must be a number"),
        (b"x1;y1;x2;y2\n\n1;2;30,5;40", "line 3: x2 must be a number such as 1234.5, got '30,5'"),
        (b"x1,y1,x2,y2\n1,2,30,5,40", "it has 5 values"),
        (b"x1,y1,x2,y2\n50,50,10,10", "right of and below"),
        (b"x1,y1,x2,y2\n600,2,700,40", "does not fit the photograph of 512 x 512"),
        (b"x1,y1,x2,y2\n0.1,0.2,0.5,0.9", "Give pixels"),
        ("x1,y1,x2,y2".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_box_file_stops_with_the_cause(tmp_path, content, complaint):
    (tmp_path / "boxes.csv").write_bytes(content)
    with pytest.raises(SystemExit, match=complaint):
        demo.main(["--boxes", str(tmp_path / "boxes.csv")])


@pytest.mark.parametrize("option, name", [("--image", __file__), ("--boxes", "missing.csv")])
def test_a_file_that_cannot_be_read_is_named(option, name):
    with pytest.raises(SystemExit, match=f"cannot read {re.escape(name)}"):
        demo.main([option, name])
