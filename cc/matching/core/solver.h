// Linear assignment by shortest augmenting paths, for the CPU and the GPU.
//
// Agents get their jobs one at a time. A new agent may take a job from another agent, who takes one
// from a third, and so on until someone takes a free job. The cheapest such chain is a shortest
// path, which Dijkstra's search finds. Each agent has a profit and each job a price, and with those
// taken off the costs, no step of a path is negative.
//
// Say agent 0 has job 0, and agent 1 is new:
//
// 1. The search scans agent 1's costs, which gives every job a distance. Job 0 is the nearest.
// 2. Job 0 is taken, so the search visits it and scans its agent, 0. That may shorten the way to
//    any other job. The nearest is now job 2, which is free.
// 3. Walking back, agent 0 gets job 2 and agent 1 gets job 0. The scan does not note where each
//    distance came from, which would halve its speed. The walk finds that out again.
// 4. Profits rise and prices fall by how far each visit was from the end.
//
// If forbidden pairs leave no free job in reach, one of the agents that were scanned must go
// without. It is the one whose leaving saves the most.
#pragma once

#include "cc/matching/core/search.h"

namespace tf_roiops::matching {

struct Visit {
  // The job is -1 for the new agent's own visit.
  int job, agent;
  // The job's distance and its price, and that distance less the agent's profit.
  double distance, price, base;
};

// Memory for one problem. Jobs that were visited have a price of -infinity until the search ends,
// which puts them infinitely far away.
struct Market {
  // For each job. An owner of -1 means that it is free.
  double *prices, *distances;
  int* owners;
  // For each agent.
  double* profits;
  Visit* visits;
};

// `team` runs the steps, as cc/cuda/team.h describes. `costs.At(agent, job)` gives a cost, and
// `costs.Scan(agent, base, is_first)` shortens the distances by way of an agent.
template <class Team, class Costs>
struct Solver : Market {
  Team team;
  Costs costs;

  // Leaves the answer in `owners`.
  TF_ROIOPS_INLINE void Solve(int agents, int jobs) const {
    team.Each(jobs, [&](int64_t job) { prices[job] = 0, owners[job] = -1; });
    for (int agent = 0; agent < agents; ++agent) Add(agent);
  }

 private:
  TF_ROIOPS_INLINE void Add(int agent) const {
    int count = 0;
    Visit visit{-1, agent, 0, 0, 0};
    Nearest end;
    while (true) {
      team.Once([&] {
        visits[count] = visit;
        if (count) prices[visit.job] = -INFINITY, distances[visit.job] = INFINITY;
      });
      end = costs.Scan(visit.agent, visit.base, count++ == 0);
      if (!(end.distance < INFINITY) || owners[end.job] < 0) break;
      const int owner = owners[end.job];
      visit = {end.job, owner, end.distance, prices[end.job], end.distance - profits[owner]};
    }
    const bool is_stuck = !(end.distance < INFINITY);
    team.Once([&] {
      profits[agent] = 0;
      if (!is_stuck) return WalkBack({end.job, -1, end.distance, 0, 0}, count);
      int leaver = 0;
      for (int i = 1; i < count; ++i) leaver = visits[i].base < visits[leaver].base ? i : leaver;
      WalkBack(visits[leaver], leaver);
    });
    const double length = is_stuck ? visit.distance : end.distance;
    team.Each(count, [&](int64_t i) {
      const Visit& own = visits[i];
      profits[own.agent] += length - own.distance;
      if (i) prices[own.job] = own.price - (length - own.distance);
    });
  }

  // Gives a job to the latest of the first `count` agents by whom it has its distance, and so on.
  TF_ROIOPS_INLINE void WalkBack(Visit wanted, int count) const {
    for (int i = count - 1; i >= 0; --i) {
      const Visit& from = visits[i];
      const double cost = costs.At(from.agent, wanted.job);
      if (i && DistanceVia(from.base, cost, wanted.price) != wanted.distance) continue;
      owners[wanted.job] = from.agent;
      wanted = from;
    }
  }
};

}  // namespace tf_roiops::matching
