"""Writes the ONNX graph of a model. `pipeline.py` chooses among these:

    int8.py       the tuned graph for int8 on the CPU
    blockwise.py  the tuned graph for CUDA, and for fp32 and int4 on the CPU
    tensorrt.py   the graph for TensorRT, in standard operators only
    plain.py      optimum's traced graph, for a model that has no tuned graph

The first three are built from the description in `families/decoder.py`, one layer at a time, and
the first two share the layers in `fused.py`. All four add their nodes through `builder.py`.
"""
