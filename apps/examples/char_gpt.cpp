// Trains a small GPT on the characters of a text file, then lets it write.

#include <iostream>
#include <numbers>

#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/models.hpp>
#include <gradus/apps/support/ranks.hpp>
#include <gradus/apps/support/support.hpp>
#include <gradus/apps/support/training.hpp>

using namespace gradus;

struct Recipe {
  std::string optimizer;
  int64_t steps;
};

const std::map<std::string, Recipe> recipes{{"adamw", {"adamw:lr=0.001,beta2=0.99", 2000}},
                                            {"muon", {"muon:lr=0.02,weight_decay=0", 600}}};

/// The factor on the rate: a warm-up, then half a cosine down to a tenth.
double warm_up_and_decay(double step, double steps) {
  const double warm_up = std::min(50.0, steps / 2);
  if (step + 1 < warm_up) return (step + 1) / warm_up;
  return 0.55 + 0.45 * std::cos(std::numbers::pi * (step - warm_up) / (steps - warm_up));
}

/// The prompt's tokens and `length` more, each drawn from what the model expects after those before it.
Tensor sample(const apps::Gpt& gpt, Tensor tokens, int64_t length, double temperature) {
  const NoGrad guard;
  const int64_t context = gpt.positions.weight.size(0);
  for (int64_t i = 0; i < length; ++i) {
    const Tensor logits = gpt(tokens.slice(0, -context).unsqueeze(0))[0][-1];
    tokens = cat({tokens, multinomial(softmax(logits / temperature, 0), 1)});
  }
  return tokens;
}

// NOLINTNEXTLINE(bugprone-exception-escape): apps::run() reports what `work` throws
int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): run() catches what input can cause
  std::string file, recipe = "adamw", prompt, checkpoint, out = "out";
  std::optional<std::string> spec;
  std::optional<int64_t> steps;
  apps::GptOptions size;
  int64_t batch_size = 12, validate_every = 200, length = 500;
  double temperature = 0.8, target = 0;
  std::uint64_t seed = 0;

  const auto app = apps::make_app(
      "Trains a GPT on a text, with the last tenth held out, and prints a sample of its writing.",
      "char_gpt --recipe muon\nchar_gpt novel.txt --steps 5000 --prompt 'It was'");
  app->add_option("FILE", file, "A UTF-8 text; Tiny Shakespeare by default");
  app->add_option("--recipe", recipe, "AdamW for 2000 steps, or Muon for 600")
      ->check(CLI::IsMember({"adamw", "muon"}));
  app->add_option("--optimizer", spec, join(apps::optimizer_help, " in place of the recipe's"));
  app->add_option("--steps", steps, "Updates, in place of the recipe's")->check(apps::at_least(1));
  app->add_option("--batch-size", batch_size, "Windows of text in a step")->check(apps::at_least(1));
  app->add_option("--context", size.context, "Characters in a window")->check(apps::between(1, 1e6));
  app->add_option("--width", size.width, "Features of a character")->check(apps::between(1, 1e5));
  app->add_option("--heads", size.heads, "Attention heads")->check(apps::at_least(1));
  app->add_option("--blocks", size.blocks, "Transformer blocks")->check(apps::between(1, 1000));
  app->add_option("--validate-every", validate_every, "Steps between passes over the held-out text")
      ->check(apps::at_least(1));
  app->add_option("--target", target, "Stop at this held-out loss");
  app->add_option("--prompt", prompt, "How the sample begins; by default, as the text does");
  app->add_option("--length", length, "Characters to sample")->check(apps::at_least(0));
  app->add_option("--temperature", temperature, "Lower is tamer")->check(apps::at_least(0.01));
  apps::add_precision_option(*app);
  app->add_option("--checkpoint", checkpoint, "A file to save the run in, and to go on from if it exists");
  app->add_option("--seed", seed, "Decides the first weights, the batches and the sample");
  app->add_option("--out", out, "The folder for the weights and the plot");

  const auto work = [&] {
    manual_seed(seed);
    const auto [vocabulary, tokens] =
        data::read_text(file.empty() ? data::require_data_set("tinyshakespeare.txt") : file);
    const int64_t held_out = tokens.numel() / 10;
    if (held_out <= size.context) {
      fail("the text has ", tokens.numel(), " characters, and a --context of ", size.context, " needs ",
           10 * (size.context + 1));
    }
    const Tensor beginning = prompt.empty() ? tokens.slice(0, 0, 1) : vocabulary.encode(prompt);
    data::DataLoader loader(data::token_windows(tokens.slice(0, 0, -held_out), size.context),
                            {.batch_size = batch_size, .shuffle = true});
    data::DataLoader validation(data::token_windows(tokens.slice(0, -held_out), size.context, size.context),
                                {.batch_size = batch_size});
    apps::make_folder(out);

    size.vocabulary = vocabulary.size();
    apps::Gpt gpt(size);
    std::cout << tokens.numel() << " characters of " << size.vocabulary << " kinds; " << gpt.num_parameters()
              << " parameters\n";
    const auto optimizer = optim::make(spec.value_or(recipes.at(recipe).optimizer), gpt.parameters());
    const int64_t total = steps.value_or(recipes.at(recipe).steps);
    optim::LambdaLR schedule(*optimizer, [&](int64_t step) { return warm_up_and_decay(step, total); });
    distributed::DataParallel ranks(gpt);  // Under mpirun, each rank takes a share of every batch.
    const train::History history = apps::fit_with_progress(
        gpt, *optimizer, loader, apps::next_token_loss,
        {.steps = total,
         .validation = &validation,
         .record_every = validate_every,
         .schedule = &schedule,
         .clip_norm = 1,
         .checkpoint = checkpoint,
         .resume = !checkpoint.empty(),
         .on_record = [&](const train::Record& record,
                          train::Progress& now) { now.stop |= record.validation_loss <= target; },
         .replicas = &ranks});
    if (ranks.rank() > 0) return;

    const std::string stem = out + "/char_gpt";
    save_safetensors(gpt.state_dict(), stem + ".safetensors", {{"vocabulary", vocabulary.characters()}});
    std::cout << '\n' << vocabulary.decode(sample(gpt, beginning, length, temperature)) << "\n\n";
    apps::save_plot(
        apps::learning_curve(join("A character-level GPT with ", optimizer->name()), history, "step"),
        stem + ".svg");
    std::cout << "Wrote " << stem << ".safetensors and " << stem << ".svg\n";
  };
  return apps::run(*app, argc, argv, [&] { distributed::run(work); });
}
