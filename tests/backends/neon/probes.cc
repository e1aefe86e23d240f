// One function for each vector operation that GCC makes scalar on Arm unless it is spelled out.
#include "cc/cpu/simd/fours.h"
#include "cc/cpu/simd/lanes.h"
#include "cc/cpu/simd/load_store.h"
#include "cc/cpu/simd/reduce.h"

namespace tf_roiops::cpu {
extern "C" {

Floats load_bytes(const uint8_t* from) { return Load(from); }
Floats load_bfloat16(const BFloat16* from) { return Load(from); }
Floats load_float16(const Float16* from) { return Load(from); }
void store_bfloat16(BFloat16* to, Floats vector) { Store(to, vector); }
void store_float16(Float16* to, Floats vector) { Store(to, vector); }
Floats permute(Floats vector, Ints places) { return Permute(vector, places); }
void four_sums(float* to, const Floats* vectors) { StoreFourSums<4>(to, vectors); }
Longs load_as_longs(const int32_t* from) { return LoadAsLongs(from); }
Longs wide_product(Longs a, Longs b) { return WideProduct(a, b); }
AllLanes<double>::Int doubles_to_ints(Doubles whole) { return AllLanes<double>::ToInt(whole); }
Doubles ints_to_doubles(AllLanes<double>::Int whole) { return AllLanes<double>::ToReal(whole); }
}
}  // namespace tf_roiops::cpu
