"""Trains a LoRA with PEFT, and keeps a checkpoint from which a run that was killed goes on."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from math import sqrt
from pathlib import Path
from time import monotonic
from typing import Any

import peft
import torch
from tqdm import tqdm

from edge_export.errors import ExportError
from edge_export.tuning.sequences import Batch

_RANK = 16
_ALPHA = 32
_RATE = 1e-3
_RATE_WIDTH = 576
"""The hidden size that `_RATE` suits. A wider model needs a lower rate."""
_WARMUP_SHARE = 0.05
_CHECKPOINT_SECONDS = 30
_ACTIVATION_BYTES = 160
"""What the backward pass keeps, for each token, layer and unit of the hidden size."""
_MAX_ACTIVATION_BYTES = 3 << 30
"""Beyond this, activations are computed again in the backward pass."""


def train_adapter(
    model: Any,
    batches: Sequence[Batch],
    seed: int,
    checkpoint: Path,
    progress: Callable[[str], None],
) -> Any:
    """Returns the transformers `model` as a PEFT model, trained for one step on each batch."""
    run = sha256(repr((seed, batches)).encode()).hexdigest()
    with _deterministic(seed):
        tuned = _add_lora(model, batches)
        weights = [weight for weight in tuned.parameters() if weight.requires_grad]
        optimizer = torch.optim.AdamW(weights, betas=(0.9, 0.98), weight_decay=0.0, fused=True)
        first = _resume(checkpoint, run, weights, optimizer)
        rate = _RATE * sqrt(_RATE_WIDTH / model.config.hidden_size)
        # One scale for all batches, or those with short answers would count for more.
        scale = len(batches) / sum(len(it.targets) for batch in batches for it in batch)
        started = saved = monotonic()
        for step in range(first, len(batches)):
            done = (step + 0.5) / len(batches)
            optimizer.param_groups[0]["lr"] = rate * min(
                done / _WARMUP_SHARE, (1 - done) / (1 - _WARMUP_SHARE)
            )
            loss = scale * _compute_loss(tuned, batches[step])
            if not loss.isfinite():
                raise ExportError("the loss became infinite in training. Try another --seed.")
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            if monotonic() - saved > _CHECKPOINT_SECONDS or step + 1 == len(batches):
                state = {"run": run, "step": step + 1, "weights": weights}
                _save(state | {"optimizer": optimizer.state_dict()}, checkpoint)
                saved = monotonic()
            progress(_format_bar(step + 1, first, len(batches), monotonic() - started, loss.item()))
    return tuned.cpu()


def _add_lora(model: Any, batches: Sequence[Batch]) -> Any:
    config = model.config
    tokens = max(len(batch) * max(len(it.tokens) for it in batch) for batch in batches)
    size = _ACTIVATION_BYTES * tokens * config.num_hidden_layers * config.hidden_size
    if size > _MAX_ACTIVATION_BYTES:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    lora = peft.LoraConfig(
        task_type="CAUSAL_LM", r=_RANK, lora_alpha=_ALPHA, target_modules="all-linear"
    )
    tuned = peft.get_peft_model(model, lora)
    return tuned.to("cuda" if torch.cuda.is_available() else "cpu").train()


def _compute_loss(model: Any, batch: Batch) -> torch.Tensor:
    """Returns the summed cross-entropy of the targets. Padding comes last, so it needs no mask."""
    length = max(len(each.tokens) for each in batch)
    padded = [each.tokens + [0] * (length - len(each.tokens)) for each in batch]
    tokens = torch.tensor(padded, device=model.device)
    places = [(row, target) for row, each in enumerate(batch) for target in each.targets]
    rows, columns = torch.tensor(places, device=model.device).T
    # The head is a fifth of a small model, so it runs only where there is a target.
    with model.get_output_embeddings().register_forward_pre_hook(
        lambda head, inputs: inputs[0][rows, columns - 1]
    ):
        logits = model(input_ids=tokens[:, :-1], use_cache=False).logits
    return torch.nn.functional.cross_entropy(logits, tokens[rows, columns], reduction="sum")


@contextmanager
def _deterministic(seed: int) -> Iterator[None]:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS needs it for that
    was_on = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(torch.cuda.is_available() or was_on)
    try:
        with torch.random.fork_rng(), torch.enable_grad():
            torch.manual_seed(seed)
            yield
    finally:
        torch.use_deterministic_algorithms(was_on)


def _resume(checkpoint: Path, run: str, weights: Sequence[Any], optimizer: Any) -> int:
    """Loads the checkpoint if it is of this very run. Returns the number of steps that are done."""
    state = torch.load(checkpoint, "cpu", weights_only=True) if checkpoint.exists() else {}
    if state.get("run") != run:
        return 0
    for weight, saved in zip(weights, state["weights"], strict=True):
        weight.data.copy_(saved)
    optimizer.load_state_dict(state["optimizer"])
    return int(state["step"])


def _save(state: dict[str, Any], checkpoint: Path) -> None:
    partial = checkpoint.with_suffix(".partial")
    with partial.open("wb") as file:
        torch.save(state, file)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(checkpoint)


def _format_bar(step: int, first: int, steps: int, seconds: float, loss: float) -> str:
    layout = "Training {percentage:3.0f}% |{bar:20}| step {n} of {total}, {remaining} left{postfix}"
    return tqdm.format_meter(
        step, steps, seconds, bar_format=layout, postfix=f"loss {loss:.2f}", initial=first
    )
