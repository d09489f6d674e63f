"""Bans the tokens that have a line break in an OpenVINO model. The argument is its folder.

OpenVINO GenAI's grammars let the model indent, which takes more tokens than one line does,
and it has no logit bias. So the bias that llama-server gets is added to the graph here.
"""

import sys
from pathlib import Path

import numpy as np
import openvino as ov
import openvino_genai
from openvino import opset13

_BANNED = -1e9


def ban_line_breaks(folder: Path) -> None:
    file, biased = folder / "openvino_model.xml", folder / "biased.xml"
    model = ov.Core().read_model(file)
    result = model.get_results()[0]
    logits = result.input_value(0)
    bias = np.zeros((1, 1, logits.get_partial_shape()[2].get_length()), np.float32)
    for text, token in openvino_genai.Tokenizer(folder).get_vocab().items():
        if b"\n" in text:
            bias[..., token] = _BANNED
    names, total = logits.get_names(), opset13.add(logits, opset13.constant(bias)).output(0)
    logits.get_tensor().set_names(set())
    result.input(0).replace_source_output(total)
    total.get_tensor().set_names(names)
    ov.save_model(model, biased, compress_to_fp16=False)  # the old weights are still mapped
    for suffix in (".xml", ".bin"):
        biased.with_suffix(suffix).replace(file.with_suffix(suffix))


if __name__ == "__main__":
    ban_line_breaks(Path(sys.argv[1]))
