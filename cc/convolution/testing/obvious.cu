// Columns for the whole batch, and a matrix product for each pass.
#include "cc/convolution/core/sample.h"
#include "cc/convolution/cuda/call.h"
#include "cc/cuda/atomic_scatter.h"
#include "cc/testing/obvious.h"

namespace tf_roiops::convolution::cuda {
namespace {

using testing::Images;

struct Obvious {
  ConvProblem problem;
  bool channels_first;
  float* columns;

  Images PerLocation(int channels) const {
    return {channels, problem.out_size[kY], problem.out_size[kX], channels_first};
  }

  ConvSample<float> Sample(Images::Place place, int offset_group, int tap) const {
    const int64_t location =
        (int64_t{place.image} * problem.out_size[kY] + place.y) * problem.out_size[kX] + place.x;
    return SampleAt<float>(problem, {location, place.image, place.y, place.x}, offset_group,
                           tap / problem.kernel[kX], tap % problem.kernel[kX]);
  }

  int64_t Corner(const ConvSample<float>& sample, int corner, int image, int channel) const {
    const Images map{problem.channels, problem.size[kY], problem.size[kX], channels_first};
    return map.At({image, channel, sample.Row(corner), sample.Column(corner)});
  }

  float Feature(int64_t at) const { return static_cast<const float*>(problem.features)[at]; }

  // A thread for each element of the columns: writes it, or adds it to `gradient`.
  void Column(int64_t thread, float* gradient) const {
    const Images::Place place = PerLocation(problem.column_size()).Of(thread);
    const int inputs = problem.group_inputs(), tap = place.channel / inputs % problem.taps();
    const int channel = place.channel / inputs / problem.taps() * inputs + place.channel % inputs;
    const ConvSample<float> sample = Sample(place, channel / problem.offset_group_channels(), tap);
    float value = 0;
    for (int corner = 0; corner < 4; ++corner) {
      if (!sample.OnMap(corner)) continue;
      const int64_t at = Corner(sample, corner, place.image, channel);
      if (gradient) {
        AddAtomically(gradient + at, sample.Weight(corner) * columns[thread]);
      } else {
        value += sample.Weight(corner) * Feature(at);
      }
    }
    if (!gradient) columns[thread] = value;
  }

  // A thread for each sample.
  void SampleGradients(int64_t thread, float* offsets, float* mask) const {
    Images::Place place = PerLocation(problem.offset_groups * problem.taps()).Of(thread);
    const int group = place.channel / problem.taps(), tap = place.channel % problem.taps();
    const ConvSample<float> sample = Sample(place, group, tap);
    const int width = problem.offset_group_channels(), inputs = problem.group_inputs();
    float dots[4] = {};
    for (int channel = group * width; channel < (group + 1) * width; ++channel) {
      place.channel = (channel / inputs * problem.taps() + tap) * inputs + channel % inputs;
      for (int corner = 0; corner < 4; ++corner) {
        if (!sample.OnMap(corner)) continue;
        dots[corner] += columns[PerLocation(problem.column_size()).At(place)] *
                        Feature(Corner(sample, corner, place.image, channel));
      }
    }
    sample.WriteGradients(dots, thread, offsets, mask);
  }
};

void Run(const Op& op, const Operands& inputs, const Operands& results, const Device& device,
         bool channels_first) {
  const ConvProblem problem = MakeProblem(op.options<ConvOptions>(), inputs);
  const bool convolution = problem.kind == ConvKind::kConvolution;
  const int64_t elements = problem.locations() * problem.column_size();
  float* upstream_or_output = (op.is_gradient() ? inputs[kGrad] : results[kOutput]).as<float>();
  const Obvious obvious{problem, channels_first,
                        convolution ? device.Scratch<float>(elements) : upstream_or_output};

  const int locations = problem.locations(), depth = problem.taps() * problem.group_inputs(),
            outputs = problem.group_outputs();
  const auto columns = [&](bool transposed) {
    return Matrices{obvious.columns, int(problem.column_size()), depth, transposed};
  };
  const auto by_output = [&](const void* data, bool transposed = false) {
    return Matrices{data, problem.out_channels, outputs, transposed};
  };
  const auto multiply = [&](int rows, int width, int inner, Matrices a, Matrices b, Matrices c) {
    if (convolution)
      Multiply({problem.dtype, problem.dtype, problem.groups, rows, width, inner, a, b, c, false},
               device);
  };
  if (results[kOutput] || results[kFilters]) {
    Launch(device, elements, [&](int64_t thread) { obvious.Column(thread, nullptr); });
  }
  if (results[kOutput]) {
    return multiply(locations, outputs, depth, columns(false), by_output(problem.filters),
                    by_output(upstream_or_output));
  }
  if (results[kFilters]) {
    multiply(depth, outputs, locations, columns(true), by_output(upstream_or_output),
             by_output(results[kFilters].data));
  }
  if (!results[kFeatures]) return;
  multiply(locations, depth, outputs, by_output(upstream_or_output),
           by_output(problem.filters, true), columns(false));
  float *features = results[kFeatures].as<float>(), *offsets = results[kOffsets].as<float>(),
        *mask = results[kMask].as<float>();
  Launch(device, results[kFeatures].shape.elements(), Zero<float>{features});
  Launch(device, elements, [&](int64_t thread) { obvious.Column(thread, features); });
  Launch(device, problem.SampleIndex(locations, 0, 0),
         [&](int64_t thread) { obvious.SampleGradients(thread, offsets, mask); });
}

TF_ROIOPS_REGISTRATION void AddToTable() { testing::ObviousKernels::Add(kFamily, Run); }

}  // namespace
}  // namespace tf_roiops::convolution::cuda
