"""Whatever a release offered is still offered. Additions are fine."""

import json
from pathlib import Path

import pytest

from tests.release.interface import describe_interface

RELEASED = json.loads(Path(__file__).with_name("cde5c86").joinpath("interface.json").read_text())


@pytest.fixture(scope="module")
def today():
    return describe_interface()


@pytest.mark.parametrize("command", RELEASED)
def test_each_argument_keeps_its_place_its_default_and_its_values(today, command):
    released, current = RELEASED[command]["arguments"], today[command]["arguments"]
    for name, before in released.items():
        now = current[name]
        assert now["positional"] == before["positional"], name
        # Without a preset one is now chosen, and work under the old default stays up to date.
        is_chosen = name == "preset" and command in ("refresh", "scaling")
        assert is_chosen or _is_needed(before) or now["default"] == before["default"], name
        for path, kinds in before["takes"].items():
            assert set(kinds.split()) <= set(now["takes"][path].split()), name
    assert [name for name in current if name not in released and _is_needed(current[name])] == []


def _is_needed(argument):
    return argument["default"] == "required"


@pytest.mark.parametrize("command", RELEASED)
def test_each_flag_stays(today, command):
    assert set(RELEASED[command]["flags"]) <= set(today[command]["flags"])


@pytest.mark.parametrize("command", RELEASED)
def test_each_field_of_the_result_keeps_its_type(today, command):
    assert RELEASED[command]["fields"].items() <= today[command]["fields"].items()


@pytest.mark.parametrize("flag", ["--json", "--verbose", "--config", "--help", "--version"])
def test_the_options_of_every_command_stay(cli, flag):
    assert flag in cli("--help").out
