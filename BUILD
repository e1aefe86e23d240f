load("@local_config//:config.bzl", "CONFIG")
load(
    "//:cc/sources.bzl",
    "CORE_SOURCES",
    "CPU_SOURCES",
    "CUDA_HOST_SOURCES",
    "CUDA_SOURCES",
    "SIMD_SOURCES",
    "TENSORFLOW_SOURCES",
    "XLA_SOURCES",
)
load("//bazel:rules.bzl", "nvcc_object", "objects", "pytest", "shared_library")

HEADERS = glob([
    "cc/**/*.cuh",
    "cc/**/*.h",
    "cc/**/*.inc",
])

cc_library(
    name = "headers",
    textual_hdrs = HEADERS,
)

objects(
    name = "cpu",
    srcs = CORE_SOURCES + CPU_SOURCES,
)

[
    objects(
        name = "simd_" + variant,
        srcs = SIMD_SOURCES,
        copts = flags,
    )
    for variant, flags in CONFIG["simd_variants"].items()
]

objects(
    name = "ops",
    srcs = TENSORFLOW_SOURCES,
    copts = CONFIG["tensorflow_flags"],
    deps = ["@local_config//:tensorflow_headers"],
)

objects(
    name = "cuda",
    srcs = [nvcc_object(s, HEADERS) for s in CUDA_SOURCES + CUDA_HOST_SOURCES if CONFIG["nvcc"]],
)

shared_library(
    name = "libtf_roiops.so",
    linkopts = CONFIG["cuda_link_flags"],
    deps = [
        ":cpu",
        ":cuda",
        ":ops",
    ] + [":simd_" + variant for variant in CONFIG["simd_variants"]],
)

objects(
    name = "xla",
    srcs = XLA_SOURCES if CONFIG["xla"] else [],
    copts = CONFIG["tensorflow_flags"],
    deps = ["@local_config//:xla_headers"],
)

shared_library(
    name = "libtf_roiops_xla.so",
    srcs = ["tf_roiops/libtf_roiops.so"],
    linkopts = [
        "-Wl,-rpath,$$ORIGIN",
        "-l:libtensorflow_cc.so.2",
    ],
    # Built only through :package, which knows whether it is wanted.
    tags = ["manual"],
    deps = [":xla"],
)

genrule(
    name = "build_info",
    srcs = ["@local_config//:build_info.json"],
    outs = ["tf_roiops/build_info.json"],
    cmd = "cp $< $@",
)

filegroup(
    name = "package",
    srcs = glob(["tf_roiops/**/*.py"]) + [
        "tf_roiops/build_info.json",
        "tf_roiops/libtf_roiops.so",
    ] + (["tf_roiops/libtf_roiops_xla.so"] if CONFIG["xla"] else []),
)

[
    pytest(
        name = name,
        data = glob(
            ["tests/**"],
            exclude = ["**/*.pyc"],
        ) + [
            "pyproject.toml",
            ":package",
        ],
    )
    for name in [
        "test_loader",
        "test_roi_align",
    ]
]
