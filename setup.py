"""Builds the native libraries against the installed frameworks. See docs/building.md."""

import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

if sys.platform != "linux":
    sys.exit(
        f"tf_roiops runs only on Linux, on x86-64 or aarch64, but this is {sys.platform}. "
        "Install it in a Linux container on macOS, or in WSL 2 on Windows. To run a trained model "
        "here, export it on Linux inside tf_roiops.portable(), or with tf_roiops.export_onnx or "
        "tf_roiops.export_litert. Those files do not need tf_roiops. See docs/serving.md."
    )

from build_support import libraries, settings, tensorflow_install


class BuildLibraries(build_ext):
    """Has ninja build, as setuptools' own driver is serial and does not follow headers."""

    def run(self) -> None:
        package = Path("." if self.inplace else self.build_lib, "tf_roiops")
        try:
            libraries.build(package.resolve(), jobs=int(self.parallel or settings.jobs()))
        except settings.BuildError as error:
            raise CompileError(str(error)) from None

    def get_outputs(self) -> list[str]:
        return sorted(self.get_output_mapping())

    def get_output_mapping(self) -> dict[str, str]:
        in_place = [Path("tf_roiops", name) for name in libraries.OUTPUTS]
        return {str(self.build_lib / path): str(path) for path in in_place if path.exists()}


setup(
    license="Apache-2.0",
    install_requires=["keras>=3.5", "numpy", "wrapt", *tensorflow_install.requirements()],
    # The placeholder makes setuptools run build_ext and tag the wheel with its platform.
    ext_modules=[Extension("tf_roiops.libtf_roiops", sources=[])],
    cmdclass={"build_ext": BuildLibraries},
    # The default, build/, collides with BUILD on case-insensitive file systems.
    options={"build": {"build_base": ".build/setuptools"}},
)
