// The gradients of features, offsets and mask, made from the gradient of a chunk's columns. For
// deform_im2col that is the output's own gradient. For a convolution it is a matrix product, which
// is kept in full precision.
#include <optional>

#include "cc/convolution/core/sample.h"
#include "cc/convolution/cuda/call.h"
#include "cc/core/error.h"
#include "cc/cuda/atomic_scatter.h"
#include "cc/cuda/scatter_batches.h"
#include "cc/cuda/warp_sum.h"

namespace tf_roiops::convolution::cuda {
namespace {

// Some locations of the images from `first_image` on, and their columns' gradient. Samples are
// numbered within it as [location][offset group][tap].
template <class T>
struct Chunk {
  using P = PrecisionOf<T>;
  ConvProblem problem;
  int64_t first_location;
  int first_image;
  const void* columns;

  struct Found {
    ConvSample<P> sample;
    int location, image, group, tap;
  };

  TF_ROIOPS_DEVICE Found Find(int64_t number) const {
    const int tap = TakeDigit(number, problem.taps());
    const int group = TakeDigit(number, problem.offset_groups);
    const Location location = Location::At(problem, first_location + number);
    return {
        SampleAt<P>(problem, location, group, tap / problem.kernel[kX], tap % problem.kernel[kX]),
        static_cast<int>(number), location.image, group, tap};
  }

  template <class V>
  TF_ROIOPS_DEVICE V Column(int location, int tap, int channel) const {
    const int64_t place = location * problem.column_size() + ColumnPlace(problem, tap, channel);
    if (problem.kind == ConvKind::kColumns) return V::Load(static_cast<const T*>(columns) + place);
    return V::Load(static_cast<const P*>(columns) + place);
  }
};

// A group of lanes owns a sample, and reads its column's gradient once for all three results. Any
// of them may be null. Lanes take one channel at a time, so that their atomics are adjacent.
template <class T>
struct SampleKernel {
  using P = PrecisionOf<T>;
  static constexpr int kRegisters = RegistersFor<P>(64);
  Chunk<T> chunk;
  int lanes;
  P *feature_sums, *offsets, *mask;

  TF_ROIOPS_DEVICE void operator()(int64_t number, int lane, LaneSum<Values<P, 4>> sum) const {
    const ConvProblem& problem = chunk.problem;
    const auto found = chunk.Find(number);
    const ConvSample<P>& sample = found.sample;
    const int width = problem.offset_group_channels();
    const int end = (found.group + 1) * width;
    Values<P, 4> dots{};
    for (int channel = found.group * width + lane; channel < end; channel += lanes) {
      const P column =
          chunk.template Column<Values<P, 1>>(found.location, found.tap, channel).lane[0];
      TF_ROIOPS_UNROLLED
      for (int corner = 0; corner < 4; ++corner) {
        if (!sample.OnMap(corner)) continue;
        const int64_t pixel =
            found.image * problem.pixels() + sample.Pixel(corner, problem.size[kX]);
        const int64_t at = pixel * problem.channels + channel;
        if (offsets || mask) {
          const P value = Widen(static_cast<const T*>(problem.features)[at]);
          dots.lane[corner] = std::fma(column, value, dots.lane[corner]);
        }
        const P weight = sample.Weight(corner);
        if (feature_sums && weight != 0) AddAtomically(feature_sums + at, weight * column);
      }
    }
    sum(dots, [&](const Values<P, 4>& totals) {
      const int64_t index = problem.SampleIndex(chunk.first_location, 0, 0) + number;
      sample.WriteGradients(totals.lane, index, offsets, mask);
    });
  }
};

// One corner of a sample. It goes to the row of its [image][pixel][offset group].
template <class P>
struct Term {
  int location, tap, first_channel;
  P weight;
};

template <class T>
struct ListTermsKernel {
  Chunk<T> chunk;
  Destinations destinations;
  Term<PrecisionOf<T>>* terms;

  TF_ROIOPS_DEVICE void operator()(int64_t term) const {
    const ConvProblem& problem = chunk.problem;
    const auto found = chunk.Find(term / 4);
    uint32_t row = destinations.rows;
    // A corner that is known when compiling keeps the sample in registers.
    TF_ROIOPS_UNROLLED
    for (int corner = 0; corner < 4; ++corner) {
      const auto weight = found.sample.Weight(corner);
      if (corner != term % 4 || !found.sample.OnMap(corner) || weight == 0) continue;
      const int64_t pixel = (found.image - chunk.first_image) * problem.pixels() +
                            found.sample.Pixel(corner, problem.size[kX]);
      row = static_cast<uint32_t>(pixel * problem.offset_groups + found.group);
      terms[term] = {found.location, found.tap, found.group * problem.offset_group_channels(),
                     weight};
    }
    destinations.Set(static_cast<int>(term), row);
  }
};

template <class T>
struct Terms {
  Chunk<T> chunk;
  const Term<PrecisionOf<T>>* terms;

  template <class V>
  TF_ROIOPS_DEVICE void AddTo(V& sum, int index, int place) const {
    const auto term = terms[index];
    sum.Add(term.weight,
            chunk.template Column<V>(term.location, term.tap, term.first_channel + place));
  }
};

template <class T>
void WriteInputGradientsAs(const ConvCall& call, const Operands& results) {
  using P = PrecisionOf<T>;
  const ConvProblem& problem = call.problem;
  const Device& device = call.device;
  const bool convolution = problem.kind == ConvKind::kConvolution;
  const Tensor& features = results[kFeatures];
  const int64_t samples = problem.SampleIndex(1, 0, 0);
  const int64_t image_rows = problem.pixels() * problem.offset_groups;
  const int64_t image_size = problem.pixels() * problem.channels;
  const bool sorted = features && image_size && device.deterministic;
  if (samples > kMaxCount / 4) Refuse("offsets may have at most 2^29 channels on a GPU");

  const int64_t term_bytes = sorted ? SortedScatter::kBytesPerTerm + sizeof(Term<P>) : 0;
  const ScatterBatches batches(device, problem.images, problem.image_locations(),
                               problem.column_size() * sizeof(P) + 4 * samples * term_bytes,
                               sorted ? image_rows : 0);
  const int64_t length = batches.length;
  const int width = problem.offset_group_channels();

  P* products = convolution ? device.Scratch<P>(length * problem.column_size()) : nullptr;
  std::optional<AtomicSums> sums;
  if (features && !device.deterministic) sums.emplace(device, std::vector{features});
  std::optional<SortedScatter> scatter;
  if (sorted)
    scatter.emplace(device, 4 * length * samples, batches.together * image_rows, width,
                    problem.dtype);
  Term<P>* terms = sorted ? device.Scratch<Term<P>>(4 * length * samples) : nullptr;
  P* carried = sorted && batches.cuts_images() ? device.Scratch<P>(image_size) : nullptr;

  batches.ForEach([&](const ScatterBatches::Batch& batch) {
    const int image = batch.image, images = batch.images, locations = batch.count;
    const int64_t first = batch.first;
    const void* grad = static_cast<const T*>(call.grad) + first * problem.out_channels;
    if (convolution) {
      MultiplyGroups({problem.dtype, PrecisionFor(problem.dtype), problem.groups, locations,
                      call.group_depth(), problem.group_outputs(), call.ByOutput(grad, false),
                      call.ByOutput(problem.filters, true), call.Columns(products, false), false},
                     device);
    }
    const Chunk<T> chunk{problem, first, image, convolution ? products : grad};
    if (sums || results[kOffsets] || results[kMask]) {
      // Eight lanes read a whole sector. More are used only if each still gets eight channels, as
      // every lane works out the sample's geometry again.
      const int lanes = LanesFor(Max(Min(width, 8), width / 8));
      LaunchInLanes<Values<P, 4>>(
          device, locations * samples, lanes,
          SampleKernel<T>{chunk, lanes, sums ? static_cast<P*>((*sums)[0]) : nullptr,
                          results[kOffsets].as<P>(), results[kMask].as<P>()});
    }
    if (!sorted) return;
    const int count = 4 * locations * samples;
    Launch(device, count, ListTermsKernel<T>{chunk, scatter->ToFill(images * image_rows), terms});
    const RowTarget<T> target{features.as<T>() + image * image_size, carried, batch.opens,
                              batch.closes};
    WithWidth<T>(call.adjacent_channels(), call.address_bits, [&](auto access) {
      scatter->Sum<decltype(access)>(count, images * image_rows, Terms<T>{chunk, terms}, target);
    });
  });
  if (sums) sums->Finish();
}

}  // namespace

void WriteInputGradients(const ConvCall& call, const Operands& results) {
  WithElement(call.problem.dtype,
              [&](auto element) { WriteInputGradientsAs<decltype(element)>(call, results); });
}

}  // namespace tf_roiops::convolution::cuda
