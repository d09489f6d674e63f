from dataclasses import astuple

import pytest

from edge_devices.probing.memory import memory
from edge_devices.profile import built_in_names
from tests.devices.probing.systems import SYSTEMS, machine_of


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_system_is_recognised(name, tmp_path):
    machine = machine_of(name, tmp_path)
    found = {
        "board": machine.board.model,
        "gpu": machine.has_gpu,
        "l4t": machine.board.l4t,
        "jetpack": machine.board.jetpack,
        "driver": machine.driver_release,
        "libraries": list(astuple(machine.libraries)),
        "memory": list(astuple(memory(tmp_path))),
        "profile": machine.profile,
        "install": machine.install_command(),
    }
    expected = SYSTEMS[name]["expected"]
    assert {key: found[key] for key in expected} == expected
    assert machine.profile in built_in_names()
