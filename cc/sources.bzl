"""The one list of sources and flags. Bazel loads it and setup.py parses it: keep to literals."""

CORE_SOURCES = [
    "cc/core/attributes.cc",
    "cc/core/box_problem.cc",
    "cc/core/conv_problem.cc",
    "cc/core/op.cc",
    "cc/core/tensor.cc",
]

CPU_SOURCES = [
    "cc/cpu/box_average.cc",
    "cc/cpu/box_call.cc",
    "cc/cpu/box_maximum.cc",
    "cc/cpu/box_reader.cc",
    "cc/cpu/box_tiles.cc",
    "cc/cpu/buffer.cc",
    "cc/cpu/conv_call.cc",
    "cc/cpu/conv_filter_gradient.cc",
    "cc/cpu/conv_forward.cc",
    "cc/cpu/conv_input_gradients.cc",
    "cc/cpu/host.cc",
    "cc/cpu/instruction_sets.cc",
    "cc/cpu/memory.cc",
    "cc/cpu/run.cc",
]

# Compiled once for each variant of the machine.
SIMD_SOURCES = [
    "cc/cpu/simd/average.cc",
    "cc/cpu/simd/convert.cc",
    "cc/cpu/simd/matrix.cc",
    "cc/cpu/simd/maximum.cc",
    "cc/cpu/simd/sample.cc",
]

SIMD_VARIANTS = {
    "x86_64": {
        "baseline": ["-DTF_ROIOPS_ISA=baseline"],
        "avx2": ["-DTF_ROIOPS_ISA=avx2", "-mavx2", "-mfma", "-mf16c"],
        "avx512": [
            "-DTF_ROIOPS_ISA=avx512",
            "-mavx512f",
            "-mavx512bw",
            "-mavx512dq",
            "-mavx512vl",
            "-mfma",
            "-mf16c",
        ],
    },
    "aarch64": {"baseline": ["-DTF_ROIOPS_ISA=baseline"]},
}

TENSORFLOW_SOURCES = [
    "cc/kernels/op_kernels.cc",
    "cc/ops/bridge.cc",
    "cc/ops/ops.cc",
]

CUDA_SOURCES = [
    "cc/cuda/box_average.cu",
    "cc/cuda/box_average_gradient.cu",
    "cc/cuda/box_call.cu",
    "cc/cuda/box_index.cu",
    "cc/cuda/box_maximum.cu",
    "cc/cuda/conv_columns.cu",
    "cc/cuda/conv_input_gradients.cu",
    "cc/cuda/pixel_lists.cu",
    "cc/cuda/run.cu",
    "cc/cuda/thin_product.cu",
]

CUDA_HOST_SOURCES = ["cc/cuda/cublas.cc"]

XLA_SOURCES = [
    "cc/xla/handlers.cc",
    "cc/xla/lowering.cc",
]

# Contraction into fused multiply-adds could move a sample across a pixel edge.
COMPILE_FLAGS = ["-std=c++17", "-O2", "-DNDEBUG", "-fPIC", "-ffp-contract=off", "-fno-math-errno"]

NVCC_FLAGS = ["-std=c++17", "-O3", "-DNDEBUG", "--fmad=false", "--expt-relaxed-constexpr"]

WARNING_FLAGS = ["-Wall", "-Wextra", "-Wshadow"]
