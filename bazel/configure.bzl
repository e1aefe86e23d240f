"""Finds TensorFlow and nvcc by running the code that setup.py uses, so the two builds agree."""

_BUILD = """
package(default_visibility = ["//visibility:public"])

exports_files(["build_info.json"])

cc_library(
    name = "tensorflow_headers",
    includes = ["include"],
    textual_hdrs = glob(["include/**"]),
)

cc_library(
    name = "xla_headers",
    includes = {xla_includes},
    deps = [":tensorflow_headers"],
)
"""

def _configure(ctx):
    root = ctx.workspace_root
    for script in root.get_child("build_support").readdir(watch = "no"):
        if script.basename.endswith(".py"):
            ctx.watch(script)
    ctx.watch(root.get_child("cc/sources.bzl"))
    ctx.watch(root.get_child("pyproject.toml"))

    python = ctx.getenv("PYTHON_BIN_PATH") or "python3"
    result = ctx.execute([python, "-m", "build_support.bazel_config"], working_directory = str(root))
    if result.return_code != 0:
        fail("%s\nPYTHON_BIN_PATH chooses the interpreter; %s was used." % (result.stderr, python))
    config = json.decode(result.stdout)
    for omission in config["omissions"]:
        print(omission)  # buildifier: disable=print

    tensorflow = ctx.path(config["tensorflow_folder"])

    # An upgrade of TensorFlow changes this file.
    ctx.watch(tensorflow.get_child("__init__.py"))
    ctx.symlink(tensorflow.get_child("include"), "include")
    ctx.file("build_info.json", config["build_info"], executable = False)
    ctx.file("config.bzl", "CONFIG = %r\n" % config)
    ctx.file("BUILD", _BUILD.format(xla_includes = ["include/" + i for i in config["xla_includes"]]))

configure = repository_rule(
    _configure,
    configure = True,
    environ = [
        "CUDA_HOME",
        "CXX",
        "PATH",
        "TF_ROIOPS_CUDA",
        "TF_ROIOPS_CUDA_ARCHS",
        "TF_ROIOPS_WERROR",
        "TF_ROIOPS_XLA",
    ],
)
