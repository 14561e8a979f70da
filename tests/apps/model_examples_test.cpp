#include <gradus/autograd/tensor_files.hpp>
#include <gradus/tests/apps/run.hpp>
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

using testing::HasSubstr;

class ModelExamples : public testing::Test {
 protected:
  /// What an example prints when it is run in the test's folder and succeeds.
  std::string output_of(const std::vector<std::string>& command) {
    const auto result = run(command, {.directory = folder_.path()});
    EXPECT_THAT(result, succeeds());
    return result.out;
  }

  static double number_after(const std::string& text, const std::string& label) {
    const std::size_t at = text.rfind(label);
    return at == std::string::npos ? NAN : std::stod(text.substr(at + label.size()));
  }

  void expect_plot(const std::string& name) {
    EXPECT_THAT(read_file(folder_ / ("out/" + name + ".svg")), HasSubstr("</svg>"));
  }

  /// 100 images in MNIST's format, in each of which two rows are lit that tell its class.
  void write_images(const std::string& part) {
    using namespace std::string_literals;
    std::string images = "\0\0\x08\x03\0\0\0\x64\0\0\0\x1c\0\0\0\x1c"s, labels = "\0\0\x08\x01\0\0\0\x64"s;
    for (int i = 0; i < 100; ++i) {
      labels += static_cast<char>(i % 10);
      for (int pixel = 0; pixel < 784; ++pixel) images += pixel / 56 == i % 10 ? '\xff' : '\0';
    }
    folder_.write(part + "-images-idx3-ubyte", images);
    folder_.write(part + "-labels-idx1-ubyte", labels);
  }

  TemporaryFolder folder_;
};

TEST_F(ModelExamples, EachHasHelpAndRefusesAnUnknownOptimizer) {
  folder_.write("tinyshakespeare.txt", std::string(700, 'a'));
  for (const char* name : {"fashion_mnist", "char_gpt", "sequence", "pinn", "cartpole", "custom_layer"}) {
    EXPECT_THAT(output_of({name, "--help"}), HasSubstr("--optimizer")) << name;
    EXPECT_THAT(
        run({name, "--optimizer", "adem"}, {.directory = folder_.path(), .environment = {"GRADUS_DATA=."}}),
        is_refused("unknown optimizer 'adem'"))
        << name;
  }
}

TEST_F(ModelExamples, ThePrecisionReachesTheProducts) {
  write_images("train");
  write_images("t10k");
  const auto weights_at = [&](const char* precision) {
    EXPECT_THAT(run({"fashion_mnist", "--data", ".", "--epochs", "1", "--precision", precision},
                    {.directory = folder_.path(),
                     .environment = {"GRADUS_BFLOAT16=emulate", "GRADUS_PRODUCTS=tile"}}),
                succeeds());
    return read_file(folder_ / "out/fashion_mnist_mlp.safetensors");
  };
  const std::string highest = weights_at("highest");
  EXPECT_TRUE(weights_at("high") == highest);
  EXPECT_FALSE(weights_at("medium") == highest);
  EXPECT_THAT(run({"char_gpt", "--precision", "low"}), is_refused("--precision"));
}

TEST_F(ModelExamples, FashionMnistLearnsWithBothModels) {
  write_images("train");
  write_images("t10k");
  for (const std::string model : {"mlp", "cnn"}) {
    const std::string out =
        output_of({"fashion_mnist", "--model", model, "--data", ".", "--epochs", "3", "--batch-size", "10"});
    EXPECT_EQ(number_after(out, "Test accuracy: "), 100) << out;
    expect_plot("fashion_mnist_" + model);
    const Metadata saved =
        load_safetensors(folder_ / ("out/fashion_mnist_" + model + ".safetensors")).metadata;
    EXPECT_NEAR(std::stod(saved.at("center")), 1.0 / 14, 1e-6);  // two rows of 28 are lit
    EXPECT_NEAR(std::stod(saved.at("spread")), std::sqrt(13.0) / 14, 1e-5);
  }
}

TEST_F(ModelExamples, CharGptLearnsATextAndGoesOnWithIt) {
  std::string text;
  for (int i = 0; i < 100; ++i) text += "größer als π. ";
  const std::string file = folder_.write("text.txt", text);
  for (const char* recipe : {"adamw", "muon"}) {
    const std::string out =
        output_of({"char_gpt", file, "--recipe", recipe, "--steps", "200", "--context", "8", "--width", "32",
                   "--blocks", "1", "--prompt", "grö", "--length", "24", "--temperature", "0.1"});
    EXPECT_THAT(out, HasSubstr("größer als π. größer als π."));
  }
  expect_plot("char_gpt");
  EXPECT_THAT(run({"char_gpt", file, "--context", "200"}), is_refused("needs 2010"));
  EXPECT_THAT(run({"char_gpt", file, "--prompt", "x"}), is_refused("x"));
}

TEST_F(ModelExamples, CharGptSaysHowToGetItsData) {
  EXPECT_THAT(run({"char_gpt"}, {.directory = folder_.path(), .environment = {"GRADUS_DATA"}}),
              is_refused("make data"));
}

TEST_F(ModelExamples, SequenceBeatsItsBaselines) {
  const std::string out = output_of({"sequence", "--epochs", "3"});
  EXPECT_LT(number_after(out, "RMSE: "), 0.4 * number_after(out, "the mean: ")) << out;
  expect_plot("sequence");
}

TEST_F(ModelExamples, PinnFindsTheExactSolution) {
  EXPECT_LT(number_after(output_of({"pinn", "--steps", "1500"}), "exact solution: "), 0.02);
  expect_plot("pinn");
}

TEST_F(ModelExamples, CartpoleLearnsToBalance) {
  EXPECT_GT(number_after(output_of({"cartpole"}), "new episodes: "), 400);
  expect_plot("cartpole");
}

TEST_F(ModelExamples, CustomLayerSeparatesTheSpirals) {
  const std::string out = output_of({"custom_layer", "--steps", "1000"});
  EXPECT_THAT(out, HasSubstr("passes gradcheck"));
  EXPECT_GT(number_after(out, "Held-out accuracy: "), 95);
  expect_plot("custom_layer");
}

}  // namespace
}  // namespace gradus::test
