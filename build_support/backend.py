"""setuptools' build backend, which also asks for a framework and nvcc where they are missing."""

from typing import Any

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403

from build_support import cuda, jax_install, tensorflow_install


def _missing() -> list[str]:
    tensorflow = (
        [] if tensorflow_install.find() or jax_install.find() else [tensorflow_install.SUPPORTED]
    )
    return tensorflow + cuda.requirements()


def get_requires_for_build_wheel(  # type: ignore[no-redef]
    config_settings: dict[str, Any] | None = None,
) -> list[str]:
    return build_meta.get_requires_for_build_wheel(config_settings) + _missing()


def get_requires_for_build_editable(  # type: ignore[no-redef]
    config_settings: dict[str, Any] | None = None,
) -> list[str]:
    return build_meta.get_requires_for_build_editable(config_settings) + _missing()
