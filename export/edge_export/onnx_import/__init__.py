"""Makes a bundle of an ONNX graph that optimum or onnxruntime-genai wrote.

`pipeline.py` has the stages in order. This must work on the base install, so it edits the graph's
protobuf messages directly, and imports neither PyTorch nor onnx nor onnx-ir.
"""
