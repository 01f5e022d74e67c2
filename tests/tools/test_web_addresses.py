"""The rule as a pure function: nothing here opens a socket."""

from ipaddress import ip_network

import pytest

from tool4py._http.addresses import is_allowed

REFUSED = """
    127.0.0.1 127.9.9.9 0.0.0.0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.100
    168.63.129.16 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fd00::1
    fec0::1 ff0e::1 ::ffff:127.0.0.1 ::ffff:100.64.0.1 ::127.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1
    2002:7f00:1:: 2001::1
"""


@pytest.mark.parametrize("address", REFUSED.split())
def test_a_non_public_address_is_refused(address):
    assert not is_allowed(address)


@pytest.mark.parametrize("address", ["172.32.0.1", "2600::1", "::ffff:8.0.0.1", "64:ff9b::8.0.0.1"])
def test_a_public_address_is_allowed(address):
    assert is_allowed(address)


def test_a_network_allows_only_itself():
    networks = [ip_network("10.1.0.0/16")]
    assert is_allowed("10.1.2.3", networks)
    assert is_allowed("::ffff:10.1.2.3", networks)
    assert not is_allowed("10.2.0.1", networks)
    assert not is_allowed("::1", networks)
