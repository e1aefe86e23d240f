"""Includes and imports point one way, and shared code knows no family. See docs/architecture.md."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

from tests.support import cases

ROOT = Path(__file__).parents[2]
# The layers that each may include, besides itself.
LAYERS = {
    "core": [],
    "simd": ["core"],
    "cpu": ["core", "simd"],
    "cuda": ["core"],
    "api": ["core", "cpu"],
    "xla": ["core", "cpu", "cuda"],
    "tensorflow": ["core", "cpu", "cuda", "xla"],
    "testing": ["core", "cpu", "cuda"],
}


def files(*patterns):
    return sorted(path.relative_to(ROOT) for pattern in patterns for path in ROOT.glob(pattern))


FAMILIES = {path.parts[1] for path in files("cc/*/core")}
SOURCES = files("cc/**/*.h", "cc/**/*.cc", "cc/**/*.cu")
FRAMEWORKS = ("tensorflow", "jax")
MODULES = files("tf_roiops/**/*.py")


def family_of(path):
    folder = path.parts[1].lstrip("_") if len(path.parts) > 2 else None
    return folder if folder in FAMILIES else None


def includes(path):
    return [Path(x) for x in re.findall(r'^#include "(.+)"', (ROOT / path).read_text(), re.M)]


def may_include(path, header):
    if header.parts[0] != "cc":  # The quoted headers that are not ours come with TensorFlow.
        is_ffi = header.parts[:3] == ("xla", "ffi", "api")
        return path.parts[1] == "tensorflow" or (path.parts[1] == "xla" and is_ffi)
    own = family_of(header) in (None, family_of(path))
    return own and layer_of(header) in (layer_of(path), *LAYERS[layer_of(path)])


def layer_of(path):
    return "tensorflow" if path.parts[1] == "tensorflow" else path.parent.name


def file_of(module):
    stem = Path(*module.split("."))
    return next(
        (x for x in (stem.with_suffix(".py"), stem / "__init__.py") if (ROOT / x).exists()), None
    )


def framework_of(path):
    """Names the framework that a module is written in, if any."""
    if path.parts[2:3] == ("forms",):
        return "tensorflow"
    return path.parts[1][1:] if path.parts[1][1:] in FRAMEWORKS else None


def packages(path):
    """Returns the first part of each name that a module imports."""
    nodes = list(ast.walk(ast.parse((ROOT / path).read_text())))
    names = [x.name for node in nodes if isinstance(node, ast.Import) for x in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] for name in names}


def may_use(path, package):
    if package == "keras":  # The functions need no Keras.
        return bool(framework_of(path)) or defines_a_layer(path) or path.name == "__main__.py"
    return package not in FRAMEWORKS or package == framework_of(path)


def defines_a_layer(path):
    return bool(re.search(r"^class \w+\([\w.]+Layer\)", (ROOT / path).read_text(), re.M))


def imports(path):
    """Returns the project's own files among what a module imports."""
    found = set()
    for node in ast.walk(ast.parse((ROOT / path).read_text())):
        if isinstance(node, ast.Import):
            found |= {file_of(alias.name) for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = ".".join([*path.parts[: -node.level], *filter(None, [node.module])])
            found |= {file_of(f"{module}.{x.name}") or file_of(module) for x in node.names}
    return found - {None}


def may_import(path, module):
    if path.parts[0] == "tests":
        return family_of(module) in (None, family_of(path))
    # The public modules gather the families, and nothing else looks up at them.
    is_public = len(path.parts) == 2 or not path.parts[1].startswith("_")
    if framework_of(module) and not is_public:
        return framework_of(module) == framework_of(path) and family_of(module) in (
            None,
            family_of(path),
        )
    return is_public or module.parts[:2] in (("tf_roiops", "_core"), path.parts[:2])


def test_includes_point_one_way():
    assert [(x, y) for x in SOURCES for y in includes(x) if not may_include(x, y)] == []


def test_imports_point_one_way():
    helpers = files("tests/support/**/*.py", *(f"tests/{family}/**/*.py" for family in FAMILIES))
    assert [(x, y) for x in MODULES + helpers for y in imports(x) if not may_import(x, y)] == []
    graphlib.TopologicalSorter({path: imports(path) for path in MODULES}).prepare()


def test_only_an_adapter_and_the_forms_import_a_framework():
    assert [(x, y) for x in MODULES for y in packages(x) if not may_use(x, y)] == []
    assert may_use(Path("tf_roiops/_boxes/forms/twins.py"), "tensorflow")
    assert not may_use(Path("tf_roiops/_boxes/layers.py"), "tensorflow")
    assert not may_use(Path("tf_roiops/_boxes/align.py"), "keras")


@pytest.mark.parametrize(
    ("rule", "path", "used"),
    [
        (may_include, "cc/cpu/run.cc", "cc/boxes/cpu/call.h"),
        (may_include, "cc/boxes/cpu/run.cc", "cc/convolution/core/ops.h"),
        (may_include, "cc/boxes/core/box.h", "cc/cpu/memory.h"),
        (may_include, "cc/boxes/cpu/simd/average.cc", "cc/boxes/cpu/call.h"),
        (may_include, "cc/core/op.cc", "tensorflow/core/framework/op.h"),
        (may_include, "cc/xla/handler.cc", "tensorflow/core/util/determinism.h"),
        (may_include, "cc/xla/handler.cc", "cc/tensorflow/node.h"),
        (may_import, "tf_roiops/_core/layer.py", "tf_roiops/_tensorflow/stock.py"),
        (may_import, "tf_roiops/_boxes/align.py", "tf_roiops/_boxes/forms/twins.py"),
        (may_import, "tf_roiops/_tensorflow/forms.py", "tf_roiops/_boxes/forms/twins.py"),
        (may_import, "tf_roiops/_core/layer.py", "tf_roiops/_boxes/call.py"),
        (may_import, "tf_roiops/_boxes/forms/twins.py", "tf_roiops/_convolution/forms/twins.py"),
        (may_import, "tf_roiops/_boxes/layers.py", "tf_roiops/porting.py"),
        (may_import, "tests/support/harness.py", "tests/boxes/cases.py"),
    ],
)
def test_a_wrong_turn_would_be_noticed(rule, path, used):
    assert not rule(Path(path), Path(used))


def test_a_family_has_its_three_folders():
    assert {"boxes", "convolution"} <= FAMILIES
    assert {path.parts[1] for path in files("tf_roiops/_*/known_values.py")} == {
        f"_{name}" for name in ("core", *FAMILIES)
    }
    assert {x.__name__.split(".")[1] for x in cases.of_each_family("cases")} == FAMILIES


def test_shared_code_names_no_family_op_or_input():
    inputs = {name for variant in cases.VARIANTS for name in cases.small(variant).arrays}
    raw_ops = {cases.small(op).raw_op for op in cases.OPS}
    naming = re.compile(rf"""["']({"|".join({*FAMILIES, *cases.OPS, *raw_ops, *inputs})})["']""")
    shared = [x for x in SOURCES if not family_of(x)] + [
        x for x in MODULES if x.parts[1][1:] in ("core", *FRAMEWORKS)
    ]
    named = [(x, name) for x in shared for name in naming.findall((ROOT / x).read_text())]
    # "weights" is also one of LiteRT's quantizations, and padding is one rule for all families.
    shared_words = ("litert/", "weights"), ("_core/padding.py", "boxes_per_image")
    assert [
        (x, name)
        for x, name in named
        if not any(a in str(x) and b == name for a, b in shared_words)
    ] == []
