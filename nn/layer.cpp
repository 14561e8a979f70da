// The errors of a layer's call: a layer of the wrong class, and the path to the layer that failed.
#include <gradus/nn/layer.hpp>

#include <gradus/nn/walk.hpp>

#include <cctype>
#include <typeinfo>

namespace gradus::nn::detail {
namespace {

/// An Error on its way out through the layers that were being called.
struct LayerError : Error {
  LayerError(const Module& outermost, std::string path_inside, std::string culprit_name, std::string reason)
      : Error(join(outermost.name(), path_inside.empty() ? "" : join(path_inside, " (", culprit_name, ")"),
                   ": ", reason)),
        layer(&outermost),
        path(std::move(path_inside)),
        culprit(std::move(culprit_name)),
        cause(std::move(reason)) {}

  const Module* layer;  // only compared: it may be gone
  std::string path, culprit, cause;
};

/// Drops an op's name where the layer's says the same: "layer_norm: " under LayerNorm.
std::string without_op(const std::string& text, const std::string& layer) {
  const auto letters = [](std::string_view name) {
    std::string lower;
    for (const unsigned char c : name) {
      if (c != '_') lower += static_cast<char>(std::tolower(c));
    }
    return lower;
  };
  const std::size_t colon = text.find(": ");
  const bool repeats = colon != std::string::npos && letters(text.substr(0, colon)) == letters(layer);
  return repeats ? text.substr(colon + 2) : text;
}

}  // namespace

void enter_profiled(Profiler& profiler, const Module& layer) {
  if (!profiler.knows_path(&layer)) {
    const Profiler::Scope timed("(profiler)");
    const std::string root = layer.name();
    for_each_module(layer, [&](std::string_view path, const Module& member) {
      profiler.set_path(&member, &member == &layer ? root : join(root, '.', path));
    });
  }
  profiler.enter_layer(&layer);
}

void check_class(const Module& layer, const std::type_info& expected, bool derives_from_expected) {
  check_not_moved(layer);
  if (!derives_from_expected) {
    const std::string name = class_name(typeid(layer));
    fail(name, " derives from nn::Layer<", class_name(expected), ">; its base must be nn::Layer<", name, ">");
  }
  const std::type_info* origin = state_of(layer).origin;
  if (origin != nullptr && *origin != expected && typeid(layer) == expected) {
    fail("a ", class_name(*origin), " was moved into a plain ", layer.name(),
         ", which sliced off what it adds; hold it as its own type, or through a pointer");
  }
}

void rethrow_from(const Module& layer, const Error& error) {
  if (const auto* inner = dynamic_cast<const LayerError*>(&error)) {
    if (inner->layer == &layer) throw;
    std::string step = "?";  // unless members() lists it
    for_each_module(layer, [&](std::string_view path, const Module& member) {
      if (&member == inner->layer && step == "?") step = path;
    });
    throw LayerError(layer, join('.', step, inner->path), inner->culprit, inner->cause);
  }
  if (typeid(error) != typeid(Error)) throw;  // a user's own kind of Error keeps its type
  throw LayerError(layer, "", layer.name(), without_op(error.what(), layer.name()));
}

}  // namespace gradus::nn::detail
