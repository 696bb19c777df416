"""Learns Fashion-MNIST from 500 images, with and without what ImageNet has taught."""

import dlc
from common import HERE, Stopwatch, load_fashion, require, show, stage
from suite import Model

(x, y), (x_test, y_test) = load_fashion("train"), load_fashion("t10k")
backbone = Model("resnet18-96", "timm:resnet18.a1_in1k", side=96).fetch()
stage("images.dl")
source = stage("transfer.dl", resnet18=backbone)


def train(name: str, trainer: dlc.Trainer, epochs: int) -> float:
    watch = Stopwatch()
    with watch:
        trainer.fit(x[:500].reshape(-1, 28, 28), y[:500], epochs=epochs, progress=False)
    right = trainer.score(x_test[:2000].reshape(-1, 28, 28), y_test[:2000])["accuracy"]
    show(name, f"{right:.1%} right", watch)
    return right


frozen = dlc.Trainer(source)
train("new head", frozen, 5)
unfrozen = dlc.Trainer(source, optimizer=dlc.Adam(2e-5), unfreeze="backbone.*")
unfrozen.set_parameters(frozen.parameters())
tuned = train("then unfrozen", unfrozen, 5)
scratch = train("from scratch", dlc.Trainer(HERE / "scratch.dl"), 10)
require(tuned > scratch, "more right than from scratch")
