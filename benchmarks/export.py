"""Exports a PyTorch model to ONNX. Runs in PyTorch's own environment; see suite.py."""

import argparse
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from yolo import YOLOv3


@dataclass
class Network:
    module: nn.Module
    inputs: dict[str, torch.Tensor]
    outputs: list[str]
    dynamic_axes: dict[str, dict[int, str]]

    @staticmethod
    def alike(
        module: nn.Module, inputs: dict[str, torch.Tensor], output: str, axes: dict[int, str]
    ) -> "Network":
        """A network with one output, and the same dynamic axes everywhere."""
        return Network(module, inputs, [output], dict.fromkeys([*inputs, output], axes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", help="LIBRARY:NAME, such as torchvision:vgg16")
    parser.add_argument("output", type=Path)
    parser.add_argument("--side", type=int, default=224, help="height and width of an image")
    parser.add_argument("--dynamo", action="store_true", help="use the exporter of torch.export")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    library, name = arguments.source.split(":")
    network = BUILDERS[library](name, arguments.side)
    options: dict[str, Any] = {"dynamic_axes": network.dynamic_axes, "opset_version": 17}
    if arguments.dynamo:
        shapes = tuple(network.dynamic_axes.get(name) for name in network.inputs)
        options = {"dynamic_shapes": (shapes,), "external_data": False, "verbose": False}
    torch.onnx.export(
        Positional(network.module).eval(),
        tuple(network.inputs.values()),
        arguments.output,
        input_names=list(network.inputs),
        output_names=network.outputs,
        dynamo=arguments.dynamo,
        **options,
    )


class Positional(nn.Module):  # type: ignore[misc]
    """Gives every network one signature, which is what dynamic shapes must mirror."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *values: torch.Tensor) -> Any:
        return self.model(*values)


class Named(nn.Module):  # type: ignore[misc]
    """Gives a model of the transformers library positional inputs and plain outputs."""

    def __init__(self, model: nn.Module, inputs: Iterable[str], outputs: int = 1) -> None:
        super().__init__()
        self.model = model
        self.inputs = list(inputs)
        self.outputs = outputs

    def forward(self, *values: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.inputs, values, strict=True)))[: self.outputs]


def classifier(module: nn.Module, side: int) -> Network:
    return Network.alike(
        module, {"pixel_values": torch.randn(2, 3, side, side)}, "logits", {0: "batch"}
    )


def hub_classifier(name: str, side: int) -> Network:
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained(name)
    return classifier(Named(model, ["pixel_values"]), side)


def hub_backbone(name: str, side: int) -> Network:
    from transformers import AutoModel

    inputs = {"pixel_values": torch.randn(2, 3, side, side + 56)}
    model = Named(AutoModel.from_pretrained(name), inputs)
    return Network(model, inputs, ["last_hidden_state"], {"pixel_values": ANY_IMAGES})


def hub_detector(name: str, side: int) -> Network:
    from transformers import AutoModelForObjectDetection

    inputs = {"pixel_values": torch.randn(2, 3, side, side + 64)}
    model = Named(AutoModelForObjectDetection.from_pretrained(name), inputs, outputs=2)
    return Network(model, inputs, ["logits", "boxes"], {"pixel_values": ANY_IMAGES})


def padded_text() -> dict[str, torch.Tensor]:
    # With padding in the example, tracing cannot conclude that the mask is unused.
    mask = torch.ones(2, 16, dtype=torch.int64)
    mask[1, 9:] = 0
    return {"input_ids": torch.randint(1000, (2, 16)), "attention_mask": mask}


def hub_encoder(name: str, side: int) -> Network:
    from transformers import AutoModel

    model, inputs = AutoModel.from_pretrained(name), padded_text()
    if hasattr(model.config, "type_vocab_size"):
        inputs["token_type_ids"] = torch.zeros_like(inputs["input_ids"])
    return Network.alike(
        Named(model, inputs), inputs, "last_hidden_state", {0: "batch", 1: "tokens"}
    )


def hub_rater(name: str, side: int) -> Network:
    from transformers import AutoModelForSequenceClassification

    inputs = padded_text()
    model = Named(AutoModelForSequenceClassification.from_pretrained(name), inputs)
    axes = {name: {0: "batch", 1: "tokens"} for name in inputs} | {"logits": {0: "batch"}}
    return Network(model, inputs, ["logits"], axes)


def hub_answerer(name: str, side: int) -> Network:
    from transformers import AutoModelForQuestionAnswering

    inputs, outputs = padded_text(), ["starts", "ends"]
    model = Named(AutoModelForQuestionAnswering.from_pretrained(name), inputs, outputs=2)
    return Network(model, inputs, outputs, {name: {0: "batch", 1: "tokens"} for name in inputs})


def translator(model: nn.Module, inputs: dict[str, torch.Tensor], axes: dict[int, str]) -> Network:
    """An encoder and a decoder that is given no cache, which scores each next token."""
    dynamic = dict.fromkeys(inputs, axes) | {"decoder_input_ids": {0: "batch", 1: "written"}}
    inputs = inputs | {"decoder_input_ids": torch.randint(1000, (2, 5))}
    return Network(Named(model, inputs), inputs, ["logits"], dynamic)


def hub_translator(name: str, side: int) -> Network:
    from transformers import AutoModelForSeq2SeqLM

    model = AutoModelForSeq2SeqLM.from_pretrained(name)
    return translator(model, padded_text(), {0: "batch", 1: "tokens"})


def hub_transcriber(name: str, side: int) -> Network:
    from transformers import AutoModelForSpeechSeq2Seq

    model = AutoModelForSpeechSeq2Seq.from_pretrained(name)
    return translator(model, {"input_features": torch.randn(2, 80, 3000)}, {0: "batch"})


def hub_recognizer(name: str, side: int) -> Network:
    from transformers import AutoModelForCTC

    inputs = {"input_values": torch.randn(2, 8000)}
    model = Named(AutoModelForCTC.from_pretrained(name), inputs)
    return Network(model, inputs, ["logits"], {"input_values": {0: "batch", 1: "samples"}})


class DecodingStep(nn.Module):  # type: ignore[misc]
    """One step of a language model, with its cache as plain inputs and outputs."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, tokens: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        from transformers import DynamicCache

        cache = DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        logits = self.model(
            tokens, attention_mask=mask, position_ids=positions, past_key_values=cache
        ).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def hub_decoder(name: str, side: int) -> Network:
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(name)
    layers, heads = model.config.num_hidden_layers, model.config.num_attention_heads
    parts = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    mask = torch.ones(2, 9, dtype=torch.int64)
    mask[1, :3] = 0
    cached = (2, heads, 8, model.config.hidden_size // heads)
    inputs = {
        "input_ids": torch.randint(1000, (2, 1)),
        "attention_mask": mask,
        "position_ids": torch.full((2, 1), 8),
        **{f"past.{part}": torch.randn(cached) for part in parts},
    }
    axes = {name: {0: "batch"} for name in ("input_ids", "position_ids", "logits")}
    axes["attention_mask"] = {0: "batch", 1: "total"}
    for part in parts:
        axes[f"past.{part}"] = {0: "batch", 2: "past"}
        axes[f"present.{part}"] = {0: "batch", 2: "total"}
    outputs = ["logits", *(f"present.{part}" for part in parts)]
    return Network(DecodingStep(model), inputs, outputs, axes)


def lstm(sizes: str, side: int) -> Network:
    class Outputs(nn.LSTM):  # type: ignore[misc]
        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return super().forward(x)[0]

    layers, width = map(int, sizes.split("x"))
    inputs = {"x": torch.randn(5, 1, width)}
    return Network.alike(Outputs(width, width, layers), inputs, "y", {0: "steps", 1: "batch"})


def timm_classifier(name: str, side: int) -> Network:
    import timm

    return classifier(timm.create_model(name, pretrained=True), side)


def timm_untrained(name: str, side: int) -> Network:
    import timm

    model = timm.create_model(name)
    randomize(model, torch.randn(4, 3, side, side))
    return classifier(model, side)


def yolo(name: str, side: int) -> Network:
    model = YOLOv3()
    randomize(model.network, torch.randn(2, 3, side, side))
    inputs = {"pixel_values": torch.randn(1, 3, side, side + 64)}
    axes = {"pixel_values": {2: "height", 3: "width"}}
    return Network(model, inputs, ["boxes", "scores", "classes"], axes)


def torchvision_classifier(name: str, side: int) -> Network:
    import torchvision

    options = {"aux_logits": False, "init_weights": False} if name in HAS_AUXILIARY_HEAD else {}
    model = torchvision.models.get_model(name, **options)
    randomize(model, torch.randn(4, 3, side, side))
    return classifier(model, side)


def torchvision_segmenter(name: str, side: int) -> Network:
    import torchvision

    model = torchvision.models.get_model(name, weights_backbone=None)
    randomize(model, torch.randn(4, 3, side, side))
    return classifier(model, side)


def torchvision_detector(name: str, side: int) -> Network:
    import torchvision

    model = torchvision.models.get_model(name, weights_backbone=None)
    randomize(model, torch.randn(4, 3, side, side))
    inputs = {"pixel_values": torch.randn(1, 3, side, side)}
    return Network(model, inputs, ["boxes", "scores", "classes"], {})


def perceptron(widths: str, side: int) -> Network:
    first, *rest = map(int, widths.split("-"))
    layers: list[nn.Module] = []
    for fan_in, fan_out in zip([first, *rest], rest, strict=False):
        layers += [nn.Linear(fan_in, fan_out), nn.ReLU()]
    return Network.alike(
        nn.Sequential(*layers[:-1]), {"x": torch.randn(2, first)}, "y", {0: "batch"}
    )


def randomize(model: nn.Module, example: torch.Tensor) -> None:
    """Makes an untrained model numerically like a trained one.

    Fresh biases and norms are all zeros and ones, which hides mistakes, and fresh
    running statistics let activations die away or blow up with depth.
    """
    for module in model.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(module.weight, nonlinearity="relu")
        if isinstance(module, nn.BatchNorm2d | nn.LayerNorm):
            module.weight.uniform_(0.5, 1.0)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.normal_(0.1, 0.1)
        elif name.endswith("layer_scale"):
            parameter.uniform_(0.1, 0.5)

    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    hooks = [norm.register_forward_pre_hook(calibrate) for norm in norms]
    model.eval()(example)
    for hook in hooks:
        hook.remove()


def calibrate(norm: nn.BatchNorm2d, inputs: tuple[torch.Tensor]) -> None:
    variance, norm.running_mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
    # A channel that the example barely moves must not be amplified.
    norm.running_var = variance + variance.mean() / 4
    # If half of every layer were cut off, rounding errors would grow with depth.
    norm.bias += norm.weight


ANY_IMAGES = {0: "batch", 2: "height", 3: "width"}
HAS_AUXILIARY_HEAD = {"googlenet", "inception_v3"}

BUILDERS = {
    "hub-backbone": hub_backbone,
    "hub-answerer": hub_answerer,
    "hub-rater": hub_rater,
    "hub-classifier": hub_classifier,
    "hub-decoder": hub_decoder,
    "hub-detector": hub_detector,
    "hub-encoder": hub_encoder,
    "hub-recognizer": hub_recognizer,
    "hub-transcriber": hub_transcriber,
    "hub-translator": hub_translator,
    "lstm": lstm,
    "timm": timm_classifier,
    "timm-untrained": timm_untrained,
    "torchvision": torchvision_classifier,
    "torchvision-detector": torchvision_detector,
    "torchvision-segmenter": torchvision_segmenter,
    "perceptron": perceptron,
    "yolo": yolo,
}

if __name__ == "__main__":
    main()
