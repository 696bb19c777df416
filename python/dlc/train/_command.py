"""`dlc train`."""

import argparse
import csv
import math
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from dlc_runtime import DataError, Error

from .._compiler import is_language_file, read_settings
from ._data import Reader, ReadOptions
from ._examples import Examples
from ._fit import SCHEDULES
from ._launchers import join_world, share_machine
from ._optimizers import make_optimizer
from ._reports import describe
from ._trainer import Trainer


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(1, f"dlc: error: {message}\n")


def parse_classes(text: str) -> list[str]:
    words = [word.strip() for word in next(csv.reader([text], skipinitialspace=True), [])]
    if not all(words) or len({word.casefold() for word in words}) < max(len(words), 2):
        raise argparse.ArgumentTypeError("give two or more different names, with commas between")
    return words


def parse_divisor(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    with suppress(ValueError):
        if 0 < float(number) < math.inf:
            return name, float(number)
    raise argparse.ArgumentTypeError(f"{number!r} is not a positive number")


def parse_group(text: str) -> tuple[str, float]:
    pattern, _, number = text.rpartition("=")
    with suppress(ValueError):
        return pattern, float(number)
    raise argparse.ArgumentTypeError(f"{text!r} must look like PATTERN=NUMBER")


def parse_numbers(text: str) -> list[float]:
    return list(map(float, text.split(",")))


def add_table_options(add: Callable[..., Any]) -> None:
    add("--decimal", choices=[".", ","], metavar="SIGN", help="a table's decimal sign: . or ,")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a table has one")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = Parser("dlc train", description="Trains a model on data from files.")
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, nargs="?", help="default: one that suits the table")
    add(
        "-o",
        dest="output",
        metavar="OUT",
        type=Path,
        help="default: MODEL.trained.onnx|safetensors",
    )

    add = parser.add_argument_group("data").add_argument
    add("--data", metavar="FILE", type=Path, required=True, help=".npz, IDX or CSV")
    add("--validation", metavar="SHARE|FILE", help="to measure after each epoch")
    add("--test", metavar="FILE", type=Path, help="to measure at the end")
    add(
        "--label",
        action="append",
        default=[],
        help="its column or array (default: label or the last, or y)",
    )
    add("--ignore", metavar="COLUMN", action="append", default=[], help="leave a column out")
    add("--classes", metavar="A,B,...", type=parse_classes, help="in the order of the outputs")
    add(
        "--divide-by",
        metavar="[INPUT=]N",
        type=parse_divisor,
        action="append",
        default=[],
        help="scale an input (default: 255 for IDX bytes, or what the model records)",
    )
    add_table_options(add)

    add = parser.add_argument_group("learning").add_argument
    add("--loss", help="as for dlc --train (default: cross_entropy)")
    add("--class-axis", metavar="AXIS", type=int, help="of the output, for cross_entropy")
    add("--class-weights", metavar="A,B,...", type=parse_numbers, help="for cross_entropy")
    add("--label-smoothing", metavar="SHARE", type=float, help="for cross_entropy")
    add("--soft-labels", action="store_true", default=None, help="a probability for each class")
    add("--optimizer", choices=["sgd", "adam", "adamw"], help="default: adam")
    add("--lr", type=float, help="the learning rate (default: 0.001)")
    add("--momentum", type=float, help="for sgd")
    add("--weight-decay", type=float)
    for name, meaning in ("lr-factor", "a factor of the rate"), ("group-decay", "the weight decay"):
        add(
            f"--{name}",
            metavar="PATTERN=N",
            type=parse_group,
            action="append",
            default=[],
            help=f"{meaning} for some parameters",
        )
    add("--clip-norm", type=float, help="the largest norm of all gradients together")
    add("--sparse", action="store_true", default=None, help="update only a table's rows in use")
    add("--schedule", choices=SCHEDULES)
    add("--warmup", metavar="SHARE", type=float, help="of all steps")
    add("--epochs", type=int, help="default: 10")
    add("--batch-size", type=int, help="of all ranks together (default: 32)")
    add("--accumulate", metavar="PARTS", type=int, help="run each batch in parts, to save memory")
    add("--patience", metavar="EPOCHS", type=int, help="stop early, and keep the best weights")
    add("--freeze", metavar="PATTERN", action="append", default=[])
    add("--unfreeze", metavar="PATTERN", action="append", default=[])
    add("--seed", type=int, default=0)
    add("--weights", metavar="FILE", type=Path, help="those that a .dl file starts from")

    add = parser.add_argument_group("running").add_argument
    add("--checkpoint", metavar="FILE", type=Path, help="to keep up to date, and resume from")
    add("--log-dir", metavar="FOLDER", type=Path, help="for TensorBoard")
    add("--target", choices=["cpu", "cuda"], default="cpu")
    add("--precision", help="of products: bf16, or on a GPU tf32")
    add("--device", type=int, help="the GPU (default: 0, or the rank on this machine)")
    add("--threads", type=int)

    options = parser.parse_args(arguments)
    if (options.epochs is not None and options.epochs < 1) or options.seed < 0:
        parser.error("--epochs must be positive, and --seed cannot be negative")
    suffixes = [".onnx"]
    if options.model:
        suffixes = (
            [".safetensors", ".onnx"]
            if is_language_file(options.model)
            else [".onnx", ".onnxtxt", ".safetensors"]
        )
    source = options.model or options.data
    options.output = options.output or source.with_suffix(".trained" + suffixes[0])
    if options.output.suffix not in suffixes:
        parser.error(f"{options.output}: the trained model's name must end in {suffixes[0]}")
    if options.output.is_dir() or not os.access(options.output.parent, os.W_OK):
        parser.error(f"{options.output}: cannot write there")
    return options


def choose_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The command line overrides the model's `train` block."""
    block = read_settings(options.model)
    if options.optimizer not in (None, block.get("optimizer")):
        block = {name: block[name] for name in ("loss", "epochs") if name in block}
    given = {name: value for name, value in vars(options).items() if value is not None}
    settings = {"loss": "cross_entropy", "epochs": 10} | block | given
    settings |= {"lr_factors": dict(options.lr_factor), "weight_decays": dict(options.group_decay)}
    if options.momentum is not None and settings.get("optimizer") != "sgd":
        raise Error("--momentum is for --optimizer sgd")
    return settings


def train(options: argparse.Namespace, communicator: Any) -> None:
    def say(title: str, text: str) -> None:
        if text and (not communicator or communicator.rank == 0):
            print(title, text, sep="  ", flush=True)

    if not options.model:
        from ._table_command import train_default_model

        if communicator:
            raise Error("several processes need a MODEL")
        train_default_model(options, say)
        return

    settings = choose_settings(options)
    if communicator:
        local_rank, threads = share_machine(communicator)
        options.threads = options.threads or threads
        if options.device is None and options.target == "cuda":
            options.device = local_rank
    trainer = Trainer(
        options.model,
        settings["loss"],
        make_optimizer(settings),
        weights=options.weights,
        freeze=options.freeze,
        unfreeze=options.unfreeze,
        class_axis=options.class_axis,
        class_weights=options.class_weights,
        label_smoothing=options.label_smoothing,
        soft_labels=bool(options.soft_labels),
        accumulate=settings.get("accumulate", 1),
        seed=options.seed,
        communicator=communicator,
        target=options.target,
        precision=options.precision,
        threads=options.threads,
        device=options.device or 0,
    )

    given = ReadOptions(
        options.label,
        options.ignore,
        options.classes,
        dict(options.divide_by),
        options.decimal,
        options.header,
    )
    reader = Reader(trainer, given, say)

    def read(path: Path, part: str) -> Any:
        data = reader.read(path, part)
        try:
            Examples(trainer, *data, options.batch_size)
        except DataError as error:
            raise DataError(f"{path}: {error}") from None
        return data

    data = read(options.data, "train")
    try:
        validation = options.validation and float(options.validation)
    except ValueError:
        validation = read(Path(options.validation), "val")
    test = options.test and read(options.test, "test")

    say("trained", ", ".join(trainer.trained))
    say("frozen", ", ".join(trainer.frozen))
    trainer._has_shown_parameters = True
    trainer.fit(
        *data,
        epochs=settings["epochs"],
        batch_size=options.batch_size,
        validation=validation,
        patience=options.patience,
        schedule=options.schedule,
        warmup=options.warmup,
        log_dir=options.log_dir,
        checkpoint=options.checkpoint,
    )
    trainer.export(options.output)
    say("classes", ", ".join(trainer.classes))
    if test:
        say("test", describe(trainer.score(*test, batch_size=options.batch_size)))
    if trainer.ranks.rank == 0:
        print(f"wrote {options.output}", flush=True)


def explain(error: Error | OSError) -> str:
    cause = str(error)
    if isinstance(error, OSError) and error.strerror:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return cause if ": error: " in cause else f"dlc: error: {cause}"


def main(arguments: Sequence[str]) -> int:
    options, communicator = parse(arguments), None
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.showwarning = lambda message, *_, **__: print(
        "dlc: warning:", message, file=sys.stderr
    )
    try:
        communicator = join_world()
        train(options, communicator)
    except (Error, OSError) as error:
        print(explain(error), file=sys.stderr, flush=True)
        if communicator:
            # Another rank may not have failed, and would wait for this one.
            communicator.Abort(1)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
