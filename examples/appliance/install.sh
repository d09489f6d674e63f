#!/usr/bin/env bash
# Installs the kit that this script lies in, with no network: install.sh PREFIX [--trusted-key PEM]
set -euo pipefail

kit=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
prefix=${1:?give the folder to install into, such as /opt/edge-decode}
shift
umask 022 # the service is another user

"${PYTHON:-python3}" -m venv "$prefix/venv"
wheel=("$kit"/wheels/edge_decode-*.whl)
"$prefix/venv/bin/python" -m pip install --quiet --disable-pip-version-check --force-reinstall \
    --no-index --find-links "$kit/wheels" "${wheel[0]}[cpu]"
"$prefix/venv/bin/edge-decode" cache-kernels
"$prefix/venv/bin/edge-decode" install "$kit/bundle" "$prefix/bundle" "$@"
