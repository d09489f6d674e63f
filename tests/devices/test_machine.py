from dataclasses import astuple

import pytest

from edge_devices.host import read_memory
from edge_devices.profile import list_built_in_profiles
from tests.devices.systems import SYSTEMS, machine_of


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
        "memory": list(astuple(read_memory(tmp_path))),
        "profile": machine.recommend_profile(),
        "install": machine.recommend_install(),
    }
    expected = SYSTEMS[name]["expected"]
    assert {key: found[key] for key in expected} == expected
    assert machine.recommend_profile() in list_built_in_profiles()
