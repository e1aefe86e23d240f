"""Local stand-ins for the rule sets that Bazel would download even for its native rules."""

def _forward(*names):
    return "".join(["def %s(**kwargs):\n    native.%s(**kwargs)\n" % (n, n) for n in names])

_SKYLIB_SETTINGS = """
def _nothing(ctx):
    return []

bool_flag = rule(_nothing, build_setting = config.bool(flag = True))
string_setting = rule(
    _nothing,
    build_setting = config.string(),
    attrs = {"values": attr.string_list()},
)
"""

_FILES = {
    "bazel_skylib": {
        "bzl_library.bzl": "def bzl_library(**kwargs):\n    pass\n",
        "rules/common_settings.bzl": _SKYLIB_SETTINGS,
    },
    "rules_cc": {
        "cc/defs.bzl": _forward(
            "cc_binary",
            "cc_library",
            "cc_toolchain",
            "cc_toolchain_suite",
        ),
    },
    "rules_java": {"java/defs.bzl": _forward("java_binary", "java_import", "java_library")},
    "rules_python": {"python/defs.bzl": _forward("py_binary", "py_library", "py_test")},
}

def _write_files(ctx):
    for path, content in ctx.attr.files.items():
        ctx.file(path, content)
        ctx.file(ctx.path(path).dirname.get_child("BUILD"), "")

_stand_in = repository_rule(_write_files, attrs = {"files": attr.string_dict()})

def stand_in_for_downloaded_rules():
    for name, files in _FILES.items():
        _stand_in(name = name, files = files)
