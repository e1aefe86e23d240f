#include "cc/testing/fuzz_call.h"

#include <algorithm>
#include <map>

#include "cc/testing/translate.h"

namespace tf_roiops::testing {
namespace {

using Sizes = std::vector<int64_t>;

class Drawing {
 public:
  explicit Drawing(Choices& choices) : choose_(choices) {
    const std::vector<std::string> names = OpNames();
    const int index = choose_.Below(names.size());
    op_ = names[index / 2 * 2];
    dtype_ = choose_.Among({DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kFloat64});
    images_ = choose_.Among({1, 2, 1, 2, 3, 1, 2, 5, 0});
    Is("Conv2D") || Is("Im2col") ? DrawConvolution() : DrawBoxOp();
    if (index % 2) MakeGradient();
    while (choose_.OneIn(8)) Spoil();
  }

  RoiopsCall& Finish() {
    std::string text;
    for (const auto& [name, value] : attributes_) text += name + "=" + value + " ";
    std::snprintf(call_.op, sizeof call_.op, "%s", op_.c_str());
    std::snprintf(call_.attributes, sizeof call_.attributes, "%s", text.c_str());
    return call_;
  }

 private:
  bool Is(const char* part) const { return op_.find(part) != std::string::npos; }

  int Side() {
    return choose_.OneIn(16) ? choose_.Among({0, 33, 70, 1100}) : 1 + choose_.Below(12);
  }
  int Depth() { return choose_.OneIn(4) ? choose_.Below(140) : choose_.Among({1, 2, 3, 4, 8, 16}); }
  int Few() { return 1 + choose_.Below(choose_.OneIn(8) ? 40 : 3); }
  DType IntegerType() { return choose_.Among({DType::kInt32, DType::kInt64}); }

  void Set(const char* name, const Sizes& values) {
    for (const int64_t value : values) attributes_[name] += std::to_string(value) + ",";
  }
  void Pick(const char* name, std::initializer_list<const char*> words) {
    attributes_[name] = choose_.Among(words);
  }

  RoiopsTensor& Add(const char* name, DType dtype, const Sizes& sizes) {
    RoiopsTensor& tensor = call_.inputs[call_.input_count++];
    std::snprintf(tensor.name, sizeof tensor.name, "%s", name);
    tensor.dtype = static_cast<int32_t>(dtype);
    tensor.rank = sizes.size();
    std::copy(sizes.begin(), sizes.end(), tensor.sizes);
    return tensor;
  }

  Sizes OutputSizes() {
    if (roiops_plan(&Finish()) != kRoiopsOk) return {1, 1, 1, 1};
    return TensorOf(call_.results[0]).shape.sizes;
  }

  void DrawBoxOp() {
    const Sizes bins{Few(), Few()};
    const Sizes cells = Is("PsRoiAlign") ? bins : Is("Ps") ? Sizes{Few(), Few()} : Sizes{1, 1};
    const auto ratio = [&] { return choose_.Among({2, 0, 1, 3, 0, 4, -1, 17}); };
    Set("output_size", bins);
    Set("group_size", cells);
    Set("sampling_ratio", {ratio(), ratio()});
    Pick("spatial_scale", {"1", "1", "0.5", "0.3", "2", "0.0625", "1048576", "0.000001"});
    Pick("aligned", {"1", "0"});
    if (op_ == "RoiopsRoiAlign") Pick("mode", {"avg", "max"});
    Pick("clockwise", {"0", "1"});
    Pick("angle_unit", {"radians", "degrees"});
    Pick("convention", {"mxnet", "torchvision"});
    Pick("offset_scale", {"0.1", "1", "0", "-0.5"});
    Pick("canonical_size", {"4", "1", "224"});
    Set("canonical_level", {choose_.Below(4)});

    const int classes = Is("Deform") ? 1 + choose_.Below(3) : 1;
    const int64_t channels = classes * Depth() * cells[0] * cells[1];
    const int levels = Is("Multilevel") ? choose_.Among({2, 1, 3, 4, kMaxLevels}) : 1;
    for (int level = 0; level < levels; ++level) {
      Add("features", dtype_, {images_, Side(), Side(), channels});
      attributes_["spatial_scales"] += std::to_string(1 << (levels - 1 - level)) + ",";
    }
    Sizes per_box = DrawBoxes();
    if (Is("Multilevel") && choose_.OneIn(2)) Add("levels", IntegerType(), per_box);
    if (Is("Deform") && !choose_.OneIn(4)) {
      per_box.insert(per_box.end(), {Few(), Few(), 2 * classes});
      Add("offsets", PrecisionFor(dtype_), per_box);
    }
  }

  // Returns the sizes that arguments with a value for each box start with.
  Sizes DrawBoxes() {
    enum { kIndexColumn, kIndices, kCounts, kBatched, kPadded, kAlone };
    const int layout = choose_.Below(6);
    const int count = choose_.OneIn(8) ? choose_.Below(100) : 1 + choose_.Below(4);
    const Sizes per_box =
        layout == kBatched || layout == kPadded ? Sizes{images_, count} : Sizes{count};
    Sizes sizes = per_box;
    sizes.push_back(4 + Is("Rotated") + (layout == kIndexColumn));
    Add("boxes", PrecisionFor(dtype_), sizes);
    if (layout == kIndices) Add("box_indices", IntegerType(), per_box);
    if (layout == kCounts || layout == kPadded) Add("boxes_per_image", IntegerType(), {images_});
    if (choose_.OneIn(16)) Add("box_count", DType::kInt32, {});
    return per_box;
  }

  void DrawConvolution() {
    const auto step = [&] { return choose_.OneIn(16) ? kMaxStep : choose_.Among({1, 1, 2, 3}); };
    const Sizes kernel{Few(), Few()};
    Set("kernel_size", kernel);
    Set("strides", {step(), step()});
    Set("dilations", {step(), step()});
    Set("explicit_padding", {step() - 1, step() - 1, step(), step()});
    Pick("padding", {"SAME", "VALID", "EXPLICIT"});
    Pick("border", {"zeros", "mxnet_v1"});

    const int channels = Depth() * choose_.Among({1, 1, 2, 6});
    const auto divisor = [&] {
      int parts = choose_.Among({1, 1, 2, 3, 4, 8, Max(channels, 1)});
      while (channels % parts) --parts;
      return parts;
    };
    Add("features", dtype_, {images_, Side(), Side(), channels});
    if (Is("Conv2D")) {
      const int groups = divisor();
      Add("filters", dtype_, {kernel[0], kernel[1], channels / groups, groups * Depth()});
    }
    // The op's own shape inference says how large the offsets must be.
    RoiopsTensor& offsets = Add("offsets", PrecisionFor(dtype_), Sizes(4, kUnknown));
    Sizes sizes = OutputSizes();
    sizes[3] = divisor() * kernel[0] * kernel[1];
    if (choose_.OneIn(2)) Add("mask", PrecisionFor(dtype_), sizes);
    sizes[3] *= 2;
    std::copy(sizes.begin(), sizes.end(), offsets.sizes);
  }

  void MakeGradient() {
    const Sizes output = OutputSizes();
    const Operands inputs = OperandsOf(call_.inputs, call_.input_count);
    std::string& wanted = attributes_["with_respect_to"];
    if (inputs.offsets && !choose_.OneIn(3)) wanted += "offsets,";
    if (inputs.mask && !choose_.OneIn(3)) wanted += "mask,";
    if (inputs.filters && !choose_.OneIn(3)) wanted += "filters,";
    if (wanted.empty() || !choose_.OneIn(3)) wanted += "features";
    Add("grad", dtype_, output);
    op_ += "Grad";
  }

  void Spoil() {
    if (choose_.OneIn(2)) {
      Pick(std::next(attributes_.begin(), choose_.Below(attributes_.size()))->first.c_str(),
           {"", "0", "-1", "0,0", "1,1", "1,1,1", "1024,1", "1,1025", "32768,1", "32768,32768",
            "65536,65536", "2147483647,2147483648", "nan", "inf", "1e38", "1e-38", "64", "mask",
            "features,features"});
      return;
    }
    RoiopsTensor& tensor = call_.inputs[choose_.Below(call_.input_count)];
    int64_t& size = tensor.sizes[choose_.Below(Max(tensor.rank, 1))];
    switch (choose_.Below(5)) {
      case 0:
        size = choose_.Among<int64_t>({0, 1, size + 1, size / 2, kMaxSide, kMaxCount, 1LL << 40});
        break;
      case 1:
        tensor.rank = choose_.Below(7);
        break;
      case 2:
        tensor.dtype = choose_.Below(6);
        break;
      case 3:
        std::snprintf(tensor.name, sizeof tensor.name, "%s",
                      choose_.Among({"features", "boxes", "box_indices", "boxes_per_image",
                                     "levels", "offsets", "mask", "filters", "grad"}));
        break;
      default:
        if (call_.input_count > 1) tensor = call_.inputs[--call_.input_count];
    }
  }

  Choices& choose_;
  RoiopsCall call_{};
  std::string op_;
  std::map<std::string, std::string> attributes_;
  DType dtype_;
  int images_;
};

}  // namespace

RoiopsCall DrawCall(Choices& choices) { return Drawing(choices).Finish(); }

}  // namespace tf_roiops::testing
