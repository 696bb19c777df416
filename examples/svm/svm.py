"""Tells odd handwritten digits from even ones, with four kernels."""

import numpy as np
from sklearn import datasets, model_selection
from sklearn.svm import SVC

from common import Library, Stopwatch, require, show

KERNELS = {"linear": 0, "poly": 0.1, "rbf": 0.1, "sigmoid": 0.01}
"""With the gamma of each."""

images, digits = datasets.load_digits(return_X_y=True)
x, x_test, y, y_test = model_selection.train_test_split(
    images / 16, digits % 2 * 2 - 1, random_state=0
)
library = Library("svm.dl")
for kind, (name, gamma) in enumerate(KERNELS.items()):
    ours, theirs = Stopwatch(), Stopwatch()
    with ours:
        weights, offset = library.fit(kind, x, y, gamma, 1)
        scores = library.decide(kind, x_test, x, gamma, weights, offset)
    with theirs:
        rival = SVC(kernel=name, gamma=gamma).fit(x, y)
        expected = rival.score(x_test, y_test)
    right = np.mean(np.sign(scores) == y_test)
    show(f"{name}: dlc", f"{right:.1%} right, {np.count_nonzero(weights)} vectors", ours)
    show(f"{name}: SVC", f"{expected:.1%} right, {len(rival.support_)} vectors", theirs)
    require(right >= expected - 0.01, "within 1 point of SVC")
