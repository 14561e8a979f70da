// Classifies pictures of clothes with an MLP or a small CNN.

#include <iostream>

#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/models.hpp>
#include <gradus/apps/support/ranks.hpp>
#include <gradus/apps/support/support.hpp>
#include <gradus/apps/support/training.hpp>

using namespace gradus;

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): run() catches what input can cause
  std::string model = "mlp", spec = "adam:lr=0.002", folder, checkpoint, out = "out";
  std::optional<int64_t> epochs;
  int64_t batch_size = 64;
  std::uint64_t seed = 0;

  const auto app = apps::make_app(
      "Trains a classifier on Zalando Research's Fashion-MNIST, with a cosine decay of the rate.");
  app->add_option("--model", model, "The network")->check(CLI::IsMember({"mlp", "cnn"}));
  app->add_option("--optimizer", spec, apps::optimizer_help);
  app->add_option("--epochs", epochs, "Passes over the data; 10 for mlp and 5 for cnn")
      ->check(apps::between(1, 1e6));
  app->add_option("--batch-size", batch_size, "Images in a step")->check(apps::at_least(1));
  app->add_option("--data", folder, "A folder with other 28x28 images in MNIST's four files");
  apps::add_precision_option(*app);
  app->add_option("--checkpoint", checkpoint, "A file to save the run in, and to go on from if it exists");
  app->add_option("--seed", seed, "Decides the first weights and the order of the images");
  app->add_option("--out", out, "The folder for the weights and the plot");

  const auto work = [&] {
    manual_seed(seed);
    nn::Sequential net =
        model == "cnn" ? apps::cnn() : nn::Sequential(nn::Flatten(), apps::mlp({784, 256, 128, 10}));
    const auto optimizer = optim::make(spec, net.parameters());
    const auto [train_set, test_set] = folder.empty() ? data::fashion_mnist() : data::read_mnist(folder);
    const Tensor center = mean(train_set.inputs()), deviation = stddev(train_set.inputs());
    for (const Tensor& images : {train_set.inputs(), test_set.inputs()}) images.sub_(center).div_(deviation);
    data::DataLoader loader(train_set, {.batch_size = batch_size, .shuffle = true});
    data::DataLoader test(test_set, {.batch_size = 250});
    apps::make_folder(out);
    std::cout << net << '\n';

    const int64_t passes = epochs.value_or(model == "cnn" ? 5 : 10);
    optim::CosineAnnealingLR schedule(*optimizer, passes * loader.size());
    distributed::DataParallel ranks(net);  // Under mpirun, each rank takes a share of every batch.
    const train::History history = apps::fit_with_progress(net, *optimizer, loader, nn::CrossEntropyLoss(),
                                                           {.epochs = passes,
                                                            .validation = &test,
                                                            .metrics = {{"accuracy", train::accuracy}},
                                                            .schedule = &schedule,
                                                            .checkpoint = checkpoint,
                                                            .resume = !checkpoint.empty(),
                                                            .replicas = &ranks});
    if (ranks.rank() > 0) return;

    const std::string accuracy = apps::rounded(100 * history.column("accuracy").back()) + "%";
    const std::string stem = out + "/fashion_mnist_" + model;
    std::cout << "Test accuracy: " << accuracy << '\n';
    // Whoever loads the weights must standardize the pixels in the same way.
    save_safetensors(
        net.state_dict(), stem + ".safetensors",
        {{"center", apps::rounded(center.item(), 9)}, {"spread", apps::rounded(deviation.item(), 9)}});
    apps::save_plot(
        apps::learning_curve("Fashion-MNIST, " + model + ": " + accuracy + " right", history, "epoch"),
        stem + ".svg");
    std::cout << "Wrote " << stem << ".safetensors and " << stem << ".svg\n";
  };
  return apps::run(*app, argc, argv, [&] { distributed::run(work); });
}
