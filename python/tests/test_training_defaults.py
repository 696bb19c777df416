"""Python and the language show the optimisers' defaults, which must be the compiler's."""

import pytest
from language_support import write
from support import command

import dlc
from dlc._compiler import list_options, read_settings
from dlc.train._optimizers import make_optimizer

MODEL = """import nn
model Net {
  layer = nn.Linear(2, 1)
  fn forward(x: f32[n, 2]) = layer(x)
}
"""


@pytest.mark.parametrize("kind", [dlc.SGD, dlc.Adam, dlc.AdamW])
def test_defaults_agree(kind):
    def compile_step(*options):
        return command("net.dl", "--train", "--loss=mse", "--emit=graph", *options)

    name = kind.__name__.lower()
    write(MODEL + "train Net {}")
    plain = compile_step(f"--optimizer={name}")
    assert compile_step(*list_options(None, None, **kind().options())) == plain
    assert (compile_step() == plain) == (kind is dlc.Adam)

    write(MODEL + f"train Net {{ optimizer = {name}() }}")
    assert compile_step() == plain
    found = make_optimizer(read_settings("net.dl"))
    assert (found.lr, found.options()) == (kind().lr, kind().options())
