"""The `dlc` command."""

import os
import sys

from ._compiler import EXECUTABLE


def main() -> None:
    if sys.argv[1:2] == ["train"]:
        from .train import _command

        sys.exit(_command.main(sys.argv[2:]))
    if sys.argv[1:2] == ["predict"]:
        from .train import _predict

        sys.exit(_predict.main(sys.argv[2:]))
    if sys.argv[1:2] == ["generate"]:
        from . import _generate

        sys.exit(_generate.main(sys.argv[2:]))
    os.execv(EXECUTABLE, ["dlc", *sys.argv[1:]])
