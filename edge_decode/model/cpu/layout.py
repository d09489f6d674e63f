"""The records that tell the kernels where a model and a forward pass lie in memory.

A field that is described by a shape holds the address of a C-contiguous array, of float32 unless it
says otherwise. An optional one is 0 if there is no such array. Every width is a multiple of 16.
"""

from typing import Any

import numpy as np

Record = Any

TILE_ROWS = 4
"""The rows that are multiplied at once, so that each weight is loaded once for all of them."""
BLOCK_SIZE = 16
"""The positions in one block of the KV cache: one for each lane of a vector."""

NORM = np.dtype(
    [
        ("gain", "i8"),  # [width]; optional, and without it there is no norm
        ("epsilon", "f8"),
    ]
)

LINEAR = np.dtype(
    [
        ("inputs", "i8"),
        ("outputs", "i8"),
        ("rotation", "i8"),  # [rotation_size, rotation_size], for each block of inputs; optional
        ("rotation_size", "i8"),
        ("codes", "i8"),  # int8 [outputs / 16, inputs / 4, 16, 4]: a panel for each 16 outputs
        ("zero_sums", "i8"),  # int32 [outputs]: minus what an input of zeros would add up to
        ("scales", "i8"),  # [outputs]: a sum's value, for an input whose peak is 1
        ("bias", "i8"),  # [outputs]
    ]
)

LAYER = np.dtype(
    [
        ("input_update_norm", NORM),  # of the previous block's output, before it is added
        ("input_norm", NORM),
        ("qkv", LINEAR),
        ("query_norm", NORM),
        ("key_norm", NORM),
        ("cosines", "i8"),  # [positions, rotated_pairs]
        ("sines", "i8"),
        ("rotated_pairs", "i8"),  # 0 for a layer without RoPE
        ("window", "i8"),  # the most positions that a token attends to, itself included
        ("scale", "f8"),
        ("out", LINEAR),
        ("mlp_update_norm", NORM),
        ("mlp_norm", NORM),
        ("gate_up", LINEAR),
        ("is_gelu", "i8"),  # or else SiLU
        ("down", LINEAR),
    ]
)
"""One decoder layer. The last record is the LM head: its first two norms, and `qkv` as the head."""

PASS = np.dtype(
    [
        # The same for every pass
        ("heads", "i8"),
        ("kv_heads", "i8"),
        ("head_size", "i8"),
        ("layers", "i8"),
        ("product_tasks", "i8"),  # how many a matrix product is cut into
        ("max_cached_code", "i8"),  # what the peak of a key or a value is quantized to
        ("cache_scales", "i8"),  # as `BlockPool.scales`
        ("residual", "i8"),  # [tokens, hidden size]
        ("codes", "i8"),  # bytes [rows, inputs]: the quantized input of a linear layer
        ("peaks", "i8"),  # [rows]: the largest magnitude in each of those rows
        ("product", "i8"),  # [rows, outputs]: that layer's output, and at first the embeddings
        ("queries", "i8"),  # [KV heads, tokens * heads in a group, head size], and a spare tile
        ("attended", "i8"),  # [tokens, heads * head size]
        ("scratch", "i8"),  # [threads, TILE_ROWS, scratch_width]
        ("scratch_width", "i8"),  # above the context, and above the widest input
        # For this pass
        ("tokens", "i8"),
        ("positions", "i8"),  # int32 [tokens]: each token's position in its sequence
        ("table_starts", "i8"),  # int32 [tokens]: where its sequence starts in `block_tables`
        ("block_tables", "i8"),  # int32: the blocks of each sequence, end to end
        ("tiles", "i8"),
        ("tile_starts", "i8"),  # int32 [tiles + 1]: rows of `queries`. A tile is of one sequence
        ("logit_rows", "i8"),
        ("logit_tokens", "i8"),  # int32 [logit_rows]: the tokens after which logits are wanted
        ("logits", "i8"),  # [logit_rows, the head's outputs]
    ]
)

CLAIMED, FINISHED, HALTED, PROGRESS_SIZE = range(0, 64, 16)
"""Indexes of a pass's progress: int64 counts of tasks, and a flag, in separate cache lines."""
