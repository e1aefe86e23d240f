// The gradients of features, offsets and mask, from that of a chunk's columns. That is the
// output's own gradient for deform_im2col, and else a product kept in full precision.
#include <optional>

#include "cc/convolution/cuda/call.h"
#include "cc/convolution/cuda/pixel_lists.h"
#include "cc/core/error.h"
#include "cc/cuda/pack.h"

namespace tf_roiops::convolution::cuda {
namespace {

constexpr int kDotLanes = 8;

template <class A>
struct ChunkKernel {
  using T = typename A::T;
  using P = typename A::P;
  ConvProblem problem;
  Chunk chunk;
  const void* columns;

  TF_ROIOPS_DEVICE typename A::V Column(int site, int tap, int channel) const {
    const int64_t place = site * problem.column_size() + ColumnPlace(problem, tap, channel);
    if (problem.kind == ConvKind::kColumns)
      return A::V::Load(static_cast<const T*>(columns) + place);
    return A::V::Load(static_cast<const P*>(columns) + place);
  }
};

// A thread owns a sample's four dot products over every `lanes`-th pack.
template <class A>
struct CornerDotsKernel : ChunkKernel<A> {
  using P = typename A::P;
  int lanes;
  Values<P, 4>* partials;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const ConvProblem& call = this->problem;
    int64_t number = thread;
    const int lane = TakeDigit(number, lanes), width = call.offset_group_channels();
    const auto found = this->chunk.template Find<P>(call, number);
    Values<P, 4> dots{};
    const int end = found.sample.state == SampleState::kInside ? (found.group + 1) * width : 0;
    for (int channel = found.group * width + lane * A::N; channel < end; channel += lanes * A::N) {
      const auto column = this->Column(found.site, found.tap, channel);
      TF_ROIOPS_UNROLLED
      for (int corner = 0; corner < 4; ++corner) {
        const int64_t pixel =
            found.image * call.pixels() + found.sample.Pixel(corner, call.size[kX]);
        const auto* features = static_cast<const typename A::T*>(call.features);
        dots.lane[corner] =
            column.Dot(A::V::Load(features + pixel * call.channels + channel), dots.lane[corner]);
      }
    }
    dots.Store(partials[thread].lane);
  }
};

template <class P>
struct SampleGradientsKernel {
  ConvProblem problem;
  Chunk chunk;
  int lanes;
  const Values<P, 4>* partials;
  P *offsets, *mask;

  TF_ROIOPS_DEVICE void operator()(int64_t number) const {
    Values<P, 4> dots{};
    for (int lane = 0; lane < lanes; ++lane) dots.Add(1, partials[number * lanes + lane].lane);
    WriteSampleGradients(chunk.Find<P>(problem, number).sample, dots.lane,
                         problem.SampleIndex(chunk.first_site, 0, 0) + number, offsets, mask);
  }
};

// A thread owns one pack of one pixel. An image that takes several chunks keeps `sums` between.
template <class A>
struct CollectKernel : ChunkKernel<A> {
  using P = typename A::P;
  using V = typename A::V;
  PixelLists<P> lists;
  bool first, last;
  P* sums;
  typename A::T* gradient;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    const ConvProblem& call = this->problem;
    int64_t pixel = thread;
    const int channel = TakeDigit(pixel, call.channels / A::N) * A::N;
    const int64_t list = pixel * call.offset_groups + channel / call.offset_group_channels();
    const int start = lists.starts[list], count = lists.counts[list];
    if (!count && !first && !last) return;
    V sum = first ? V{} : V::Load(sums + thread * A::N);
    for (int i = start; i < start + count; ++i) {
      const auto entry = lists.entries[i];
      sum.Add(entry.weight, this->Column(entry.site, entry.tap, channel));
    }
    last ? sum.Store(gradient + thread * A::N) : sum.Store(sums + thread * A::N);
  }
};

template <class A>
void WriteInputGradientsAs(const ConvCall& call, const Operands& results) {
  using T = typename A::T;
  using P = typename A::P;
  const ConvProblem& problem = call.problem;
  const Device& device = call.device;
  const bool convolution = problem.kind == ConvKind::kConvolution;
  const int64_t samples = problem.SampleIndex(1, 0, 0),
                image_size = problem.pixels() * problem.channels;
  if (samples > kMaxCount / 4) Refuse("offsets may have at most 2^29 channels on a GPU");
  const int lanes = Min(problem.offset_group_channels() / A::N, kDotLanes);

  // A chunk is several whole images, or an even part of one.
  const int64_t most =
      call.ChunkSites(problem.column_size() * sizeof(P) +
                      samples * (PixelLists<P>::kBytesPerSample + lanes * sizeof(Values<P, 4>)));
  const int64_t image_lists = problem.pixels() * problem.offset_groups;
  const int together = Max<int64_t>(
      Min(most / problem.image_sites(), device.chunk_bytes / 32 / Max<int64_t>(image_lists, 1)), 1);
  const int64_t parts = CeilDiv(problem.image_sites(), most);
  const int64_t length = CeilDiv(together * problem.image_sites(), parts);

  P* products = convolution ? device.Scratch<P>(length * problem.column_size()) : nullptr;
  const bool per_sample = results[kOffsets] || results[kMask];
  auto* partials = per_sample ? device.Scratch<Values<P, 4>>(length * samples * lanes) : nullptr;
  std::optional<PixelLists<P>> lists;
  if (results[kFeatures] && image_size)
    lists.emplace(device, together * image_lists, length * samples);
  P* sums = lists && parts > 1 ? device.Scratch<P>(image_size) : nullptr;

  for (int image = 0; image < problem.images; image += together) {
    const Span images{image, Min(image + together, problem.images)};
    const int64_t begin = image * problem.image_sites(), end = images.end * problem.image_sites();
    for (int64_t first = begin; first < end; first += length) {
      const Chunk chunk{first, static_cast<int>(Min(length, end - first)), images};
      const void* grad = static_cast<const T*>(call.grad) + first * problem.out_channels;
      if (convolution) {
        MultiplyGroups({problem.dtype, PrecisionFor(problem.dtype), problem.groups, chunk.sites,
                        call.group_depth(), problem.group_outputs(), call.ByOutput(grad, false),
                        call.ByOutput(problem.filters, true), call.Columns(products, false), false},
                       device);
      }
      const ChunkKernel<A> base{problem, chunk, convolution ? products : grad};
      if (per_sample) {
        Launch(device, chunk.sites * samples * lanes, CornerDotsKernel<A>{base, lanes, partials});
        Launch(device, chunk.sites * samples,
               SampleGradientsKernel<P>{problem, chunk, lanes, partials, results[kOffsets].as<P>(),
                                        results[kMask].as<P>()});
      }
      if (!lists) continue;
      lists->Fill(device, problem, chunk);
      Launch(device, images.size() * image_size / A::N,
             CollectKernel<A>{base, *lists, first == begin, first + chunk.sites == end, sums,
                              results[kFeatures].as<T>() + image * image_size});
    }
  }
}

}  // namespace

void WriteInputGradients(const ConvCall& call, const Operands& results) {
  WithAccess(call.problem.dtype, call.adjacent_channels(), call.address_bits,
             [&](auto access) { WriteInputGradientsAs<decltype(access)>(call, results); });
}

}  // namespace tf_roiops::convolution::cuda
