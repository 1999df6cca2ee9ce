"""On Debian 12's own Linux 6.1, what is newer falls back cleanly."""
import pytest
from frames import stamped
from lab import BUILD, LOADTEST, SERVER
from wire import inject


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
        assert server.stop(None).summary["received"] == sent > 0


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
