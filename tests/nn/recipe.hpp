#pragma once

#include <gradus/tests/nn/formula.hpp>

#include <functional>
#include <map>
#include <memory>
#include <sstream>

// Builds and calls a layer from its recipe in tests/fixtures/layers.safetensors, which reads like
// "Linear in_features=5 out_features=7 bias=0 x=real:3,5 eval=0".
namespace gradus::test {

class Recipe {
 public:
  /// With `strided`, real inputs have their dimensions in reverse order in memory, and gaps.
  Recipe(const std::string& text, DType dtype, bool strided = false) {
    std::istringstream words(text);
    words >> kind;
    for (std::string word; words >> word;) {
      const std::string key = word.substr(0, word.find('=')), value = word.substr(key.size() + 1);
      const std::size_t colon = value.find(':');
      if (colon == std::string::npos) {
        settings_[key] = value;
      } else {
        inputs[key] =
            make_input(key, value.substr(0, colon), numbers(value.substr(colon + 1)), dtype, strided);
      }
    }
  }

  [[nodiscard]] std::string text(const std::string& key) const {
    return settings_.contains(key) ? settings_.at(key) : "";
  }
  [[nodiscard]] std::optional<double> optional(const std::string& key) const {
    return text(key).empty() || text(key) == "None" ? std::nullopt : std::optional(std::stod(text(key)));
  }
  [[nodiscard]] double real(const std::string& key, double usual) const {
    return optional(key).value_or(usual);
  }
  [[nodiscard]] int64_t whole(const std::string& key, int64_t usual = 0) const {
    return text(key).empty() ? usual : std::stoll(text(key));
  }
  [[nodiscard]] bool flag(const std::string& key, bool usual = false) const {
    return whole(key, usual ? 1 : 0) != 0;
  }
  [[nodiscard]] Shape shape(const std::string& key) const { return numbers(text(key)); }
  /// An int64_t or a Size2.
  template <class Size>
  [[nodiscard]] Size size(const std::string& key, int64_t usual = 0) const {
    if constexpr (std::same_as<Size, Size2>) {
      if (shape(key).size() == 2) return {shape(key)[0], shape(key)[1]};
    }
    return whole(key, usual);
  }
  /// Undefined if the recipe has no such input.
  Tensor operator[](const std::string& key) const { return inputs.contains(key) ? inputs.at(key) : Tensor(); }

  std::string kind;
  StateDict inputs;

 private:
  static Shape numbers(const std::string& list) {
    Shape result;
    std::istringstream stream(list);
    for (std::string item; std::getline(stream, item, ',');) result.push_back(std::stoll(item));
    return result;
  }

  static Tensor make_input(const std::string& name, const std::string& kind, const Shape& shape, DType dtype,
                           bool strided) {
    const Tensor values = noise(name, shape);
    if (kind == "mask") return (values > 0.5) & (arange(shape.back()) > 0);
    if (kind.starts_with("index")) return noise_indices(name, shape, std::stoll(kind.substr(5)));
    Tensor input = empty(shape, dtype);
    if (strided) {
      Shape sizes;
      Dims order;
      for (int64_t dim = shape.size() - 1; dim >= 0; --dim) {
        sizes.push_back(shape[dim] + 1);
        order.push_back(dim);
      }
      input = full(sizes, NAN, dtype).permute(order);
      for (const int64_t dim : order) input = input.slice(dim, 1);
    }
    input.copy_(kind == "unit" ? (values + 1) / 2 : 3 * values);
    return input.requires_grad_(kind == "real");
  }

  std::map<std::string, std::string> settings_;
};

/// A layer, and a function that calls it on a recipe's inputs.
struct Subject {
  template <class L, class Call>
  Subject(L made, Call how) {
    auto shared = std::make_shared<L>(std::move(made));
    layer = shared;
    call = [shared, how](const Recipe& r) { return how(*shared, r); };
  }
  template <nn::TensorToTensor L>
  Subject(L made) : Subject(std::move(made), [](L& f, const Recipe& r) { return std::vector{f(r["x"])}; }) {}

  std::shared_ptr<nn::Module> layer;
  std::function<std::vector<Tensor>(const Recipe&)> call;
};

template <class Size>
Subject convolution(const Recipe& r) {
  return nn::Conv<Size>(r.whole("in_channels"), r.whole("out_channels"), r.size<Size>("kernel_size"),
                        {r.size<Size>("stride", 1), r.size<Size>("padding"), r.size<Size>("dilation", 1),
                         r.whole("groups", 1), r.flag("bias", true)});
}

inline Subject transposed_convolution(const Recipe& r) {
  return nn::ConvTranspose2d(
      r.whole("in_channels"), r.whole("out_channels"), r.size<Size2>("kernel_size"),
      {r.size<Size2>("stride", 1), r.size<Size2>("padding"), r.size<Size2>("output_padding"),
       r.whole("groups", 1), r.flag("bias", true), r.size<Size2>("dilation", 1)});
}

template <class L, class Size = decltype(L::kernel_size)>
Subject max_pooling(const Recipe& r) {
  return L(r.size<Size>("kernel_size"), {r.size<Size>("stride"), r.size<Size>("padding"),
                                         r.size<Size>("dilation", 1), r.flag("ceil_mode")});
}

template <class L, class Size = decltype(L::kernel_size)>
Subject average_pooling(const Recipe& r) {
  return L(r.size<Size>("kernel_size"), {r.size<Size>("stride"), r.size<Size>("padding"), r.flag("ceil_mode"),
                                         r.flag("count_include_pad", true)});
}

template <class L>
Subject batch_normalization(const Recipe& r) {
  return L(r.whole("num_features"),
           {r.real("eps", 1e-5), r.text("momentum").empty() ? 0.1 : r.optional("momentum"),
            r.flag("affine", true), r.flag("track_running_stats", true)});
}

template <class L>
Subject recurrent(const Recipe& recipe) {
  return {L(recipe.whole("input_size"), recipe.whole("hidden_size"),
            {recipe.whole("num_layers", 1), recipe.flag("bias", true), recipe.flag("batch_first"),
             recipe.real("dropout", 0), recipe.flag("bidirectional")}),
          [](L& layer, const Recipe& r) {
            if constexpr (std::same_as<L, nn::LSTM>) {
              const auto [output, state] = layer(r["x"], {r["h0"], r["c0"]});
              return std::vector{output, state.h, state.c};
            } else {
              const auto [output, h] = layer(r["x"], r["h0"]);
              return std::vector{output, h};
            }
          }};
}

inline Subject attention(const Recipe& recipe) {
  return {
      nn::MultiheadAttention(recipe.whole("embed_dim"), recipe.whole("num_heads"),
                             {recipe.real("dropout", 0), recipe.flag("bias", true), recipe.optional("kdim"),
                              recipe.optional("vdim"), recipe.flag("batch_first")}),
      [](nn::MultiheadAttention& layer, const Recipe& r) {
        const bool is_self = !r["key"].defined();
        const auto [output, weights] = layer(r["x"], r[is_self ? "x" : "key"], r[is_self ? "x" : "value"],
                                             {r["key_padding_mask"], r.flag("need_weights"), r["attn_mask"],
                                              r.flag("average_attn_weights", true), r.flag("is_causal")});
        return weights.defined() ? std::vector{output, weights} : std::vector{output};
      }};
}

inline Subject transformer(const Recipe& recipe) {
  const auto call = [](auto& layer, const Recipe& r) {
    return std::vector{layer(r["x"], {r["src_mask"], r["src_key_padding_mask"], r.flag("is_causal")})};
  };
  nn::TransformerEncoderLayer block(
      recipe.whole("d_model"), recipe.whole("nhead"),
      {recipe.whole("dim_feedforward"), recipe.real("dropout", 0.1),
       recipe.text("activation") == "gelu" ? gelu : relu, recipe.real("layer_norm_eps", 1e-5),
       recipe.flag("batch_first"), recipe.flag("norm_first"), recipe.flag("bias", true)});
  if (recipe.kind == "TransformerEncoderLayer") return {std::move(block), call};
  std::optional<nn::LayerNorm> norm;
  if (recipe.flag("norm")) norm.emplace(recipe.whole("d_model"));
  return {nn::TransformerEncoder(block, recipe.whole("num_layers"), std::move(norm)), call};
}

inline Subject loss(const Recipe& recipe) {
  const auto call = [](auto& layer, const Recipe& r) { return std::vector{layer(r["x"], r["target"])}; };
  const Reduction reduction = recipe.text("reduction") == "mean"  ? Reduction::mean
                              : recipe.text("reduction") == "sum" ? Reduction::sum
                                                                  : Reduction::none;
  const Tensor weight = recipe["weight"];
  const int64_t ignored = recipe.whole("ignore_index", -100);
  if (recipe.kind == "MSELoss") return {nn::MSELoss({reduction}), call};
  if (recipe.kind == "L1Loss") return {nn::L1Loss({reduction}), call};
  if (recipe.kind == "HuberLoss") return {nn::HuberLoss({reduction, recipe.real("delta", 1)}), call};
  if (recipe.kind == "NLLLoss") return {nn::NLLLoss({weight, ignored, reduction}), call};
  if (recipe.kind == "BCEWithLogitsLoss")
    return {nn::BCEWithLogitsLoss({weight, reduction, recipe["pos_weight"]}), call};
  return {nn::CrossEntropyLoss({weight, ignored, reduction, recipe.real("label_smoothing", 0)}), call};
}

inline Subject make_layer(const Recipe& r) {
  const std::string& kind = r.kind;
  if (kind == "Linear") return nn::Linear(r.whole("in_features"), r.whole("out_features"), {r.flag("bias")});
  if (kind == "ReLU") return nn::ReLU();
  if (kind == "Tanh") return nn::Tanh();
  if (kind == "Sigmoid") return nn::Sigmoid();
  if (kind == "GELU") return nn::GELU();
  if (kind == "SiLU") return nn::SiLU();
  if (kind == "LeakyReLU")
    return r.optional("negative_slope") ? nn::LeakyReLU(r.real("negative_slope", 0)) : nn::LeakyReLU();
  if (kind == "ELU") return r.optional("alpha") ? nn::ELU(r.real("alpha", 0)) : nn::ELU();
  if (kind == "Softplus")
    return r.optional("beta") ? nn::Softplus(r.real("beta", 0), r.real("threshold", 0)) : nn::Softplus();
  if (kind == "Softmax") return nn::Softmax(r.whole("dim"));
  if (kind == "LogSoftmax") return nn::LogSoftmax(r.whole("dim"));
  if (kind == "Identity") return nn::Identity();
  if (kind == "Dropout") return nn::Dropout();
  if (kind == "Flatten")
    return r.optional("end_dim") ? nn::Flatten(r.whole("start_dim"), r.whole("end_dim")) : nn::Flatten();
  if (kind == "Unflatten") return nn::Unflatten(r.whole("dim"), r.shape("unflattened_size"));
  if (kind == "Embedding")
    return nn::Embedding(r.whole("num_embeddings"), r.whole("embedding_dim"), {r.optional("padding_idx")});
  if (kind == "Conv1d") return convolution<int64_t>(r);
  if (kind == "Conv2d") return convolution<Size2>(r);
  if (kind == "ConvTranspose2d") return transposed_convolution(r);
  if (kind == "MaxPool1d") return max_pooling<nn::MaxPool1d>(r);
  if (kind == "MaxPool2d") return max_pooling<nn::MaxPool2d>(r);
  if (kind == "AvgPool1d") return average_pooling<nn::AvgPool1d>(r);
  if (kind == "AvgPool2d") return average_pooling<nn::AvgPool2d>(r);
  if (kind == "AdaptiveAvgPool1d") return nn::AdaptiveAvgPool1d(r.whole("output_size"));
  if (kind == "AdaptiveAvgPool2d") return nn::AdaptiveAvgPool2d(r.size<Size2>("output_size"));
  if (kind == "BatchNorm1d") return batch_normalization<nn::BatchNorm1d>(r);
  if (kind == "BatchNorm2d") return batch_normalization<nn::BatchNorm2d>(r);
  if (kind == "LayerNorm") {
    return nn::LayerNorm(r.shape("normalized_shape"),
                         {r.real("eps", 1e-5), r.flag("elementwise_affine", true), r.flag("bias", true)});
  }
  if (kind == "RMSNorm")
    return nn::RMSNorm(r.shape("normalized_shape"), {r.optional("eps"), r.flag("elementwise_affine", true)});
  if (kind == "LSTM") return recurrent<nn::LSTM>(r);
  if (kind == "GRU") return recurrent<nn::GRU>(r);
  if (kind == "MultiheadAttention") return attention(r);
  if (kind.starts_with("Transformer")) return transformer(r);
  if (kind.ends_with("Loss")) return loss(r);
  fail("no layer is called ", kind);
}

}  // namespace gradus::test
