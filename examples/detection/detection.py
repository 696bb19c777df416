"""Draws boxes on a photograph, and compares them with ONNX Runtime's."""

import numpy as np
import onnxruntime
from matplotlib.patches import Rectangle
from scipy.special import softmax
from skimage import data
from transformers import AutoConfig

from common import Library, Stopwatch, picture, require, show, stage
from suite import OTHERS

photo, path = data.coffee(), OTHERS["detr"].fetch()
names = AutoConfig.from_pretrained("facebook/detr-resnet-50").id2label
detector, session = Library(stage("detector.dl", detr=path)), onnxruntime.InferenceSession(path)
pixels = ((photo / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype(np.float32)

# The second run is timed.
for _ in range(2):
    ours, theirs = Stopwatch(), Stopwatch()
    with ours:
        boxes, labels, scores = detector.detect(photo)
    with theirs:
        logits, places = session.run(None, {"pixel_values": pixels.transpose(2, 0, 1)[None]})
centres, sizes = np.split(places[0] * (photo.shape[1::-1] * 2), 2, axis=1)
expected, chances = (
    np.hstack([centres - sizes / 2, centres + sizes / 2]),
    softmax(logits[0], 1)[:, :-1],
)
found, distance = scores > 0.9, np.abs(boxes - expected).max()
show("dlc", ", ".join(names[label] for label in labels[found]), ours)
show("ONNX Runtime", f"boxes within {distance:.4f} pixels of those", theirs)

with picture(size=(5, 3.4)) as axes:
    axes.imshow(photo)
    axes.axis("off")
    for box, label, score in zip(boxes[found], labels[found], scores[found], strict=True):
        axes.add_patch(Rectangle(box[:2], *(box[2:] - box[:2]), fill=False, color="cyan", lw=2))
        axes.text(box[0] + 8, box[1] + 24, f"{names[label]} {score:.2f}", backgroundcolor="cyan")
require(found.any() and (labels == chances.argmax(1)).all() and distance < 0.1, "the same boxes")
