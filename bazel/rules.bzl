"""The kinds of target that BUILD is made of."""

load("@local_config//:config.bzl", "CONFIG")
load("//:cc/sources.bzl", "COMPILE_FLAGS")

def objects(name, copts = [], deps = [], **kwargs):
    """A group of sources, linked whole because ops and kernels register themselves."""
    cuda = ["-DTF_ROIOPS_CUDA"] if CONFIG["nvcc"] else []
    native.cc_library(
        name = name,
        copts = COMPILE_FLAGS + CONFIG["shared_flags"] + cuda + copts,
        deps = [":headers"] + deps,
        alwayslink = True,
        linkstatic = True,
        **kwargs
    )

def nvcc_object(source, headers):
    """Compiles one source with nvcc, and returns the object's label."""
    output = source + ".pic.o"
    native.genrule(
        name = "nvcc_" + source.replace("/", "_"),
        srcs = [source] + headers,
        outs = [output],
        cmd = "%s -c $(location %s) -o $@" % (CONFIG["nvcc"], source),
        message = "Compiling %s with nvcc" % source,
    )
    return output

def shared_library(name, linkopts, **kwargs):
    """A library in the package's folder, linked as build_support/toolchain.py links it."""
    native.cc_binary(
        name = "tf_roiops/" + name,
        linkshared = True,
        linkopts = ["-Wl,-soname," + name, "-Wl,-z,defs"] + linkopts + ["-pthread"],
        **kwargs
    )

def pytest(name, data):
    """Runs tests/<name>.py against the package that Bazel built."""
    native.sh_test(
        name = name,
        srcs = ["//bazel:pytest.sh"],
        args = [CONFIG["python"], "tests/%s.py" % name],
        data = data,
    )
