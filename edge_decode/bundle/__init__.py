"""Bundles on disk. A bundle is the folder that holds everything a device needs to run one model.

`manifest` defines the list of its files, and `reader` opens it as a `Bundle`. `integrity` and
`signatures` check the files. `writer` updates a bundle in place, with the crash-safe file
operations of `atomic`. `onnx_model` parses its graphs, and `mapped_weights` protects loaded weights
from later writes to their files.
"""
