// The element types that files hold, and their conversion to ours.
#include <gradus/lib/io/stored_type.hpp>

#include <gradus/lib/runtime/parallel.hpp>

#include <algorithm>
#include <cstring>

namespace gradus {
namespace {

// Moves the bits to their places in a float. The exponent's bias grows by 112, and all ones stay all ones.
float from_half(std::uint16_t half) {
  const std::uint32_t sign = (half & 0x8000U) << 16U, rest = (half & 0x7fffU) << 13U;
  const std::uint32_t exponent = half & 0x7c00U;
  const float magnitude =
      exponent == 0 ? static_cast<float>(half & 0x3ffU) * 0x1p-24F
                    : std::bit_cast<float>(rest + (exponent == 0x7c00U ? 224U << 23U : 112U << 23U));
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(magnitude));
}

float from_bfloat(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

template <class Stored, class Widen = std::identity>
void decode_as(std::string_view bytes, std::endian order, const Array& out, Widen widen = {}) {
  with_type(out.dtype(), [&]<class T>(T) {
    parallel_ranges(out.numel(), 4, [=, to = out.data<T>()](int64_t begin, int64_t end) {
      const auto convert = [&](auto arrange) {
        for (int64_t i = begin; i < end; ++i) {
          std::array<char, sizeof(Stored)> element;
          std::memcpy(element.data(), &bytes[i * sizeof(Stored)], sizeof(Stored));
          arrange(element);
          to[i] = Scalar::convert<T>(widen(std::bit_cast<Stored>(element)));
        }
      };
      order == std::endian::little ? convert([](auto&) {}) : convert(std::ranges::reverse);
    });
  });
}

}  // namespace

StoredType StoredType::of(DType dtype) {
  switch (dtype) {
    case DType::f32: return {Kind::real, 4};
    case DType::f64: return {Kind::real, 8};
    case DType::i64: return {Kind::integer, 8};
    case DType::boolean: return {Kind::boolean, 1};
  }
  __builtin_unreachable();
}

DType StoredType::dtype() const {
  if (kind == Kind::boolean) return DType::boolean;
  if (kind == Kind::integer || kind == Kind::unsigned_integer) return DType::i64;
  return bytes == 8 ? DType::f64 : DType::f32;
}

Shape stored_shape(std::span<const int64_t> sizes, const std::string& what) {
  with_path(what, [&] { return Shape(sizes).numel(); });  // checks the rank and the sizes
  return Shape(sizes);
}

void decode(std::string_view bytes, StoredType type, const Array& out, const std::string& what) {
  using Kind = StoredType::Kind;
  const auto is = [&](Kind kind, int size) { return type.kind == kind && type.bytes == size; };
  const auto as = [&]<class Stored>(Stored, auto... widen) {
    decode_as<Stored>(bytes, type.order, out, widen...);
  };
  const auto to_signed = [&](std::uint64_t value) {
    if (value > INT64_MAX) fail(what, ": ", value, " is too large for i64");
    return static_cast<int64_t>(value);
  };
  if (is(Kind::boolean, 1)) return as(std::uint8_t{}, [](std::uint8_t byte) { return byte != 0; });
  if (is(Kind::unsigned_integer, 1)) return as(std::uint8_t{});
  if (is(Kind::unsigned_integer, 2)) return as(std::uint16_t{});
  if (is(Kind::unsigned_integer, 4)) return as(std::uint32_t{});
  if (is(Kind::unsigned_integer, 8)) return as(std::uint64_t{}, to_signed);
  if (is(Kind::integer, 1)) return as(std::int8_t{});
  if (is(Kind::integer, 2)) return as(std::int16_t{});
  if (is(Kind::integer, 4)) return as(std::int32_t{});
  if (is(Kind::integer, 8)) return as(int64_t{});
  if (is(Kind::bfloat, 2)) return as(std::uint16_t{}, [](std::uint16_t bits) { return from_bfloat(bits); });
  if (is(Kind::real, 2)) return as(std::uint16_t{}, [](std::uint16_t bits) { return from_half(bits); });
  if (is(Kind::real, 4)) return as(float{});
  if (is(Kind::real, 8)) return as(double{});
  fail(what, ": elements of type ", static_cast<char>(type.kind), type.bytes, " are not supported");
}

Array read_array(const InputFile& file, int64_t offset, const Shape& shape, StoredType type) {
  Array array(shape, type.dtype());
  const int64_t count = array.numel();
  const Array flat = array.view({count}, {1});
  const bool is_as_in_memory = type == StoredType::of(array.dtype()) && array.dtype() != DType::boolean;
  constexpr int64_t block = 1 << 16;  // elements, whose bytes are still in the cache when they are converted
  parallel_for(ceil_div(count, block), count, [&](int64_t piece) {
    const Array part = flat.narrow(0, piece * block, std::min(block, count - piece * block));
    const int64_t start = offset + piece * block * type.bytes, bytes = part.numel() * type.bytes;
    if (is_as_in_memory) return file.read(start, std::span(part.data(), bytes));
    decode(file.read(start, bytes), type, part, file.path());
  });
  return array;
}

std::string_view bytes_of(const Array& array) {
  return {array.data<char>(), static_cast<std::size_t>(array.numel() * size_of(array.dtype()))};
}

}  // namespace gradus
