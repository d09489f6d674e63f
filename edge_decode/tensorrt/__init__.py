"""TensorRT's engines: built once, and kept outside the bundle. See docs/tensorrt.md."""
