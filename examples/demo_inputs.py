"""Reads the demo's photograph and boxes."""

import csv
import dataclasses
import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

# Detectors work at about this size, and a camera's full size would take gigabytes to train on.
LONGEST_SIDE = 1024
CORNERS = ("x1", "y1", "x2", "y2")
# For a photograph that comes without boxes, as shares of its size.
_ANY_BOXES = {
    "whole": (0.02, 0.02, 0.98, 0.98),
    "centre": (0.3, 0.3, 0.7, 0.7),
    "top left": (0.08, 0.1, 0.28, 0.3),
    "bottom right": (0.72, 0.6, 0.92, 0.92),
}


class InputError(Exception):
    """A fault in what the user gave, which needs a message and no traceback."""


@dataclasses.dataclass
class Scene:
    photograph: Image.Image
    boxes: NDArray[np.float32]
    labels: list[str]


def load_scene(image_path: Path | None, boxes_path: Path | None) -> Scene:
    if image_path is None:
        from skimage import data

        photograph = Image.fromarray(data.astronaut())
        boxes_path = boxes_path or Path(__file__).with_name("astronaut.csv")
    else:
        photograph = read_photograph(image_path)
    size = np.tile(photograph.size, 2)
    if boxes_path is None:
        labels, boxes = list(_ANY_BOXES), np.array(list(_ANY_BOXES.values())) * size
    else:
        labels, boxes = read_boxes(boxes_path, *photograph.size)
    photograph.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return Scene(photograph, (boxes * np.tile(photograph.size, 2) / size).astype("float32"), labels)


def read_photograph(path: Path) -> Image.Image:
    """Returns it as a viewer would show it: upright, in RGB, and on white where transparent."""
    try:
        with Image.open(path) as stored:
            upright = ImageOps.exif_transpose(stored)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read {path} as an image: {error}") from None
    if upright.mode.startswith("I;16"):  # Pillow's own conversion would clip at 255.
        upright = Image.fromarray((np.asarray(upright) >> 8).astype("uint8"))
    white = Image.new("RGBA", upright.size, "white")
    return Image.alpha_composite(white, upright.convert("RGBA")).convert("RGB")


def read_boxes(path: Path, width: int, height: int) -> tuple[list[str], NDArray[np.float64]]:
    """Returns labels and `[N, 4]` boxes. Needs a header, as only that tells xyxy from xywh."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.") from None
    start, delimiter, header = _find_header(path, lines)
    labels, boxes = [], []
    for number, line in enumerate(lines[start:], start + 1):
        cells = _cells(line, delimiter)
        if not any(cells) or line.startswith("# "):
            continue
        try:
            if any(cells[len(header) :]):
                raise ValueError(f"it has {len(cells)} values, but the header has {len(header)}")
            row = dict(zip(header, cells, strict=False))
            boxes.append(_box(row, width, height))
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}.") from None
        labels.append(row.get("label") or f"box {len(boxes)}")
    if not boxes:
        raise InputError(f"{path} has no boxes below its header.")
    if np.max(boxes) <= 1 < min(width, height):
        raise InputError(f"{path} has no coordinate above 1. Give pixels, not shares of the size.")
    return labels, np.array(boxes)


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t| ":
            header = _cells(line.lower(), delimiter)
            if all(header.count(name) == 1 for name in CORNERS):
                return number, delimiter, header
    raise InputError(f"{path} needs a header that names each of the columns x1, y1, x2, y2 once.")


def _box(row: dict[str, str], width: int, height: int) -> list[float]:
    x1, y1, x2, y2 = box = [_coordinate(name, row.get(name, "")) for name in CORNERS]
    if x2 <= x1 or y2 <= y1:
        raise ValueError(f"(x2, y2) must lie right of and below (x1, y1), got {box}")
    # A box may stick out, but not by more than the photograph's own size.
    if not (-width <= x1 < width and 0 < x2 <= 2 * width) or not (
        -height <= y1 < height and 0 < y2 <= 2 * height
    ):
        raise ValueError(f"{box} does not fit the photograph of {width} x {height} pixels")
    return box


def _coordinate(name: str, text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{name} must be a number such as 1234.5, got {text!r}")
    return value
