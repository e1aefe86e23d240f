#include "cc/matching/cpu/simd/scan.h"

#include "cc/cpu/simd/load_store.h"

namespace tf_roiops::matching::cpu {
namespace {

constexpr int kWide = kLanes<double>;

TF_ROIOPS_INLINE Doubles LoadWide(const double* from) { return Load(from); }
TF_ROIOPS_INLINE Doubles LoadWide(const float* from) {
#if defined(TF_ROIOPS_AVX512)
  return _mm512_maskz_cvtps_pd(0xff, LoadBits<__m256>(from));
#elif defined(TF_ROIOPS_AVX2)
  return _mm256_cvtps_pd(LoadBits<__m128>(from));
#elif defined(TF_ROIOPS_NEON)
  return vcvt_f64_f32(vld1_f32(from));
#else
  typedef float Narrow __attribute__((vector_size(kVectorBytes / 2)));
  return __builtin_convertvector(LoadBits<Narrow>(from), Doubles);
#endif
}

// Neither may be NaN.
TF_ROIOPS_INLINE Doubles Lesser(Doubles a, Doubles b) {
#if defined(TF_ROIOPS_AVX512)
  return _mm512_maskz_min_pd(0xff, a, b);
#elif defined(TF_ROIOPS_AVX2)
  return _mm256_min_pd(a, b);
#elif defined(TF_ROIOPS_NEON)
  return vminq_f64(a, b);
#else
  return a < b ? a : b;
#endif
}

// Has a bit for each lane that holds `value`.
TF_ROIOPS_INLINE uint32_t LanesThatEqual(Doubles lanes, double value) {
#if defined(TF_ROIOPS_AVX512)
  return _mm512_cmp_pd_mask(lanes, Broadcast(value), _CMP_EQ_OQ);
#elif defined(TF_ROIOPS_AVX2)
  return _mm256_movemask_pd(__m256d(lanes == value));
#else
  uint32_t bits = 0;
  TF_ROIOPS_UNROLL
  for (int lane = 0; lane < kWide; ++lane) bits |= uint32_t{lanes[lane] == value} << lane;
  return bits;
#endif
}

// The loop keeps only the least distances, of each block and of all. Finding the job afterwards, in
// the one block or few that hold it, is faster than carrying its number along.
template <class P, bool kMaximize, bool kIsFirst>
Nearest Scan(const AgentScan<P>& given) {
  const AgentScan<P> agent = given;
  const Doubles base = Broadcast(agent.base), far = Broadcast<double>(INFINITY);
  Doubles nearest = far;
  for (int block = 0; block < agent.blocks; ++block) {
    Doubles least[2] = {far, far};
    TF_ROIOPS_UNROLL
    for (int i = 0; i < kJobBlock / kWide; ++i) {
      const int job = block * kJobBlock + i * kWide;
      const Doubles cost = LoadWide(agent.costs + job);
      Doubles distance = DistanceVia(base, kMaximize ? -cost : cost, Load(agent.prices + job));
      if (!kIsFirst) distance = Lesser(distance, Load(agent.distances + job));
      Store(agent.distances + job, distance);
      least[i % 2] = i < 2 ? distance : Lesser(least[i % 2], distance);
    }
    least[0] = Lesser(least[0], least[1]);
    Store(agent.least + block * kWide, least[0]);
    nearest = Lesser(nearest, least[0]);
  }
  Nearest found{nearest[0], -1};
  TF_ROIOPS_UNROLL
  for (int lane = 1; lane < kWide; ++lane) found.distance = Min(found.distance, nearest[lane]);
  if (!(found.distance < INFINITY)) return found;
  for (int block = 0; block < agent.blocks; ++block) {
    if (!LanesThatEqual(Load(agent.least + block * kWide), found.distance)) continue;
    uint32_t bits = 0;
    TF_ROIOPS_UNROLL
    for (int i = 0; i < kJobBlock; i += kWide) {
      bits |= LanesThatEqual(Load(agent.distances + block * kJobBlock + i), found.distance) << i;
    }
    if (found.job < 0) found.job = block * kJobBlock + __builtin_ctz(bits);
    uint32_t is_free = 0;
    for (int i = 0; i < kJobBlock && bits & (bits - 1); ++i) {
      is_free |= uint32_t{agent.owners[block * kJobBlock + i] < 0} << i;
    }
    if (bits & (bits - 1)) bits &= is_free;
    if (!bits) continue;
    const int job = block * kJobBlock + __builtin_ctz(bits);
    if (agent.owners[job] < 0) return {found.distance, job};
  }
  return found;
}

template <class P>
bool AreSound(const P* costs, int64_t count, bool maximize) {
  const P sign = maximize ? -1 : 1, largest = sizeof(P) == 8 ? kLargestCost : __FLT_MAX__;
  auto sound = Vector<P>{} == 0;
  for (int64_t i = 0; i < count; i += kLanes<P>) {
    const Vector<P> cost = Load(costs + i) * sign;
    sound &= cost >= -largest;
    if (sizeof(P) == 8) sound &= (cost <= largest) | (cost == P(INFINITY));
  }
  bool all = true;
  for (int lane = 0; lane < kLanes<P>; ++lane) all &= sound[lane] != 0;
  return all;
}

}  // namespace

template <class P>
template <InstructionSet>
ScanKernels<P> ScanKernels<P>::For(DType) {
  return {
      {{Scan<P, false, false>, Scan<P, false, true>}, {Scan<P, true, false>, Scan<P, true, true>}},
      AreSound<P>};
}
TF_ROIOPS_INSTANTIATE(ScanKernels);

}  // namespace tf_roiops::matching::cpu
