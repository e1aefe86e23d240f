"""The sources and flags of both builds. Bazel loads it and setup.py parses it: keep to literals."""

# Patterns. A family has the same folders as the shared code, and needs no line here.
CORE_SOURCES = ["cc/**/core/*.cc"]

CPU_SOURCES = ["cc/**/cpu/*.cc"]

# Compiled once for each variant of the machine.
SIMD_SOURCES = ["cc/**/simd/*.cc"]

CUDA_KERNEL_SOURCES = ["cc/**/cuda/*.cu"]

CUDA_HOST_SOURCES = ["cc/**/cuda/*.cc"]

API_SOURCES = ["cc/api/*.cc"]

# The lists above make the kernels' library, which is free of any framework. Those below make the
# adapters' libraries.
HANDLER_SOURCES = ["cc/xla/*.cc"]

TENSORFLOW_SOURCES = ["cc/tensorflow/*.cc"]

XLA_SOURCES = ["cc/tensorflow/xla/*.cc"]

SIMD_VARIANTS = {
    "x86_64": {
        "baseline": ["-DTF_ROIOPS_ISA=kBaseline"],
        "avx2": ["-DTF_ROIOPS_ISA=kAvx2", "-mavx2", "-mfma", "-mf16c"],
        "avx512": [
            "-DTF_ROIOPS_ISA=kAvx512",
            "-mavx512f",
            "-mavx512bw",
            "-mavx512dq",
            "-mavx512vl",
            "-mfma",
            "-mf16c",
        ],
    },
    "aarch64": {
        "baseline": [
            "-DTF_ROIOPS_ISA=kBaseline",
            # GCC's first scheduler moves loads up until sums that would fit the 32 registers spill.
            "-fno-schedule-insns",
            # clang has no such pass.
            "-Wno-ignored-optimization-argument",
        ],
    },
}

# Contraction into fused multiply-adds could move a sample across a pixel edge.
COMPILE_FLAGS = ["-std=c++17", "-O2", "-DNDEBUG", "-fPIC", "-ffp-contract=off", "-fno-math-errno", "-ftree-vectorize"]

NVCC_FLAGS = ["-std=c++17", "-O3", "-DNDEBUG", "--fmad=false", "--expt-relaxed-constexpr"]

WARNING_FLAGS = ["-Wall", "-Wextra", "-Wshadow"]
