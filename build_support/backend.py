"""setuptools' build backend, plus TensorFlow as a build requirement when the user has none."""

from typing import Any

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403

from build_support import tensorflow_install


def _missing_tensorflow() -> list[str]:
    return [] if tensorflow_install.find() else [tensorflow_install.SUPPORTED]


def get_requires_for_build_wheel(  # type: ignore[no-redef]
    config_settings: dict[str, Any] | None = None,
) -> list[str]:
    return build_meta.get_requires_for_build_wheel(config_settings) + _missing_tensorflow()


def get_requires_for_build_editable(  # type: ignore[no-redef]
    config_settings: dict[str, Any] | None = None,
) -> list[str]:
    return build_meta.get_requires_for_build_editable(config_settings) + _missing_tensorflow()
