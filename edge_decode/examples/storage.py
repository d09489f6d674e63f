"""Stores a `Predictor` in a bundle, as `examples/NAME.safetensors`: plain arrays, and one of JSON.

The file also holds the examples. So if the grammar, the encoder or the features have changed since
it was written, the predictor is fitted again as it loads.
"""

import json
import logging
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import safetensors.numpy

from edge_automata import Grammar
from edge_decode.bundle.manifest import make_damaged_error
from edge_decode.bundle.reader import ENCODER_GRAPH, EXAMPLES, Bundle
from edge_decode.bundle.tuning import hash_grammar
from edge_decode.errors import BundleError
from edge_decode.examples.classifier import Classifier
from edge_decode.examples.encoder import Encoder
from edge_decode.examples.ensemble import Ensemble
from edge_decode.examples.example import Example
from edge_decode.examples.features import Sentence
from edge_decode.examples.fitting import Dataset
from edge_decode.examples.labels import FieldPlan, fits_grammar
from edge_decode.examples.predictor import Predictor
from edge_decode.examples.tagger import SpanFeaturizer, Tagger, WeightTable

VERSION = 1
"""Of the features and the arrays. `examples` and `min_probability` never change their form."""

_log = logging.getLogger("edge_decode")


def name_examples_file(grammar: str) -> str:
    return f"{EXAMPLES}/{grammar}.safetensors"


def dump_predictor(predictor: Predictor, bundle: Bundle, grammar: Grammar) -> bytes:
    classifiers = [predictor.intent_classifier, *predictor.field_classifiers.values()]
    featurizer, tagger = predictor.featurizer, predictor.tagger
    index = {
        "fitted_for": _describe_inputs(bundle, grammar),
        "examples": [[example.prompt, example.value] for example in predictor.examples],
        "min_probability": predictor.min_probability,
        "ensemble": predictor.ensemble,
        "span_bias": predictor.span_bias,
        "intents": predictor.intents,
        "plans": {intent: list(map(asdict, plans)) for intent, plans in predictor.plans.items()},
        "fields": list(predictor.field_classifiers),
        "classes": [classifier.classes for classifier in classifiers],
        "max_span": [featurizer.max_words, featurizer.max_spaces],
    }
    arrays: dict[str, Any] = {
        "index": np.frombuffer(json.dumps(index).encode(), np.uint8),
        "mean": featurizer.mean,
        "projection": featurizer.projection,
        "word_keys": tagger.words.keys,
        "span_keys": tagger.spans.keys,
    }
    weights = {
        "embeddings": predictor.embeddings,
        "word_weights": tagger.words.values,
        "span_weights": tagger.spans.values,
        **{f"classifier_{number}": it.weights for number, it in enumerate(classifiers)},
    }
    arrays |= {name: array.astype(np.float16) for name, array in weights.items()}
    return safetensors.numpy.save({name: np.ascontiguousarray(it) for name, it in arrays.items()})


def load_predictor(
    bundle: Bundle, name: str, grammar: Grammar, encoder: Encoder | None
) -> Predictor:
    """Returns what the named grammar was taught. Raises BundleError."""
    file = name_examples_file(name)
    content = bundle.read_added(file)
    try:
        arrays = safetensors.numpy.load(content)
        index = json.loads(arrays["index"].tobytes())
        examples = [Example(prompt, value) for prompt, value in index["examples"]]
        if index["fitted_for"] == _describe_inputs(bundle, grammar):
            return _unpack(index, arrays, examples, encoder)
        threshold, ensemble = float(index["min_probability"]), Ensemble(*index.get("ensemble", ()))
    except (ValueError, LookupError, TypeError, safetensors.SafetensorError) as error:
        raise make_damaged_error(bundle.path, f"{file} is not valid ({error})") from None
    kept = [example for example in examples if fits_grammar(grammar.spec, example.value)]
    remedy = f"Run `edge-decode teach` again, or delete {file}"
    if 2 * len(kept) < len(examples):
        raise BundleError(
            f"{bundle.path}: the grammar {name} no longer fits its examples. {remedy}."
        )
    _log.warning(
        "%s: the grammar %s or the encoder has changed since it was taught, so each start learns "
        "its examples again. %s.",
        *(bundle.path, name, remedy),
    )
    predictor = Dataset(grammar.spec, kept, encoder).fit(range(len(kept)))
    return replace(predictor, min_probability=threshold, ensemble=ensemble)


def _describe_inputs(bundle: Bundle, grammar: Grammar) -> dict[str, Any]:
    encoder = bundle.manifest.added.get(ENCODER_GRAPH)
    return {
        "version": VERSION,
        "grammar": hash_grammar(grammar),
        "encoder": encoder and encoder.sha256,
    }


def _unpack(
    index: dict[str, Any], stored: dict[str, Any], examples: list[Example], encoder: Encoder | None
) -> Predictor:
    arrays = {name: it.astype(np.float32) for name, it in stored.items() if it.dtype.kind == "f"}
    tables = []
    for kind, roles in (("word", 3), ("span", 1)):
        keys, values = stored[f"{kind}_keys"].astype(np.int64), arrays[f"{kind}_weights"]
        if keys.ndim != 1 or values.shape != (len(keys) + 1, roles):  # kernels check no bounds
            raise ValueError(f"its {kind} weights do not match their keys")
        tables.append(WeightTable(keys, values))
    intent_classifier, *classifiers = (
        Classifier(classes, arrays[f"classifier_{number}"])
        for number, classes in enumerate(index["classes"])
    )
    max_words, max_spaces = index["max_span"]
    predictor = Predictor(
        examples,
        index["intents"],
        arrays["embeddings"],
        {intent: list(map(_unpack_plan, plans)) for intent, plans in index["plans"].items()},
        intent_classifier,
        dict(zip(index["fields"], classifiers, strict=True)),
        SpanFeaturizer(max_words, max_spaces, arrays["mean"], arrays["projection"]),
        Tagger(*tables),
        index["span_bias"],
        index["min_probability"],
        Ensemble(*index.get("ensemble", ())),
    )
    predictor.predict(Sentence(examples[0].prompt, encoder))  # fails if the shapes do not agree
    return predictor


def _unpack_plan(plan: dict[str, Any]) -> FieldPlan:
    return replace(FieldPlan(**plan), path=tuple(plan["path"]), classes=tuple(plan["classes"]))
