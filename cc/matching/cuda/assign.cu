// Linear assignment on a GPU. A team owns one problem, and its threads share the jobs in each scan
// of the solver (core/solver.h). The host waits for nothing, so a problem with a bad cost or a bad
// count gives -1 in all its rows.
#include "cc/cuda/team.h"
#include "cc/matching/core/solver.h"
#include "cc/matching/cuda/passes.h"

namespace tf_roiops::matching::cuda {
namespace {

// More threads would spend longer waiting for each other than they save.
constexpr int kMostThreads = 512;

// A thread copies one real cost into a row for each agent, so that a scan reads adjacent costs.
template <class P>
struct PackKernel {
  Assignment<P> problem;
  P* packed;
  int* is_unsound;

  TF_ROIOPS_DEVICE void operator()(int64_t thread) const {
    int64_t index = thread;
    const int job = TakeDigit(index, problem.whole.jobs());
    const int agent = TakeDigit(index, problem.whole.agents());
    const Extent extent = problem.ExtentOf(index);
    if (job >= extent.jobs() || agent >= extent.agents()) return;
    const int64_t row = extent.rows_are_jobs() ? job : agent;
    const P cost = problem.Matrix(index)[row * problem.whole.columns + (job + agent - row)];
    packed[thread] = problem.maximize ? -cost : cost;
    // Several threads may write here at once, but they all write the same value.
    if (!IsSound(problem.maximize ? -cost : cost)) is_unsound[index] = 1;
  }
};

template <class P>
struct PackedCosts {
  Market market;
  const P* costs;
  int pitch, jobs;

  TF_ROIOPS_DEVICE double At(int agent, int job) const {
    return costs[int64_t{agent} * pitch + job];
  }
  TF_ROIOPS_DEVICE Nearest Scan(int agent, double base, bool is_first) const {
    constexpr int kTaken = 1 << 30;
    const Ranked nearest = Team{}.Least(jobs, [&](int job) {
      double distance = DistanceVia(base, At(agent, job), market.prices[job]);
      if (!is_first) distance = Min(distance, market.distances[job]);
      market.distances[job] = distance;
      return Ranked{distance, job + (market.owners[job] < 0 ? 0 : kTaken)};
    });
    return {nearest.value, nearest.rank % kTaken};
  }
};

template <class P>
struct SolveKernel {
  static constexpr int kRegisters = 128;
  Assignment<P> problem;
  const P* packed;
  const int* is_unsound;
  Market markets;
  int32_t* results;

  TF_ROIOPS_DEVICE void operator()(int64_t index, Team team) const {
    const Extent extent = problem.ExtentOf(index);
    int32_t* result = results + index * problem.whole.rows;
    team.Each(problem.whole.rows, [&](int64_t row) { result[row] = -1; });
    if (is_unsound[index]) return;
    const int pitch = problem.whole.jobs();
    const int64_t jobs = index * pitch, agents = index * problem.whole.agents();
    const Market market{markets.prices + jobs, markets.distances + jobs, markets.owners + jobs,
                        markets.profits + agents, markets.visits + agents};
    const PackedCosts<P> costs{market, packed + agents * pitch, pitch, extent.jobs()};
    Solver<Team, PackedCosts<P>>{market, team, costs}.Solve(extent.agents(), extent.jobs());
    team.Each(extent.jobs(), [&](int64_t job) {
      const int agent = market.owners[job];
      if (agent >= 0) (extent.rows_are_jobs() ? result[job] = agent : result[agent] = job);
    });
  }
};

}  // namespace

template <class P>
void Assign(const Assignment<P>& problem, int32_t* result, const Device& device) {
  const int64_t jobs = problem.problems * problem.whole.jobs();
  const int64_t agents = problem.problems * problem.whole.agents();
  P* packed = device.Scratch<P>(agents * problem.whole.jobs());
  int* is_unsound = device.Scratch<int>(problem.problems);
  Launch(device, problem.problems, Zero<int>{is_unsound});
  Launch(device, agents * problem.whole.jobs(), PackKernel<P>{problem, packed, is_unsound});
  const Market markets{device.Scratch<double>(jobs), device.Scratch<double>(jobs),
                       device.Scratch<int>(jobs), device.Scratch<double>(agents),
                       device.Scratch<Visit>(agents)};
  LaunchTeams(device, problem.problems,
              SolveKernel<P>{problem, packed, is_unsound, markets, result},
              Min(problem.whole.jobs(), kMostThreads));
}

template void Assign(const Assignment<float>&, int32_t*, const Device&);
template void Assign(const Assignment<double>&, int32_t*, const Device&);

}  // namespace tf_roiops::matching::cuda
