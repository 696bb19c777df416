"""Assembles the benchmark models' PTX. `make test-models` runs this."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from dlc._compiler import run_compiler
from suite import MODELS, OTHERS, OTHERS_QUANTIZED, QUANTIZED, SUITE

pytestmark = pytest.mark.skipif(
    not shutil.which("ptxas"), reason="the CUDA toolkit's ptxas is absent"
)


def assemble(name: str, folder: Path, *options: str) -> str:
    """Gives the PTX. What is compiled for sm_80 must do for a later card too."""
    path = folder / "model.ptx"
    strict = "--warn-on-spills", "--warn-on-local-memory-usage", "--warning-as-error"
    for gpu, cards in (("sm_80", ["sm_80", "sm_90"]), ("sm_90a", ["sm_90a"])):
        target = ["--target=cuda", "--emit=ptx", f"--gpu={gpu}"]
        run_compiler(MODELS[name].fetch(), path, [*target, *options])
        for card in cards:
            subprocess.run(["ptxas", f"-arch={card}", *strict, path], cwd=folder, check=True)
    return path.read_text()


@pytest.mark.parametrize("name", [*QUANTIZED, *OTHERS_QUANTIZED])
def test_bytes_go_to_tensor_cores(name: str, tmp_path: Path) -> None:
    assert re.search(r"mma\.sync\S*\.s8\.s8", assemble(name, tmp_path))


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("name", [*SUITE, *OTHERS])
def test_no_spills(name: str, precision: str, tmp_path: Path) -> None:
    ptx = assemble(name, tmp_path, f"--precision={precision}")
    # A kernel with tiles is one that fetches them.
    tiled = [code for code in ptx.split(".entry ") if "cp.async" in code]
    assert tiled
    assert {"mma" in code for code in tiled} == {precision == "fp16"}
