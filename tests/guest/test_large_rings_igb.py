"""A long RX ring in zero-copy mode, for which the driver is first asked with a short one."""


def test_a_time_is_counted_at_igbs_line_rate(igb):
    before = igb.b.run("sh", "-c", "ls /sys/class/net/b0/queues | grep -c rx").out.strip()
    igb.ethtool("-L b0 combined 1")
    try:
        igb.wait_for_link()
        server = igb.start_server("--rx-ring", "40ms", "-n", 500)
        assert (server.ready["mode"], server.ready["rx_ring_frames"]) == ("zero-copy", 65536)
        assert round(server.ready["rx_ring_pps"]) == 1_488_095
        igb.client("-n", 500, "-r", 2000, "-q", 1, "--mode", "copy")
        assert server.wait().summary["received"] == 500
    finally:
        igb.end_processes()
        igb.ethtool(f"-L b0 combined {before}")
        igb.wait_for_link()
