#include "generators/profile.h"

#include "generators/generator.h"
#include "program/features.h"
#include "program/files.h"
#include "tests/generators/samples.h"
#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using testing::FailsWith;

std::string Saved(const std::string& text) {
  const std::string path =
      ::testing::TempDir() + "my profile " + std::to_string(getpid()) + ".txtpb";
  EXPECT_OK(WriteFileAtomically(path, text));
  return path;
}

TEST(Profile, TakesWhatItLeavesOutFromItsBase) {
  ASSERT_OK_AND_ASSIGN(const Profile dense, LoadProfile("dense"));
  ASSERT_OK_AND_ASSIGN(const Profile profile,
                       LoadProfile(Saved("base: 'dense'\r\nmax_ops: 20 sizes: [9]")));
  EXPECT_EQ(profile.min_ops, 10);
  EXPECT_EQ(profile.max_ops, 20);
  EXPECT_EQ(profile.sizes, std::vector<int64_t>{9});
  EXPECT_EQ(profile.edge_sizes, dense.edge_sizes);
  EXPECT_NE(profile.hash, dense.hash);
}

TEST(Profile, WeightsDecideWhatIsDrawn) {
  const std::string path = Saved(R"(base: "dense"
      ops { of: "cumsum" weight: 0 }
      categories { of: "cumulative" weight: 1000 }
      dtypes { of: ["float32", "float16", "bfloat16"] weight: 0 })");
  int with_cumprod = 0;
  for (const GeneratedProgram& generated : testing::Sample(path, 30)) {
    const Features features = AnalyseFeatures(generated.program);
    EXPECT_FALSE(features.ops.contains("cumsum"));
    EXPECT_FALSE(features.details.contains("dtype:float16"));
    with_cumprod += features.ops.contains("cumprod");
  }
  EXPECT_GE(with_cumprod, 15);
}

TEST(Profile, MistakesAreNamed) {
  EXPECT_THAT(LoadProfile("defualt"), FailsWith("did you mean 'default'"));
  EXPECT_THAT(LoadProfile("no/such/file.txtpb"), FailsWith("no/such/file.txtpb"));
  const std::pair<const char*, const char*> cases[] = {
      {"max_opps: 3", "did you mean 'max_ops'"},
      {"base: 'dens'", "did you mean 'dense'"},
      {"ops { of: 'sofmax' weight: 1 }", "did you mean 'softmax'"},
      {"categories { of: 'veiw' weight: 1 }", "did you mean 'view'"},
      {"moves { of: 'scan' weight: -1 }", "a weight must be from 0"},
      {"rare { inside: 'vmpa' of: 'cond' }", "unknown context 'vmpa'"},
      {"switches { of: 'os.system' weight: 1 }", "is not allowed"},
      {"chances { vmap: 1.5 }", "vmap must be from 0 to 1"},
      {"chances { vmap: nan }", "vmap must be from 0 to 1"},
      {"ops { of: 'jacfwd' weight: 1 }", "give it to one of the `moves`"},
      {"categories { of: 'custom' weight: 1 }", "give it to one of the `moves`"},
      {"min_ops: 50", "min_ops must be from 1 to"},
      {"max_calls: 9", "max_calls must be from 1 to 4"},
      {"sizes: [0]", "a size must be from 1"},
      {"base: 'dense' dtypes { of: ['float16', 'bfloat16', 'float32', 'float64'] weight: 0 }",
       "every dtype has the weight 0"},
  };
  for (const auto& [text, message] : cases)
    EXPECT_THAT(LoadProfile(Saved(text)), FailsWith(message)) << text;
}

}  // namespace
}  // namespace lockstep
