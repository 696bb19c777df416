"""Trains one autoencoder from three starts on all garments but bags, and then looks for bags."""

import numpy as np
from sklearn.metrics import roc_auc_score

from common import Library, Stopwatch, load_fashion, picture, require, show

BAG, LAYERS, EPOCHS = 8, 4, 6

(x, y), (x_test, y_test) = load_fashion("train"), load_fashion("t10k")
batches = x[y != BAG].reshape(-1, 100, 784)
copies, errors, areas = [x_test[:12]], {}, {}
for start in "random", "autoencoder", "rbm":
    library, watch = Library("autoencoder.dl"), Stopwatch()
    pretrained = 0 if start == "random" else LAYERS
    # Each start sees the data equally often.
    with watch:
        for depth in range(pretrained):
            for batch in batches:
                getattr(library, f"pretrain_{start}")(batch, depth)
        for batch in [*batches] * (EPOCHS - pretrained):
            library.fine_tune(batch)
    copy, error = library.score(x_test)
    copies.append(copy[:12])
    errors[start], areas[start] = error[y_test != BAG].mean(), roc_auc_score(y_test == BAG, error)
    show(f"start: {start}", f"error {errors[start]:.1f}, AUC for bags {areas[start]:.3f}", watch)

with picture(size=(8.6, 2.8)) as axes:
    axes.imshow(np.block([list(row.reshape(-1, 28, 28)) for row in copies]), cmap="gray_r")
    axes.set(xticks=[], yticks=range(14, 112, 28), yticklabels=["held out", *errors])
for start in "autoencoder", "rbm":
    require(errors[start] < errors["random"], "a lower error than from a random start")
    require(areas[start] > 0.9, "an AUC of 0.9")
