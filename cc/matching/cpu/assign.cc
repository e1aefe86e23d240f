// Linear assignment on the CPU. A task owns one problem. It copies the problem's real costs into a
// row for each agent, checks them there, and runs the solver of core/solver.h.
#include <algorithm>
#include <cstring>

#include "cc/core/error.h"
#include "cc/cpu/buffer.h"
#include "cc/cpu/instruction_sets.h"
#include "cc/cpu/simd/transpose.h"
#include "cc/matching/core/solver.h"
#include "cc/matching/cpu/passes.h"
#include "cc/matching/cpu/simd/scan.h"

namespace tf_roiops::matching::cpu {
namespace {

struct OneThread {
  template <class Step>
  void Each(int64_t items, const Step& step) const {
    for (int64_t item = 0; item < items; ++item) step(item);
  }
  template <class Step>
  void Once(const Step& step) const {
    step();
  }
};

template <class P>
struct PackedCosts {
  AgentScan<P> first;
  const ScanKernels<P>* kernels;
  bool maximize;

  const P* Row(int agent) const { return first.costs + int64_t{agent} * first.blocks * kJobBlock; }
  double At(int agent, int job) const { return maximize ? -Row(agent)[job] : Row(agent)[job]; }
  Nearest Scan(int agent, double base, bool is_first) const {
    AgentScan<P> own = first;
    own.costs = Row(agent), own.base = base;
    return kernels->scan[maximize][is_first](own);
  }
};

template <class P>
class Worker {
 public:
  // Returns false if a cost is not sound.
  bool Solve(const Assignment<P>& problem, int64_t index, int32_t* result) {
    const Extent extent = problem.ExtentOf(index);
    std::fill_n(result, problem.whole.rows, -1);
    const int agents = extent.agents(), jobs = extent.jobs(), pitch = RoundUp(jobs, kJobBlock);
    if (!agents) return true;
    P* costs = Pack(problem.Matrix(index), problem.whole.columns, extent, pitch);
    if (!kernels_.are_sound(costs, int64_t{agents} * pitch, problem.maximize)) return false;

    double* prices = reals_.Reserve(3 * pitch + agents);
    double *distances = prices + pitch, *least = distances + pitch, *profits = least + pitch;
    const Market market{prices, distances, owners_.Reserve(pitch), profits,
                        visits_.Reserve(agents)};
    std::fill(prices + jobs, prices + pitch, -INFINITY);
    std::fill(market.owners + jobs, market.owners + pitch, -1);
    const AgentScan<P> first{costs, 0, prices, distances, market.owners, least, pitch / kJobBlock};
    Solver<OneThread, PackedCosts<P>>{market, {}, {first, &kernels_, problem.maximize}}.Solve(
        agents, jobs);

    for (int job = 0; job < jobs; ++job) {
      const int agent = market.owners[job];
      if (agent >= 0) (extent.rows_are_jobs() ? result[job] = agent : result[agent] = job);
    }
    return true;
  }

 private:
  P* Pack(const P* matrix, int stride, Extent extent, int pitch) {
    P* costs = costs_.Reserve(int64_t{extent.agents()} * pitch);
    if (extent.rows_are_jobs()) {
      transposes_.transpose({matrix, stride, extent.rows, extent.columns, costs, pitch});
    }
    for (int64_t agent = 0; agent < extent.agents(); ++agent) {
      P* row = costs + agent * pitch;
      if (!extent.rows_are_jobs())
        std::memcpy(row, matrix + agent * stride, extent.jobs() * sizeof(P));
      std::fill(row + extent.jobs(), row + pitch, 0);
    }
    return costs;
  }

  static constexpr DType kType = sizeof(P) == 8 ? DType::kFloat64 : DType::kFloat32;
  const ScanKernels<P> kernels_ = ActiveMicrokernels<ScanKernels<P>>(kType);
  const TransposeKernels<P> transposes_ = ActiveMicrokernels<TransposeKernels<P>>(kType);
  Scratch<P> costs_;
  Scratch<double> reals_;
  Scratch<int> owners_;
  Scratch<Visit> visits_;
};

template <class P>
void RefuseCosts(const Assignment<P>& problem, int64_t index) {
  const Extent extent = problem.ExtentOf(index);
  for (int64_t row = 0; row < extent.rows; ++row) {
    for (int column = 0; column < extent.columns; ++column) {
      const P cost = problem.Matrix(index)[row * problem.whole.columns + column];
      if (IsSound(problem.maximize ? -cost : cost)) continue;
      Refuse("costs holds ", cost, " in row ", row, " and column ", column, " of problem ", index,
             ". Expected numbers within 1e290, or ", problem.maximize ? "-inf" : "inf",
             " to forbid a pair. To leave padding out, give row_counts or column_counts");
    }
  }
}

}  // namespace

template <class P>
void Assign(const Assignment<P>& problem, int32_t* result, const ThreadPool& pool) {
  double work = 0;
  for (int64_t index = 0; index < problem.problems; ++index) {
    const Extent extent = problem.ExtentOf(index);
    if (!extent.is_valid) {
      Refuse("row_counts must be from 0 to ", problem.whole.rows, ", and column_counts from 0 to ",
             problem.whole.columns, ", but one of them is not in problem ", index);
    }
    work += 8.0 * extent.rows * extent.columns;
  }
  const ThreadPool helpers = pool.For(work);
  PerWorker<Worker<P>> workers(helpers);
  std::vector<char> is_solved(problem.problems);
  helpers.ParallelFor(problem.problems, [&](int64_t index, int worker) {
    is_solved[index] = workers[worker].Solve(problem, index, result + index * problem.whole.rows);
  });
  for (int64_t index = 0; index < problem.problems; ++index) {
    if (!is_solved[index]) RefuseCosts(problem, index);
  }
}

template void Assign(const Assignment<float>&, int32_t*, const ThreadPool&);
template void Assign(const Assignment<double>&, int32_t*, const ThreadPool&);

}  // namespace tf_roiops::matching::cpu
