"""Ranks the inputs of a network that has learnt Friedman's function, whose truth is known."""

import numpy as np
from sklearn import datasets, metrics

from common import Array, Library, Stopwatch, picture, require, show


def friedman(x: Array) -> Array:
    a, b, c, d, e = np.moveaxis(x, -1, 0)[:5]
    return np.asarray(10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e)


x, y = datasets.make_friedman1(6000, noise=1, random_state=0)
library, watch = Library("sensitivity.dl"), Stopwatch()
with watch:
    library.fit(x[:5000], y[:5000], 4000)
    points, influence = library.sweep(x[5000:], 1.5)
    slopes = library.slopes(x[5000:])
truth = np.ptp(friedman(points), axis=1)
order = np.argsort(-influence)
show("held out", f"R² {metrics.r2_score(y[5000:], library.predict(x[5000:])):.3f}", watch)
show("influences: dlc", " ".join(f"{value:.1f}" for value in influence))
show("influences: the truth", " ".join(f"{value:.1f}" for value in truth))

with picture(2) as (left, right):
    names = [f"x{i}" for i in order]
    left.bar(names, influence[order], label="the network")
    left.plot(names, truth[order], "k_", markersize=18, label="the truth")
    left.set_title("Range over ± 1.5 deviations")
    left.legend()
    right.bar(names, slopes[order], color="C1")
    right.set_title("Mean slope, for one deviation")
require(np.abs(influence - truth).max() < 0.6, "each influence within 0.6 of the truth")
require(slopes[:5].min() > 5 * slopes[5:].max(), "slopes that tell the five idle inputs")
