"""The schedules that are chosen for typical contractions.

A change here changes speed, so measure it before updating a line.
"""

import re

import pytest
from language_support import write
from support import command

TARGETS = ["--cpu=x86-64-v4", "--cpu=x86-64-v3", "--target=cuda --precision=fp16"]
# For each program, a line for each kernel: with AVX-512, with AVX2, and on a GPU.
CHOSEN = {
    "l = nn.Linear(768, 3072); export fn f(x: f32[128, 768]) = l(x)": """
        tile=[4, 64] width=16 vector=1 tasks=2 rowBlock=256 pack prefetch
        tile=[4, 24] width=8 vector=1 tasks=2 rowBlock=256 pack prefetch
        tile=[64, 64] vector=1 rowBlock=512 depthBlock=64 prefetch threads=128 warpRows=2 stages=3
    """,
    "l = nn.Linear(3072, 768); export fn f(x: f32[128, 3072]) = l(x)": """
        tile=[4, 64] width=16 vector=1 tasks=2 rowBlock=256 depthBlock=1024 pack prefetch
        tile=[4, 24] width=8 vector=1 tasks=2 rowBlock=256 depthBlock=1024 pack prefetch
        tile=[1, 32, 64] vector=2 rowBlock=256 depthBlock=64 prefetch threads=128 stages=4
    """,
    "l = nn.Linear(768, 2304); export fn f(x: f32[1, 768]) = l(x)": """
        tile=[1, 128] width=16 vector=1 tasks=2 rowBlock=256 pack prefetch
        tile=[1, 56] width=8 vector=1 tasks=2 rowBlock=256 pack prefetch
        tile=[16, 64] vector=1 rowBlock=128 depthBlock=64 prefetch threads=128 stages=4
    """,
    "l = nn.Linear(384, 384); export fn f(x: f32[m, 384]) = l(x)": """
        tile=[6, 64] width=16 vector=1 tasks=2 rowBlock=342 pack prefetch
        tile=[4, 24] width=8 vector=1 tasks=2 rowBlock=256 pack prefetch
        tile=[32, 64] vector=1 rowBlock=32 depthBlock=64 prefetch threads=128 stages=4
        tile=[128, 128] vector=1 rowBlock=128 depthBlock=32 prefetch threads=128 warpRows=2 stages=4
        tile=[64, 64] vector=1 rowBlock=64 depthBlock=64 prefetch threads=128 warpRows=2 stages=3
    """,
    "l = nn.Linear(512, 1000); export fn f(x: f32[5, 512]) = l(x)": """
        tile=[5, 64] width=16 vector=1 tasks=2 rowBlock=260 pack prefetch
        tile=[5, 16] width=8 vector=1 tasks=2 rowBlock=260 pack prefetch
        tile=[16, 64] vector=1 rowBlock=128 depthBlock=64 prefetch threads=128 stages=4
    """,
    "l = nn.Linear(64, 10); export fn f(x: f32[4096, 64]) = l(x)": """
        tile=[14, 16] width=16 vector=1 tasks=2 rowBlock=70 pack
        tile=[6, 16] width=8 vector=1 tasks=2 rowBlock=66 pack
        tile=[64, 16] vector=1 rowBlock=64 depthBlock=64 prefetch threads=128 warpRows=4 stages=2
    """,
    "l = nn.Linear(101, 53); export fn f(x: f32[37, 101]) = l(x)": """
        tile=[14, 32] width=16 vector=1 tasks=2 rowBlock=70 pack
        tile=[6, 16] width=8 vector=1 tasks=2 rowBlock=42 pack
        tile=[32, 64] vector=1 rowBlock=32 depthBlock=32 prefetch threads=128 stages=4
    """,
    "l = nn.Linear(16384, 128); export fn f(x: f32[64, 16384]) = l(x)": """
        tile=[6, 64] width=16 vector=1 tasks=2 rowBlock=258 depthBlock=1024 pack prefetch
        tile=[6, 16] width=8 vector=1 tasks=2 rowBlock=258 depthBlock=2048 pack prefetch
        tile=[1, 32, 64] vector=2 rowBlock=32 depthBlock=64 prefetch threads=128 stages=4
    """,
    "l = nn.Conv2d(3, 64, 7, stride=2, pad=3); export fn f(x: f32[1, 3, 224, 224]) = l(x)": """
        tile=[6, 64] width=16 vector=1 tasks=2 rowBlock=60 pack
        tile=[4, 24] width=8 vector=1 tasks=2 rowBlock=28 pack prefetch
        tile=[64, 64] vector=1 rowBlock=64 depthBlock=32 prefetch threads=128 warpRows=2 stages=3
    """,
    "l = nn.Conv2d(256, 64, 1); export fn f(x: f32[1, 256, 56, 56]) = l(x)": """
        tile=[6, 64] width=16 vector=1 tasks=2 rowBlock=516 pack prefetch
        tile=[4, 24] width=8 vector=1 tasks=2 rowBlock=256 pack prefetch
        tile=[32, 64] vector=1 rowBlock=256 depthBlock=64 prefetch threads=128 stages=4
    """,
    "l = nn.Conv2d(128, 256, 3, stride=2, pad=1); export fn f(x: f32[1, 128, 28, 28]) = l(x)": """
        tile=[6, 64] width=16 vector=1 tasks=2 rowBlock=258 depthBlock=2 pack prefetch
        tile=[4, 24] width=8 vector=1 tasks=2 rowBlock=256 pack prefetch
        tile=[32, 64] vector=1 rowBlock=32 depthBlock=64 prefetch threads=128 stages=4
    """,
    "l = nn.Conv2d(64, 64, 3, pad=1); export fn f(x: f32[1, 64, 56, 56]) = l(x)": """
        tile=[1, 6, 64] width=16 vector=2 rowBlock=66 pack
        tile=[1, 4, 24] width=8 vector=2 rowBlock=64 pack
        tile=[32, 64] vector=1 rowBlock=32 depthBlock=64 prefetch threads=128 stages=4
    """,
    "l = nn.Conv2d(256, 256, 3, pad=1); export fn f(x: f32[1, 256, 14, 14]) = l(x)": """
        tile=[1, 6, 64] width=16 vector=2 tasks=3 rowBlock=36 pack prefetch
        tile=[1, 4, 24] width=8 vector=2 tasks=3 rowBlock=256 pack prefetch
        tile=[1, 32, 64] vector=2 rowBlock=32 depthBlock=64 prefetch threads=128 stages=4
    """,
    "l = nn.Conv2d(96, 96, 3, pad=1, groups=96); export fn f(x: f32[1, 96, 56, 56]) = l(x)": """
        tile=[1, 8, 16] width=16 vector=2 tasks=2
        tile=[1, 8, 8] width=8 vector=2 tasks=2
        tile=[1, 1, 8] width=8 vector=2
    """,
    "l = nn.Conv2d(128, 128, 3, pad=1, groups=4); export fn f(x: f32[1, 128, 28, 28]) = l(x)": """
        tile=[1, 8, 32] width=16 vector=2 tasks=3 rowBlock=32 pack
        tile=[1, 6, 16] width=8 vector=2 tasks=3 rowBlock=18 pack prefetch
        tile=[1, 32, 32] vector=2 rowBlock=32 depthBlock=64 prefetch threads=128 warpRows=2 stages=4
    """,
    "export fn f(a: f32[1024, 1024], b: f32[1024, 1024]) = a @ b": """
        tile=[6, 64] width=16 vector=1 tasks=2 rowBlock=258 pack prefetch
        tile=[4, 24] width=8 vector=1 tasks=2 rowBlock=256 pack prefetch
        tile=[64, 64] vector=1 rowBlock=512 depthBlock=64 prefetch threads=128 warpRows=2 stages=3
    """,
    "export fn f(a: f32[256, 512], b: f32[384, 512]) = a @ b.T": """
        tile=[6, 64] width=16 vector=1 tasks=2 rowBlock=258 pack prefetch
        tile=[4, 24] width=8 vector=1 tasks=2 rowBlock=256 pack prefetch
        tile=[32, 64] vector=1 rowBlock=32 depthBlock=64 prefetch threads=128 stages=4
    """,
    "export fn f(a: f32[2, 512], b: f32[1000, 512]) = a @ b.T": """
        tile=[1, 1] tasks=2
        tile=[1, 1] tasks=2
        tile=[16, 64] vector=1 rowBlock=128 depthBlock=64 prefetch threads=128 stages=4
    """,
    "export fn f(a: f32[12, 128, 64], b: f32[12, 64, 128]) = a @ b": """
        tile=[1, 4, 64] width=16 vector=2 tasks=3 rowBlock=64
        tile=[1, 6, 16] width=8 vector=2 tasks=3 rowBlock=66
        tile=[1, 32, 64] vector=2 rowBlock=32 depthBlock=64 prefetch threads=128 stages=2
    """,
    "export fn f(a: f64[200, 300], b: f64[300, 100]) = a @ b": """
        tile=[8, 24] width=8 vector=1 tasks=2 rowBlock=16 pack prefetch
        tile=[6, 8] width=4 vector=1 tasks=2 rowBlock=258 pack prefetch
        tile=[32, 64] vector=1 rowBlock=32 depthBlock=16 threads=128 stages=4
    """,
    "export fn f(a: f32[16, 100000], b: f32[100000, 16]) = a @ b": """
        tile=[10, 16] width=16 vector=1 tasks=2 rowBlock=260 depthBlock=4000
        tile=[6, 16] width=8 vector=1 tasks=2 rowBlock=258 depthBlock=2041
        tile=[1, 16, 16] vector=2 rowBlock=16 depthBlock=64 prefetch threads=32 stages=4
    """,
}


def list_schedules(target):
    """Of the nests around dots, but for Winograd's fallback, without their punctuation."""
    text = command("net.dl", "--emit=kernels", *target.split())
    found = re.findall(r"^(?!.*kernel.if).*\n.*kernel.for .*?<(.*)> \{\n.*kernel.dot", text, re.M)
    return [re.sub(r" = true| (?==)|(?<==) |,(?![^\[]*\])", "", schedule) for schedule in found]


@pytest.mark.parametrize("source", CHOSEN)
def test_chosen_schedules(source):
    write(f"import nn\n{source}")
    chosen = [schedule for target in TARGETS for schedule in list_schedules(target)]
    assert chosen == [line.strip() for line in CHOSEN[source].strip().splitlines()]
