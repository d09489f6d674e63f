"""Reads a LoRA adapter as peft, TRL or Unsloth save it, and merges it into its base model."""

import copy
import json
import re
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download

from edge_export.checkpoint.files import find_file, read_json
from edge_export.checkpoint.lazy import LazyLinear
from edge_export.checkpoint.weights import find_tables, read_tensor_file, rename_text_part
from edge_export.errors import ExportError, summarize_error

_PREFIX = "base_model.model."  # of every tensor's name in an adapter
_UNSLOTH_4BIT = re.compile(r"(unsloth/.+?)(-unsloth)?-bnb-4bit", re.IGNORECASE)
_SECOND_COPIES = re.compile(r"\.(modules_to_save|original_module)\.")  # of a resized embedding
_IMAGE_PARTS = re.compile(r"\.(vision_tower|multi_modal_projector)\.")
_WEIGHT_FILES = ("adapter_model.safetensors", "adapter_model.bin")
_MODEL_FILES = ["*.json", "*.jinja", "*.model", "*.txt", "model*.safetensors"]
_UNMERGEABLE = ("alora_invocation_tokens", "arrow_config", "layer_replication")


@dataclass(frozen=True)
class Adapter:
    source: str
    """Its folder, or its name on the Hub."""
    base: str
    """The folder or the name of the model that it is merged into."""
    settings: dict[str, Any]
    """The contents of adapter_config.json."""


def find_adapter(model: str) -> Adapter | None:
    """Returns the adapter that `model` names, or None if it is not one."""
    settings = read_json(model, "adapter_config.json")
    if settings is None:
        return None
    place = f"{model}: adapter_config.json"
    if any(any(Path(model).glob(name)) for name in ("model*.safetensors", "pytorch_model*.bin")):
        raise ExportError(
            f"{model}: holds both a whole model and an adapter, which may or may not be merged "
            "into it. Move the adapter's files to a folder of their own, and export one of the two."
        )
    if (kind := settings.get("peft_type")) != "LORA":
        raise ExportError(
            f"{place}: peft_type is {json.dumps(kind)}, and export merges only LoRA and its "
            "variants. Merge the adapter with peft, and export the result."
        )
    for key in filter(settings.get, _UNMERGEABLE):
        raise ExportError(f"{place} sets {key}, so it cannot be merged. Train it without that.")
    if find_spec("peft") is None:
        raise ExportError(f"{model}: an adapter needs peft. Install edge-decode[export].")
    return Adapter(model, _locate_base(model, settings.get("base_model_name_or_path")), settings)


def _locate_base(model: str, base: object) -> str:
    """Returns the base model. For one of Unsloth's 4-bit copies, that is its 16-bit original."""
    if not base or not isinstance(base, str):
        raise ExportError(
            f"{model}: adapter_config.json names no base model. Set base_model_name_or_path to "
            "its folder, or to its name on the Hugging Face Hub."
        )
    for folder in (Path(base), Path(model, base)):
        if folder.is_dir():
            return str(folder)
    quantized = _UNSLOTH_4BIT.fullmatch(base)
    return quantized[1] if quantized else base


def fetch_base(adapter: Adapter) -> str:
    """Returns where to read the base model from: at the revision that the adapter names, if any."""
    revision = adapter.settings.get("revision")
    is_as_named = adapter.base == adapter.settings["base_model_name_or_path"]
    if revision in (None, "main") or not is_as_named or Path(adapter.base).is_dir():
        return adapter.base
    try:
        return str(snapshot_download(adapter.base, revision=revision, allow_patterns=_MODEL_FILES))
    except Exception as error:  # the Hub and the network share no error class
        raise ExportError(
            f"{adapter.base}: its revision {revision} cannot be fetched: {summarize_error(error)}."
        ) from error


def merge_adapter(model: Any, adapter: Adapter, lazily: bool) -> None:
    """Merges the adapter into the transformers `model`, in float32.

    If `lazily`, each adapted linear layer becomes a `LazyLinear`, which merges whenever it is read.
    """
    from peft.tuners.lora import Linear

    tables = find_tables(model)
    wrapped = _load_adapter(model, adapter)
    for name, module in list(model.named_modules()):
        if any(f"{name}.".startswith(f"{table}.") for table in tables):
            if hasattr(module, "base_layer"):  # merging into a tied table would change both
                module.base_layer.weight = torch.nn.Parameter(module.base_layer.weight.clone())
        elif lazily and isinstance(module, Linear):
            model.set_submodule(name, LazyLinear(partial(_merge_copy, module)))
    wrapped.merge_and_unload().eval().requires_grad_(False)


@torch.no_grad()
def _merge_copy(layer: Any) -> Any:
    merged = copy.deepcopy(layer).float()
    merged.merge()
    return merged.get_base_layer()


def _load_adapter(model: Any, adapter: Adapter) -> Any:
    """Puts peft's layers into `model`, and returns the `PeftModel`."""
    import peft

    path = next(filter(None, (find_file(adapter.source, name) for name in _WEIGHT_FILES)), None)
    if path is None:
        raise ExportError(f"{adapter.source}: has no {_WEIGHT_FILES[0]}. Save the adapter again.")
    settings = adapter.settings | {"task_type": None, "inference_mode": True}
    settings.pop("runtime_config", None)
    try:
        saved = read_tensor_file(path)
        tensors = _select_text_part(saved)
        if tensors.keys() != saved.keys():  # the targets are named for the multimodal model too
            adapted = {name.partition(".lora_")[0] for name in tensors if ".lora_" in name}
            settings["target_modules"] = sorted(name.removeprefix(_PREFIX) for name in adapted)
            settings["layers_to_transform"] = settings["layers_pattern"] = None
        _prepare_replaced_weights(model, tensors)
        wrapped = peft.PeftModel(model, peft.PeftConfig.from_peft_type(**settings))
        result: Any = peft.set_peft_model_state_dict(wrapped, tensors)
    except Exception as error:
        raise ExportError(
            f"{adapter.source}: the adapter cannot be loaded into {adapter.base}: "
            f"{summarize_error(error)}. Check that its files are complete, and that "
            "base_model_name_or_path in adapter_config.json names the model it was trained on."
        ) from error
    unused = [name for name in result.unexpected_keys if not _SECOND_COPIES.search(name)]
    for name in (*unused, *(name for name in result.missing_keys if "lora_" in name)):
        raise ExportError(
            f"{adapter.source}: the adapter and {adapter.base} do not both have "
            f"{name.removeprefix(_PREFIX)}. Set base_model_name_or_path in adapter_config.json to "
            "the model that it was trained on."
        )
    return wrapped


def _select_text_part(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {
        _PREFIX + rename_text_part(name.removeprefix(_PREFIX)): tensor
        for name, tensor in tensors.items()
        if not _IMAGE_PARTS.search(name)
    }


def _prepare_replaced_weights(model: Any, tensors: dict[str, torch.Tensor]) -> None:
    """Gives the model as many tokens as the adapter has, and float32 for what that overwrites."""
    saved = {
        name.removeprefix(_PREFIX).replace(".base_layer.", "."): tensor
        for name, tensor in tensors.items()
    }
    for name, table in find_tables(model).items():
        if any(other.startswith(f"{name}.") for other in saved):
            rows = len(saved.get(f"{name}.weight", table.weight))
            if rows != len(model.get_input_embeddings().weight):
                model.resize_token_embeddings(rows, mean_resizing=False)
            model.get_submodule(name).float()
    for name, weight in model.named_parameters():
        if name in saved:
            weight.data = weight.data.float()
