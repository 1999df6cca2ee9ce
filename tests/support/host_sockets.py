"""Ordinary UDP sockets that live on a test host, and are used from the test's own process."""
import ctypes
import os
import socket
from concurrent.futures import ThreadPoolExecutor

from lab import PATIENCE

CLONE_NEWNET = 0x40000000


def udp_socket(host, address, port=0, interface=None):
    """A socket stays in the namespace of the thread that made it. That thread ends at once."""
    def make():
        with open(f"/proc/{host.pid}/ns/net") as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        made = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET,
                             socket.SOCK_DGRAM)
        if interface:
            made.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
        made.bind((address, port))
        made.settimeout(PATIENCE)
        return made

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(make).result()
