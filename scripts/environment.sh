# Sourced by scripts/demo and scripts/test. Moves to the repository root, and defines
# `use_environment EXTRAS`, which installs the project into .venv and puts that on PATH.
# Set PYTHON to choose the interpreter.

cd "$(dirname "${BASH_SOURCE[0]}")/.."
export ORT_DISABLE_TELEMETRY=1

say() { printf '==> %s\n' "$*" >&2; }
fail() { printf 'Error: %s\n' "$*" >&2; exit 1; }

make_environment() {
    local python=${PYTHON:-python3}
    command -v "$python" >/dev/null ||
        fail "$python was not found. Install Python 3.10 or later, or name one: PYTHON=/path/to/python $0"
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
        fail "edge-decode needs Python 3.10 or later, and $python is $("$python" -V 2>&1). Name a newer one: PYTHON=python3.12 $0"
    say "Making .venv with $("$python" -V)"
    "$python" -m venv .venv ||
        fail "$python cannot make a virtual environment. On Debian and Ubuntu: apt install python3-venv"
}

use_environment() {
    local extra missing=() stamp
    # A stamp for each extra, so that the demo installs nothing after the tests have.
    stamp="$(cat pyproject.toml requirements-dev.txt | cksum) $PWD"
    for extra in "$@"; do
        [[ $(cat ".venv/.installed-$extra" 2>/dev/null) == "$stamp" ]] || missing+=("$extra")
    done
    if ((${#missing[@]})); then
        .venv/bin/python -m pip --version >/dev/null 2>&1 || make_environment
        local extras
        extras=$(IFS=,; echo "$*")
        say "Installing edge-decode[$extras] into .venv. This takes a few minutes, once"
        if [[ $(uname) == Linux ]] && ! compgen -G '.venv/lib/*/site-packages/torch' >/dev/null; then
            say "PyPI's PyTorch for Linux is several GB. README.md says how to get the small CPU build"
        fi
        .venv/bin/python -m pip install --disable-pip-version-check \
            --constraint requirements-dev.txt -e ".[$extras]" >&2 ||
            fail "pip could not install the project; its reason is above. Run $0 again to resume"
        for extra in "$@"; do echo "$stamp" >".venv/.installed-$extra"; done
    fi
    export PATH="$PWD/.venv/bin:$PATH"
}
