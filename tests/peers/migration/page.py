"""Reads the tables of docs/migration.md, so that the page itself is what gets run."""

import dataclasses
import re
from pathlib import Path

PAGE = Path(__file__).parents[3] / "docs" / "migration.md"

_CELL = re.compile(r"`([^`]+)`(?: gives `([^`]+)`)?")


@dataclasses.dataclass
class Row:
    peer: str
    theirs: str
    ours: str
    # What the page says that each call gives, in a row that shows a difference.
    values: tuple[float, float] | None


def rows():
    """Yields every row under a library's heading, but for those marked as not run."""
    for section in PAGE.read_text().split("\n## ")[1:]:
        peer = re.match(r"From (.+)", section)
        # Rows of headings and of dashes hold no code.
        for line in re.findall(r"^\|.*`.*\|$", section, re.MULTILINE) if peer else []:
            if "**Not run" not in line:
                theirs, ours = (_CELL.fullmatch(cell.strip()) for cell in line.split("|")[1:3])
                values = theirs[2] and (float(theirs[2]), float(ours[2]))
                yield Row(re.sub("[ .-]", "_", peer[1].lower()), theirs[1], ours[1], values)
