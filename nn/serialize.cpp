// Matches saved tensors to a model's by name, tied weights included.
#include <gradus/nn/serialize.hpp>

#include <gradus/autograd/tensor_files.hpp>
#include <gradus/lib/file.hpp>
#include <gradus/lib/io/stored_type.hpp>
#include <gradus/lib/io/text.hpp>
#include <gradus/nn/walk.hpp>

#include <algorithm>
#include <map>
#include <unordered_set>

namespace gradus::nn {
namespace {

// One of a model's tensors. A tied one has several names.
struct NamedTensor {
  Tensor tensor;
  std::vector<std::string> names;
};

std::vector<NamedTensor> with_all_names(const StateDict& state) {
  std::vector<NamedTensor> distinct;
  std::map<std::pair<const void*, std::string>, std::size_t> places;  // By address, shape and strides.
  for (const auto& [name, tensor] : state) {
    const std::pair<const void*, std::string> view(tensor.array().data(),
                                                   join(tensor.shape(), tensor.strides()));
    const auto [place, is_new] = places.try_emplace(view, distinct.size());
    if (is_new) distinct.push_back({tensor, {}});
    distinct[place->second].names.push_back(name);
  }
  return distinct;
}

std::string mismatch(const Tensor& given, const Tensor& own) {
  if (!given.defined()) return "is undefined";
  if (given.shape() != own.shape())
    return join("has shape ", given.shape(), ", but the model's is ", own.shape());
  if (is_real(given.dtype()) && !is_real(own.dtype()))
    return join("is ", given.dtype(), ", but the model's is ", own.dtype());
  return {};
}

// PyTorch's wrappers put these before every name.
std::string prefix_hint(const LoadResult& result) {
  for (const std::string_view prefix : {"_orig_mod.", "module."}) {
    const auto has_prefix = [&](const std::string& name) { return name.starts_with(prefix); };
    if (!result.unexpected_keys.empty() && std::ranges::all_of(result.unexpected_keys, has_prefix)) {
      return join("\n  torch.compile and DataParallel add '", prefix, "': save the model inside the wrapper");
    }
  }
  return {};
}

}  // namespace

LoadResult load_state_dict(Module& module, const StateDict& state, LoadOptions options) {
  const StateDict own = module.state_dict();
  std::unordered_set<const Storage*> own_storage;
  for (const auto& [name, tensor] : own) own_storage.insert(&tensor.array().storage());

  LoadResult result;
  std::string problems;
  std::vector<std::pair<Tensor, Array>> copies;
  for (const auto& [tensor, names] : with_all_names(own)) {
    if (std::ranges::none_of(names, [&](const std::string& name) { return state.contains(name); })) {
      result.missing_keys.insert(result.missing_keys.end(), names.begin(), names.end());
    }
    Array source;
    for (const std::string& name : names) {
      const auto given = state.find(name);
      if (given == state.end()) continue;
      if (const std::string problem = mismatch(given->second, tensor); !problem.empty()) {
        problems += join("\n  ", in_quotes(name), " ", problem);
        continue;
      }
      // Whatever can fail, or could be overwritten before its turn, is done before the first change.
      const Array& array = given->second.array();
      const bool is_ready = array.dtype() == tensor.dtype() && !own_storage.contains(&array.storage());
      Array values = is_ready ? array.contiguous() : array.copy(tensor.dtype());
      if (source.defined() && bytes_of(source) != bytes_of(values)) {
        problems += join("\n  ", in_quotes(names), " are tied in the model, but have different values");
      }
      source = std::move(values);
    }
    if (source.defined()) copies.emplace_back(tensor, std::move(source));
  }
  for (const auto& [name, tensor] : state) {
    if (!own.contains(name)) result.unexpected_keys.push_back(name);
  }

  if (options.strict) {
    for (const std::string& name : result.missing_keys)
      problems += join("\n  ", in_quotes(name), " is missing");
    for (const std::string& name : result.unexpected_keys)
      problems += join("\n  ", in_quotes(name), " is not in the model");
    problems += prefix_hint(result);
  }
  if (!problems.empty()) fail("the weights don't fit ", module.name(), ":", problems);
  for (const auto& [tensor, source] : copies) tensor.copy_(Tensor(source));
  return result;
}

LoadResult load(Module& module, const std::string& path, LoadOptions options) {
  const TensorFile file = load_safetensors(path);
  return with_path(path, [&] { return load_state_dict(module, file.tensors, options); });
}

void save(const Module& module, const std::string& path) {
  detail::for_each_module(module, [&](std::string_view, const Module& part) {
    if (!detail::state_of(part).omits_parameters) return;
    fail("save: ", path, " would lack a parameter that ", part.name(),
         " uses and members() doesn't list; nn::check says which");
  });

  // As the safetensors package has it: the first name is kept, and the metadata says where the others went.
  StateDict tensors;
  Metadata metadata{{"format", "pt"}};
  for (const auto& [tensor, names] : with_all_names(module.state_dict())) {
    tensors.emplace(names.front(), tensor);
    for (const std::string& alias : std::span(names).subspan(1)) metadata.emplace(alias, names.front());
  }
  save_safetensors(tensors, path, metadata);
}

}  // namespace gradus::nn
