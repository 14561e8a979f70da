// A TabularModel as a safetensors file: the network's tensors under PyTorch's names, the rest as metadata.
#include <gradus/train/tabular/model.hpp>

#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/autograd/tensor_files.hpp>
#include <gradus/lib/core/random.hpp>
#include <gradus/lib/file.hpp>
#include <gradus/lib/io/text.hpp>
#include <gradus/nn/serialize.hpp>

#include <charconv>
#include <cmath>

namespace gradus::train {
namespace {

using data::Column;

constexpr const char* tabular_version_key = "gradus_tabular_model";

void put_list(Metadata& metadata, const std::string& key, const std::vector<std::string>& texts) {
  for (std::size_t i = 0; i < texts.size(); ++i) metadata[join(key, '.', i)] = texts[i];
}

void put_fields(Metadata& metadata, const char* list, const std::vector<Field>& fields) {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Field& field = fields[i];
    const std::string key = join(list, '.', i, '.');
    metadata.insert({{key + "name", field.column.name},
                     {key + "position", join(field.column.position)},
                     {key + "kind", field.is_text() ? "text" : "number"},
                     {key + "mean", join(field.mean)},
                     {key + "scale", join(field.scale)},
                     {key + "flags_missing", field.flags_missing ? "true" : "false"},
                     {key + "varies", field.varies ? "true" : "false"}});
    put_list(metadata, key + "category", field.column.categories);
  }
}

class MetadataReader {
 public:
  explicit MetadataReader(const Metadata& metadata) : metadata_(metadata) {}

  [[nodiscard]] const std::string& text(const std::string& key) const {
    if (!metadata_.contains(key)) fail("the model lacks its ", key);
    return metadata_.at(key);
  }
  // Whether the value is `yes`.
  [[nodiscard]] bool choice(const std::string& key, std::string_view yes = "true",
                            std::string_view no = "false") const {
    if (text(key) != yes && text(key) != no) refuse(key);
    return text(key) == yes;
  }
  template <class T>
  [[nodiscard]] T number(const std::string& key, T min, T max) const {
    const std::string& digits = text(key);
    T value{};
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc{} || end != digits.data() + digits.size() || !(value >= min && value <= max))
      refuse(key);
    return value;
  }
  [[nodiscard]] std::vector<std::string> list(const std::string& key) const {
    std::vector<std::string> texts;
    while (metadata_.contains(join(key, '.', texts.size())))
      texts.push_back(text(join(key, '.', texts.size())));
    return texts;
  }
  [[nodiscard]] std::vector<Field> fields(const char* name, int64_t columns) const {
    std::vector<Field> found;
    do {
      const std::string key = join(name, '.', found.size(), '.');
      // One by one: GCC 12 destroys a nested aggregate twice if a later initializer throws.
      Field& field = found.emplace_back();
      field.column.name = text(key + "name");
      field.column.position = number<int64_t>(key + "position", 0, columns - 1);
      field.column.kind = choice(key + "kind", "text", "number") ? Column::Kind::text : Column::Kind::number;
      field.column.categories = list(key + "category");
      field.mean = number(key + "mean", -1e300, 1e300);
      field.scale = number(key + "scale", 1e-300, 1e300);
      field.flags_missing = choice(key + "flags_missing");
      if (metadata_.contains(key + "varies")) field.varies = choice(key + "varies");
      if (field.width() == 0) refuse(key + "kind");
    } while (metadata_.contains(join(name, '.', found.size(), ".name")));
    return found;
  }

 private:
  [[noreturn]] void refuse(const std::string& key) const {
    fail("the model's ", key, " can't be ", in_quotes(text(key)));
  }

  const Metadata& metadata_;
};

Preprocessing read_preprocessing(const Metadata& metadata) {
  if (!metadata.contains(tabular_version_key)) fail("not a model that `gradus train` wrote");
  const MetadataReader reader(metadata);
  if (const std::string& version = reader.text(tabular_version_key); version != join(tabular_model_version)) {
    fail("the model has format version ", in_quotes(version), ", and this gradus reads version ",
         tabular_model_version);
  }
  const auto columns = reader.number<int64_t>("columns", 2, INT32_MAX);
  Preprocessing preprocessing{
      .task = reader.choice("task", "regression", "classification") ? Task::regression : Task::classification,
      .features = reader.fields("feature", columns),
      .targets = reader.fields("target", columns),
      .source = {reader.choice("header"), columns, reader.list("missing")}};
  if (preprocessing.output_size() == 0) fail("the model has no classes");
  return preprocessing;
}

// The layers' sizes are taken only from weights that the file really holds.
std::vector<int64_t> hidden_widths(const StateDict& tensors, const Preprocessing& preprocessing) {
  std::vector<int64_t> widths;
  int64_t inputs = preprocessing.input_size();
  for (std::string name = "0.weight"; tensors.contains(name); name = join(2 * widths.size(), ".weight")) {
    const Shape& shape = tensors.at(name).shape();
    if (shape.size() != 2 || shape[0] == 0 || shape[1] != inputs)
      fail(name, " should have ", inputs, " columns, but has shape ", shape);
    widths.push_back(inputs = shape[0]);
  }
  if (widths.empty() || inputs != preprocessing.output_size()) fail("the model lacks its last layer");
  widths.pop_back();
  return widths;
}

// For a file that doesn't say which features varied. A constant number got a scale of exactly 1, and its
// weights got no gradient, so they are still within their initial bound. A column that varied can have the
// first sign, as one of -1 and 1 does, and few weights can have the second by chance.
void infer_constant_features(std::vector<Field>& features, const Tensor& first_weight) {
  constexpr int64_t enough_weights = 16;
  constexpr double largest_usual_code = 10;
  const double bound = 1 / std::sqrt(first_weight.size(1));
  for (int64_t input = 0; Field & field : features) {
    const bool is_untrained = max(abs(first_weight.select(1, input))).item() <= bound;
    const bool is_telling =
        first_weight.size(0) >= enough_weights || std::abs(field.mean) > largest_usual_code;
    field.varies = field.is_text() ? field.column.categories.size() > 1
                                   : !(field.scale == 1 && is_untrained && is_telling);
    input += field.width();
  }
}

}  // namespace

TabularModel TabularModel::load(const std::string& path) {
  const TensorFile file = load_safetensors(path);
  return with_path(path, [&] {
    TabularModel model{read_preprocessing(file.metadata), {}};
    const GeneratorGuard untouched;
    model.network = tabular_network(model.preprocessing, hidden_widths(file.tensors, model.preprocessing));
    nn::load_state_dict(model.network, file.tensors);
    if (!file.metadata.contains("feature.0.varies"))
      infer_constant_features(model.preprocessing.features, file.tensors.at("0.weight").to(DType::f32));
    model.network.eval();
    return model;
  });
}

void TabularModel::save(const std::string& path) const {
  Metadata metadata{{tabular_version_key, join(tabular_model_version)},
                    {"task", preprocessing.task == Task::regression ? "regression" : "classification"},
                    {"header", preprocessing.source.has_header ? "true" : "false"},
                    {"columns", join(preprocessing.source.columns)}};
  put_list(metadata, "missing", preprocessing.source.missing);
  put_fields(metadata, "feature", preprocessing.features);
  put_fields(metadata, "target", preprocessing.targets);
  for (int64_t i = 0; i < network.size(); ++i) {
    if (network[i].name() != (i % 2 == 0 ? "Linear" : "ReLU")) {
      fail("cannot write ", path, ": the file can hold only a tabular_network(), but layer ", i, " is ",
           network[i].name());
    }
  }
  save_safetensors(network.state_dict(), path, metadata);
}

}  // namespace gradus::train
