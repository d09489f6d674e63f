"""What a device gets: the wheel with [cpu] alone, at the newest releases that we allow."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema

ROOT = Path(__file__).parent.parent


def test_the_wheel_answers_without_pytorch(bundle, tmp_path):
    environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "VIRTUAL_ENV")}

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    pip = (sys.executable, "-m", "pip")
    run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", "device")
    programs = tmp_path / "device" / "bin"
    device_pip = (*pip, "--python", programs / "python")
    run(*device_pip, "install", "--no-compile", f"{wheel}[cpu]")

    installed = {
        entry["name"].lower() for entry in json.loads(run(*device_pip, "list", "--format=json"))
    }
    assert "onnxruntime" in installed
    assert installed.isdisjoint({"torch", "transformers", "optimum"})

    schema = {
        "type": "object",
        "properties": {"city": {"type": "string", "maxLength": 30}},
        "required": ["city"],
    }
    (tmp_path / "trip.json").write_text(json.dumps(schema))
    command = programs / "edge-decode"
    run(command, "compile", "trip.json", "--tokenizer", bundle / "tokenizer.json", "-o", ".")
    answer = run(command, "run", bundle, "I am flying to Paris.", "--grammar", "trip.grammar")
    jsonschema.validate(json.loads(answer), schema)

    refused = subprocess.run(
        [command, "export", "any/model", "-o", "out"], cwd=tmp_path, capture_output=True, text=True
    )
    assert refused.returncode == 1
    assert "[export]" in refused.stderr
    assert "Traceback" not in refused.stderr
