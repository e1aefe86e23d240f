#include "cc/convolution/cpu/call.h"

#include <cstring>

namespace tf_roiops::convolution::cpu {
namespace {

double WorkOf(const ConvProblem& problem) {
  const double outputs = problem.kind == ConvKind::kColumns ? 0 : problem.group_outputs();
  return double(problem.locations()) * problem.taps() *
         (problem.channels * (outputs / 4 + 4) + 100.0 * problem.offset_groups);
}

// Multiplying pairs rounds the samples to bfloat16. Narrow groups spend their time on sampling
// rather than multiplying, so they would gain nothing for that loss.
int PackingOf(const ConvProblem& problem) {
  const auto suits = [](int channels) { return channels >= 16 && channels % 2 == 0; };
  const bool pairs = problem.kind == ConvKind::kConvolution && problem.dtype == DType::kBFloat16 &&
                     suits(problem.group_inputs()) && suits(problem.group_outputs()) &&
                     HasFastPairProducts();
  return pairs ? 2 : 1;
}

Source Within(const void* tensor, DType dtype, int64_t start, int64_t size) {
  return {Advance(tensor, dtype, Min(start, size)), Advance(tensor, dtype, size)};
}

}  // namespace

std::vector<Span> CutEvenly(int size, int most, int step) {
  const int64_t length = RoundUp(CeilDiv(size, CeilDiv(size, most)), step);
  std::vector<Span> spans;
  for (int64_t begin = 0; begin < size; begin += length) {
    spans.push_back({int(begin), int(Min<int64_t>(begin + length, size))});
  }
  return spans;
}

std::vector<Span> CutEachGroup(int size, int width, int most, int step) {
  std::vector<Span> spans;
  for (int first = 0; first < size; first += width) {
    for (const Span part : CutEvenly(width, most, step)) {
      spans.push_back({first + part.begin, first + part.end});
    }
  }
  return spans;
}

template <class P>
ConvCall<P>::ConvCall(const ConvProblem& call, const ThreadPool& lent)
    : problem(call),
      kernels{call.dtype},
      pool(lent.For(WorkOf(call))),
      map(call.features, call.dtype, call.images * call.pixels() * call.channels,
          call.offset_group_channels()),
      packing(PackingOf(call)) {}

template <class P>
Source ConvCall<P>::Filters(int64_t start) const {
  return Within(problem.filters, problem.dtype, start,
                problem.column_size() * problem.group_outputs());
}

template <class P>
Source ConvCall<P>::InOutput(const void* tensor, int64_t start) const {
  return Within(tensor, problem.dtype, start, problem.locations() * problem.out_channels);
}

template <class P>
void ConvCall<P>::AddUp(P* partials, int64_t count, int64_t pitch, int64_t size,
                        void* tensor) const {
  pool.For(8.0 * count * size).ParallelRuns(size, [&](int64_t begin, int64_t end, int) {
    for (int64_t share = 1; share < count; ++share) {
      for (int64_t i = begin; i < end; ++i) partials[i] += partials[share * pitch + i];
    }
    kernels.convert.narrow(partials + begin, Advance(tensor, problem.dtype, begin),
                           {1, end - begin, 0, 0}, false);
  });
}

template <class P>
void ConvCall<P>::PackAlong(Source from, P* to, Runs runs) const {
  if (packing == 1) return kernels.convert.widen(from, to, runs);
  for (int64_t run = 0; run < runs.count; ++run) {
    std::memcpy(to + run * runs.to_stride,
                Advance(from.data, problem.dtype, run * runs.from_stride),
                runs.length * SizeOf(problem.dtype));
  }
}

template <class P>
std::vector<Span> ConvCall<P>::ChannelBlocks(int most) const {
  const int width = problem.group_inputs();
  if (width <= most) return CutEvenly(problem.channels, most / width * width, width);
  return CutEachGroup(problem.channels, width, most, kWidestVector);
}

template <class P>
int ConvCall<P>::LocationsPerTile(int64_t locations, int64_t most, int threads) {
  // Matrix products go fastest in whole blocks of rows.
  constexpr int kRowBlock = 12;
  const int64_t limit = Clamp<int64_t>(most / kRowBlock * kRowBlock, kRowBlock, kTileLocations);
  return RoundUp(CeilDiv(locations, RoundUp(CeilDiv(locations, limit), threads)), kRowBlock);
}

template class ConvCall<float>;
template class ConvCall<double>;

}  // namespace tf_roiops::convolution::cpu
