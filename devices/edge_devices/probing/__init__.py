"""What this machine is and has. Nothing here needs ONNX Runtime to work, or writes to a disk.

A function that takes a `root` reads only files under it, so it runs on a copy of another machine's.
"""
