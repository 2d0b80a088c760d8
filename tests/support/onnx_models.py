"""Tiny ONNX models whose vectors count tokens, so that a test can read what went in."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WORDS = "[PAD] [UNK] [CLS] [SEP] query passage bees honey goats oboe".split()
INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def tokens(vector):
    """The tokens in a vector, each with its count relative to the rarest."""
    least = min(value for value in vector if value > 1e-6)
    return {w: round(v / least, 2) for w, v in zip(WORDS, vector, strict=True) if v > 1e-6}


def sentence_transformer(pooling=None, prompts=None, extra=()):
    """The files in which sentence-transformers describes a model."""
    kinds = ["Transformer", "Pooling", *extra, "Normalize"]
    return {
        "modules.json": [
            {"path": f"{n}_{kind}", "type": f"sentence_transformers.models.{kind}"}
            for n, kind in enumerate(kinds)
        ],
        "1_Pooling/config.json": pooling or {"pooling_mode_mean_tokens": True},
        "config_sentence_transformers.json": {"prompts": prompts or {}},
    }


def embedder(folder, files=(), *, pooled=False, **options):
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["tokens"])]
    outputs = {"tokens": ["batch", "length", len(WORDS)]}
    if pooled:
        nodes.append(helper.make_node("Gather", ["tokens", "one"], [pooled], axis=1))
        outputs = {pooled: ["batch", len(WORDS)]} | outputs
    constants = {"table": np.eye(len(WORDS), dtype=np.float32), "one": np.array(1)}
    return _save(folder, dict(files), nodes, outputs, constants, **options)


def cross_encoder(folder, files=()):
    """Its score is how often the second text has "honey"."""
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["hits"]),
        helper.make_node("Cast", ["token_type_ids"], ["second"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["hits", "second"], ["counted"]),
        helper.make_node("ReduceSum", ["counted", "axis"], ["logits"]),
    ]
    constants = {"table": np.float32([word == "honey" for word in WORDS]), "axis": np.array([1])}
    return _save(folder, dict(files), nodes, {"logits": ["batch", 1]}, constants)


def _save(
    folder,
    files,
    nodes,
    outputs,
    constants,
    inputs=INPUTS,
    kind=TensorProto.INT64,
    external=False,
    graph="onnx/model.onnx",
):
    for name, content in ({"tokenizer.json": _tokenizer()} | files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    made = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(name, kind, ["batch", "length"]) for name in inputs],
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, axes) for n, axes in outputs.items()],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    (folder / graph).parent.mkdir(exist_ok=True)
    onnx.save(
        helper.make_model(made, opset_imports=[helper.make_opsetid("", 17)], ir_version=8),
        folder / graph,
        save_as_external_data=external,
        location="model.onnx_data",
        size_threshold=100,
    )
    return folder


def _tokenizer():
    vocabulary = {word: n for n, word in enumerate(WORDS)}
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": None,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "decoder": None,
        "model": {
            "type": "WordPiece",
            "vocab": vocabulary,
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }
