#include "compiled/registry.h"

#include "tests/support/status_matchers.h"

namespace lockstep {
namespace {

using testing::FailsWith;

TEST(RegistryTest, AWrongNameGetsASuggestion) {
  EXPECT_THAT(ChooseTargets({.names = "torch:inducter"}), FailsWith("'torch:inductor'"));
  EXPECT_THAT(ChooseTargets({.names = "onnxruntim"}), FailsWith("'onnxruntime'"));
  EXPECT_THAT(ChooseTargets({.names = "torch:backend="}), FailsWith("unknown target"));
  EXPECT_THAT(ChooseTargets({.names = "py:absent.py"}), FailsWith("absent.py"));
}

TEST(RegistryTest, APythonTargetTakesAnyDeviceOfPyTorchs) {
  for (const auto& [given, taken] :
       {std::pair{"cuda:1", "cuda:1"}, {"mps", "mps"}, {"cuda", "gpu"}}) {
    ASSERT_OK_AND_ASSIGN(const auto choices,
                         ChooseTargets({.names = "torch:backend=mine", .device = given}));
    EXPECT_EQ(choices.front().device, taken);
  }
  EXPECT_THAT(ChooseTargets({.names = "torch:eager", .device = "cpu\"); f(\""}),
              FailsWith("such as cuda:1"));
  EXPECT_THAT(ChooseTargets({.device = "mps"}), FailsWith("'gpu' and 'sim'"));
}

TEST(RegistryTest, APreloadIsAFileOrAModuleForAPythonTarget) {
  const auto choose = [](const char* names, const char* preload) {
    return ChooseTargets({.names = names, .preloads = {preload}});
  };
  EXPECT_OK(choose("torch:eager", "my_package.backend"));
  EXPECT_THAT(choose("torch:eager", "os; print(1)"), FailsWith("name of a module"));
  EXPECT_THAT(choose("torch:eager", "absent.py"), FailsWith("absent.py"));
  EXPECT_THAT(choose("cuda", "my_package"), FailsWith("driven from Python"));
}

}  // namespace
}  // namespace lockstep
