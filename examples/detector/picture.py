"""Draws detections over a photograph."""

from PIL import Image, ImageDraw, ImageFont

from .serve import Found, rows
from .voc import Photo

SHOWN_SCORE = 0.5
_CAPTION_HEIGHT = 34


def draw(photo: Photo, found: Found, names: list[str]) -> Image.Image:
    width, height = photo.image.size
    picture = Image.new("RGB", (max(width, 640), height + _CAPTION_HEIGHT))
    picture.paste(photo.image)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(18)
    for box in photo.boxes.tolist():
        pen.rectangle(box, outline="white")
    shown = [row for row in rows(found).tolist() if row[4] >= SHOWN_SCORE]
    for *box, _, number in shown:
        pen.rectangle(box, outline="magenta", width=2)
        if len(names) > 1:
            pen.text((box[0] + 3, box[1] + 1), names[int(number) - 1], "magenta")
    caption = (
        f"Magenta: {len(shown)} detections with a score of {SHOWN_SCORE} or more. "
        f"White: {len(photo.boxes)} labels."
    )
    pen.text((8, height + 6), caption, "white", font)
    return picture
