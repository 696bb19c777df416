"""State that is kept in place, and the decoder on top of it."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from decoder_support import FORMS, WORDS, expect_logits, write_decoder
from numpy.testing import assert_allclose, assert_array_equal
from sanitizer_support import build_with_sanitizers
from support import TARGETS, TESTS, each_target, refusal, run, write_model

import dlc

TOKENS = np.random.default_rng(1).integers(0, WORDS, 800)
LOGITS = expect_logits(TOKENS)


def assert_follows(logits, length, tolerance=2e-5):
    assert_allclose(logits, LOGITS[length - 1], atol=tolerance * abs(LOGITS).max())


@pytest.fixture(scope="module", params=product(FORMS, TARGETS), ids="-".join)
def model(request, tmp_path_factory):
    form, target = request.param
    folder = tmp_path_factory.mktemp(form)
    path = write_decoder(folder, form, max_position_embeddings=800, eos_token_id=[7, 9])
    return dlc.compile(path, threads=2, target=target)


def start(model, length):
    decoder = dlc.Decoder(model)
    if length:
        decoder.append(TOKENS[:length])
    return decoder


def test_any_pieces_give_the_same_logits(model):
    assert model.states == {"past_k": "present_k", "past_v": "present_v"}
    decoder = dlc.Decoder(model)
    for end in 1, 2, 5, 11, 76, 77, 700, 701, 800:
        assert_follows(decoder.append(TOKENS[decoder.length : end]), end)


def test_a_plain_run_gives_all_logits_and_a_dense_cache(model):
    def step(first, end, past):
        rows = np.stack([TOKENS[first:end]] * 2)
        known = past | {
            "input_ids": rows,
            "attention_mask": np.ones((2, end), np.int64),
            "write_indices": np.full(2, first),
            "nonpad_kv_seqlen": np.full(2, end),
            "use_cache_branch": np.array([first > 0]),
        }
        outputs = model.run({each.name: known[each.name] for each in model.inputs})
        assert_allclose(outputs["logits"], [LOGITS[first:end]] * 2, atol=1e-3)
        return {name: outputs[output] for name, output in model.states.items()}

    room = 900 if model.inputs[1].name == "write_indices" else 0
    step(70, 71, step(0, 70, dict.fromkeys(model.states, np.zeros((2, 2, room, 8), np.float32))))
    assert model.outputs[0].shape[1] == "n"


@pytest.mark.parametrize("lengths", [(9, 9, 9), (3, 300, 70, 0, 255), tuple(range(1, 71))])
def test_several_sequences_in_one_call(model, lengths):
    decoders = [start(model, length) for length in lengths]
    for _ in range(3):
        rows = dlc.Decoder.decode(decoders, [TOKENS[each.length] for each in decoders])
        for row, each in zip(rows, decoders, strict=True):
            assert_follows(row, each.length)
    for each, length in zip(decoders, lengths, strict=True):
        assert_follows(each.append(TOKENS[length + 3 : length + 5]), length + 5)


def test_a_failed_call_changes_nothing(model):
    first, second = start(model, 20), start(model, 30)
    for tokens, message in [
        ([*TOKENS[:600], WORDS], "out of range"),
        ([1, WORDS], "out of range"),
        ([-1], "negative"),
        ([], "no tokens"),
        ([1.5], "integers"),
        (TOKENS[:781], "context is full: 20 tokens and 781 more exceed the model's 800"),
    ]:
        with pytest.raises(dlc.RunError, match=message):
            first.append(tokens)
    for decoders, tokens in ([first, second], [1, WORDS]), ([first, first], [1, 1]):
        with pytest.raises(dlc.RunError, match=r"out of range|twice"):
            dlc.Decoder.decode(decoders, tokens)
    assert_follows(first.logits, 20)
    assert_follows(first.append(TOKENS[20:21]), 21)
    assert_follows(second.append(TOKENS[30:31]), 31)


def test_rewinding_and_cloning(model):
    decoder = start(model, 100)
    copy = decoder.clone()
    decoder.append([1, 2, 3])
    if model.inputs[1].name == "write_indices":
        with pytest.raises(dlc.RunError, match="only be rewound to 0"):
            decoder.rewind(40)
    else:
        decoder.rewind(40)
        with pytest.raises(dlc.RunError, match="no logits"):
            decoder.sample()
        assert_follows(decoder.append(TOKENS[40:45]), 45)
    with pytest.raises(dlc.RunError, match="cannot rewind"):
        decoder.rewind(200)
    decoder.rewind(0)
    assert_follows(decoder.append(TOKENS[:6]), 6)
    assert_follows(copy.logits, 100)
    assert_follows(copy.append(TOKENS[100:101]), 101)


def test_greedy_generation_stops_at_an_end_token(model):
    text = list(TOKENS[:5])
    for _ in range(12):
        text.append(int(expect_logits(text)[-1].argmax()))
    assert list(start(model, 0).generate(text[:5], 12, stop=[])) == text[5:]
    end = text.index(text[-1], 5)
    assert list(start(model, 5).generate(stop=text[-1:])) == text[5:end]
    assert [each for each in range(WORDS) if start(model, 0)._sequence.is_end(each)] == [7, 9]


@pytest.mark.parametrize(("top_k", "top_p"), [(0, 1), (5, 1), (0, 0.7), (10, 0.5), (0, 0)])
def test_sampling_follows_the_distribution(top_k, top_p):
    decoder = start(dlc.compile(write_decoder(".", "appended")), 10)
    order = np.argsort(-LOGITS[9])[: top_k or None]
    chances = np.exp(LOGITS[9][order] / 1.5)
    before = np.cumsum(chances) - chances
    chances[(before >= top_p * chances.sum()) & (before > 0)] = 0
    drawn = [decoder.sample(1.5, top_k, top_p, seed) for seed in range(20000)]
    shares = np.bincount(drawn, minlength=WORDS) / len(drawn)
    assert set(drawn) <= set(order[chances > 0])
    assert_allclose(shares[order], chances / chances.sum(), atol=0.012)
    assert drawn[3] == decoder.sample(1.5, top_k, top_p, 3)
    with pytest.raises(dlc.RunError, match="temperature"):
        decoder.sample(-1)


@pytest.mark.parametrize("form", ["indexed", "appended", "merged"])
@each_target
def test_a_cache_in_halves(form, target):
    model = dlc.compile(write_decoder(".", form), fp16_cache=True, target=target)
    assert {each.dtype.name for each in model.inputs if each.name in model.states} == {"float16"}
    decoder = dlc.Decoder(model)
    for end in 100, 101, 280, 281:
        assert_follows(decoder.append(TOKENS[decoder.length : end]), end, 2e-3)


@pytest.mark.parametrize("fp16_cache", [False, True])
@pytest.mark.parametrize(
    ("target", "precision", "tolerance"),
    [("cpu", "bf16", 3e-2), ("cuda", "bf16", 3e-2), ("cuda", "fp16", 4e-3), ("cuda", "tf32", 4e-3)],
)
def test_rounded_products_read_the_cache_in_place(target, precision, tolerance, fp16_cache):
    path = write_decoder(".", "appended")
    decoder = dlc.Decoder(
        dlc.compile(path, target=target, precision=precision, fp16_cache=fp16_cache)
    )
    for end in 100, 101, 280, 281:
        assert_follows(decoder.append(TOKENS[decoder.length : end]), end, tolerance)


@pytest.mark.parametrize("cpu", ["x86-64-v3", "x86-64-v2,native"])
def test_other_processors(cpu):
    decoders = [start(dlc.compile(write_decoder(".", "indexed"), cpu=cpu), 150)]
    decoders.append(decoders[0].clone())
    decoders[1].rewind(20)
    assert_follows(dlc.Decoder.decode(decoders, TOKENS[[150, 20]])[1], 21)


@each_target
def test_a_stream_replaces_its_state(target):
    graph = """(float[b, 3] x, int64[1] at, float[b, 3] h) => (float[b, 1] y, float[b, 3] hn) {
      hn = Add(h, x)
      y = Gather<axis = 1>(hn, at)
    }"""
    path = write_model("model.onnx", graph)
    stream = dlc.Stream(dlc.compile(path, states={"h": "hn"}, target=target))
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    for count in 1, 2, 3:
        with pytest.raises(dlc.RunError, match="out of range"):
            stream.run({"x": x, "at": np.array([3])})
        outputs = stream.run({"x": x, "at": np.array([1])})
        assert list(outputs) == ["y"]
        assert_array_equal(outputs["y"], count * x[:, 1:2])
    stream.reset()
    assert stream.run({"x": x[:1], "at": np.array([2])})["y"] == 2

    with pytest.raises(dlc.RunError, match="has no state"):
        dlc.Stream(dlc.compile(path, target=target))
    with pytest.raises(dlc.RunError, match="no decoder"):
        dlc.Decoder(stream.model).append([1])
    assert "must be INPUT=OUTPUT" in refusal(path, "-o", "m.so", "--state", "at=hn")
    assert "no KV cache" in refusal(path, "-o", "m.so", "--fp16-cache")


@each_target
def test_a_stream_grows_its_state(target):
    graph = """(float[n] x, float[p] seen) => (float[1] total, float[t] all) {
      all = Concat<axis = 0>(seen, x)
      total = ReduceSum(all)
    }"""
    stream = dlc.Stream(dlc.compile(write_model("model.onnx", graph), target=target))
    total = 0
    for count in 1, 0, 300, 5000, 2:
        total += count
        assert stream.run({"x": np.ones(count, np.float32)})["total"] == total


def test_other_inputs_stay_with_the_decoder():
    Path("net.dl").write_text("""import nn
    cache = nn.KVCache()
    export fn main(input_ids: i64[b, n], position_ids: i64[b, n],
                   bias: f32[2]) -> (logits: f32[b, 2]) =
      sum(cache(f32(input_ids)[:, none, :, none], position_ids), [1, 2]) + bias
    """)
    model = dlc.compile("net.dl")
    with pytest.raises(dlc.RunError, match="'bias' does not follow from the tokens"):
        dlc.Decoder(model).append([1])
    decoder = dlc.Decoder(model, {"bias": np.float32([0, 100])})
    decoder.append([1, 2])
    assert decoder.append([4]).tolist() == [7, 107]


def test_from_cpp_under_sanitizers_with_each_allocation_refused():
    options = [write_decoder(".", "indexed"), "--cpu=x86-64-v3"]
    build_with_sanitizers("address,undefined", options, [TESTS / "sequences.cpp"], has_state=True)
    assert int(run("./stress")) > 10
