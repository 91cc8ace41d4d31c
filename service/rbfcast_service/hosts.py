"""Telling this machine's addresses from others', since requests to them must not go through a proxy."""

import ipaddress
import socket


def is_this_machine(host: str) -> bool:
    """Return whether a host is localhost, a loopback address in any notation, or 0.0.0.0. No name is looked up."""
    if host.removesuffix(".").rpartition(".")[2] == "localhost":
        return True
    try:
        found = socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)
    except (OSError, UnicodeError):
        return False
    address = ipaddress.ip_address(found[0][4][0])
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified
