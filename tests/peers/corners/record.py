"""Records OpenCV's `boxPoints` and `minAreaRect`, for test_corners.py to replay.

python -m tests.peers.corners.record    # pip install opencv-python-headless
"""

from pathlib import Path

import cv2
import numpy as np

COUNTS = (4, 5, 9, 32)


def main():
    rng = np.random.default_rng(0)
    boxes = np.float32(rng.uniform([0, 0, 2, 2, -200], [900, 900, 80, 80, 200], (40, 5)))
    corners = [cv2.boxPoints((box[:2], box[2:4], box[4])) for box in boxes.tolist()]
    stored = {"version": cv2.__version__, "boxes": boxes, "corners": corners}
    for count in COUNTS:
        points = np.float32(rng.normal(0, 1, (30, count, 2)) @ rng.normal(0, 20, (30, 2, 2)) + 500)
        found = map(cv2.minAreaRect, points)
        stored[f"points_{count}"] = points
        stored[f"enclosing_{count}"] = [[*centre, *sides, angle] for centre, sides, angle in found]
    np.savez_compressed(Path(__file__).with_name("opencv.npz"), **stored)


if __name__ == "__main__":
    main()
