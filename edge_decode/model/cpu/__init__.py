"""Fused operators for the int8 graph on the CPU, as Numba kernels over the graph's own weights.

ONNX Runtime runs this graph as 35 nodes a layer, on one sequence. These kernels run a layer in ten
stages, on the tokens of several sequences at once. No token's arithmetic depends on the other
tokens in its pass, so logits are the same to the bit with any drafts, caches, batches and threads.

    graph.py      reads the ONNX graph into the records of layout.py
    backend.py    lays a pass out in memory, and runs it on its threads
    decoder.py    the stages of a layer, and the loop in which threads share them
    linear.py  attention.py    the arithmetic, in the vectors of simd.py
    kv_blocks.py  the paged KV cache
"""
