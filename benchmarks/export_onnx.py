"""Export a sentence embedder or a cross-encoder to a folder that the local models can load.

It needs `pip install torch transformers onnx`, and nothing of this package:

    python benchmarks/export_onnx.py REPOSITORY FOLDER
"""

import argparse
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification

INPUTS = ("input_ids", "attention_mask", "token_type_ids")


class FirstOutput(torch.nn.Module):
    """Takes the inputs by position, as the exporter passes them."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, *inputs):
        return self.model(**dict(zip(INPUTS, inputs, strict=False)))[0]


def export(repository: str, folder: Path) -> None:
    snapshot_download(repository, local_dir=folder, allow_patterns=["*.json"])
    config = AutoConfig.from_pretrained(repository)
    scores = config.architectures[0].endswith("ForSequenceClassification")
    kind = AutoModelForSequenceClassification if scores else AutoModel
    model = FirstOutput(kind.from_pretrained(repository, dtype=torch.float32)).eval()
    # With padding in the example, the trace keeps the attention mask.
    mask = torch.tensor([[1, 1, 1, 1], [1, 1, 1, 0]])
    example = (mask * 100, mask, mask * 0)[: 3 if getattr(config, "type_vocab_size", 1) > 1 else 2]
    names, output = INPUTS[: len(example)], "logits" if scores else "last_hidden_state"
    axes = {0: "batch", 1: "tokens"}
    (folder / "onnx").mkdir(exist_ok=True)
    torch.onnx.export(
        model,
        example,
        str(folder / "onnx/model.onnx"),
        input_names=list(names),
        output_names=[output],
        dynamic_axes=dict.fromkeys(names, axes) | {output: {0: "batch"} if scores else axes},
        dynamo=False,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("folder", type=Path)
    export(**vars(parser.parse_args()))
