"""A UDP endpoint on a real driver, where the NIC reads and writes the buffers and strips tags."""
from host_sockets import udp_socket
from lab import BUILD

PORT = 40000
CLIENTS = 16


def test_igb_serves_sockets_from_all_its_queues_with_and_without_a_tag(igb):
    for host, name, number in (igb.a, "a0", 1), (igb.b, "b0", 2):
        host.configure(f"ip link add link {name} name tagged up type vlan id 100;"
                       f"ip addr add 198.19.100.{number}/24 dev tagged")
    try:
        server = igb.b.start(BUILD / "tests/udp-driver", "b0", "tags=1", "zero-copy=1")
        server.wait_for("listening")
        for number in range(CLIENTS):
            subnet, length = "198.19.100" if number % 2 else "198.19.0", number * 98
            with udp_socket(igb.a, f"{subnet}.1", 5000 + number) as client:
                client.sendto(f"size {length}".encode(), (f"{subnet}.2", PORT))
                assert client.recv(2000) == bytes(i % 251 for i in range(length))
        with udp_socket(igb.a, igb.A) as client:
            client.sendto(f"to {igb.A} {client.getsockname()[1]}".encode(), (igb.B, PORT))
            assert [client.recv(100), client.recv(100)] == [b"hello", b"sent"]
            client.sendto(b"quit", (igb.B, PORT))
            assert server.wait().lines[0]["sent"] == CLIENTS + 3
    finally:
        for host in igb.a, igb.b:
            host.configure("ip link del tagged")
