"""What the compiler shows of its work: progress, `dlc report` and `dlc verify`."""

import os
import pty
import re
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import onnx
from language_support import write
from support import DIGITS, EXECUTABLE, command, refusal
from training_support import cnn


def test_compiling_ends_with_one_line():
    printed = command(DIGITS / "digits.onnx", "-o", "d.so")
    assert re.fullmatch(r"wrote d\.so, \d+ KB, with \d+ kernels for linux on \S+\n", printed)
    assert command(DIGITS / "digits.onnx", "-o", "d.so", "--quiet") == ""


def test_progress_shows_on_a_terminal():
    ours, theirs = pty.openpty()
    os.mkfifo("slow.dl")
    with subprocess.Popen([EXECUTABLE, "slow.dl", "-o", "slow.so"], stderr=theirs) as compiler:
        shown = os.read(ours, 4096)
        write("export fn f() = 1", "slow.dl")
    assert compiler.returncode == 0
    assert shown.startswith(b"1 s: reading\x1b[K\r")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def test_report():
    model, name = onnx.load(cnn()), "<script>alert('&amp;')</script>]>\"];"
    model.graph.node[0].name = name
    onnx.save(model, "model.onnx")
    assert (
        command("report", "model.onnx", "--dim=n=8", "--seconds=0", "-o", "r.html")
        == "wrote r.html\n"
    )
    page = Page("r.html")
    assert page.tags.count("svg") == 3
    assert page.text.index("The slowest kernels") < page.text.index("Roofline")
    assert "script" not in page.tags
    assert page.text.count(name) >= 3
    assert all(link.startswith("#launch") for link in page.links)
    assert "x: float32[8, 2, 6, 6]" in page.text
    assert "tile = [" in page.text
    assert "install the package graphviz" in refusal(
        "report", "model.onnx", "-o", "r.html", env={"PATH": "/none"}
    )


def test_verify():
    printed = command("verify", cnn(), "--dim", "n=3")
    assert re.match(r"y: relative error \d\.\de-0[678]\nthe library agrees", printed)
    assert "agrees" in command("verify", "model.onnx", "--target=cuda", "--precision=fp16")


def test_verify_names_the_first_node_that_differs():
    write("""w = param(normal([16, 16]))
             export fn f(x: f32[n, 16]) {
               a = tanh(x)
               b = exp(x)
               c = a @ w
               d = abs(b)
               return c + d
             }""")
    np.save("x.npy", np.linspace(-1, 1, 32, dtype=np.float32).reshape(2, 16))
    options = ["--target=cuda", "--precision=tf32", "--tolerance=1e-5"]
    assert "net.dl:5: from here on" in refusal("verify", "net.dl", "x=x.npy", *options)


def test_the_reference_is_up_to_date():
    pages = list(EXECUTABLE.resolve().parent.parent.glob("reference/*.md"))
    assert len(pages) == 15
    for page in pages:
        committed = DIGITS.parent.parent / "docs/reference" / page.name
        assert committed.read_text() == page.read_text(), "run make docs"
