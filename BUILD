load("@local_config//:config.bzl", "CONFIG")
load(
    "//:cc/sources.bzl",
    "API_SOURCES",
    "CORE_SOURCES",
    "CPU_SOURCES",
    "CUDA_HOST_SOURCES",
    "CUDA_KERNEL_SOURCES",
    "HANDLER_SOURCES",
    "SIMD_SOURCES",
    "TENSORFLOW_SOURCES",
    "XLA_SOURCES",
)
load("//bazel:rules.bzl", "nvcc_object", "objects", "pytest", "shared_library")

HEADERS = glob(["cc/**/*.h"])

cc_library(
    name = "headers",
    textual_hdrs = HEADERS,
)

objects(
    name = "cpu",
    srcs = glob(API_SOURCES + CORE_SOURCES + CPU_SOURCES),
)

[
    objects(
        name = "simd_" + variant,
        srcs = glob(SIMD_SOURCES),
        copts = flags,
    )
    for variant, flags in CONFIG["simd_variants"].items()
]

objects(
    name = "ops",
    srcs = glob(TENSORFLOW_SOURCES),
    copts = CONFIG["tensorflow_flags"],
    deps = ["@local_config//:tensorflow_headers"],
)

objects(
    name = "cuda",
    srcs = [
        nvcc_object(source, HEADERS)
        for source in glob(CUDA_KERNEL_SOURCES + CUDA_HOST_SOURCES)
        if CONFIG["nvcc"]
    ],
)

shared_library(
    name = "libtf_roiops_kernels.so",
    linkopts = CONFIG["cuda_link_flags"],
    deps = [
        ":cpu",
        ":cuda",
    ] + [":simd_" + variant for variant in CONFIG["simd_variants"]],
)

ADAPTER_FLAGS = [
    "-Wl,-rpath,$$ORIGIN",
    "-L" + CONFIG["tensorflow_folder"],
    "-l:libtensorflow_framework.so.2",
]

shared_library(
    name = "libtf_roiops.so",
    srcs = ["tf_roiops/libtf_roiops_kernels.so"],
    linkopts = ADAPTER_FLAGS,
    deps = [":ops"],
)

objects(
    name = "xla",
    srcs = glob(XLA_SOURCES + HANDLER_SOURCES) if CONFIG["xla"] else [],
    copts = CONFIG["tensorflow_flags"],
    deps = ["@local_config//:xla_headers"],
)

shared_library(
    name = "libtf_roiops_xla.so",
    srcs = [
        "tf_roiops/libtf_roiops.so",
        "tf_roiops/libtf_roiops_kernels.so",
    ],
    linkopts = ADAPTER_FLAGS + ["-l:libtensorflow_cc.so.2"],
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
        "tf_roiops/libtf_roiops_kernels.so",
    ] + (["tf_roiops/libtf_roiops_xla.so"] if CONFIG["xla"] else []),
)

[
    pytest(
        name = name,
        data = glob(
            [
                "build_support/*.py",
                "tests/**",
            ],
            exclude = ["**/*.pyc"],
        ) + [
            "cc/sources.bzl",
            "pyproject.toml",
            ":package",
        ],
    )
    for name in [
        "boxes/test_roi_align",
        "project/test_loader",
    ]
]
