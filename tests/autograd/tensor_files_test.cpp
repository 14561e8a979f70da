#include <gradus/autograd/tensor_files.hpp>

#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

std::string safetensors_bytes(const std::string& header, std::size_t data_bytes) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), 8) + header + std::string(data_bytes, '\xff');
}

std::string npy_bytes(const std::string& header, std::size_t data_bytes) {
  return join("\x93NUMPY\1", '\0', static_cast<char>(header.size()), '\0', header,
              std::string(data_bytes, '\0'));
}

TEST(Safetensors, ReadsEveryTypeThatPyTorchWrites) {
  const auto [tensors, metadata] = fixture("stored_types");
  const Tensor wholes = tensor({{0, 1, 2}, {3, 100, 127}});
  for (const std::string bits : {"8", "16", "32", "64"}) {
    EXPECT_THAT(tensors.at("int" + bits), is_identical(-wholes));
    EXPECT_THAT(tensors.at("uint" + bits), is_identical(2 * wholes));
  }
  for (const std::string half : {"float16", "bfloat16"}) {
    EXPECT_THAT(tensors.at(half), is_identical(tensors.at(half + ".widened")));
  }
  EXPECT_THAT(tensors.at("bool"), is_identical(tensor({true, false, true})));
  EXPECT_THAT(tensors.at("scalar"), is_identical(tensor(2.5)));
  EXPECT_THAT(tensors.at("empty"), has_shape({0, 3}));
  EXPECT_EQ(metadata.at("note"), "größe");
}

TEST(TensorFiles, AnyViewOfAnyTypeComesBackExactly) {
  const TemporaryFolder folder;
  Generator generator(1);
  StateDict saved;
  for (int i = 0; i < 24; ++i) {
    Shape shape;
    for (int dim = 0; dim < i % 5; ++dim) shape.push_back(generator.below(6));
    const Tensor x =
        (3 * randn(i == 0 ? Shape{300, 700} : shape, generator, DType::f64)).to(static_cast<DType>(i % 4));
    saved[join("name \"", i, "\" é")] = x.dim() > 1 ? x.transpose(0, -1) : x;
  }
  save_safetensors(saved, folder / "all", {{"key", "line\nbreak"}});
  const auto [loaded, metadata] = load_safetensors(folder / "all");
  EXPECT_EQ(loaded.size(), saved.size());
  EXPECT_EQ(metadata, (Metadata{{"key", "line\nbreak"}}));
  for (const auto& [name, x] : saved) {
    EXPECT_THAT(loaded.at(name), is_identical(x));
    save_npy(x, folder / "one");
    EXPECT_THAT(load_npy(folder / "one"), is_identical(x));
  }
}

TEST(Safetensors, TakesAnUnalignedHeaderAndAnyTrueByte) {
  const TemporaryFolder folder;
  const std::string header = R"({"b":{"shape":[2],"data_offsets":[0,2],"dtype":"BOOL"},"__metadata__":null})";
  EXPECT_THAT(load_safetensors(folder.write("f", safetensors_bytes(header, 2))).tensors.at("b"),
              has_values({1, 1}));
}

TEST(Safetensors, RefusesHeadersThatLie) {
  const TemporaryFolder folder;
  const auto load = [&](const std::string& header, std::size_t bytes) {
    load_safetensors(folder.write("f", safetensors_bytes(header, bytes)));
  };
  const auto entry = [](const char* name, const char* dtype, const char* shape, const char* offsets) {
    return join('"', name, R"(":{"dtype":")", dtype, R"(","shape":[)", shape, R"(],"data_offsets":[)",
                offsets, "]}");
  };
  const auto one = [&](auto... parts) { return join("{", entry("w", parts...), "}"); };
  EXPECT_FAILS(load(one("F32", "1000000000000", "0,4000000000000"), 4), "'w' is cut short");
  EXPECT_FAILS(load(one("F32", "4294967296,4294967296", "0,0"), 0), "tensor 'w'");
  EXPECT_FAILS(load(one("F32", "0,4294967296,4294967296", "0,0"), 0), "tensor 'w'");
  EXPECT_FAILS(load(one("F32", "2", "0,4"), 4), "should take bytes 0 to 8");
  EXPECT_FAILS(load(one("F32", "1", "4,8"), 8), "should take bytes 0 to 4");
  EXPECT_FAILS(load(one("F32", "1", "0,4"), 9), "the last 5 bytes");
  EXPECT_FAILS(load(one("F32", "1", "0"), 4), "data_offsets");
  EXPECT_FAILS(load(one("F32", "-1", "0,4"), 4), "a negative number");
  EXPECT_FAILS(load(one("F32", "1.5", "0,4"), 4), "a real number");
  EXPECT_FAILS(load(one("F32", "[1]", "0,4"), 4), "a list");
  EXPECT_FAILS(load(one("F32", "1,1,1,1,1,1,1,1,1", "0,4"), 4), "more than 8 dimensions");
  EXPECT_FAILS(load(one("F8_E4M3", "1", "0,1"), 1), "unsupported type 'F8_E4M3'");
  EXPECT_FAILS(load(one("U64", "1", "0,8"), 8), "too large for i64");
  EXPECT_FAILS(load(join("{", entry("w", "U8", "1", "0,1"), ",", entry("w", "U8", "1", "1,2"), "}"), 2),
               "twice");
  EXPECT_FAILS(load(join("{", entry("a", "U8", "2", "0,2"), ",", entry("b", "U8", "1", "1,2"), "}"), 2),
               "'b' should");
  EXPECT_FAILS(load(R"({"__metadata__":{"a":true}})", 0), "a truth value");
  EXPECT_FAILS(load(R"({"w":)", 0), "not valid JSON");
}

TEST(Safetensors, SaysWhatOtherFilesAre) {
  const TemporaryFolder folder;
  const auto load = [&](const std::string& bytes) { load_safetensors(folder.write("model.pt", bytes)); };
  EXPECT_FAILS(load("PK\3\4 and the rest of a zip"), "PyTorch pickle", "torch.load(\"" + folder / "model.pt");
  EXPECT_FAILS(load("version https://git-lfs.github.com/spec/v1"), "git lfs pull");
  EXPECT_FAILS(load(""), "is empty");
  EXPECT_FAILS(load("a,b\n1,2\n3,4\n"), "not a safetensors file");
  EXPECT_FAILS(load("12345678{}"), "at most 100000000 bytes");
  EXPECT_FAILS(load(safetensors_bytes("{}  ", 0).substr(0, 10)), "cut short");
}

TEST(Safetensors, RefusesToWriteWhatCouldNotBeRead) {
  const TemporaryFolder folder;
  EXPECT_FAILS(save_safetensors({{"w", Tensor()}}, folder / "f"), "'w' is undefined");
  EXPECT_FAILS(save_safetensors({{"__metadata__", ones({1})}}, folder / "f"), "__metadata__");
  EXPECT_FAILS(save_safetensors({}, folder / "f", {{"key", "\xff"}}), "UTF-8");
}

TEST(Npy, ReadsEveryVersionAndOrderThatNumPyWrites) {
  for (const auto& [name, dtype] : {std::pair{"f32", DType::f32},
                                    {"f64_big_endian", DType::f64},
                                    {"f16_fortran", DType::f32},
                                    {"i16_big_endian_fortran", DType::i64},
                                    {"u8", DType::i64}}) {
    EXPECT_THAT(load_npy(fixture_path(join("npy/", name, ".npy"))),
                is_identical(arange(24, dtype).reshape({2, 3, 4})))
        << name;
  }
}

TEST(Npy, WritesTheBytesThatNumPyWrites) {
  const TemporaryFolder folder;
  save_npy(arange(24, DType::f32).reshape({2, 3, 4}), folder / "f");
  EXPECT_EQ(read_file(folder / "f"), read_file(fixture_path("npy/f32.npy")));
}

TEST(Npy, TakesKeysInAnyOrderAndRefusesTheRest) {
  const TemporaryFolder folder;
  const auto load = [&](const std::string& bytes) { return load_npy(folder.write("f", bytes)); };
  const auto with = [&](const char* descr, const char* shape, std::size_t bytes) {
    return load(npy_bytes(join("{\"shape\":", shape, ",'fortran_order':False, 'descr':", descr, "}"), bytes));
  };
  EXPECT_THAT(with("'<i4'", "(2L, 1L)", 8), has_shape({2, 1}));
  EXPECT_FAILS(with("'<f4'", "(1000000000000,)", 4), "takes 4000000000000 bytes", "holds 4");
  EXPECT_FAILS(with("'<f4'", "(-1,)", 4), folder / "f");
  EXPECT_FAILS(with("'<f4'", "(x,)", 4), "expected a size");
  EXPECT_FAILS(with("'|O'", "(1,)", 8), "type '|O'");
  EXPECT_FAILS(with("[('a', '<f4')]", "(1,)", 4), "structured");
  EXPECT_FAILS(load(npy_bytes("{'descr': '<f4'}", 4)), "lacks");
  EXPECT_FAILS(load(npy_bytes("{'colour': 1}", 4)), "unknown key 'colour'");
  EXPECT_FAILS(load("\x93NUMPY\4 and more"), "version 1, 2 or 3");
  EXPECT_FAILS(load("\x93NUMPY\2 \xff\xff\xff\xff"), "at most");
  EXPECT_FAILS(load("PK\3\4"), ".npz");
  EXPECT_FAILS(load("1,2"), "not a .npy file");
}

}  // namespace
}  // namespace gradus::test
