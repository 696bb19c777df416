// Four threads each classify strokes with one model, and compare the results
// with another. All their contexts share one pool of helpers.

#include "digits.h"
#include "distances.h"

#include <dlc/Model.h>

#include <future>
#include <iostream>

constexpr int64_t side = 8, classes = 10, count = 500;

/// An upright stroke, in a column that goes round.
static std::vector<float> drawStrokes(int64_t first) {
  std::vector<float> images(count * side * side);
  for (int64_t row = 0; row < count * side; ++row)
    std::fill_n(&images[row * side + 2 + (first + row / side) % 3], 2, 1.0f);
  return images;
}

static std::string work(dlc::Context classifier, dlc::Context measurer,
                        int64_t first) {
  std::vector<float> images = drawStrokes(first);
  std::span scores =
      classifier.run({{images, {count, 1, side, side}}})[0].as<float>();
  dlc::Input points(scores, {count, classes});
  std::span distances = measurer.run({points, points})[0].as<float>();
  auto digit = std::ranges::max_element(scores.first(classes)) - scores.begin();
  return "the first stroke is a " + std::to_string(digit) + ", and " +
         std::to_string(std::ranges::count(distances.first(count), 0.0f)) +
         " of " + std::to_string(count) + " get the same scores";
}

int main() try {
  dlc::Model digits(DLC_FUNCTIONS(digits)), distances(DLC_FUNCTIONS(distances));
  std::shared_ptr pool = digits.makePool();
  dlc_options options = {.executor = pool.get()};
  dlc::Context classifier(digits, options), measurer(distances, options);

  std::vector<std::future<std::string>> results;
  for (int64_t thread = 0; thread < 4; ++thread)
    results.push_back(std::async(std::launch::async, work, classifier.clone(),
                                 measurer.clone(), thread));
  for (auto &result : results)
    std::cout << result.get() << '\n';
} catch (const dlc::Error &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
