"""What the daemon finds, against what nvidia-smi says."""

import pytest

from programs import ask_smi


def test_each_card_is_found_as_nvidia_smi_describes_it(accelslice):
    report = accelslice("devices")
    found = {card["pciAddress"]: card for card in report["devices"] if card["backend"] == "nvidia"}
    rows = ask_smi("pci.bus_id,name,driver_version,memory.total,memory.reserved,temperature.gpu")
    assert len(found) == len(rows), report
    for address, name, driver, total, reserved, celsius in rows:
        card = found[address[-12:].lower()]
        print(card)
        assert card["model"] == name.removeprefix("NVIDIA ")
        assert card["driverVersion"] == driver
        assert card["health"] == "healthy"
        assert card["temperatureCelsius"] == pytest.approx(int(celsius), abs=15)
        if total.isdigit():
            assert card["memoryMib"] == pytest.approx(int(total) - int(reserved), abs=2)
    # A container that was given some of a host's cards sees the others in sysfs.
    assert [text for text in report["problems"] if "NVML does not reach" not in text] == []
