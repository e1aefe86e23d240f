"""How a family describes its ops to the common suites. Needs only NumPy.

Its `cases.py` sets `FAMILY` to a subclass of `Case`. One answer serves every dtype, so whatever has
a gradient is drawn exact in float16 and bfloat16, and all else in float32.
"""

import dataclasses
import functools
import inspect
import zlib

import numpy as np

from tests.support.reference import pair

# On both sides of every vector width and of the usual channel blocks.
CHANNELS = (3, 17, 8, 1, 65, 7, 16, 9, 64, 15, 33, 63, 130, 257, 4, 300)
LARGE_CHANNELS = (100, 300)
LARGE_MAP = (40, 70)


def values(rng, shape, scale=1.0):
    """Normal float32 values cut to 8 significant bits, none too small for float16."""
    drawn = np.round(rng.standard_normal(shape, np.float32) * np.float32(scale * 4096)) / 4096
    return (drawn.view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)


def defaults_of(function):
    parameters = inspect.signature(function).parameters.values()
    return {x.name: x.default for x in parameters if x.kind == x.KEYWORD_ONLY}


def raw_window(attributes):
    """Spells the options of a sliding window as a raw op takes them."""
    if not isinstance(padding := attributes["padding"], str):
        explicit = [n for axis in pair(padding) for n in pair(axis)]
        attributes |= {"padding": "EXPLICIT", "explicit_padding": explicit}
    pairs = attributes.keys() & {"kernel_size", "strides", "dilations"}
    return attributes | {name: list(pair(attributes[name])) for name in pairs}


class Draw:
    """The choices that every op's generator makes."""

    def __init__(self, op, seed, large):
        self.rng = np.random.default_rng([zlib.crc32(op.encode()), seed, large])
        self.seed, self.large = seed, large
        self.channels = self.cycle(LARGE_CHANNELS if large else CHANNELS)
        self.batch = self.cycle((2, 1)) if large else self.cycle((2, 3, 1))
        small = tuple(int(n) for n in self.rng.choice(np.arange(6, 16), 2, replace=False))
        self.map_size = LARGE_MAP if large else small

    def cycle(self, choices, every=1):
        """The first seeds take the choices in turn, to see them all; later ones mix freely."""
        if self.seed >= len(CHANNELS):
            return choices[self.rng.integers(len(choices))]
        return choices[self.seed // every % len(choices)]

    def map(self, channels=None, map_size=None):
        shape = self.batch, *(map_size or self.map_size), channels or self.channels
        return values(self.rng, shape)


@dataclasses.dataclass(eq=False)
class Case:
    """A call `op(**arrays, **options)`, with the reference's answers. An array may be None."""

    op: str
    arrays: dict
    options: dict
    seed: int = 0

    # A module with a function for each op.
    reference = None
    # For each op, a function from a `draw` to arrays and options.
    makers = None
    draw = Draw
    # For each "op-flavour" that has a code path of its own, a function from case to case.
    flavours = {}
    # How many large cases an op has, if not one for each of LARGE_CHANNELS.
    large_counts = {}

    # The rest may be properties, where the ops differ. First, the inputs...
    values = ()  # that have the call's type,
    linear = ()  # that scale the output, and so have gradients,
    positions = ()  # that have gradients and do not,
    never_rounded = ()  # that are refused in 16 bits, at least on a large map,
    per_row = ()  # whose first axis is the output's, and may depend on data under XLA,
    one_for_all_rows = ()  # that no row of a call can have its own of,
    with_channels = ()  # and that `data_format` applies to.
    # The linear input that is one or more maps, if any.
    map_name = None
    # Whether the output is linear only once a maximum's winners are known.
    selects = False
    # Whether a map of uint8 or bool is read as it is.
    reads_bytes = False
    # An output this large is shared among threads.
    elements_worth_threads = 600_000
    # The case whose rows are repeated to make such an output.
    case_for_threads = "small4"
    # What a message may name in place of an argument.
    nouns = ()

    def rounds_terms(self, dtype, on_gpu):
        """Whether terms may be rounded to 16 bits before they are summed."""
        return False

    def given(self, names):
        return [name for name in names if self.arrays.get(name) is not None]

    @property
    def differentiable(self):
        return self.given((*self.linear, *self.positions))

    @functools.cached_property
    def result(self):
        return getattr(self.reference, self.op)(**self.arrays, **self.options)

    @property
    def output(self):
        return self.result.output

    @functools.cached_property
    def grad_output(self):
        return values(np.random.default_rng(self.seed), self.output.shape)

    @functools.cached_property
    def gradients(self):
        """The gradient of each differentiable argument, given `grad_output`."""
        return self.result.backward(self.grad_output)

    def replace(self, **changes):
        """Returns a new case with some arrays or options changed."""
        arrays = {k: v for k, v in changes.items() if k in self.arrays}
        options = {k: v for k, v in changes.items() if k not in self.arrays}
        return type(self)(self.op, self.arrays | arrays, self.options | options, self.seed)

    @property
    def maps(self):
        return self.arrays[self.map_name]

    def with_maps(self, maps):
        return self.replace(**{self.map_name: maps})

    def with_bytes(self, dtype="uint8"):
        """Returns the case with its maps in uint8 or bool."""

        def convert(x):
            return x > 0 if dtype == "bool" else np.uint8(np.minimum(abs(x) * 100, 255))

        maps = self.maps
        return self.with_maps(list(map(convert, maps)) if isinstance(maps, list) else convert(maps))

    def as_tensor(self, result):
        """Turns what the function returns into the raw op's result."""
        return result

    def raw_inputs(self):
        return self.arrays

    def output_type(self, dtype):
        """Names it, for a call of type `dtype`."""
        if self.output.dtype.kind in "ib":
            return self.output.dtype.name
        return dtype if self.values or dtype == "float64" else "float32"

    @property
    def raw_op(self):
        return "Roiops" + self.op.title().replace("_", "")

    def raw_attributes(self):
        return defaults_of(getattr(self.reference, self.op)) | self.options

    def channels_first_order(self, depth):
        """Where each of the output's channels lies with channels first, if not in its own place."""
        return None

    def off_pixel_centres(self):
        """Moves any sample that lies on a kink, where a neighbour is read but has no weight."""
        return self

    def quick_to_trace(self):
        """Has options that give the twin a small graph."""
        return self
