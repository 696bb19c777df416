"""Compares training and compiling from PyTorch modules with PyTorch. test_pytorch.py runs this."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import peft
import pytest
import torch
import torchvision
import transformers
from torch import nn
from torch.nn import functional as F

import dlc
from dlc import _torch

Loss = Callable[[Any, Any], Any]


class Net(nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[[Any, Any], Any], **parts: Any) -> None:
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x: Any) -> Any:
        return self.function(self, x)


@pytest.fixture(autouse=True)
def seed() -> None:
    torch.manual_seed(0)


def compare(
    module: Any,
    inputs: dict[str, Any],
    target: Any,
    loss: Loss,
    own_loss: Any = None,
    tolerance: float = 1e-4,
) -> dlc.Trainer:
    """After five steps, each tensor is within a share of how far it has moved."""
    result, start = copy.deepcopy(module), copy.deepcopy(module.state_dict())
    trainer = dlc.Trainer(
        result, own_loss or loss, dlc.SGD(0.01, momentum=0.9), example_inputs=inputs
    )
    optimizer = torch.optim.SGD(module.parameters(), 0.01, 0.9)
    for _ in range(5):
        optimizer.zero_grad()
        expected = loss(module(**inputs), target)
        expected.backward()
        optimizer.step()
        assert trainer.step(inputs, target) == pytest.approx(expected.item(), rel=1e-4)

    trainer.copy_to(result)
    for name, tensor in module.state_dict().items():
        moved, error = (
            (tensor - x).double().norm() for x in (start[name], result.state_dict()[name])
        )
        assert error <= tolerance * moved + 1e-7 * tensor.double().norm() + 1e-9, name
    with torch.no_grad():
        expected = loss(module.eval()(**inputs), target).item()
    assert trainer.evaluate(inputs, target) == pytest.approx(expected, rel=1e-3)
    return trainer


def on_logits(output: Any, labels: Any) -> Any:
    return F.cross_entropy(output.logits, labels)


def test_resnet() -> None:
    """In double precision, so that rounding cannot tip a ReLU or a pool the other way."""
    inputs = {"x": torch.randn(4, 3, 64, 64).double()}
    module = torchvision.models.resnet18(num_classes=10).double()
    compare(module, inputs, torch.arange(4), F.cross_entropy, "cross_entropy")


def test_vit() -> None:
    module = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    inputs = {"pixel_values": torch.randn(2, 3, 224, 224)}
    compare(module.train(), inputs, torch.arange(2), on_logits, "cross_entropy", 1e-3)


def draw_tokens() -> dict[str, Any]:
    mask = (torch.arange(12) < torch.tensor([[12], [7], [9]])).long()
    return {"input_ids": torch.randint(100, 5000, (3, 12)) * mask, "attention_mask": mask}


def test_distilbert() -> None:
    module = transformers.AutoModelForSequenceClassification.from_pretrained(
        "distilbert/distilbert-base-uncased",
        dropout=0.0,
        attention_dropout=0.0,
        seq_classif_dropout=0.0,
    )
    compare(
        module.train(), draw_tokens(), torch.tensor([0, 1, 1]), on_logits, "cross_entropy", 1e-3
    )


def test_lora() -> None:
    base = transformers.AutoModelForCausalLM.from_pretrained(
        "HuggingFaceTB/SmolLM2-135M-Instruct", dtype=torch.float32, use_cache=False
    )
    module = peft.get_peft_model(base, peft.LoraConfig(target_modules=["q_proj", "v_proj"]))
    inputs = draw_tokens()
    labels = inputs["input_ids"].roll(-1, 1).masked_fill(inputs["attention_mask"] == 0, -100)

    def loss(output: Any, target: Any) -> Any:
        return F.cross_entropy(output.logits.mT, target)

    trainer = compare(module.train(), inputs, labels, loss, "cross_entropy", 1e-3)
    assert all("lora_" in name for name in trainer.trained)


def without_gradient(net: Any, x: Any) -> Any:
    with torch.no_grad():
        scale = net.a(x).sigmoid()
    return net.b(x * scale + net.a(x).detach() + net.a.bias.data + net.a(x).tanh())


def make_tied() -> Any:
    net = Net(
        lambda n, x: n.head(n.table(x).sum(1)), table=nn.Embedding(6, 4), head=nn.Linear(4, 6)
    )
    net.head.weight = net.table.weight
    return net


def make_norms() -> Any:
    norms = [
        nn.BatchNorm1d(4, momentum=0.3),
        nn.BatchNorm1d(4).eval(),
        nn.BatchNorm1d(4, affine=False),
    ]
    norms += [nn.BatchNorm1d(4).requires_grad_(False), nn.BatchNorm1d(4, track_running_stats=False)]
    layers = [layer for norm in norms for layer in (nn.Linear(4, 4, bias=False), norm, nn.Tanh())]
    return Net(lambda net, x: net.body(x), body=nn.Sequential(*layers, nn.Dropout().eval()))


def make_buffered() -> Any:
    net = Net(lambda net, x: net.a(x @ net.mix) * (2 if net.training else 3), a=nn.Linear(4, 4))
    net.register_buffer("mix", torch.randn(4, 4))
    return net


FLOATS, TOKENS, LABELS = torch.randn(8, 4), torch.randint(6, (8, 5)), torch.arange(8) % 4
MEANINGS: dict[str, tuple[Callable[[], Any], Any]] = {
    "detach": (lambda: Net(without_gradient, a=nn.Linear(4, 4), b=nn.Linear(4, 4)), FLOATS),
    "padding": (
        lambda: Net(lambda n, x: (n.a(x) + 1).square().sum(1), a=nn.Embedding(6, 4, -2)),
        TOKENS,
    ),
    "tied": (make_tied, TOKENS),
    "norms": (make_norms, FLOATS),
    "buffers and modes": (make_buffered, FLOATS),
    "lstm": (
        lambda: Net(lambda n, x: n.a(x[..., None])[0][:, -1], a=nn.LSTM(1, 4, batch_first=True)),
        FLOATS,
    ),
}


@pytest.mark.parametrize("name", MEANINGS)
def test_meanings(name: str, tmp_path: Path) -> None:
    make, x = MEANINGS[name]
    module = make()
    trainer = compare(module, {"x": x}, LABELS, F.cross_entropy, "cross_entropy", 1e-3)
    trainer.export(tmp_path / "trained.onnx")
    actual = dlc.compile(tmp_path / "trained.onnx").run({"x": x[:3].numpy()})["output"]
    np.testing.assert_allclose(actual, module(x[:3]).detach(), 1e-3, 1e-4)


@pytest.mark.parametrize(
    ("loss", "target"),
    [
        (nn.CrossEntropyLoss(torch.tensor([1.0, 2, 0.5, 3])), LABELS),
        (nn.CrossEntropyLoss(label_smoothing=0.2), LABELS),
        (F.cross_entropy, FLOATS.softmax(1)),
        (F.smooth_l1_loss, FLOATS),
    ],
)
def test_a_function_as_the_loss(loss: Loss, target: Any) -> None:
    compare(make_buffered(), {"x": FLOATS}, target, loss, tolerance=1e-3)


def test_dropout() -> None:
    module = nn.Sequential(nn.Linear(1, 1000), nn.Dropout(0.3))
    trainer = dlc.Trainer(module, "mse", example_inputs=(torch.ones(1, 1),))
    _, gradients = trainer.gradients(torch.ones(1, 1), torch.full((1, 1000), 9.0))
    assert (gradients["0.bias"] == 0).mean() == pytest.approx(0.3, abs=0.05)
    assert trainer.predict(torch.ones(3, 1))["output"].all()


class Reversed(torch.autograd.Function):  # type: ignore[misc]
    forward = staticmethod(lambda context, x: x.clone())
    backward = staticmethod(lambda context, gradient: -gradient)


def count_calls(net: Any, x: Any) -> Any:
    net.mix.mul_(0.5)
    return net.a(x @ net.mix)


def test_refusals() -> None:
    changing = make_buffered()
    changing.function = count_calls
    cases = {
        "backward method of Reversed": Net(lambda n, x: Reversed.apply(n.a(x)), a=nn.Linear(4, 4)),
        "momentum=None": nn.Sequential(nn.BatchNorm1d(4, momentum=None)),
        "change of mix": changing,
    }
    for cause, module in cases.items():
        before = copy.deepcopy(module.state_dict())
        with pytest.raises(dlc.CompileError, match=cause):
            dlc.Trainer(module, "cross_entropy", example_inputs=(FLOATS,))
        torch.testing.assert_close(module.state_dict(), before)


@pytest.mark.parametrize("loss", ["cross_entropy", F.cross_entropy])
def test_a_data_loader(loss: Any) -> None:
    module, x = nn.Linear(4, 4), torch.randn(70, 4)
    data = torch.utils.data.TensorDataset(x, x.argmax(1))
    loader = torch.utils.data.DataLoader(data, 16, shuffle=True)
    trainer = dlc.Trainer(module, loss, dlc.Adam(0.1), example_inputs=(x[:2],))
    history = trainer.fit(loader, epochs=20, validation=loader, progress=False)
    trainer.copy_to(module)
    assert history[-1]["val_loss"] == pytest.approx(
        F.cross_entropy(module(x), x.argmax(1)).item(), 1e-4
    )
    assert history[-1]["val_loss"] < 0.3


def test_compiling_a_module() -> None:
    module = Net(
        lambda n, x: {"sum": n.a(x) * n.scale, "rest": [2 * x, -x]}, a=nn.Linear(4, 2), scale=2
    )
    with patch.object(_torch, "export_module", wraps=_torch.export_module) as export:
        for exports, change in enumerate(
            [lambda: None, lambda: setattr(module, "scale", 3), module.a.bias.data.zero_]
        ):
            change()
            for _ in range(2):
                outputs = dlc.compile(module, example_inputs=FLOATS).run({"x": FLOATS.numpy()})
            assert list(outputs) == ["sum", "rest.0", "rest.1"]
            np.testing.assert_allclose(outputs["sum"], module(FLOATS)["sum"].detach(), 1e-5, 1e-6)
            assert export.call_count == exports + 1


@pytest.mark.parametrize("freeze", [False, True])
def test_torch_compile(freeze: bool) -> None:
    torch.compiler.reset()
    module = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(2)).eval()
    compiled = torch.compile(module, backend="dlc", options={"freeze": freeze})
    for size in 2, 3, 5:
        x = torch.randn(size, 3, 9, 9)
        with torch.no_grad():
            torch.testing.assert_close(compiled(x), module(x))
            (module[0].weight if freeze else module[0].weight.data).mul_(0.5)
    with pytest.raises(dlc.RunError, match="is for inference"):
        compiled(x).sum().backward()
    with pytest.raises(dlc.CompileError, match="cannot change an input or a buffer"):
        compiled.train()(x)
