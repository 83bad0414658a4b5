"""Schedules, their pictures, and profiles."""

import json
from xml.etree import ElementTree

import plait
import pytest

from checks import refused


def drawn(schedule, kind):
    root = ElementTree.fromstring(schedule._repr_svg_())
    return [group for group in root if group.get("class") == kind]


def test_a_schedule_explains_and_draws_itself():
    device = plait.Device("cpu")
    a, b = device.buffer("i32", 4, label='<a & "\x01'), device.buffer("i32", 4)
    commands = device.commands()
    assert drawn(commands.schedule(), "command") == []
    commands.fill(a[:2], 1)
    commands.fill(a[2:], 2)
    commands.copy(a, b)
    schedule = commands.schedule()
    found = [(d.before, d.after, d.hazard, d.first_byte) for d in schedule.dependencies()]
    hazard = plait.Hazard.read_after_write
    assert found == [(0, 2, hazard, 0), (1, 2, hazard, 8)]
    assert schedule.explain().startswith("3 commands, 1 barrier")

    boxes = {box[2].text: box[1].attrib for box in drawn(schedule, "command")}
    first, second, copy = (boxes[name] for name in ("#0 fill", "#1 fill", "#2 copy"))
    assert float(first["y"]) == float(second["y"]) < float(copy["y"])
    assert float(first["x"]) + float(first["width"]) < float(second["x"])
    assert [arrow[0].text for arrow in drawn(schedule, "dependency")] == [
        f'read after write on <a & " , bytes {part}' for part in ("0 to 8", "8 to 16")
    ]


def test_a_long_schedule_is_drawn_in_part():
    device = plait.Device("cpu")
    a = device.buffer("i32", 1)
    commands = device.commands()
    for _ in range(1000):
        commands.fill(a, 1)
    assert len(drawn(commands.schedule(), "command")) == 256
    assert "the first 256 are shown" in commands.schedule()._repr_svg_()


def test_a_profile_counts_calls(device, tmp_path):
    with refused("profile"):
        plait.profile(device)
    own = plait.Device(device.info.id, profile=True)
    a, b = own.buffer("i32", 4096), own.buffer("i32", 4096)
    own.synchronize()
    plait.reset_profile(own)
    with own.commands() as commands:
        commands.copy(a, b)
        commands.copy(b, a)
    own.synchronize()
    profile = plait.profile(own)
    [row] = profile.rows
    assert (row.name, row.calls, row.bytes) == ("copy", 2, 4 * a.size_bytes)
    assert row.total == profile.total == pytest.approx(2 * row.mean, abs=2e-9)
    assert "copy" in profile.table()
    plait.write_trace(own, tmp_path / "trace.json")
    assert "copy" in json.dumps(json.loads((tmp_path / "trace.json").read_text()))
