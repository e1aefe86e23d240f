"""Prints as JSON what setup.py would find on this machine, for bazel/configure.bzl."""

import json
import shlex
import sys

from build_support import cuda, libraries, settings, tensorflow_install, toolchain


def main() -> None:
    tensorflow = tensorflow_install.require()
    toolkit, no_cuda = cuda.find()
    no_xla = libraries.reason_to_skip_xla(tensorflow)
    abi_flags = tensorflow.abi_flags
    shared_flags = toolchain.string_abi(abi_flags)
    config = {
        "python": sys.executable,
        "tensorflow_folder": tensorflow.folder,
        "tensorflow_flags": abi_flags,
        "xla_includes": toolchain.XLA_INCLUDES,
        "shared_flags": shared_flags + toolchain.warning_flags(),
        "simd_variants": libraries.simd_variants(),
        "nvcc": shlex.join(toolchain.nvcc_command(toolkit, abi_flags)) if toolkit else None,
        "cuda_link_flags": toolkit.link_flags() if toolkit else [],
        "xla": no_xla is None,
        "omissions": [
            f"Without {part}: {reason}"
            for part, reason in (("CUDA", no_cuda), ("the XLA library", no_xla))
            if reason
        ],
        "build_info": libraries.build_info(
            {tensorflow.version: "."}, abi_flags, None, toolkit, no_cuda
        ),
    }
    print(json.dumps(config))


if __name__ == "__main__":
    try:
        main()
    except settings.BuildError as error:
        sys.exit(str(error))
