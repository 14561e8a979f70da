// SOAP: AdamW in the eigenbasis of Shampoo's preconditioner.
#include <gradus/optim/algorithms/soap.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/matmul.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/lib/kernels/linalg.hpp>
#include <gradus/optim/sweep.hpp>
#include <gradus/optim/vectors.hpp>

#include <cfloat>
#include <cmath>

namespace gradus::optim {
namespace {

/// The lengths of the sides that are rotated, and 0 for one that is not.
struct Sides {
  int64_t left = 0, right = 0;

  Sides(const Tensor& p, const SOAPOptions& o) {
    if (p.dim() < 2 || p.numel() == 0) return;
    const auto rotated = [&o](int64_t length) {
      return length > 1 && length <= o.max_precondition_dim ? length : 0;
    };
    left = rotated(p.size(0));
    right = rotated(p.numel() / p.size(0));
  }
  [[nodiscard]] bool any() const { return left > 0 || right > 0; }
  /// The count of updates is named after the sides, so that it starts again if an option changes them.
  [[nodiscard]] const char* counter() const {
    return left > 0 && right > 0 ? "two_sided_updates" : "one_sided_updates";
  }
};

Tensor transposed(const Tensor& matrix) { return matrix.transpose(0, 1); }

/// One matrix's preconditioner: L and R, and their eigenvectors. Adam's moments are kept in that basis.
class Eigenbasis {
 public:
  Eigenbasis(State& state, Sides sides) : state_(state), sides_(sides) {}

  [[nodiscard]] Tensor into(Tensor x) const {
    if (sides_.left > 0) x = matmul(transposed(state_["left_basis"]), x);
    return sides_.right > 0 ? matmul(x, state_["right_basis"]) : x;
  }
  [[nodiscard]] Tensor out_of(Tensor x) const {
    if (sides_.left > 0) x = matmul(state_["left_basis"], x);
    return sides_.right > 0 ? matmul(x, transposed(state_["right_basis"])) : x;
  }

  /// Takes in the gradient `size` x `unit`. Only the eigenvectors of L and R matter, so they are kept divided
  /// by their trace, gradient_rms^2, and neither overflow nor underflow.
  void observe(const Tensor& unit, double size, double beta) const {
    double& rms = state_.number("gradient_rms");
    const double added = std::sqrt(1 - beta) * size;
    rms = std::hypot(std::sqrt(beta) * rms, added);
    if (rms < DBL_MIN) rms = 0;
    const double kept = rms > 0 ? 1 - (added / rms) * (added / rms) : 1;
    if (sides_.left > 0) blend(state_["left"], matmul(unit, transposed(unit)), kept);
    if (sides_.right > 0) blend(state_["right"], matmul(transposed(unit), unit), kept);
  }
  /// From nothing, or by one power iteration from the current basis.
  void renew(bool from_nothing) const {
    if (sides_.left > 0) renew(state_["left"], state_["left_basis"], from_nothing);
    if (sides_.right > 0) renew(state_["right"], state_["right_basis"], from_nothing);
  }

 private:
  static void renew(const Tensor& moment, const Tensor& basis, bool from_nothing) {
    const double largest = amax(abs(moment)).item();
    if (!std::isfinite(largest)) {
      basis.fill_(std::nan(""));  // LAPACK takes no such matrix, and the weights should show the fault.
    } else if (from_nothing) {
      // Negated, so that the largest eigenvalue comes first, as the power iteration has it.
      kernel::eigh(empty({moment.size(0)}, moment.dtype()).array(), basis.mutable_array(), (-moment).array());
    } else if (largest > 0) {
      basis.copy_(Tensor(kernel::orthonormalize(matmul(moment, basis).array())));
    }
  }

  State& state_;
  Sides sides_;
};

void update_rotated(Slot& slot, const SOAPOptions& o) {
  const Tensor& p = *slot.parameter;
  const Shape matrix{p.size(0), p.numel() / p.size(0)};
  const Tensor g = p.grad().reshape(matrix);
  const Tensor m = slot.state["rotated_avg"].reshape(matrix),
               v = slot.state["rotated_avg_sq"].reshape(matrix);
  const Eigenbasis basis(slot.state, Sides(p, o));
  const double updates = slot.state.number(Sides(p, o).counter())++;

  const double size = joint_norm({&g, 1});
  const Tensor unit = g.clone();
  scale_(unit, size >= DBL_MIN ? 1 / size : 0);

  if (updates == 0) {
    basis.observe(unit, size, o.beta2);
    basis.renew(true);
    return;
  }

  // A rotation can gather the gradient's entire norm in one element, which must stay finite.
  const double max_size = (p.dtype() == DType::f32 ? FLT_MAX : DBL_MAX) / 4;
  const Tensor rotated = basis.into(size > max_size ? unit * max_size : g);
  blend(m, rotated, o.beta1);
  const Tensor root = blend_squares(v, rotated, o.beta2, o.eps, 1 - std::pow(o.beta2, updates));
  const Tensor direction = basis.out_of(m / root);
  if (o.weight_decay != 0) p.mul_(1 - o.lr * o.weight_decay);
  p.sub_(direction.reshape(p.shape()), o.lr / (1 - std::pow(o.beta1, updates)));

  basis.observe(unit, size, o.beta2);
  if (std::fmod(updates, static_cast<double>(o.precondition_frequency)) != 0) return;
  const Tensor momentum = basis.out_of(m);
  basis.renew(false);
  // Adam's own m / root is about 1 at most. A new basis can put a spike's momentum where v never saw the
  // spike, and that would throw the weights away.
  constexpr double max_direction = 100;
  const Tensor moved = basis.into(momentum);
  blend(m.zero_(), where(abs(moved / root) > max_direction, 0, moved), 0);  // A copy without denormals.
}

}  // namespace

Layout SOAP::layout_of(const Slot& slot) const {
  const Sides sides(*slot.parameter, options(slot.group));
  if (!sides.any()) return Fused::layout_of(slot);
  Layout layout{"rotated_avg", "rotated_avg_sq", Field::number(sides.counter()),
                Field::number("gradient_rms")};
  for (const char* name : {"left", "left_basis"})
    layout.push_back(Field::shaped(name, {sides.left, sides.left}));
  for (const char* name : {"right", "right_basis"})
    layout.push_back(Field::shaped(name, {sides.right, sides.right}));
  return layout;
}

void SOAP::update_all(ActiveSlots active) {
  pool::Vector<Slot*> rotated, rest;
  for (Slot* slot : active)
    (Sides(*slot->parameter, options(slot->group)).any() ? rotated : rest).push_back(slot);
  Fused::update_all(rest);
  for_each_matrix(rotated, [&](Slot& slot) { update_rotated(slot, options(slot.group)); });
}

}  // namespace gradus::optim
