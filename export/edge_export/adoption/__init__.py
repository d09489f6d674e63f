"""Makes a bundle of a graph that optimum or onnxruntime-genai wrote. Needs no PyTorch."""
