"""Quantizes float weights.

`smoothing` first rescales the channels, using activations from a calibration text. `gptq` then
rounds the weights of the int8 CPU graph, and `blockwise` those of every other quantized graph.
"""
