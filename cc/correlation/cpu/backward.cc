// The backward pass. A task owns a block of one row's pixels, a dilation apart, in each gradient.
//
// Take radius 1 and pixels 4 to 6 of row 2:
//
//  1. Their partners are pixels 3 to 7 of rows 1 to 3 of the other map. Rows and pixels that are
//     off the map are left out.
//  2. Each partner's channels are loaded once, and added to the sums of the pixels whose window
//     holds it: pixel 3 to those of 4, and pixel 5 to all three. The weights are read where they
//     lie in the output's gradient; GradientProblem says where.
//  3. After the last row the sums go from the registers to the gradient.
//
// Nothing is copied or scattered. Every sum runs over its partners in order, so the threads do not
// change its bits.
#include "cc/correlation/cpu/passes.h"
#include "cc/correlation/cpu/simd/partner_sums.h"
#include "cc/cpu/instruction_sets.h"

namespace tf_roiops::correlation::cpu {
namespace {

// A multiple of the pixels that the inner loops take. It is short enough that a block's partners
// are still in cache for the block below it, and its weights for the other gradient.
constexpr int kBlockPixels = 48;
// Groups are taken a few at a time, up to about this many weights of a pixel, for the same reason.
constexpr int kWeightsOfGroups = 64;

template <class P>
PartnerKernels<P> KernelsFor(const Problem& problem) {
#if defined(__x86_64__)
  // A group that fits in half of a 64-byte vector is summed faster in a whole one of 32 bytes.
  if (ActiveInstructionSet() == InstructionSet::kAvx512 && problem.depth * sizeof(P) <= 32) {
    return PartnerKernels<P>::template For<InstructionSet::kAvx2>(problem.dtype);
  }
#endif
  return ActiveMicrokernels<PartnerKernels<P>>(problem.dtype);
}

template <class P>
PartnerSums<P> SumsOf(const GradientProblem& problem, int image, int row, Search::Block block,
                      Span groups, void* gradient) {
  const Search &y = problem.y, &x = problem.x;
  const int64_t channels = problem.channels(), pixel = problem.Pixel(image, row, block.first);
  const Span rows = y.StepsOnMap(row);
  PartnerSums<P> sums{};
  sums.pixels = block.count;
  sums.rows = rows.size();
  sums.steps = x.steps;
  sums.groups = groups;
  sums.depth = problem.depth;
  sums.on_map = x.SharedPartners(block);
  sums.pixel_stride = x.dilation * channels;
  sums.partners = {problem.partners,
                   Advance(problem.partners, problem.dtype, problem.pixels() * channels)};
  sums.first_partner =
      problem.Pixel(image, y.Partner(row, rows.begin), x.Partner(block.first, 0)) * channels;
  sums.partner_row = problem.Pixel(0, y.dilation, 0) * channels;
  sums.weights = problem.grad;
  sums.first_weight = problem.WeightAt(pixel, rows.begin);
  sums.weight_row = problem.per_step[kY];
  sums.weight_group = problem.window();
  sums.weight_pixel = problem.per_pixel();
  sums.weight_partner = problem.per_step[kX];
  sums.scale = problem.scale;
  sums.sums = Advance(gradient, problem.dtype, pixel * channels);
  return sums;
}

}  // namespace

template <class P>
void WriteGradients(const Op& op, const Operands& inputs, const Operands& gradients,
                    const ThreadPool& pool) {
  std::vector<GradientProblem> problems;
  for (const Tensor& gradient : gradients.tensors) problems.emplace_back(op, inputs, gradient.name);
  const Problem& sizes = problems.front();
  const PartnerKernels<P> kernels = KernelsFor<P>(sizes);
  const int64_t down = sizes.y.Blocks(1), across = sizes.x.Blocks(kBlockPixels);
  const int most_groups = Max(kWeightsOfGroups / sizes.window(), 1);
  // Neighbouring tasks should share partners: downwards if the window has rows, and else across.
  const bool downwards = sizes.y.steps > 1;
  pool.For(WorkOf(sizes))
      .ParallelRuns(sizes.images * down * across, [&](int64_t begin, int64_t end, int) {
        for (int64_t task = begin; task < end; ++task) {
          const int64_t image = task / (down * across), place = task % (down * across);
          const Search::Block row = sizes.y.BlockAt(downwards ? place % down : place / across, 1);
          const Search::Block block =
              sizes.x.BlockAt(downwards ? place / down : place % across, kBlockPixels);
          if (!row.count || !block.count) continue;
          for (int group = 0; group < sizes.groups; group += most_groups) {
            const Span groups{group, Min(group + most_groups, sizes.groups)};
            for (size_t i = 0; i < problems.size(); ++i) {
              kernels.sum(SumsOf<P>(problems[i], image, row.first, block, groups,
                                    gradients.tensors[i].data));
            }
          }
        }
      });
}

template void WriteGradients<float>(const Op&, const Operands&, const Operands&, const ThreadPool&);
template void WriteGradients<double>(const Op&, const Operands&, const Operands&,
                                     const ThreadPool&);

}  // namespace tf_roiops::correlation::cpu
