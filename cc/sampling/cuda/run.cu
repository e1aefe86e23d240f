#include "cc/cuda/run.h"
#include "cc/sampling/cuda/call.h"

namespace tf_roiops::sampling::cuda {
namespace {

template <class P>
struct FramesKernel {
  static constexpr int kRegisters = RegistersFor<P>(64);
  Problem problem;
  Frame<P>* frames;

  TF_ROIOPS_DEVICE void operator()(int64_t point) const {
    frames[point] = FrameOf<P>(problem, static_cast<int>(point));
  }
};

template <class P>
const void* MakeFrames(const Problem& problem, const Device& device) {
  if (problem.kind == Kind::kGrid || problem.kind == Kind::kFlow) return nullptr;
  Frame<P>* frames = device.Scratch<Frame<P>>(problem.points);
  Launch(device, problem.points, FramesKernel<P>{problem, frames});
  return frames;
}

void RunPasses(const Op& op, const Operands& inputs, const Operands& results,
               const Device& device) {
  const Problem problem = MakeProblem(op, inputs);
  if (problem.empty()) {
    for (const Tensor& result : results.tensors) {
      Launch(device, result.bytes() / 2, Zero<uint16_t>{result.as<uint16_t>()});
    }
    return;
  }
  const auto make_frames =
      problem.dtype == DType::kFloat64 ? MakeFrames<double> : MakeFrames<float>;
  const Call call{problem, device, make_frames(problem, device), inputs[kGrad].data,
                  AddressBits(op, inputs, results)};
  if (results[kOutput]) return Forward(call, results[kOutput].data);
  const Tensor &map = MapIn(op, results), &positions = PositionsIn(op, results);
  const bool filled = map && map.bytes(), atomic = filled && !device.deterministic;
  if (atomic || positions || results[kWeights]) {
    Backward(call, atomic ? map : Tensor{}, positions, results[kWeights]);
  }
  if (filled && !atomic) SortedMapGradient(call, map);
}

TF_ROIOPS_REGISTRATION void AddToBackEnd() { Families::Add(kFamily, RunPasses); }

}  // namespace
}  // namespace tf_roiops::sampling::cuda
