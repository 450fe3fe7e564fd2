#!/bin/sh
# Install the locked packages into .venv, then Delta's jars and, if no suitable one is found, Java.
# Needs only Python 3.11 or later; PYTHON names one. Arguments go to `uv sync`, such as: --extra embeddings
set -eu
cd "$(dirname "$0")/.."

python=
for candidate in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
    python=$("$candidate" -c 'import sys; assert sys.version_info >= (3, 11); print(sys.executable)' 2>/dev/null) && break
done
if [ -z "$python" ]; then
    echo "Python 3.11 or later is needed. Name one with PYTHON=/path/to/python." >&2
    exit 1
fi

if [ ! -x .tools/uv/bin/uv ]; then
    export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
    if "$python" -m pip --version >/dev/null 2>&1; then
        "$python" -m pip install --target .tools/uv 'uv~=0.14.0'
    else
        "$python" -m venv .tools/uv
        .tools/uv/bin/pip install 'uv~=0.14.0'
    fi
fi

echo "Installing packages into .venv"
.tools/uv/bin/uv sync --quiet --frozen --inexact --python "$python" "$@"
.venv/bin/python -m orthospark.cli.prepare
