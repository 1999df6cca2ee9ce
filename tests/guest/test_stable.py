"""On Debian 12's own Linux 6.1, what is newer falls back cleanly."""
import os
import signal

import pytest
from frames import stamped
from lab import BUILD, LOADTEST, SERVER, accounted, wait_until
from wire import inject
from written import save_profile


def test_igb_falls_back_to_copy_mode_and_says_why(igb):
    server = igb.start_server("--action", "verify", "-n", 4000)
    client = igb.client("--verify", "-n", 4000, "-s", 1518)
    assert client.summary["sent"] == server.wait().summary["received"] == 4000
    for process in client, server:
        assert process.summary["mode"] == "copy"
        assert "(igb) has no zero-copy in this kernel" in process.ready["fallback"]
    assert (server.ready["xdp"], client.ready["tx_budget"]) == ("native", 32)
    assert "--mode copy" in igb.client("--mode", "zero-copy", status=1).err


def test_veth_receives_counts_and_busy_polls(lab):
    pair = lab(queues=2)
    for options in ["--action verify", "--action count", "--busy-poll"]:
        server = pair.start_server(*options.split())
        sent = pair.client("--verify", "-n", 2000, "-q", 2).summary["sent"]
        assert server.stop(None).judged()["received"] == sent > 0


def test_the_first_frame_shows_whether_busy_polling_works(pair, igb):
    # This kernel's igb tells XDP no NAPI id, and its veth does.
    for hosts, works in (pair, True), (igb, False):
        server = hosts.start_server("--busy-poll", "-n", 100, "--rx-ring", 256)
        hosts.client("-n", 100, "-r", 500, "-q", 1)
        found = [finding["id"] for finding in server.wait().summary["findings"]]
        assert ("busy_poll_unavailable" not in found) == works


def test_an_echo_server_answers_a_backlog_far_beyond_the_kernels_budget(pair):
    pair.know_neighbours()
    server = pair.start_server("--action", "echo")
    server.popen.send_signal(signal.SIGSTOP)
    os.waitpid(server.pid, os.WUNTRACED)
    pair.client("-n", 4000, "-r", "10k")
    server.popen.send_signal(signal.SIGCONT)
    got = server.stop().summary
    assert accounted(got) == {}
    wait_until(lambda: pair.a.packets("a0", "rx") == got["sent"] == 4000, "the echoes")


def test_dropped_frames_of_mixed_sizes_leave_the_right_number_of_bytes(pair):
    pair.know_neighbours()
    pair.b.ip("link set b0 mtu 1000")
    sent = pair.client("-n", 3000, "-s", "64-1518").summary
    device = pair.a.link("a0")["stats64"]["tx"]
    assert (sent["sent"], sent["dropped"]) == (device["packets"], device["dropped"])
    assert sent["dropped"] > 0 and sent["bytes"] == device["bytes"] + 4 * device["packets"]


def test_a_bond_receives_every_frame_says_why_it_is_generic_and_keeps_its_offloads(igb):
    igb.b.run("sh", "-ec", "ip link add bond0 type bond mode active-backup miimon 100;"
              "ip link set b0 down; ip link set b0 master bond0; ip link set bond0 up")
    try:
        wait_until(lambda: igb.b.link("bond0")["operstate"] == "UP", "the bond")
        igb.wait_for_link()
        before = igb.ethtool("-k bond0")
        assert "large-receive-offload: on" in before
        server = igb.b.start(SERVER, "--json", "-i", "bond0", "--action", "verify", "-n", 1000,
                             "--rx-ring", 1024).wait_for('"ready"')
        assert server.ready["xdp"] == "generic" and "below it" in server.ready["fallback"]
        igb.client("--verify", "-n", 1000, "-r", 2000, "-q", 1, "--dst-mac", igb.B_MAC)
        assert server.wait().summary["received"] == 1000
        assert igb.ethtool("-k bond0") == before
    finally:
        igb.b.run("sh", "-ec", "ip link del bond0; ip link set b0 up")


def test_jumbo_frames_are_refused_with_the_largest_size_that_works(lab):
    pair = lab(mtu=9000)
    assert "send at most 4100, or use Linux 6.6" in pair.client("-s", 9018, status=1).err
    server = pair.start_server("--action", "verify")
    assert "frames above 3844 bytes will be dropped" in server.err
    inject(pair, [stamped(0, length=3844 - 46), stamped(1, length=3845 - 46)])
    assert pair.client("-s", 4100, "-n", 10, "--verify").summary["sent"] == 10
    got = server.stop(3).summary
    assert (got["received"], got["corrupt"], got["drops"]["oversize"]) == (1, 0, 11)


def test_a_second_server_is_refused_by_name(pair):
    pair.start_server()
    assert "fastpkt_steer" in pair.b.run(SERVER, "-i", "b0", status=1).err


@pytest.mark.parametrize("mode", [[], ["--offline"]], ids=["live", "offline"])
def test_a_load_test_tells_the_verdicts_apart(igb, mode):
    summary = igb.a.run(LOADTEST, "--json", *mode, "--program", "by_source", "-s", 64, "-n", 160,
                        BUILD / "tests/subjects.bpf.o").summary
    assert list(summary["verdicts"].values()) == [60, 20, 20, 20, 40]


def test_udp_gso_without_checksum_offload_names_the_cause(pair):
    pair.a.run("ethtool", "-K", "a0", "tx", "off")
    assert "ethtool -K a0 tx on" in pair.client("--method", "udp-gso", "-n", 100, status=1).err


@pytest.mark.parametrize("loopback", ["up", "down"])
def test_packet_gso_is_refused_before_any_frame_and_is_not_offered(pair, loopback):
    pair.know_neighbours()
    pair.a.ip(f"link set lo {loopback}")
    client = pair.client("--method", "packet-gso", "-n", 1, status=1)
    assert "needs Linux 6.2" in client.err and os.uname().release in client.err
    offered = [finding["id"] for finding in pair.client("--check").summary["findings"]]
    assert "copy_mode" in offered and "faster_method" not in offered
    assert pair.a.packets("a0", "tx") == 0


def test_igb_steers_the_streams_of_a_profile_by_their_stamps(igb):
    # Each stream has its own count. A sender that is held up shares the run's count unevenly.
    profile = save_profile(igb, [{**stream, "count": 100} for stream in [
        {"proto": "tcp"}, {"proto": "icmp"}, {"encap": "gre", "dst": igb.B}]])
    server = igb.start_server("--action", "verify", "-n", 300)
    igb.client("--verify", "--profile", profile, "-r", 3000, "-q", 1)
    assert [row["received"] for row in server.wait().summary["by_stream"]] == [100] * 3
    assert server.ready["xdp"] == "native"
