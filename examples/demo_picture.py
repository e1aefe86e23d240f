"""Draws the demo's boxes on the photograph, beside what was pooled from each."""

import itertools
import math

import numpy as np
from demo_inputs import Scene
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, ImageOps

COLOURS = ("#ffd400", "#00e5ff", "#7cff4f", "#ff7ad9", "#ffffff", "#ff9a3c")
TILE, GAP, CAPTION, ROWS = 112, 10, 22, 3
# Beyond this, boxes are still drawn on the photograph but get no tiles.
MOST_TILES = 18
_HEIGHT = ROWS * (TILE + CAPTION) + (ROWS - 1) * GAP
_PAIR = 2 * TILE + 2 * GAP


def draw(scene: Scene, crops: NDArray[np.float32], pooled: NDArray[np.float32]) -> Image.Image:
    photograph = ImageOps.contain(scene.photograph, (2 * _HEIGHT, _HEIGHT))
    zoom = photograph.width / scene.photograph.width
    font = ImageFont.load_default(15)
    pen = ImageDraw.Draw(photograph)
    for box, label, colour in zip(scene.boxes * zoom, scene.labels, itertools.cycle(COLOURS)):
        pen.rectangle(box.tolist(), outline=colour, width=2)
        corner = (max(box[0], 0) + 5, max(box[1], 0) + 3)
        pen.text(corner, label, colour, font, stroke_width=2, stroke_fill="black")

    count = min(len(crops), MOST_TILES)
    width = photograph.width + 2 * GAP + math.ceil(count / ROWS) * _PAIR
    page = Image.new("RGB", (width, _HEIGHT + CAPTION + 2 * GAP), "#202124")
    page.paste(photograph, (GAP, GAP))
    pen = ImageDraw.Draw(page)
    for index, colour in zip(range(count), itertools.cycle(COLOURS)):
        left = photograph.width + 2 * GAP + index // ROWS * _PAIR
        top = GAP + index % ROWS * (TILE + CAPTION + GAP)
        pen.text((left, top), scene.labels[index][:28], colour, font)
        page.paste(_tile(crops[index]), (left, top + CAPTION))
        page.paste(_tile(_main_colours(pooled[index])), (left + TILE + 2, top + CAPTION))
    legend = "Each pair: RoIAlign of the photograph (56 x 56), and of the model's pyramid (7 x 7)."
    pen.text((GAP, _HEIGHT + GAP + 6), legend, "#dddddd", font)
    return page


def _main_colours(features: NDArray[np.float32]) -> NDArray[np.float32]:
    """Shows the three principal components of many channels as red, green and blue."""
    centred = features - features.mean((0, 1))
    axes = np.linalg.svd(centred.reshape(-1, centred.shape[-1]), full_matrices=False)[2]
    components = centred @ axes[:3].T
    return np.asarray(0.5 + components / (2 * np.abs(components).max() + 1e-9))


def _tile(colours: NDArray[np.float32]) -> Image.Image:
    pixels = Image.fromarray(np.round(np.clip(colours, 0, 1) * 255).astype("uint8"))
    return pixels.resize((TILE, TILE), Image.Resampling.NEAREST)
