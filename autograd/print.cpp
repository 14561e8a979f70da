// Printing tensors in PyTorch's notation.
#include <gradus/autograd/node.hpp>
#include <gradus/autograd/print.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ostream>

namespace gradus {
namespace {

constexpr int64_t most_printed = 1000, edge_items = 3, line_width = 80;
constexpr std::string_view opening = "tensor(";

/// Lays out the shown elements of one tensor, all in the same notation and width.
class Printer {
 public:
  explicit Printer(const Array& array) : abridged_(array.numel() > most_printed) {
    for_each_shown(array, [&](const Array& element) { survey(value_of<double>(element)); });
    for_each_shown(array,
                   [&](const Array& element) { width_ = std::max(width_, std::ssize(format(element))); });
  }

  void print(std::string& text, const Array& array, int64_t indent) const {
    if (array.rank() == 0) {
      const std::string number = format(array);
      text.append(width_ - number.size(), ' ').append(number);
      return;
    }
    const int64_t per_line =
        array.rank() > 1 ? 1 : std::max(int64_t{1}, (line_width - indent) / (width_ + 2));
    const std::string line_break =
        join(',', std::string(std::max(int64_t{1}, array.rank() - 1), '\n'), std::string(indent + 1, ' '));
    int64_t printed = 0;
    const auto separate = [&] {
      text += printed == 0 ? "[" : printed % per_line == 0 ? line_break : ", ";
      ++printed;
    };
    for (int64_t i = 0; i < array.shape()[0]; i = next_shown(array, i)) {
      separate();
      print(text, array.select(0, i), indent + 1);
      if (next_shown(array, i) > i + 1) {
        separate();
        text += "...";
      }
    }
    text += ']';
  }

 private:
  template <class T>
  static T value_of(const Array& element) {
    return *element.copy(dtype_of<T>).template data<T>();
  }

  [[nodiscard]] int64_t next_shown(const Array& array, int64_t i) const {
    return abridged_ && i + 1 == edge_items ? std::max(edge_items, array.shape()[0] - edge_items) : i + 1;
  }

  template <class Visit>
  void for_each_shown(const Array& array, const Visit& visit) const {
    if (array.rank() == 0) return visit(array);
    for (int64_t i = 0; i < array.shape()[0]; i = next_shown(array, i))
      for_each_shown(array.select(0, i), visit);
  }

  void survey(double value) {
    if (value == 0 || !std::isfinite(value)) return;
    all_integers_ = all_integers_ && value == std::round(value);
    smallest_ = std::min(smallest_, std::abs(value));
    largest_ = std::max(largest_, std::abs(value));
  }

  [[nodiscard]] std::string format(const Array& element) const {
    if (element.dtype() == DType::boolean) return value_of<bool>(element) ? "true" : "false";
    if (element.dtype() == DType::i64) return join(value_of<int64_t>(element));
    const auto value = value_of<double>(element);
    if (!std::isfinite(value)) return std::isnan(value) ? "nan" : to_string(value);
    const bool scientific = largest_ > 1e8 || largest_ > 1000 * smallest_ || smallest_ < 1e-4;
    const bool bare = all_integers_ && !scientific;
    std::array<char, 32> digits{};
    char* end =
        std::to_chars(digits.data(), digits.data() + digits.size(), value,
                      scientific ? std::chars_format::scientific : std::chars_format::fixed, bare ? 0 : 4)
            .ptr;
    return std::string(digits.data(), end) + (bare ? "." : "");
  }

  bool abridged_, all_integers_ = true;
  double smallest_ = INFINITY, largest_ = 0;  // of the finite elements other than zero
  std::ptrdiff_t width_ = 0;
};

}  // namespace

std::string to_string(const Tensor& x) {
  if (!x.defined()) return "tensor(undefined)";
  std::string text(opening);
  if (x.numel() > 0) {
    Printer(x.array()).print(text, x.array(), opening.size());
  } else {
    text += "[]";
  }
  if (x.numel() == 0 || x.numel() > most_printed) text += join(", shape=", x.shape());
  if (x.dtype() == DType::f64) text += ", dtype=f64";
  if (x.requires_grad()) text += x.is_leaf() ? ", requires_grad=true" : join(", grad_fn=", x.node()->name);
  return text + ")";
}

std::ostream& operator<<(std::ostream& out, const Tensor& x) { return out << to_string(x); }

}  // namespace gradus
