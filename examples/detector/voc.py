"""Reads a folder of photographs with Pascal VOC annotations."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

_PHOTO_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}


class InputError(Exception):
    """Something that the user can put right."""


@dataclasses.dataclass
class Photo:
    name: str
    image: Image.Image
    boxes: NDArray[np.float32]
    labels: list[str]
    difficult: NDArray[np.bool_]

    def scaled(self, scale: float) -> "Photo":
        width, height = (max(round(side * scale), 1) for side in self.image.size)
        factors = np.array([width / self.image.width, height / self.image.height] * 2, "float32")
        image = self.image.resize((width, height))
        return dataclasses.replace(self, image=image, boxes=self.boxes * factors)


class _Images:
    """The photographs of a folder, by name."""

    def __init__(self, paths: Iterable[Path]) -> None:
        # Under None, those of every folder.
        self._by_stem: dict[tuple[Path | None, str], list[Path]] = defaultdict(list)
        self._by_name: dict[tuple[Path | None, str], list[Path]] = defaultdict(list)
        for path in paths:
            for folder in path.parent, None:
                self._by_stem[folder, path.stem].append(path)
                self._by_name[folder, path.name].append(path)

    def find(self, annotation: Path, filename: str) -> Path:
        # <filename> goes stale when files are renamed, so the annotation's own name comes first.
        name, beside = PureWindowsPath(filename).name, annotation.parent
        found = self._by_stem[beside, annotation.stem] or self._by_stem[None, annotation.stem]
        found = found or self._by_name[beside, name] or self._by_name[None, name]
        found = [path for path in found if path.name == name] or found
        if not found:
            raise ValueError(f"no photograph is named {annotation.stem}.* or {name!r}")
        if len(found) > 1:
            raise ValueError(f"its photograph could be any of {', '.join(map(str, found))}")
        return found[0]


def read_folder(folder: Path) -> list[Photo]:
    """Reads every XML file at any depth, in order of name. Photographs may lie anywhere in it."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    # Hidden ones include the ._ twins that macOS leaves in archives, and notebooks' checkpoints.
    files = sorted(
        path
        for path in folder.rglob("*")
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    images = _Images(path for path in files if path.suffix.lower() in _PHOTO_SUFFIXES)
    return [read_photo(path, images) for path in files if path.suffix.lower() == ".xml"]


def read_photo(annotation: Path, images: _Images) -> Photo:
    try:
        root = ElementTree.parse(annotation).getroot()
        if root.tag.rpartition("}")[2] != "annotation":
            raise ValueError(f"a VOC file starts with <annotation>, got <{root.tag}>")
        image = read_image(images.find(annotation, _text(root, "filename")))
        _check_size(root, image)
        objects = root.findall("{*}object")
        boxes = [_box(item, image, f"object {n}") for n, item in enumerate(objects, 1)]
        labels = [" ".join(_text(item, "name").split()) for item in objects]
        if "" in labels:
            raise ValueError(f"object {labels.index('') + 1} has no <name>")
    except (ElementTree.ParseError, LookupError, OSError, ValueError) as error:
        raise InputError(f"{annotation}: {error}.") from None
    difficult = np.array(
        [_text(item, "difficult").lower() in ("1", "true") for item in objects], bool
    )
    return Photo(
        annotation.stem, image, np.array(boxes, "float32").reshape(-1, 4), labels, difficult
    )


def read_image(path: Path) -> Image.Image:
    """Returns the photograph as a viewer shows it, in RGB."""
    with Image.open(path) as image:
        # Pillow would clip these to 255 without a word.
        if image.mode.startswith(("I", "F")):
            raise ValueError(f"{path.name} has more than 8 bits a channel; convert it first")
        return ImageOps.exif_transpose(image).convert("RGB")


def _check_size(root: ElementTree.Element, image: Image.Image) -> None:
    for side, actual in zip(("width", "height"), image.size, strict=True):
        # Some labelling tools write 0, or nothing.
        stated = _number(root, f"size/{side}", "the size") if _text(root, f"size/{side}") else 0
        if stated not in (0, actual):
            raise ValueError(
                f"it was made for a {side} of {stated:g}, but the photograph is "
                f"{image.width} x {image.height}, so it may have been resized or rotated"
            )


def _box(item: ElementTree.Element, image: Image.Image, where: str) -> list[float]:
    given = [_number(item, f"bndbox/{tag}", where) for tag in ("xmin", "ymin", "xmax", "ymax")]
    if max(given) <= 1:
        raise ValueError(f"{where} must be in pixels, not fractions of the image, got {given}")
    # VOC counts pixels from 1 and includes both ends.
    x1, y1 = max(given[0] - 1, 0), max(given[1] - 1, 0)
    x2, y2 = min(given[2], image.width), min(given[3], image.height)
    if x2 <= x1 or y2 <= y1:
        raise ValueError(f"{where} is inverted or outside the photograph: {given}")
    return [x1, y1, x2, y2]


def _text(element: ElementTree.Element, path: str) -> str:
    return element.findtext("/".join("{*}" + tag for tag in path.split("/")), "").strip()


def _number(element: ElementTree.Element, path: str, where: str) -> float:
    text = _text(element, path)
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ValueError(f"{where} needs a number such as 123.5 in <{path}>, got {text!r}")
