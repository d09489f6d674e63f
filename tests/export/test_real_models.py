"""Real weights, against transformers."""

import argparse
import json
import pydoc
import textwrap

import numpy as np
import pytest
import torch
import transformers

from edge_decode.bundle.reader import Bundle
from edge_decode.model.loader import BundleSession
from tests.export.tiny import export_tiny, torch_logits

QUESTIONS = ["Why is the sky blue?", "List three fruits as a JSON array."]


def load(source):
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    return model.requires_grad_(False), transformers.AutoTokenizer.from_pretrained(source)


@pytest.fixture(scope="module")
def smollm(model_folder):
    return load(model_folder)


def assert_same_greedy(model, session, prompt):
    (expected,) = model.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=32)
    session.trim(0)
    tokens = list(prompt)
    while len(tokens) < len(expected):
        tokens.append(int(session.next_logits(tokens[session.length :]).argmax()))
    assert len(tokens) > len(prompt) + 8
    assert tokens == expected.tolist()


def test_fp32_greedy_equals_transformers(smollm, fp32_bundle):
    model, tokenizer = smollm
    session = BundleSession(Bundle.open(fp32_bundle), "cpu", threads=1)
    for question in QUESTIONS:
        messages = [{"role": "user", "content": question}]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)
        assert_same_greedy(model, session, prompt)


def test_int8_keeps_95_percent_of_top_tokens(smollm, bundle):
    """On Python's own documentation, which export has neither calibrated nor checked on."""
    model, tokenizer = smollm
    session = BundleSession(Bundle.open(bundle), "cpu", threads=1)
    texts = [argparse.__doc__, json.__doc__, pydoc.__doc__, textwrap.TextWrapper.__doc__]
    same = []
    for text in texts:
        tokens = tokenizer.encode(text)[:400]
        session.trim(0)
        same += list(session.score(tokens).argmax(1) == torch_logits(model, tokens).argmax(1))
    assert len(same) > 1200
    assert np.mean(same) >= 0.95


def test_distilgpt2_runs_on_the_plain_graph(tmp_path):
    report = export_tiny("distilbert/distilgpt2", tmp_path / "bundle")
    assert not report.tuned
    assert report.top1_agreement >= 0.95
    manifest = Bundle.open(tmp_path / "bundle").manifest
    assert manifest.context == 1024
    assert manifest.files["graphs/decoder.data"].size < 2 * 50257 * 768 * 4  # one tied table
