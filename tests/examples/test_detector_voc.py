"""The detector's reader of Pascal VOC folders."""

import cProfile
import pstats

import pytest
from PIL import ExifTags, Image

from examples.detector.voc import InputError, read_folder
from tests.examples.voc_files import annotation, thing

PLAIN = annotation(thing("épicéa", 3, 5, 30.5, 40))


def read(folder, content, images=("a.png",), where="a.xml"):
    for name in (*images, where):
        (folder / name).parent.mkdir(exist_ok=True)
    for shade, name in enumerate(images):
        Image.new("L", (60, 40), shade).save(folder / name)
    (folder / where).write_bytes(content if isinstance(content, bytes) else content.encode())
    (photo,) = read_folder(folder)
    return photo


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        ('<?xml version="1.0" encoding="ISO-8859-1"?>' + PLAIN).encode("latin-1"),
        PLAIN.replace(">", ">\r\n  "),
        PLAIN.replace("<annotation>", '<annotation xmlns="urn:voc">'),
        annotation(thing("épicéa", 3, 5, 30.5, 47), size=("", 0)),
        annotation(
            thing("épicéa", 3, 5, 30.5, 40, more=thing("top", 4, 6, 9, 9).replace("object", "part"))
        ),
    ],
)
def test_a_box_counts_pixels_from_one_however_it_was_saved(tmp_path, content):
    photo = read(tmp_path, content)
    assert photo.boxes.tolist() == [[2, 4, 30.5, 40]]
    assert photo.labels == ["épicéa"] and photo.image.mode == "RGB"


@pytest.mark.parametrize(
    ("where", "filename", "images"),
    [
        ("Annotations/a.xml", "a.bmp", ["SegmentationClass/a.png", "JPEGImages/a.bmp"]),
        ("a.XML", "stale.png", ["stale.png", "a.PNG"]),
        ("a.xml", r"C:\Photos\b.png", ["c.png", "b.png"]),
        ("y/a.xml", "a.png", ["x/a.png", "y/a.png"]),
    ],
)
def test_the_right_photograph_is_found(tmp_path, where, filename, images):
    (tmp_path / "._a.xml").write_bytes(b"\0\5\26\7")
    photo = read(tmp_path, annotation(filename=filename), images, where)
    assert photo.image.getpixel((0, 0)) == (1, 1, 1) and photo.boxes.shape == (0, 4)


def test_spacing_does_not_make_a_new_class(tmp_path):
    assert read(tmp_path, annotation(thing("red\xa0 oak", 3, 5, 9, 9))).labels == ["red oak"]


def test_two_photographs_that_fit_equally_are_refused(tmp_path):
    with pytest.raises(InputError, match="could be any of"):
        read(tmp_path, PLAIN, ["a.png", "a.bmp"])


def test_a_photograph_is_turned_as_a_viewer_turns_it(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (40, 60)).save(tmp_path / "a.jpg", exif=exif)
    assert read(tmp_path, PLAIN, []).image.size == (60, 40)


def test_sixteen_bits_are_not_clipped_in_silence(tmp_path):
    Image.new("I;16", (60, 40), 9000).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="more than 8 bits"):
        read(tmp_path, PLAIN, [])


def test_scaling_moves_the_boxes_and_keeps_what_is_difficult(tmp_path):
    hard = thing("b", 1, 1, 8, 8, more="<difficult>1</difficult>")
    photo = read(tmp_path, annotation(thing("a", 3, 5, 30, 40), hard)).scaled(0.5)
    assert photo.image.size == (30, 20) and photo.difficult.tolist() == [False, True]
    assert photo.boxes.tolist() == [[1, 2, 15, 20], [0, 0, 4, 4]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN[:-5], "line 1"),
        ("<annotations/>", "starts with <annotation>"),
        (annotation(size=(120, 80)), "width of 120, but the photograph is 60 x 40"),
        (annotation(thing("a", 3, 5, "30,5", 40)), "object 1 needs a number.*xmax>, got '30,5'"),
        (annotation(thing("a", 3, 5, "nan", 40)), "needs a number"),
        (annotation(thing("a", 0.1, 0.2, 0.5, 0.9)), "must be in pixels"),
        (annotation(thing("a", 30, 5, 3, 40)), "inverted or outside"),
        (annotation(thing("a", 70, 5, 90, 40)), "inverted or outside"),
        (annotation(thing("a", 3, 5, 9, 9), thing("", 3, 5, 9, 9)), "object 2 has no <name>"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"a\.xml: .*{message}"):
        read(tmp_path, content)


def test_hidden_folders_are_left_out_but_may_hold_the_folder_itself(tmp_path):
    (folder := tmp_path / ".cache" / "photos").mkdir(parents=True)
    (folder / ".ipynb_checkpoints").mkdir()
    (folder / ".ipynb_checkpoints" / "a-checkpoint.xml").write_text(PLAIN)
    photo = read(folder, PLAIN, ["images/a.png", ".thumbnails/a.png"])
    assert photo.image.getpixel((0, 0)) == (0, 0, 0)


def test_the_work_of_matching_grows_with_the_files_and_not_their_square(tmp_path):
    def calls_for(count):
        (folder := tmp_path / str(count)).mkdir()
        for number in range(count):
            Image.new("L", (60, 40)).save(folder / f"{number}.png")
            (folder / f"{number}.xml").write_text(PLAIN, "utf-8")
        with cProfile.Profile() as profile:
            assert len(read_folder(folder)) == count
        return pstats.Stats(profile).total_calls

    assert calls_for(400) < 11 * calls_for(40)
