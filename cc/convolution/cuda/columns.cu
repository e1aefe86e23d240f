// The passes that multiply sampled columns: forward, and the filters' gradient.
#include "cc/convolution/core/sample.h"
#include "cc/convolution/cuda/call.h"
#include "cc/cuda/pack.h"

namespace tf_roiops::convolution::cuda {
namespace {

// A thread owns every `lanes`-th pack of one sample.
template <class A>
struct ColumnsKernel {
  using T = typename A::T;
  using P = typename A::P;
  ConvProblem problem;
  int64_t first_location;
  int lanes;
  T* columns;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const int lane = TakeDigit(thread, lanes), group = TakeDigit(thread, problem.offset_groups);
    const int tap = TakeDigit(thread, problem.taps());
    const Location location = Location::At(problem, first_location + thread);
    const ConvSample<P> sample =
        SampleAt<P>(problem, location, group, tap / problem.kernel[kX], tap % problem.kernel[kX]);
    const int width = problem.offset_group_channels();
    for (int channel = group * width + lane * A::N; channel < (group + 1) * width;
         channel += lanes * A::N) {
      typename A::V sum{};
      TF_ROIOPS_UNROLLED
      for (int corner = 0; corner < 4; ++corner) {
        const int64_t pixel =
            location.image * problem.pixels() + sample.Pixel(corner, problem.size[kX]);
        typename A::V value{};
        if (sample.OnMap(corner)) {
          value = A::V::Load(static_cast<const T*>(problem.features) + pixel * problem.channels +
                             channel);
        }
        sum.Add(sample.Weight(corner), value);
      }
      sum.Store(columns + thread * problem.column_size() + ColumnPlace(problem, tap, channel));
    }
  }
};

template <class T>
struct NarrowKernel {
  const PrecisionOf<T>* from;
  T* to;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const { Narrow(from[thread], to[thread]); }
};

// Calls multiply(first location, locations, columns) for each chunk.
template <class MultiplyChunk>
void ForEachChunk(const ConvCall& call, MultiplyChunk multiply) {
  const int64_t location_bytes = call.problem.column_size() * SizeOf(call.problem.dtype);
  const int64_t chunk = call.ChunkLocations(location_bytes);
  void* columns = call.device.Scratch<char>(chunk * location_bytes);
  for (int64_t first = 0; first < call.problem.locations(); first += chunk) {
    const int locations = Min(chunk, call.problem.locations() - first);
    WriteColumns(call, first, locations, columns);
    multiply(first, locations, columns);
  }
}

}  // namespace

void WriteColumns(const ConvCall& call, int64_t first_location, int64_t locations, void* columns) {
  const ConvProblem& problem = call.problem;
  WithAccess(problem.dtype, call.adjacent_channels(), call.address_bits, [&](auto access) {
    using A = decltype(access);
    // Eight lanes read a whole line of the cache, and share out the cost of finding the sample.
    const int packs = problem.offset_group_channels() / A::N;
    const int lanes = Max(Min(packs, 8), packs / 8);
    Launch(call.device, locations * problem.taps() * problem.offset_groups * lanes,
           ColumnsKernel<A>{problem, first_location, lanes, static_cast<typename A::T*>(columns)});
  });
}

void Convolve(const ConvCall& call, void* output) {
  const ConvProblem& problem = call.problem;
  ForEachChunk(call, [&](int64_t first, int locations, const void* columns) {
    const void* out = Advance(output, problem.dtype, first * problem.out_channels);
    MultiplyGroups({problem.dtype, problem.dtype, problem.groups, locations,
                    problem.group_outputs(), call.group_depth(), call.Columns(columns, false),
                    call.ByOutput(problem.filters, false), call.ByOutput(out, false), false},
                   call.device);
  });
}

void WriteFilterGradient(const ConvCall& call, void* gradient) {
  const ConvProblem& problem = call.problem;
  const DType precision = PrecisionFor(problem.dtype);
  const int64_t size = problem.column_size() * problem.group_outputs();
  void* sums = precision == problem.dtype ? gradient : call.device.Scratch<float>(size);
  void* partial_sums = nullptr;
  ForEachChunk(call, [&](int64_t first, int locations, const void* columns) {
    const void* grad = Advance(call.grad, problem.dtype, first * problem.out_channels);
    Gemm gemm{problem.dtype,
              precision,
              problem.groups,
              call.group_depth(),
              problem.group_outputs(),
              locations,
              call.Columns(columns, true),
              call.ByOutput(grad, false),
              call.ByOutput(sums, false),
              first > 0};
    // No chunk is longer than the first.
    if (!first && PartialSumBytes(gemm))
      partial_sums = call.device.Scratch<char>(PartialSumBytes(gemm));
    gemm.partial_sums = partial_sums;
    MultiplyGroups(gemm, call.device);
  });
  if (sums == gradient) return;
  WithElement(problem.dtype, [&](auto element) {
    using T = decltype(element);
    Launch(call.device, size,
           NarrowKernel<T>{static_cast<PrecisionOf<T>*>(sums), static_cast<T*>(gradient)});
  });
}

}  // namespace tf_roiops::convolution::cuda
