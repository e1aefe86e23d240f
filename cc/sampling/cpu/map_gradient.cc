#include "cc/sampling/cpu/map_gradient.h"

#include <algorithm>
#include <numeric>

namespace tf_roiops::sampling::cpu {
namespace {

constexpr int64_t kCachedBytes = 512 << 10;
// The most that the sums of all threads' bands may take, unless a quarter of the gradient is more.
constexpr int64_t kScratchBytes = 32 << 20;

}  // namespace

int BandPixels(const BandSizes& sizes, int threads) {
  const int64_t pixels = sizes.pixels;
  // The length of a band that gives the call at least this many tasks.
  const auto with_tasks = [&](int tasks) { return CeilDiv(pixels, CeilDiv(tasks, sizes.planes)); };
  const int64_t scratch = Max(kScratchBytes, sizes.planes * pixels * sizes.pixel_bytes / 4);
  const int64_t most =
      Min(with_tasks(threads), Max<int64_t>(scratch / threads / sizes.pixel_bytes, 1));
  // How many bands a chunk may reach, beyond its first. Wide pixels allow more, since locating a
  // chunk again then costs little beside adding its channels.
  const double spare_visits = 0.5 + sizes.pixel_bytes / 128.0;
  const int64_t cached =
      Min(with_tasks(threads > 1 ? 4 * threads : 1), CeilDiv(kCachedBytes, sizes.pixel_bytes));
  const int64_t length = Min(Max<int64_t>(cached, sizes.mean_reach / spare_visits), most);
  return CeilDiv(pixels, Max(pixels / length, CeilDiv(pixels, most)));
}

template <class P>
MapGradient<P>::MapGradient(const Call<P>& call)
    : call_(call), footprints_(call.planes() * call.plane_chunks) {}

template <class P>
void MapGradient<P>::Survey(Worker<P>& worker, ChunkPlace place) {
  const int64_t plane = place.image * call_.problem.groups + place.group;
  Footprint& footprint = footprints_[plane * call_.plane_chunks + place.number];
  const int pitch = call_.pattern.pitch, corners = call_.corners, count = worker.samples();
  bool same;
  footprint.pixels = call_.geometry.reach(worker.pixels, pitch, corners, count, &same);
  // A chunk with few queries is left alone, so that the sums take little memory beside its
  // gradients.
  if (!same || footprint.pixels.empty() || worker.chunk.queries < 8 * corners) return;
  // Scatters the chunk into a tiny map of its own, in which corner c is pixel c.
  footprint.hotspot = std::make_unique<Hotspot>();
  Hotspot& hotspot = *footprint.hotspot;
  for (int corner = 0; corner < corners; ++corner) {
    hotspot.pixels.push_back(worker.pixels[corner * pitch]);
    std::fill_n(worker.pixels + corner * pitch, pitch, corner);
  }
  hotspot.sums.resize(corners * padded_);
  std::iota(worker.selected, worker.selected + count, 0);
  const RowPlaces places =
      PlacesOfSums<P>(hotspot.sums.data(), 0, corners, call_.problem.depth, {});
  call_.taps.scatter(worker.TapsAt(places), worker.FindGrads(), worker.selected, count);
}

template <class P>
void MapGradient<P>::SumBand(Worker<P>& worker, int64_t plane, Span band, P* sums) const {
  const Problem& problem = call_.problem;
  // Corners that are outside the band, or off the map, are added to this row and thrown away.
  P* spare = sums + band.size() * padded_;
  std::fill(sums, spare + padded_, 0);
  const RowPlaces places = PlacesOfSums(sums, band.begin, band.size(), problem.depth, spare);
  for (int64_t number = 0; number < call_.plane_chunks; ++number) {
    const Footprint& footprint = footprints_[plane * call_.plane_chunks + number];
    if (footprint.pixels.Within(band).empty()) continue;
    if (const Hotspot* hotspot = footprint.hotspot.get()) {
      for (int corner = 0; corner < call_.corners; ++corner) {
        if (!band.Contains(hotspot->pixels[corner])) continue;
        P* row = sums + (hotspot->pixels[corner] - band.begin) * padded_;
        for (int c = 0; c < problem.depth; ++c) row[c] += hotspot->sums[corner * padded_ + c];
      }
      continue;
    }
    worker.Locate({plane / problem.groups, int(plane % problem.groups), number});
    const int count = call_.geometry.select(worker.pixels, call_.pattern.pitch, call_.corners,
                                            worker.samples(), band, worker.selected);
    if (count)
      call_.taps.scatter(worker.TapsAt(places), worker.FindGrads(), worker.selected, count);
  }
}

template <class P>
void MapGradient<P>::Write(Workers<P>& workers, const Tensor& gradient) const {
  const Problem& problem = call_.problem;
  double reach = 0;
  for (const Footprint& footprint : footprints_)
    reach += footprint.hotspot ? 0 : footprint.pixels.size();
  const int length = BandPixels(
      {call_.planes(), problem.pixels, padded_ * int64_t{sizeof(P)}, reach / footprints_.size()},
      call_.pool.threads());
  const int64_t bands = CeilDiv(problem.pixels, length);
  PerWorker<Scratch<P>> scratch(call_.pool);
  call_.pool.ParallelFor(call_.planes() * bands, [&](int64_t task, int thread) {
    const int64_t plane = task / bands;
    const int begin = task % bands * length;
    const Span band{begin, begin + Min(length, problem.pixels - begin)};
    P* sums = scratch[thread].Reserve((length + 1) * padded_);
    SumBand(workers[thread], plane, band, sums);
    const int64_t start =
        call_.RowStart(plane / problem.groups, problem.pixels, begin, plane % problem.groups);
    call_.taps.unpad(sums, band.size(), problem.depth, call_.RowsOf(gradient, start));
  });
}

template class MapGradient<float>;
template class MapGradient<double>;

}  // namespace tf_roiops::sampling::cpu
