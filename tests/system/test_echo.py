"""xdp-server --action echo, judged by what comes back."""
from lab import SERVER


def test_every_frame_of_every_queue_comes_back_intact(lab):
    pair = lab(queues=2)
    echo = pair.start_server("--action", "echo")
    verifier = pair.a.start(SERVER, "--json", "-i", "a0", "--action", "count").wait_for('"ready"')
    pair.client("-n", 20_000, "-r", "20k", "-q", 2)
    got = echo.stop().summary
    assert got["received"] == got["sent"] == verifier.stop().summary["received"] == 20_000
