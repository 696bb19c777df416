"""Variants of the standard's node tests, with other opsets, attributes, types and values."""

import random
import re
from collections import defaultdict
from functools import cache

import numpy as np
import onnx
from onnx import helper, numpy_helper

from operators import list_node_tests, load_node_model, load_node_test

# Their variants are random or endless, or both peers depart from the standard's text.
LEFT_OUT = "Random|Loop|OneHot"
TYPES = {"float": "f4", "double": "f8", "float16": "f2", "bool": "?"}
TYPES |= {f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


PLAIN_TYPES = {helper.np_dtype_to_tensor_dtype(np.dtype(kind)) for kind in TYPES.values()}


@cache
def load_nodes():
    """For each operator, the names and models of its tests of one node on tensors."""
    tests = defaultdict(list)
    for name in list_node_tests():
        model = load_node_model(name)
        ports = [*model.graph.input, *model.graph.output]
        kinds = {port.type.tensor_type.elem_type for port in ports}
        if len(model.graph.node) == 1 and kinds <= PLAIN_TYPES:
            tests[model.graph.node[0].op_type].append((name, model))
    return {op: each for op, each in sorted(tests.items()) if not re.search(LEFT_OUT, op)}


class Variant:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.siblings = self.random.choice(list(load_nodes().values()))
        self.name, original = self.random.choice(self.siblings)
        self.model = onnx.ModelProto.FromString(original.SerializeToString())
        self.node, self.opset = self.model.graph.node[0], self.model.opset_import[0]
        arrays, _ = next(load_node_test(self.name))
        self.inputs = {port.name: x for port, x in zip(self.model.graph.input, arrays, strict=True)}
        changes = [self.age, self.retype, *[self.redraw, self.resize] * 2, self.leave_out_input]
        changes += [self.leave_out_attribute, self.borrow_attribute, *[self.set_attribute] * 3]
        for change in self.random.sample(changes, self.random.randint(1, 4)):
            change()
        for name, x in self.inputs.items():
            if self.node.op_type.startswith("Cast") and x.dtype.kind == "f":
                # Other values are undefined as integers.
                self.inputs[name] = np.asarray(np.nan_to_num(x).clip(0, 100))
        self.declare()

    @property
    def schema(self):
        return onnx.defs.get_schema(self.node.op_type, self.opset.version, self.node.domain)

    def age(self):
        versions = [
            max(schema.since_version, 1 if schema.domain else 7)
            for schema in onnx.defs.get_all_schemas_with_history()
            if (schema.domain, schema.name) == (self.node.domain, self.node.op_type)
        ]
        self.opset.version = self.random.choice(sorted(versions))
        # Some inputs were attributes once.
        formals = onnx.defs.get_schema(self.node.op_type, self.node.domain).inputs
        for formal, name in zip(formals, self.node.input, strict=False):
            if formal.name in self.schema.attributes and name in self.inputs:
                value = self.inputs.pop(name).tolist()
                if value != []:
                    self.put(formal.name, value)
        del self.node.input[self.schema.max_input :]
        for attribute in list(self.node.attribute):
            if attribute.name not in self.schema.attributes:
                self.node.attribute.remove(attribute)

    def retype(self):
        if not self.schema.type_constraints:
            return
        constraint = self.random.choice(self.schema.type_constraints)
        allowed = [
            TYPES[name[7:-1]] for name in constraint.allowed_type_strs if name[7:-1] in TYPES
        ]
        kind, formals = self.random.choice(sorted(allowed) or ["f4"]), self.schema.inputs
        for position, name in enumerate(self.node.input):
            formal = formals[min(position, len(formals) - 1)]
            if name in self.inputs and formal.type_str == constraint.type_param_str:
                self.inputs[name] = self.inputs[name].astype(kind)

    def redraw(self):
        """Floats get signs, ties and zeros. Integers stay near their values."""
        if not self.inputs:
            return
        name = self.random.choice(list(self.inputs))
        x = self.inputs[name]
        if x.dtype.kind == "f":
            drawn = self.numbers.standard_normal(x.shape) * self.random.choice([1, 3, 30])
            drawn = np.round(drawn * 2) / 2 if self.random.random() < 0.5 else drawn
        elif x.dtype.kind in "iu":
            drawn = x.astype(np.int64) + self.numbers.integers(-1, 2, x.shape)
        else:
            drawn = self.numbers.permutation(x.ravel()).reshape(x.shape)
        self.inputs[name] = np.asarray(drawn).astype(x.dtype)

    def resize(self):
        """All axes of one size get another, by cutting or repeating."""
        sizes = sorted({size for x in self.inputs.values() for size in x.shape if size})
        old, new = self.random.choice(sizes or [0]), self.random.choice([0, 1, 2, 3, 5, 8, 17])
        for name, x in self.inputs.items():
            if x.ndim > 1 or x.dtype.kind == "f":
                for axis in np.flatnonzero(np.array(x.shape) == old) if old else []:
                    self.inputs[name] = self.inputs[name].take(range(new), axis, mode="wrap")

    def leave_out_input(self):
        for position, (formal, name) in enumerate(
            zip(self.schema.inputs, self.node.input, strict=False)
        ):
            if formal.option == formal.option.Optional and self.random.random() < 0.5:
                self.node.input[position] = ""
                self.inputs.pop(name, None)

    def leave_out_attribute(self):
        if self.node.attribute:
            self.node.attribute.remove(self.random.choice(self.node.attribute))

    def borrow_attribute(self):
        _, other = self.random.choice(self.siblings)
        for attribute in other.graph.node[0].attribute:
            if attribute.name in self.schema.attributes and self.random.random() < 0.5:
                self.put(attribute.name, helper.get_attribute_value(attribute))

    def set_attribute(self):
        if not self.schema.attributes:
            return
        name, formal = self.random.choice(sorted(self.schema.attributes.items()))
        given = [each.ints for each in self.node.attribute if each.name == name]
        spatial = max((x.ndim for x in self.inputs.values()), default=0) - 2
        length = len(given[0]) if given else spatial * (2 if name == "pads" else 1)
        words = re.findall(r"""['"`](\w+)['"`]|\b([A-Z_]{4,})\b""", formal.description)
        choices = {
            "INT": [-2, -1, 0, 1, 1, 2, 3] if "axis" in name else [0, 1],
            "FLOAT": [0.25, 1.5, 3.0],
            "INTS": [self.random.choices([0, 1, 1, 2, 3], k=length)] if length > 0 else [],
            "STRING": ["".join(word) for word in words],
        }.get(formal.type.name)
        if choices:
            self.put(name, self.random.choice(choices))

    def put(self, name, value):
        for old in [each for each in self.node.attribute if each.name == name]:
            self.node.attribute.remove(old)
        self.node.attribute.append(helper.make_attribute(name, value))

    def declare(self):
        """Each input becomes a constant, or has static or dynamic sizes."""
        graph = self.model.graph
        del graph.input[:]
        for output in graph.output:
            output.ClearField("type")
        for name, x in list(self.inputs.items()):
            kind = self.random.choice(["constant", "static", "dynamic"])
            if kind == "constant":
                graph.initializer.append(numpy_helper.from_array(self.inputs.pop(name), name))
                continue
            shape = [None] * x.ndim if kind == "dynamic" and x.ndim > 1 else x.shape
            element = helper.np_dtype_to_tensor_dtype(x.dtype)
            graph.input.append(helper.make_tensor_value_info(name, element, shape))
        self.model.ir_version = 11
