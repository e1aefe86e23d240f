"""How far one tensor of a file lies from TensorFlow's, over all the inputs that were tried."""

import math

import numpy as np

# With fewer values than this, the standard deviation may be small by chance.
_FEW = 16
# Rounding error grows with a value's magnitude, however small the tensor's spread is.
_RELATIVE_ROUNDING = 1e-4
# One value in this many is a peak. Detections come from the peaks, which hardly move the mean.
_VALUES_PER_PEAK = 1000
# Values below the first or above the second are fillers, such as the -1e9 that hides a
# logit, if they dwarf all the others.
_FILLERS, _DWARFS = (-99, 1e6), 10


class Distance:
    """Leaves out what is not finite in TensorFlow's tensor, since runtimes differ there."""

    def __init__(self) -> None:
        # TensorFlow's shape and the file's, the first time that they differ.
        self.shapes: tuple[tuple[int, ...], tuple[int, ...]] | None = None
        self.is_compared = False
        # Whether TensorFlow gave anything but zeros.
        self.has_content = False
        # The largest difference, less what float32's own rounding explains.
        self.largest = 0.0
        self._count, self._mean, self._deviations, self._differences = 0, 0.0, 0.0, 0.0
        self._peak_heights, self._peak_differences = 0.0, 0.0

    def add(self, wanted: np.ndarray, found: np.ndarray) -> None:
        if wanted.shape != found.shape:
            self.shapes = self.shapes or (wanted.shape, found.shape)
            return
        if wanted.dtype.kind not in "fiub":
            self.is_compared |= wanted.size > 0
            return
        counted = np.isfinite(wanted)
        self.is_compared |= bool(counted.any())
        if wanted.dtype.kind == "f":  # Rows of padding would make the others' errors look small.
            is_used = (wanted != 0) | (found != 0)
            counted &= is_used.any(-1, keepdims=True) if wanted.ndim else is_used
        ours, theirs = (x[counted].astype(np.float64) for x in (wanted, found))
        kept = ~_is_filler(ours, theirs)
        ours, theirs = ours[kept], theirs[kept]
        if not ours.size:
            return
        self.has_content |= bool(ours.any())
        differences = np.nan_to_num(np.abs(theirs - ours), nan=np.inf, posinf=np.inf)
        allowance = _RELATIVE_ROUNDING * np.abs(ours) * (wanted.dtype.kind == "f")
        self.largest = max(self.largest, (differences - allowance).max())
        self._differences += np.square(differences).sum()
        mean, count = ours.mean(), self._count + ours.size
        shift = (mean - self._mean) ** 2 * self._count * ours.size / count
        self._deviations += np.square(ours - mean).sum() + shift
        self._mean += (mean - self._mean) * ours.size / count
        self._count = count
        if number := ours.size // _VALUES_PER_PEAK:
            peaks = np.argpartition(ours, -number)[-number:]
            heights = np.maximum(ours[peaks] - mean, self.spread)
            self._peak_heights += np.square(heights).sum()
            self._peak_differences += np.square(differences[peaks]).sum()

    @property
    def spread(self) -> float:
        """The standard deviation, or a stand-in if there are too few different values."""
        deviation = math.sqrt(self._deviations / max(self._count, 1))
        magnitude = math.hypot(deviation, self._mean)
        if self._count < _FEW or deviation <= 1e-6 * magnitude:
            return max(deviation, magnitude / 10) or 0.01
        return deviation

    @property
    def typical(self) -> float:
        """The root mean square of the differences."""
        return math.sqrt(self._differences / max(self._count, 1))

    @property
    def error(self) -> float:
        """The typical difference as a share of the spread, or the peaks' as one of their height."""
        if self.shapes:
            return math.inf
        of_peaks = math.sqrt(self._peak_differences / (self._peak_heights or 1))
        return max(self.typical / self.spread, of_peaks)


def _is_filler(wanted: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Finds where both sides hold a huge number such as -1e9, which would swamp the spread."""
    is_huge, sizes = (wanted < _FILLERS[0]) | (wanted > _FILLERS[1]), np.abs(wanted)
    if is_huge.all() or sizes[is_huge].min(initial=np.inf) < _DWARFS * sizes[~is_huge].max():
        return np.zeros(wanted.shape, bool)
    return np.asarray(is_huge & (np.abs(found - wanted) <= sizes / _DWARFS))
