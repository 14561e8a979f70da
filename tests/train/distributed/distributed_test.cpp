#include <gradus/apps/support/process.hpp>
#include <gradus/lib/runtime/system.hpp>
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <unistd.h>

namespace gradus::test {
namespace {

using testing::HasSubstr;

/// Jobs of worker.cpp in a folder of their own, on this machine and over loopback.
class Jobs {
 public:
  Jobs() {
    std::filesystem::copy_file(GRADUS_WORKER, folder_ / "worker");
    if (geteuid() == 0 && chown(folder_.path().c_str(), nobody, nobody) != 0)
      fail("can't hand over ", folder_.path());
  }

  /// With 0 ranks it runs without mpirun.
  [[nodiscard]] apps::ProcessResult start(int ranks, const std::string& scenario,
                                          const std::string& transport = "vader") const {
    std::vector<std::string> command;
    // mpirun is not meant to be run by root, as tests in a container are.
    if (geteuid() == 0)
      command = {"setpriv", join("--reuid=", nobody), join("--regid=", nobody), "--clear-groups"};
    if (ranks > 0)
      command.insert(command.end(), {GRADUS_MPIRUN, "-n", join(ranks), "--host", join("localhost:", ranks),
                                     "--bind-to", "none"});
    command.insert(command.end(), {folder_ / "worker", scenario});
    return apps::Process(
               command,
               {.input = "",
                .directory = folder_.path(),
                .environment = {"HOME=" + folder_.path(), "TMPDIR=" + folder_.path(), "OMPI_MCA_pml=ob1",
                                "OMPI_MCA_btl=self," + transport, "OMPI_MCA_btl_tcp_if_include=lo",
                                "OMPI_MCA_oob_tcp_if_include=lo", "OMPI_MCA_mpi_yield_when_idle=1",
                                "ASAN_OPTIONS=detect_leaks=0"}})  // Open MPI keeps memory to the end.
        .wait();
  }

  /// What rank 0 found, having checked that every rank found the same bits.
  [[nodiscard]] StateDict agreed(int ranks, const std::string& scenario,
                                 const std::string& transport = "vader") const {
    const apps::ProcessResult result = start(ranks, scenario, transport);
    EXPECT_EQ(result.status, 0) << result.err;
    for (int rank = 1; rank < ranks; ++rank) expect_same(found_by(rank), found_by(0), exactly);
    return found_by(0);
  }

  [[nodiscard]] StateDict found_by(int rank) const { return saved(join(rank, ".safetensors")); }
  [[nodiscard]] StateDict saved(const std::string& name) const {
    return load_safetensors(folder_ / name).tensors;
  }

  static void expect_same(const StateDict& actual, const StateDict& expected, Tolerance tolerance) {
    ASSERT_EQ(actual.size(), expected.size());
    ASSERT_FALSE(expected.empty());
    for (const auto& [name, tensor] : expected)
      EXPECT_THAT(actual.at(name), is_close(tensor, tolerance)) << name;
  }

 private:
  static constexpr int nobody = 65534;
  TemporaryFolder folder_;
};

constexpr Tolerance to_nine_places{.atol = 1e-9};

TEST(Distributed, TwoAndThreeRanksMatchOneProcessWithEveryFirstOrderOptimizer) {
  const StateDict alone = Jobs().agreed(0, "match");
  EXPECT_EQ(alone.at("muon step")[-1].item(), 50);
  EXPECT_LT(alone.at("adam:lr=0.3 step")[-1].item(), 50);  // It stopped early.
  EXPECT_FALSE(alone.contains("gradient idle.weight"));
  Jobs::expect_same(Jobs().agreed(2, "match", "tcp"), alone, to_nine_places);
  Jobs::expect_same(Jobs().agreed(3, "match"), alone, to_nine_places);
}

TEST(Distributed, AKilledRankEndsTheJobWhichResumesOnOtherRanks) {
  const Jobs jobs;
  const double started = os::seconds();
  EXPECT_NE(jobs.start(3, "kill").status, 0);
  EXPECT_LT(os::seconds() - started, 10);
  EXPECT_EQ(jobs.saved("run").at("extra.fit.history.steps").item(), 20);
  Jobs::expect_same(jobs.agreed(2, "resume"), Jobs().agreed(0, "resume"), to_nine_places);
}

TEST(Distributed, OneRankCanStopAllAndTheyResumeWithTheSameBits) {
  const Jobs jobs;
  EXPECT_EQ(jobs.agreed(2, "noisy-stop").at("adam:lr=0.02 step")[-1].item(), 20);
  EXPECT_EQ(jobs.saved("noisy").at("extra.fit.history.steps").item(), 23);
  Jobs::expect_same(jobs.agreed(2, "noisy"), Jobs().agreed(2, "noisy"), exactly);
}

TEST(Distributed, AnErrorEndsTheJobWithThatRanksMessage) {
  const std::map<std::string, std::string> messages{
      {"throw", "rank 1: the disk is on fire"},
      {"differ",
       "rank 1: DataParallel: the models differ: this rank has body.0.weight f64 [7, 3] where rank 0 has "
       "body.0.weight f64 [6, 3]"},
      {"other-data", "rank 1: fit: this rank's data is not rank 0's"},
      {"lbfgs", "LBFGS can't train on several ranks"}};
  for (const auto& [scenario, message] : messages) {
    const apps::ProcessResult result = Jobs().start(2, scenario);
    EXPECT_NE(result.status, 0);
    EXPECT_THAT(result.err, HasSubstr(message));
  }
}

TEST(Distributed, RanksShareTheCoresDrawApartAndLeavePrintingToRank0) {
  const Jobs jobs;
  EXPECT_EQ(jobs.start(2, "look").out, "printed by rank 0\n");
  const StateDict first = jobs.found_by(0), second = jobs.found_by(1);
  EXPECT_LE((first.at("threads") + second.at("threads")).item(),
            std::max<long>(2, sysconf(_SC_NPROCESSORS_ONLN)));
  EXPECT_NE(first.at("draw").item(), second.at("draw").item());
}

}  // namespace
}  // namespace gradus::test
