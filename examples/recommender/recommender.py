"""Suggests what else a Debian package may depend on, from the dependencies of all of them."""

import re
import subprocess
from typing import Any

import numpy as np
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from common import Array, Library, Stopwatch, require, show

SIZE, DECAY, ROUNDS = 64, 10.0, 10


def read_pairs() -> Any:
    """Packages with five or more dependencies, by those that five or more have."""
    index = subprocess.check_output(["apt-cache", "dumpavail"], text=True)
    lists = [
        set(re.findall(r"(?:^|, )([\w.+-]+)", line))
        for line in re.findall("\nDepends: (.*)", index)
    ]
    users = [user for user, names in enumerate(lists) for _ in names]
    items = np.unique([name for names in lists for name in sorted(names)], return_inverse=True)[1]
    matrix = csr_matrix((np.ones(len(users), np.float32), (users, items)))
    matrix = matrix[:, matrix.getnnz(0) >= 5]
    return matrix[matrix.getnnz(1) >= 5].tocoo()


def cut(matrix: Any) -> list[tuple[Array, Array, Array]]:
    """Blocks of rows of about equal length, each filled up to its longest."""
    lengths, blocks = matrix.getnnz(1), []
    order = np.argsort(-lengths)
    while len(order):
        width = max(lengths[order[0]], 1)
        rows, order = np.split(order, [max(2048 // width, 2)])
        places = np.minimum(matrix.indptr[rows, None] + np.arange(width), matrix.nnz - 1)
        exists = np.arange(width) < lengths[rows, None]
        blocks.append((rows, matrix.indices[places].astype(int), matrix.data[places] * exists))
    return blocks


pairs, random = read_pairs(), np.random.default_rng(0)
is_known = random.random(pairs.nnz) < 0.8
users, items = pairs.row[is_known], pairs.col[is_known]
held_out = csr_matrix((~is_known, (pairs.row, pairs.col))).toarray()
library = Library("als.dl")
known = csr_matrix((library.bm25(users, items, *pairs.shape), (users, items)), pairs.shape)
first = [random.random((count, SIZE), np.float32) / 100 for count in pairs.shape]
print("{:,} packages and {:,} dependencies, in {:,} pairs".format(*pairs.shape, pairs.nnz))


def judge(name: str, best: Array, watch: Stopwatch | None = None) -> float:
    """As `implicit` defines it: the hits, of as many as there could be."""
    hits = np.take_along_axis(held_out, best, 1).sum() / held_out.sum(1).clip(max=10).sum()
    show(name, f"precision at 10: {hits:.1%}", watch)
    return float(hits)


ours, theirs = Stopwatch(), Stopwatch()
with ours:
    factors = [each.copy() for each in first]
    sides: list[Any] = [(*factors, cut(known)), (*factors[::-1], cut(known.T.tocsr()))]
    for own, others, blocks in sides * ROUNDS:
        gram = library.gram(others, DECAY)
        for rows, partners, confidence in blocks:
            own[rows] = library.solve(own[rows], others, gram, partners, confidence)
    best = library.recommend(*factors, users, items)
with theirs, threadpool_limits(1, "blas"):
    rival = AlternatingLeastSquares(SIZE, DECAY, iterations=ROUNDS, num_threads=2)
    rival.user_factors, rival.item_factors = first
    rival.fit(known, show_progress=False)
    expected = rival.recommend(np.arange(pairs.shape[0]), known, 10)[0]

# With one factor, which is how many packages need the item.
counts = np.eye(SIZE)[0] * known.getnnz(0)[:, None]
popular = library.recommend(np.ones_like(first[0]), counts, users, items)
precision = judge("dlc", best, ours)
require(precision >= judge("implicit", expected, theirs) - 0.01, "within 1 point of implicit")
require(precision > judge("popularity", popular), "better than popularity")
