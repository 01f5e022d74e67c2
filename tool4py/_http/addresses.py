"""Which addresses a model's request may reach."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Network = IPv4Network | IPv6Network

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# `is_global` passes these, on some versions of Python or on all.
_NOT_PUBLIC = (
    ip_network("192.0.0.0/24"),  # protocol assignments
    ip_network("168.63.129.16/32"),  # Azure's channel to the virtual machine's host
    ip_network("2002::/16"),  # 6to4, which can wrap any IPv4 address
)


def is_allowed(address: str, networks: Iterable[Network] = ()) -> bool:
    """Tell whether an IP address is public, or is in one of the networks."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address) and ip.ipv4_mapped:
        ip = ip.ipv4_mapped
    return _is_public(ip) or any(ip in network for network in networks)


def _is_public(ip: IPv4Address | IPv6Address) -> bool:
    if ip in _NAT64:
        return _is_public(IPv4Address(ip.packed[-4:]))
    if ip.version == 6 and ip not in _GLOBAL_UNICAST:
        return False
    return ip.is_global and not ip.is_multicast and not any(ip in net for net in _NOT_PUBLIC)
