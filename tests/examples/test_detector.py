"""Runs examples/detector for a few steps. It downloads a backbone and, once, the photographs."""

import json
import re
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tf_roiops
from examples.detector import __main__ as command
from examples.detector import crops, downloads, serve
from examples.detector.backbone import resnet_stages
from examples.detector.export import at_scale
from examples.detector.model import Detector
from examples.detector.voc import read_image
from tests.examples.voc_files import annotation, thing

pytestmark = [pytest.mark.extended, pytest.mark.usefixtures("cpu")]

CACHE = Path(__file__).parents[2] / ".build" / "detector"


@pytest.fixture(scope="module")
def trees():
    return downloads.trees(CACHE)


@pytest.fixture(autouse=True)
def small_crops(monkeypatch):
    monkeypatch.setattr(crops, "SIDE", 96)


def test_the_default_photographs_hold_951_trees_and_one_is_held_out(trees):
    training, held_out = command.split(trees)
    assert [len(photo.boxes) for photo in training] == [574, 61, 37]
    assert [len(photo.boxes) for photo in held_out] == [279]
    assert {label for photo in trees for label in photo.labels} == {"tree"}


def test_the_backbone_gives_torchvisions_features():
    image = np.sin(np.arange(64 * 48 * 3, dtype="float32") / 7).reshape(1, 64, 48, 3)
    inputs = keras.Input(image.shape[1:])
    stages = keras.Model(inputs, resnet_stages(inputs, downloads.resnet18()))(image)
    # The mean of each row after layer3 of torchvision.models.resnet18, with the same weights.
    np.testing.assert_allclose(
        np.mean(stages[-1], (0, 2, 3)), [1.21112, 1.386974, 1.368398, 1.082089], rtol=1e-4
    )


@pytest.mark.parametrize(
    "head",
    ["roi-align", *(pytest.param(x, marks=pytest.mark.slow) for x in ("rfcn", "deformable-rfcn"))],
)
def test_the_command_trains_scores_draws_and_exports_on_a_folder(
    head, trees, tmp_path, capsys, monkeypatch
):
    # So short a run has no warm-up, and at the full rate it would learn to detect nothing.
    monkeypatch.setattr(command, "LEARNING_RATE", 1e-5)
    (data := tmp_path / "data").mkdir()
    for name, photo in zip("ab", trees[2:], strict=True):
        photo.image.crop((0, 0, 250, 190)).save(data / f"{name}.png")
        inside = [box for box in photo.boxes if box[2] < 250 and box[3] < 190]
        things = [thing(["oak", "pine"][i % 2], *box) for i, box in enumerate(inside)]
        (data / f"{name}.xml").write_text(annotation(*things, size=(250, 190)))
    options = ["--head", head, "--steps", "4", "--scale", "0.75", "--int8"]
    command.main(["--data", str(data), *options, "--output", str(tmp_path)])

    printed = capsys.readouterr().out
    assert re.search(r"Untrained: AP50 0\.\d+.*4/4.*Trained: AP50 0\.\d+", printed, re.S)
    assert "Head in int8: AP50" in printed
    loaded = tf.saved_model.load(tmp_path / "export")
    served = serve.detect(loaded.serve, read_image(data / "a.png"))
    assert 0.8 * 250 < served["proposals"][:, 2].max() <= 250.01  # In the photograph's own pixels.
    assert int(re.search(r"gives the same (\d+) detections", printed)[1]) > 0
    assert json.loads((tmp_path / "export" / "classes.json").read_text()) == ["oak", "pine"]
    with Image.open(tmp_path / "detections.jpg") as picture:
        assert np.std(np.asarray(picture)[:190, :250]) > 20


@pytest.mark.parametrize("head", ["roi-align", "rfcn", "deformable-rfcn"])
def test_a_few_steps_lower_the_loss_and_move_every_weight(head, trees):
    keras.utils.set_random_seed(0)
    model = Detector(downloads.resnet18(), head, 1)
    # Eager steps cost less than a trace.
    model.compile(keras.optimizers.Adam(1e-4), run_eagerly=True)
    batch = next(iter(crops.batches(trees[2:3], ["tree"], True, 0)))
    before = [weight.numpy() for weight in model.trainable_weights]
    # Keras reports the mean so far.
    losses = [model.train_step(batch)["loss"] for _ in range(4)]
    assert losses[-1] < losses[0]
    for weight, old in zip(model.trainable_weights, before, strict=True):
        assert np.isfinite(weight).all() and not np.array_equal(weight, old), weight.path

    found = serve.rows(serve.detect(model, trees[2].image.crop((0, 0, 90, 70))))
    assert len(found) and (found[:, :4] >= 0).all() and (found[:, :4] <= [90, 70, 90, 70]).all()


def test_a_damaged_download_is_refused(tmp_path):
    (tmp_path / "deepforest-2.1.0-py3-none-any.whl").write_bytes(b"half a file")
    with pytest.raises(SystemExit, match="is damaged"):
        command.main(["--output", str(tmp_path)])


@pytest.mark.parametrize(
    ("sides", "more", "message"),
    [
        ([40], [], "found 1 VOC files"),
        ([192, 192], [], r"192 pixels across.*--scale 0\.25"),
        ([192, 192], ["--scale", "0.05"], r"10 pixels across.*--scale 0\.25"),
        ([40, 40], ["--backbone", __file__], "cannot load the backbone"),
    ],
)
def test_the_command_stops_early_with_the_cause(tmp_path, sides, more, message):
    for name, side in enumerate(sides):
        Image.new("RGB", (200, 200)).save(tmp_path / f"{name}.png")
        (tmp_path / f"{name}.xml").write_text(annotation(thing("a", 1, 1, side, side), size=(0, 0)))
    with pytest.raises(SystemExit, match=message):
        command.main(["--data", str(tmp_path), "--output", str(tmp_path / "out"), *more])


@pytest.mark.slow
def test_the_whole_detector_passes_the_check_of_its_onnx_file(trees, tmp_path):
    keras.utils.set_random_seed(0)
    model, image = Detector(downloads.resnet18(), "roi-align", 2), np.asarray(trees[2].image)
    model(example := image[None, :150, :131])
    errors = tf_roiops.export_onnx(at_scale(model, 1), tmp_path / "model", example_inputs=example)
    assert errors.keys() >= {"boxes", "scores"} and np.isfinite(list(errors.values())).all()
