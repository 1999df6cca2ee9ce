"""What the tools say about a command line that may not mean what its writer thinks."""
import json
import subprocess

import pytest
from frames import stamped
from lab import CAPTURE, CLIENT, COLLECT, LOADTEST, SERVER
from wire import Capture, write_pcap


@pytest.mark.parametrize("tool, option, first, second", [
    (CLIENT, "-i", "a0", "a1"), (CLIENT, "--replay", "a.pcap", "b.pcap"),
    (SERVER, "-i", "a0", "a1"), (SERVER, "--filter", "udp", "tcp"),
    (SERVER, "--expect", "17", "18"), (SERVER, "--action", "verify", "echo"),
    (SERVER, "--out", "a0", "a1"), (SERVER, "--xskmap", "a", "b"), (SERVER, "--cpus", "0", "1"),
    *[(tool, option, *values) for tool in (CLIENT, SERVER, LOADTEST) for option, *values in [
        ("--dst-mac", "02:00:00:00:00:01", "02:00:00:00:00:02"), ("-p", "53", "54")]],
    *[(tool, option, *values) for tool in (CLIENT, LOADTEST) for option, *values in [
        ("--src", "198.18.0.1", "198.18.0.2"), ("--src-port", "7", "8"), ("--vlan", "7", "8"),
        ("--proto", "udp", "icmp")]],
    (CLIENT, "--method", "raw", "udp"), (CLIENT, "--target-queue", "0", "1"),
    (CAPTURE, "-w", "a.pcap", "b.pcap"), (CAPTURE, "--kafka-config", "a.conf", "b.conf"),
    (CAPTURE, "--key-file", "a.key", "b.key"), (COLLECT, "--keys", "a", "b"),
    (LOADTEST, "--setup", "true", "false"), (LOADTEST, "--maps", "a.yaml", "b.yaml"),
], ids=lambda value: getattr(value, "name", value))
def test_a_second_thing_of_a_kind_is_refused_with_both_named(tool, option, first, second):
    # Should the refusal be missing, --version keeps the tool from doing anything.
    ran = subprocess.run([tool, "--json", option, first, option, second, "--version"], text=True,
                         capture_output=True)
    message = json.loads(ran.stdout)["message"]
    assert ran.returncode == 2 and f"'{first}'" in message and f"'{second}'" in message


def test_the_last_setting_counts_and_a_name_may_be_repeated_alike(pair):
    assert pair.client("-i", "a0", "-n", 5, "-i", "a0", "-n", 7).summary["sent"] == 7


@pytest.mark.parametrize("options, flows", [
    ("--src 198.18.0.0/29 -p 5000-5002 --src-port 7-8", 48), ("--src 198.18.0.0/24", 100),
    ("--src 198.18.0.0/30 --proto icmp", 4), ("--method udp", 1)])
def test_the_number_of_flows_is_what_tshark_sees(pair, options, flows):
    seen = Capture(pair.b, "b0", 100, "udp and greater 60 or icmp")
    ready = pair.client("-n", 100, "-r", "10k", *options.split()).ready
    assert ready["flows"] == len(set(seen.fields("ip.src", "udp.srcport", "udp.dstport"))) == flows


def test_the_default_flows_come_with_a_word_about_nat(pair):
    assert "NAT" in pair.a.run(CLIENT, "-t", "10ms", "-r", 100, pair.B).out
    assert "NAT" not in pair.a.run(CLIENT, "-n", 100, pair.B).out


@pytest.mark.parametrize("method", ["af-xdp", "af-packet", "packet-ring", "pcap"])
def test_a_replay_mentions_tcpdump_exactly_if_tcpdump_cannot_see_it(pair, method):
    write_pcap(pair.folder / "in.pcap", [stamped(0)])
    tcpdump = pair.a.start("tcpdump", "-Z", "root", "--immediate-mode", "-lni", "a0", "-Q", "out",
                           "udp").wait_for("listening on")
    said = pair.a.run(CLIENT, "--replay", pair.folder / "in.pcap", "-i", "a0",
                      "--method", method).err
    pair.client("--method", "udp", "-n", 1, "-p", 777)
    assert ("tcpdump" in said) == (".40000: UDP" not in tcpdump.wait_for(".777: UDP").out)


@pytest.mark.parametrize("options, warns", [
    ("-r 100M", True), ("-r 2M -s 1518", True), ("-r 100Mbit", False), ("-r 14.9M", False)])
def test_a_packet_rate_beyond_the_link_is_pointed_out(pair, options, warns):
    client = pair.client("-n", 1, *options.split())
    assert ("bit/s" in client.err) == warns
    if warns:
        assert pair.client("-n", 1, "-r", client.err.split("'")[1]).err == ""


@pytest.mark.parametrize("rate, seconds", [("0.01", "100"), ("100bit", "123"), ("1", None)])
def test_a_rate_with_long_waits_is_pointed_out(pair, rate, seconds):
    write_pcap(pair.folder / "in.pcap", [stamped(0)] * 3)
    said = pair.client("--replay", pair.folder / "in.pcap", "-r", rate, "-t", "10ms").err
    assert f"wait of {seconds} seconds" in said if seconds else "wait of" not in said
