// Lists of parameters in which a tied weight comes once.
#include <gradus/autograd/parameters.hpp>

#include <unordered_map>

namespace gradus {

Parameters distinct(const Parameters& parameters) {
  Parameters result;
  std::unordered_map<const TensorImpl*, std::size_t> positions;
  for (const Parameter& p : parameters) {
    const auto [found, is_new] = positions.try_emplace(&p.impl(), result.size());
    if (is_new) result.push_back(p);
    Parameter& first = result[found->second];
    if (first.role != p.role && first.role != Role::other && p.role != Role::other) first.is_tied_head = true;
    if (p.role == Role::embedding) first.role = p.role;
  }
  return result;
}

}  // namespace gradus
