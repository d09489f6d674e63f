#!/usr/bin/env bash
# Installs the offline kit in this script's folder. Usage: install.sh PREFIX [--trusted-key PEM]
set -euo pipefail

kit=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
prefix=${1:?give the folder to install into, such as /opt/edge-decode}
shift
umask 022 # the service runs as another user
export EDGE_DECODE_ENGINE_DIR=$prefix/engines # as in edge-decode.service

"${PYTHON:-python3}" -m venv "$prefix/venv"
pip=("$prefix/venv/bin/python" -m pip --quiet --disable-pip-version-check)
"${pip[@]}" install --force-reinstall --no-index "$kit"/wheels/*.whl
# An earlier kit may have had the other build of ONNX Runtime, and the two share their files.
"${pip[@]}" uninstall --quiet --yes onnxruntime onnxruntime-gpu
"${pip[@]}" install --no-index "$kit"/wheels/onnxruntime*.whl
"$prefix/venv/bin/edge-decode" cache-kernels
"$prefix/venv/bin/edge-decode" install "$kit/bundle" "$prefix/bundle" "$@"
