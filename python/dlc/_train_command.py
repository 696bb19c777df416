"""`dlc train`."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from ._compiler import is_language_file, read_settings
from ._data import Reader
from ._errors import DataError, Error
from ._examples import Examples
from ._fit import SCHEDULES
from ._optimizers import make_optimizer
from ._reports import describe
from ._trainer import Trainer


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(1, f"dlc: error: {message}\n")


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

    add = parser.add_argument_group("learning").add_argument
    add("--loss", help="as for dlc --train (default: cross_entropy)")
    add("--optimizer", choices=["sgd", "adam", "adamw"], help="default: adam")
    add("--lr", type=float, help="the learning rate (default: 0.001)")
    add("--momentum", type=float, help="for sgd")
    add("--weight-decay", type=float)
    add("--clip-norm", type=float, help="the largest norm of all gradients together")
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


def join_ranks(options: argparse.Namespace) -> Any:
    """Under mpirun, gives the communicator, and shares out this machine."""
    if int(os.environ.get("OMPI_COMM_WORLD_SIZE", os.environ.get("PMI_SIZE", 1))) == 1:
        return None
    try:
        from mpi4py import MPI
    except ImportError:
        raise Error("training under mpirun needs the package mpi4py") from None
    local = MPI.COMM_WORLD.Split_type(MPI.COMM_TYPE_SHARED)
    cpus = os.sched_getaffinity(0)
    rivals = sum(not cpus.isdisjoint(other) for other in local.allgather(cpus))
    options.threads = options.threads or max(len(cpus) // rivals, 1)
    if options.device is None and options.target == "cuda":
        options.device = local.Get_rank()
    return MPI.COMM_WORLD


def train(options: argparse.Namespace, communicator: Any) -> None:
    settings = choose_settings(options)
    trainer = Trainer(
        options.model,
        settings["loss"],
        make_optimizer(settings),
        weights=options.weights,
        freeze=options.freeze,
        unfreeze=options.unfreeze,
        seed=options.seed,
        communicator=communicator,
        target=options.target,
        precision=options.precision,
        threads=options.threads,
        device=options.device or 0,
    )
    reader = Reader(trainer, options.label, options.ignore)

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
    trainer.export(options.output, classes=reader.classes)
    lines = [f"classes  {', '.join(reader.classes)}"] if reader.classes else []
    if test:
        lines.append(f"test  {describe(trainer.score(*test, batch_size=options.batch_size))}")
    if trainer.ranks.rank == 0:
        print(*lines, f"wrote {options.output}", sep="\n")


def main(arguments: Sequence[str]) -> int:
    options, communicator = parse(arguments), None
    try:
        communicator = join_ranks(options)
        train(options, communicator)
    except (Error, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error)
        print(
            cause if ": error: " in cause else f"dlc: error: {cause}", file=sys.stderr, flush=True
        )
        if communicator:
            # Another rank may not have failed, and would wait for this one.
            communicator.Abort(1)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
