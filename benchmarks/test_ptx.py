"""Assembles the benchmark models' PTX. `make test-models` runs this."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from dlc._compiler import run_compiler
from suite import OTHERS, SUITE


@pytest.mark.skipif(not shutil.which("ptxas"), reason="the CUDA toolkit's ptxas is absent")
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("name", [*SUITE, *OTHERS])
def test_no_spills(name: str, precision: str, tmp_path: Path) -> None:
    """What is compiled for sm_80 must do for a later card too."""
    path = tmp_path / "model.ptx"
    strict = "--warn-on-spills", "--warn-on-local-memory-usage", "--warning-as-error"
    for gpu, cards in (("sm_80", ["sm_80", "sm_90"]), ("sm_90a", ["sm_90a"])):
        options = ["--target=cuda", "--emit=ptx", f"--gpu={gpu}", f"--precision={precision}"]
        run_compiler((SUITE | OTHERS)[name].fetch(), path, options)
        for card in cards:
            subprocess.run(["ptxas", f"-arch={card}", *strict, path], cwd=tmp_path, check=True)

    # A kernel with tiles is one that fetches them.
    tiled = [code for code in re.split(r"\.entry ", path.read_text()) if "cp.async" in code]
    assert tiled
    assert {"mma" in code for code in tiled} == {precision == "fp16"}
