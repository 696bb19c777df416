"""`dlc train`."""

import argparse
import csv
import math
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from .._compiler import is_language_file, read_settings
from .._errors import DataError, Error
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


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = Parser("dlc train", description="Trains a model on data from files.")
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path)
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
    add("--decimal", choices=[".", ","], metavar="SIGN", help="a table's decimal sign: . or ,")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a table has one")

    add = parser.add_argument_group("learning").add_argument
    add("--loss", help="as for dlc --train (default: cross_entropy)")
    add("--class-axis", metavar="AXIS", type=int, help="of the output, for cross_entropy")
    add("--optimizer", choices=["sgd", "adam", "adamw"], help="default: adam")
    add("--lr", type=float, help="the learning rate (default: 0.001)")
    add("--momentum", type=float, help="for sgd")
    add("--weight-decay", type=float)
    add("--clip-norm", type=float, help="the largest norm of all gradients together")
    add("--sparse", action="store_true", default=None, help="update only a table's rows in use")
    add("--schedule", choices=SCHEDULES)
    add("--warmup", metavar="SHARE", type=float, help="of all steps")
    add("--epochs", type=int, help="default: 10")
    add("--batch-size", type=int, help="of all ranks together (default: 32)")
    add("--patience", metavar="EPOCHS", type=int, help="stop early, and keep the best weights")
    add("--freeze", metavar="PATTERN", action="append", default=[])
    add("--unfreeze", metavar="PATTERN", action="append", default=[])
    add("--seed", type=int, default=0)
    add("--weights", metavar="FILE", type=Path, help="those that a .dl file starts from")

    add = parser.add_argument_group("running").add_argument
    add("--checkpoint", metavar="FILE", type=Path, help="to keep up to date, and resume from")
    add("--log-dir", metavar="FOLDER", type=Path, help="for TensorBoard")
    add("--target", choices=["cpu", "cuda"], default="cpu")
    add("--precision", help="on a GPU: tf32 or bf16")
    add("--device", type=int, help="the GPU (default: 0, or the rank on this machine)")
    add("--threads", type=int)

    options = parser.parse_args(arguments)
    if (options.epochs is not None and options.epochs < 1) or options.seed < 0:
        parser.error("--epochs must be positive, and --seed cannot be negative")
    suffixes = [".onnx", ".onnxtxt"] * (not is_language_file(options.model)) + [".safetensors"]
    options.output = options.output or options.model.with_suffix(".trained" + suffixes[0])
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
    if options.momentum is not None and settings.get("optimizer") != "sgd":
        raise Error("--momentum is for --optimizer sgd")
    return settings


def train(options: argparse.Namespace, communicator: Any) -> None:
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
        seed=options.seed,
        communicator=communicator,
        target=options.target,
        precision=options.precision,
        threads=options.threads,
        device=options.device or 0,
    )

    def say(title: str, text: str) -> None:
        if text and trainer.ranks.rank == 0:
            print(title, text, sep="  ", flush=True)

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
