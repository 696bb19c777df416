"""Finds sixteen typical garments in Fashion-MNIST."""

import numpy as np
from sklearn.cluster import KMeans

from common import Library, Stopwatch, load_fashion, picture, require, show

x, x_test = load_fashion("train")[0][:30000], load_fashion("t10k")[0]
library, ours, theirs = Library("kmeans.dl"), Stopwatch(), Stopwatch()
with ours:
    centres, rounds = library.fit(x, x[:16])
with theirs:
    rival = KMeans(16, init=x[:16], tol=0).fit(x)
inertia, expected = library.inertia(x_test, centres), -rival.score(x_test)
show("dlc", f"held-out inertia {inertia:,.0f}, {rounds} rounds", ours)
show("scikit-learn", f"held-out inertia {expected:,.0f}, {rival.n_iter_} rounds", theirs)

with picture(size=(8, 2.2)) as axes:
    axes.imshow(np.block([list(row) for row in centres.reshape(2, 8, 28, 28)]), cmap="gray_r")
    axes.axis("off")
require(inertia <= expected * 1.001, "the inertia of scikit-learn, within 0.1%")
