// Reinforcement learning on the program's own buffers: double Q-learning balances a pole on a cart.

#include <iostream>

#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/models.hpp>
#include <gradus/apps/support/support.hpp>
#include <gradus/apps/support/training.hpp>

using namespace gradus;

using State = std::array<float, 4>;  // the cart's position and speed, the pole's angle and angular speed
constexpr int longest_episode = 500;

/// The cart and pole of Barto, Sutton and Anderson (1983), in plain C++.
struct CartPole {
  CartPole() {
    for (float& value : state) value = static_cast<float>(0.1 * default_generator().uniform() - 0.05);
  }

  void push(int64_t right) {
    constexpr float gravity = 9.8F, mass = 1.1F, pole_mass = 0.1F, half_length = 0.5F, dt = 0.02F;
    const auto [x, speed, angle, spin] = state;
    const float sine = std::sin(angle), cosine = std::cos(angle);
    const float drive = ((right != 0 ? 10.0F : -10.0F) + pole_mass * half_length * spin * spin * sine) / mass;
    const float turn =
        (gravity * sine - cosine * drive) / (half_length * (4.0F / 3 - pole_mass * cosine * cosine / mass));
    const float acceleration = drive - pole_mass * half_length * turn * cosine / mass;
    state = {x + dt * speed, speed + dt * acceleration, angle + dt * spin, spin + dt * turn};
    ++age;
  }
  [[nodiscard]] bool has_failed() const { return std::abs(state[0]) > 2.4 || std::abs(state[2]) > 0.2094; }
  [[nodiscard]] bool is_over() const { return has_failed() || age == longest_episode; }

  State state{};
  int age = 0;
};

/// Everything that has happened, in vectors that gradus reads where they are.
struct Memory {
  std::vector<float> before, after, failed;
  std::vector<int64_t> actions;

  void add(const State& state, int64_t action, const CartPole& world) {
    before.insert(before.end(), state.begin(), state.end());
    after.insert(after.end(), world.state.begin(), world.state.end());
    failed.push_back(world.has_failed() ? 1 : 0);
    actions.push_back(action);
  }

  /// The loss on a random batch: a step is worth -1 if it fails, and else the next state's value.
  Tensor loss(const nn::Sequential& net, const nn::Sequential& target_net, const Tensor& picks) {
    const int64_t count = std::ssize(actions);
    const auto rows = [&](auto& buffer) {
      return index_select(from_blob(buffer.data(), {count, std::ssize(buffer) / count}), 0, picks);
    };
    const Tensor next = rows(after);
    const Tensor goal =
        where(rows(failed) > 0, -1, 0.99 * gather(target_net(next), 1, argmax(net(next), 1, true)));
    return huber_loss(gather(net(rows(before)), 1, rows(actions)), goal);
  }
};

int64_t best_action(const nn::Sequential& net, State state) {
  const NoGrad guard;
  return static_cast<int64_t>(argmax(net(from_blob(state.data(), {4}))).item());
}

/// The mean length of episodes that are played without exploring.
double score(const nn::Sequential& net, int episodes) {
  double total = 0;
  for (int i = 0; i < episodes; ++i) {
    CartPole world;
    while (!world.is_over()) world.push(best_action(net, world.state));
    total += world.age;
  }
  return total / episodes;
}

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): run() catches what input can cause
  std::string spec = "adam:lr=0.001", out = "out";
  int64_t steps = 100'000;
  std::uint64_t seed = 0;

  const auto app = apps::make_app(
      "Learns to balance a pole on a cart for 500 steps, by Q-learning with a target network.");
  app->add_option("--optimizer", spec, apps::optimizer_help);
  app->add_option("--steps", steps, "The most steps to learn from")->check(apps::between(1, 1e8));
  app->add_option("--seed", seed, "Decides the first weights and the episodes");
  app->add_option("--out", out, "The folder for the plot");

  return apps::run(*app, argc, argv, [&] {
    manual_seed(seed);
    nn::Sequential net = apps::mlp({4, 64, 64, 2}), target_net = apps::mlp({4, 64, 64, 2});
    nn::copy_state(target_net, net);
    target_net.requires_grad_(false);
    const auto optimizer = optim::make(spec, net.parameters());

    Memory memory;
    CartPole world;
    apps::Series explored{.label = "episodes with exploration", .style = apps::Style::points};
    apps::Series tested{.label = "mean of 20 without", .style = apps::Style::path};
    apps::ProgressBar bar("learning", steps);
    Generator& random = default_generator();
    for (int64_t step = 1; step <= steps; ++step) {
      const State state = world.state;
      const bool explores = random.uniform() < std::max(0.05, 1 - static_cast<double>(step) / 5000);
      const int64_t action = explores ? random.below(2) : best_action(net, state);
      world.push(action);
      memory.add(state, action, world);
      if (world.is_over()) {
        explored.x.push_back(step);
        explored.y.push_back(std::exchange(world, {}).age);
      }

      const Tensor picks = randint(step, {64});
      optimizer->step([&] { return memory.loss(net, target_net, picks); });
      if (step % 4 == 0) nn::copy_state(target_net, net, 0.04);

      if (step % 1000 != 0) continue;
      tested.x.push_back(step);
      tested.y.push_back(score(net, 20));
      bar.update(step, "balances for " + apps::rounded(tested.y.back(), 3));
      if (tested.y.back() == longest_episode) break;
    }

    optimizer->eval();
    bar.print(join("Mean length of 100 new episodes: ", apps::rounded(score(net, 100)), " of at most ",
                   longest_episode, ", after ", memory.actions.size(), " steps"));
    apps::save_plot({.title = "Learning to balance a pole",
                     .x = {"step"},
                     .y = {"length of an episode"},
                     .series = {explored, tested}},
                    out + "/cartpole.svg");
    bar.print("Wrote " + out + "/cartpole.svg");
  });
}
