// Uses all of a decoder's API, with each allocation refused in turn. A call
// that fails must succeed when it is repeated, with the same result.

#include "dlc/Model.h"

#include <cstdio>
#include <cstdlib>

static long countdown = -1, liveBlocks = 0;

static void *allocate(void *, size_t bytes, size_t alignment) {
  void *memory = nullptr;
  if (countdown-- == 0 ||
      posix_memalign(&memory, std::max<size_t>(alignment, 8), bytes))
    return nullptr;
  ++liveBlocks;
  // All bits set are NaN, which shows if it is ever read.
  std::fill_n(static_cast<char *>(memory), bytes, -1);
  return memory;
}

static auto insist(auto call) {
  try {
    return call();
  } catch (const dlc::Error &) {
    return call();
  }
}

static std::vector<float> useEverything() {
  dlc::Model model(DLC_FUNCTIONS(dlc_model));
  dlc::Context context =
      insist([&] { return dlc::Context(model, {.threads = 1}); });
  std::vector<int64_t> tokens;
  for (int64_t i = 0; i < 600; ++i)
    tokens.push_back(i * i % 50);

  std::vector<dlc::Sequence> all;
  all.push_back(insist([&] { return dlc::Sequence(context); }));
  insist([&] { return all[0].append(std::span(tokens).first(5)); });
  all.push_back(insist([&] { return all[0].clone(); }));
  insist([&] { return all[1].append(tokens); });
  all[1].rewind(400);
  for (int step = 0; step < 2; ++step)
    insist([&] { dlc::Sequence::decode(all, std::span(tokens).first(2)); });
  int64_t token = insist([&] { return all[0].sample({0.8F, 10, 0.9F, 1}); });

  std::vector<float> results = {static_cast<float>(token)};
  for (const dlc::Sequence &each : all)
    std::ranges::copy(each.logits(), std::back_inserter(results));
  std::vector<int64_t> mask(all[0].length() + 1, 1);
  std::span logits = insist([&] {
                       return all[0].run({{std::span(&token, 1), {1, 1}},
                                          {mask, {1, std::ssize(mask)}}});
                     })[0]
                         .as<float>();
  results.insert(results.end(), logits.begin(), logits.end());
  return results;
}

int main() {
  dlc_allocator allocator = {allocate, [](void *, void *memory) {
                               --liveBlocks;
                               free(memory);
                             }};
  dlc_model_set_allocator(&allocator);
  try {
    std::vector<float> expected = useEverything();
    long refused = 0;
    do {
      countdown = refused++;
      if (useEverything() != expected || liveBlocks != 0)
        return 1;
    } while (countdown < 0);
    printf("%ld\n", refused);
  } catch (const std::exception &error) {
    fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
