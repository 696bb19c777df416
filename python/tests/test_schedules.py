"""The schedules that are chosen for typical contractions.

A change here changes speed, so measure it before updating a line.
"""

import re

import pytest
from language_support import write
from support import command

GPU = "--target=cuda --precision=fp16"
TARGETS = ["--cpu=x86-64-v4", "--cpu=x86-64-v3", GPU, f"{GPU} --gpu=sm_90a"]
# For each program with AVX-512, with AVX2 and on two GPUs: its kernels, and how many pack operands.
CHOSEN = {
    "l = nn.Linear(768, 3072); export fn f(x: f32[128, 768]) = l(x)": """
        mr=4 nr=64 width=16 mc=256 prefetch
        packs=1
        mr=6 nr=16 width=8 mc=258 prefetch
        packs=1
        m=64 n=64 k=64 warpsM=2 warpsN=2 stages=3 groupM=8 prefetch
        packs=0
        m=64 n=64 k=64 warpsM=4 warpsN=1 stages=6 groupM=8 wgmma
        packs=0
    """,
    "l = nn.Linear(3072, 768); export fn f(x: f32[128, 3072]) = l(x)": """
        mr=4 nr=64 width=16 mc=256 kc=1024 prefetch
        packs=1
        mr=6 nr=16 width=8 mc=258 kc=1536 prefetch
        packs=1
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=6 groupM=8 prefetch
        packs=0
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=6 groupM=8 prefetch
        packs=0
    """,
    "l = nn.Linear(768, 2304); export fn f(x: f32[1, 768]) = l(x)": """
        mr=1 nr=128 width=16 mc=256 prefetch
        packs=1
        mr=1 nr=56 width=8 mc=256 prefetch
        packs=1
        m=16 n=64 k=64 warpsM=1 warpsN=4 stages=4 groupM=8 prefetch
        packs=0
        m=16 n=64 k=64 warpsM=1 warpsN=4 stages=4 groupM=8 prefetch
        packs=0
    """,
    "l = nn.Linear(384, 384); export fn f(x: f32[m, 384]) = l(x)": """
        mr=6 nr=64 width=16 mc=342 prefetch
        packs=1
        mr=4 nr=24 width=8 mc=256 prefetch
        packs=1
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=6 prefetch
        m=128 n=128 k=32 warpsM=2 warpsN=2 stages=4 prefetch
        m=64 n=64 k=64 warpsM=2 warpsN=2 stages=3 prefetch
        packs=0
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=6 prefetch
        m=128 n=128 k=64 warpsM=8 warpsN=1 stages=3 wgmma
        m=64 n=64 k=64 warpsM=4 warpsN=1 stages=6 wgmma
        packs=0
    """,
    "l = nn.Linear(512, 1000); export fn f(x: f32[5, 512]) = l(x)": """
        mr=5 nr=64 width=16 mc=260 prefetch
        packs=1
        mr=5 nr=16 width=8 mc=260 prefetch
        packs=1
        m=16 n=64 k=64 warpsM=1 warpsN=4 stages=4 groupM=8 prefetch
        packs=0
        m=16 n=64 k=64 warpsM=1 warpsN=4 stages=4 groupM=8 prefetch
        packs=0
    """,
    "l = nn.Linear(64, 10); export fn f(x: f32[4096, 64]) = l(x)": """
        mr=14 nr=16 width=16 mc=70
        packs=1
        mr=6 nr=16 width=8 mc=66
        packs=1
        m=64 n=16 k=64 warpsM=4 warpsN=1 stages=2 prefetch
        packs=1
        m=32 n=16 k=64 warpsM=2 warpsN=1 stages=2 prefetch
        packs=1
    """,
    "l = nn.Linear(101, 53); export fn f(x: f32[37, 101]) = l(x)": """
        mr=14 nr=32 width=16 mc=70
        packs=1
        mr=6 nr=16 width=8 mc=42
        packs=1
        m=32 n=64 k=32 warpsM=1 warpsN=4 stages=4 prefetch
        packs=1
        m=32 n=64 k=32 warpsM=1 warpsN=4 stages=4 prefetch
        packs=1
    """,
    "l = nn.Linear(16384, 128); export fn f(x: f32[64, 16384]) = l(x)": """
        mr=6 nr=64 width=16 mc=258 kc=1024 prefetch
        packs=1
        mr=6 nr=16 width=8 mc=258 kc=2048 prefetch
        packs=1
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=6 prefetch
        packs=0
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=5 prefetch
        packs=0
    """,
    "l = nn.Conv2d(3, 64, 7, stride=2, pad=3); export fn f(x: f32[1, 3, 224, 224]) = l(x)": """
        mr=6 nr=64 width=16 mc=60
        packs=1
        mr=6 nr=16 width=8 mc=30 prefetch
        packs=1
        m=64 n=64 k=64 warpsM=2 warpsN=2 stages=3 prefetch
        packs=0
        m=128 n=64 k=64 warpsM=8 warpsN=1 stages=5 prefetch wgmma
        packs=0
    """,
    "l = nn.Conv2d(256, 64, 1); export fn f(x: f32[1, 256, 56, 56]) = l(x)": """
        mr=6 nr=64 width=16 mc=516 prefetch
        packs=1
        mr=6 nr=16 width=8 mc=258 prefetch
        packs=1
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=5 groupM=8 prefetch
        packs=0
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=5 groupM=8 prefetch
        packs=0
    """,
    "l = nn.Conv2d(128, 256, 3, stride=2, pad=1); export fn f(x: f32[1, 128, 28, 28]) = l(x)": """
        mr=6 nr=64 width=16 mc=258 kc=2 prefetch
        packs=1
        mr=6 nr=16 width=8 mc=258 prefetch
        packs=1
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=6 prefetch
        packs=0
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=6 prefetch
        packs=0
    """,
    "l = nn.Conv2d(64, 64, 3, pad=1); export fn f(x: f32[1, 64, 56, 56]) = l(x)": """
        mr=6 nr=64 width=16 mc=66
        packs=1
        mr=6 nr=16 width=8 mc=66
        packs=1
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=6 prefetch
        packs=0
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=6 prefetch
        packs=0
    """,
    "l = nn.Conv2d(256, 256, 3, pad=1); export fn f(x: f32[1, 256, 14, 14]) = l(x)": """
        mr=6 nr=64 width=16 mc=36 prefetch
        packs=1
        mr=6 nr=16 width=8 mc=258 prefetch
        packs=1
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=6 prefetch
        packs=0
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=5 prefetch
        packs=0
    """,
    "l = nn.Conv2d(96, 96, 3, pad=1, groups=96); export fn f(x: f32[1, 96, 56, 56]) = l(x)": """
        tile=[1, 8, 16] width=16 vector=2 tasks=2
        packs=0
        tile=[1, 8, 8] width=8 vector=2 tasks=2
        packs=0
        tile=[1, 1, 8]
        packs=0
        tile=[1, 1, 8]
        packs=0
    """,
    "l = nn.Conv2d(128, 128, 3, pad=1, groups=4); export fn f(x: f32[1, 128, 28, 28]) = l(x)": """
        mr=8 nr=32 width=16 mc=32 prefetch rowsFirst
        packs=1
        mr=6 nr=16 width=8 mc=18 prefetch rowsFirst
        packs=1
        m=32 n=32 k=64 warpsM=2 warpsN=2 stages=6 prefetch
        packs=0
        m=32 n=32 k=64 warpsM=2 warpsN=2 stages=6 prefetch
        packs=0
    """,
    "export fn f(a: f32[1024, 1024], b: f32[1024, 1024]) = a @ b": """
        mr=6 nr=64 width=16 mc=258 prefetch
        packs=1
        mr=6 nr=16 width=8 mc=258 prefetch
        packs=1
        m=64 n=64 k=64 warpsM=2 warpsN=2 stages=3 groupM=8 prefetch
        packs=0
        m=64 n=128 k=64 warpsM=4 warpsN=1 stages=4 wgmma
        packs=0
    """,
    "export fn f(a: f32[256, 512], b: f32[384, 512]) = a @ b.T": """
        mr=6 nr=64 width=16 mc=258 prefetch
        packs=1
        mr=6 nr=16 width=8 mc=258 prefetch
        packs=1
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=6 prefetch
        packs=0
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=6 prefetch
        packs=0
    """,
    "export fn f(a: f32[2, 512], b: f32[1000, 512]) = a @ b.T": """
        tile=[1, 1] tasks=2
        packs=0
        tile=[1, 1] tasks=2
        packs=0
        m=16 n=64 k=64 warpsM=1 warpsN=4 stages=4 groupM=8 prefetch
        packs=0
        m=16 n=64 k=64 warpsM=1 warpsN=4 stages=4 groupM=8 prefetch
        packs=0
    """,
    "export fn f(a: f32[12, 128, 64], b: f32[12, 64, 128]) = a @ b": """
        mr=4 nr=64 width=16 mc=64
        packs=0
        mr=6 nr=16 width=8 mc=66
        packs=0
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=2 prefetch
        packs=0
        m=32 n=64 k=64 warpsM=2 warpsN=2 stages=2 prefetch
        packs=0
    """,
    "export fn f(a: f64[200, 300], b: f64[300, 100]) = a @ b": """
        mr=8 nr=24 width=8 mc=16 prefetch
        packs=1
        mr=6 nr=8 width=4 mc=258 prefetch
        packs=1
        m=32 n=64 k=16 warpsM=1 warpsN=4 stages=4
        packs=0
        m=32 n=64 k=16 warpsM=1 warpsN=4 stages=4
        packs=0
    """,
    "export fn f(a: f32[16, 100000], b: f32[100000, 16]) = a @ b": """
        mr=10 nr=16 width=16 mc=260 kc=4000
        packs=0
        mr=6 nr=16 width=8 mc=258 kc=2041
        packs=0
        m=16 n=16 k=64 warpsM=1 warpsN=1 stages=4 prefetch
        packs=0
        m=16 n=16 k=64 warpsM=1 warpsN=1 stages=4 prefetch
        packs=0
    """,
}


def list_schedules(target):
    """Of the nests around dots, but for Winograd's fallback, without their punctuation."""
    text = command("net.dl", "--emit=kernels", *target.split())
    found = re.findall(r"^(?!.*kernel.if).*\n.*kernel.for .*?<(.*)> \{\n.*kernel.dot", text, re.M)
    found.append(f"packs={text.count('kernel.func @pack')}")
    return [re.sub(r" = true| (?==)|(?<==) |,(?![^\[]*\])", "", schedule) for schedule in found]


@pytest.mark.parametrize("source", CHOSEN)
def test_chosen_schedules(source):
    write(f"import nn\n{source}")
    chosen = [schedule for target in TARGETS for schedule in list_schedules(target)]
    assert chosen == [line.strip() for line in CHOSEN[source].strip().splitlines()]
