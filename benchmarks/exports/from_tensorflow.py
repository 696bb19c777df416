"""Small models from tf2onnx."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
import tf2onnx
from keras import layers
from saving import exporting, normal

Models = dict[str, Callable[..., Any]]


def chain(*parts: Any) -> Any:
    return keras.Sequential(parts)


def to_ids(x: Any) -> Any:
    return tf.minimum(tf.cast(tf.abs(x[..., 0]) * 3, tf.int32), 9)


def list_sequence_models() -> Models:
    """They take [batch, tokens, 16]."""
    attention, table = layers.MultiHeadAttention(2, 8), layers.Embedding(10, 4)
    return {
        "mlp": chain(
            layers.Dense(8, "gelu"), layers.LayerNormalization(), layers.Dense(3, "softmax")
        ),
        "lstm": chain(layers.Bidirectional(layers.LSTM(6, return_sequences=True))),
        "gru": chain(layers.GRU(6)),
        "rnn": chain(layers.SimpleRNN(6, go_backwards=True)),
        "masked": chain(layers.Masking(), layers.LSTM(4)),
        "causal": chain(
            layers.Conv1D(4, 3, padding="causal", dilation_rate=2), layers.GlobalMaxPooling1D()
        ),
        "attention": lambda x: attention(x, x, use_causal_mask=True),
        "embedding": lambda x: table(to_ids(x)),
        "mask": lambda x: (tf.boolean_mask(x, x[..., 0] > 0), tf.where(x > 1)),
        "top": lambda x: (*tf.math.top_k(x, 3), tf.argsort(x, 1)),
        "gather": lambda x: tf.gather(x, to_ids(x), axis=2, batch_dims=1),
        "segments": lambda x: tf.math.unsorted_segment_sum(x[0], to_ids(x)[0], 10),
        "scatter": lambda x: tf.tensor_scatter_nd_update(x, [[0, 1]], x[:1, 0] * 2),
        "unique": lambda x: tuple(tf.unique(tf.reshape(to_ids(x), [-1]))),
        "counts": lambda x: tf.math.bincount(tf.reshape(to_ids(x), [-1])),
        "cumulative": lambda x: tf.cumsum(x, 1, exclusive=True, reverse=True),
        "band": lambda x: tf.linalg.band_part(x, 1, 2),
        "reverse": lambda x: tf.reverse_sequence(x, to_ids(x)[:, 0] % 4 + 1, 1, 0),
        "slices": lambda x: tf.roll(x[:, ::-2, None, 1:-1:3], 2, 1),
        "squeeze": lambda x: tf.reshape(tf.squeeze(tf.reduce_mean(x, 1, keepdims=True)), [-1, 4]),
        "one_hot": lambda x: (
            tf.one_hot(to_ids(x), 10) * tf.cast(tf.sequence_mask(to_ids(x), 10), x.dtype)
        ),
        "spectrum": lambda x: tf.abs(tf.signal.rfft(x, [16])),
        "condition": lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: x[:, 1:], lambda: -x),
        "while": lambda x: tf.while_loop(lambda y: tf.reduce_max(y) < 99, lambda y: [y * 2], [x]),
        "map": lambda x: tf.map_fn(lambda row: row @ tf.transpose(row), x),
        "scan": lambda x: tf.scan(lambda total, row: total * 0.5 + row, tf.transpose(x, [1, 0, 2])),
    }


def list_image_models() -> Models:
    """They take [batch, height, width, 4]."""
    boxes = [[0.1, 0.2, 0.8, 0.9], [0.0, 0.5, 1.2, 0.7]]
    return {
        "cnn": chain(
            layers.Conv2D(8, 3, 2, "same"),
            layers.BatchNormalization(),
            layers.ReLU(6),
            layers.GlobalAveragePooling2D(),
        ),
        "separable": chain(
            layers.SeparableConv2D(6, 3, depth_multiplier=2), layers.AveragePooling2D(3, 2, "same")
        ),
        "transposed": chain(layers.Conv2DTranspose(3, 3, 2, "same"), layers.Cropping2D(1)),
        "dilated": chain(
            layers.DepthwiseConv2D(3, padding="same", dilation_rate=2), layers.MaxPooling2D()
        ),
        "groups": chain(
            layers.GroupNormalization(2), layers.UpSampling2D(interpolation="bilinear")
        ),
        "resize": lambda x: tf.image.resize(x, [7, 5], "bicubic"),
        "crop": lambda x: tf.image.crop_and_resize(x, boxes, [0, 0], [3, 4]),
        "depth": lambda x: tf.nn.space_to_depth(tf.nn.depth_to_space(x, 2), 2),
        "pad": lambda x: tf.pad(x, [[0, 0], [1, 2], [2, 0], [0, 0]], "REFLECT"),
        "patches": lambda x: tf.image.extract_patches(
            x, [1, 3, 3, 1], [1, 2, 2, 1], [1] * 4, "VALID"
        ),
        "standardize": tf.image.per_image_standardization,
        "nms": lambda x: tf.image.non_max_suppression(
            tf.reshape(x, [-1, 4]), tf.reshape(x[..., 0], [-1]), 9
        ),
    }


def export(models: Models, shapes: list[tuple[int, ...]]) -> None:
    samples = [[normal(*shape)] for shape in shapes]
    signature = [tf.TensorSpec([None] * (len(shapes[0]) - 1) + [shapes[0][-1]], name="x")]
    for name, model in models.items():
        with exporting(f"tensorflow-{name}", samples) as path:
            model(tf.constant(samples[0][0]))
            function = tf.function(lambda x, model=model: model(x))
            tf2onnx.convert.from_function(function, signature, output_path=str(path))


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    export(list_sequence_models(), [(3, 7, 16), (1, 5, 16)])
    export(list_image_models(), [(2, 10, 12, 4), (1, 9, 15, 4)])
