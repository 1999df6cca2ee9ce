"""The collector's metrics and the example alerts, as Prometheus's own promtool judges them."""
import json
import re
import signal
import time

import pytest
from collector_lab import Site
from lab import COLLECT, ROOT, wait_until
from promtool import promtool
from stream_peer import long_record

RULES = ROOT / "docs/examples/prometheus/alerts.yml"
PREFIX = "fastpkt_collect_"
MINUTES = 40


def samples_in(text):
    return {(name, labels): float(value) for name, labels, value in
            re.findall(rf"^{PREFIX}(\w+){{(.*)}} (\S+)$", text, re.M)}


def values_in(path, id=None):
    """The collector's own metrics, and those of one host."""
    return {name: value for (name, labels), value in samples_in(path.read_text()).items()
            if labels.startswith("file=") or labels == f'id="{id}"'}


@pytest.fixture
def site(pair):
    with Site(pair) as made:
        made.metrics = pair.folder / 'odd "name".prom'
        yield made


def test_the_disk_figures_are_those_of_the_files(site):
    site.collect("--json", "--metrics", site.metrics, "--max-disk", "1G", "--max-disk-per-host",
                 "300k", "--max-age", "7d", "-C", "50k")
    peer = site.peer().join()
    for first in range(0, 600, 20):
        peer.store([long_record(bytes(1000), 10**18 + first + step) for step in range(20)])
    wait_until(lambda: values_in(site.metrics, "mock").get("deleted_files_total"), "a deletion")
    summary = site.collector.stop().summary
    values, (host,) = values_in(site.metrics, "mock"), summary["hosts"]
    size = sum(path.stat().st_size for path in site.files())
    oldest = 10**18 + 600 - len(site.merged("mock"))
    assert size == values["disk_used_bytes"] == values["host_disk_used_bytes"] == \
        host["disk_bytes"] == summary["disk"]["used_bytes"]
    assert host["oldest_packet"].replace(".", "") == str(oldest)
    assert values["oldest_packet_timestamp_seconds"] == pytest.approx(oldest / 1e9, abs=1e-3)
    assert values["deleted_bytes_total"] == host["deleted_bytes"] > 1000 * (oldest - 10**18)
    assert (values["disk_limit_bytes"], values["host_disk_limit_bytes"],
            values["age_limit_seconds"]) == (1e9, 3e5, 7 * 86400) == tuple(
        summary["disk"][key] for key in ("limit_bytes", "host_limit_bytes", "age_limit_seconds"))
    assert values["disk_free_bytes"] > 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_last_metrics_show_how_the_collector_ended(site, number):
    site.collect("--metrics", site.metrics)
    site.peer().join()
    wait_until(lambda: values_in(site.metrics, "mock").get("connected"), "the metrics")
    site.collector.stop(None, number)
    values, was_killed = values_in(site.metrics, "mock"), number == signal.SIGKILL
    assert values["running"] == values["connected"] == was_killed
    assert time.time() - 30 < values["updated_timestamp_seconds"] < time.time()
    assert not [name for name in values if re.search("kafka|live|limit|oldest", name)]


def test_a_host_that_another_collector_may_read_is_neither_connected_nor_away(site):
    site.collect()
    site.peer().join().store([long_record(bytes(60))])
    site.collector.stop()
    # No broker listens there, so the collector is given no partition.
    collector = site.pair.b.start(COLLECT, "--source", f"kafka://{site.pair.B}:9092/t", "--group",
                                  "g", "--insecure", "--json", "--dir", site.dir, "--metrics",
                                  site.metrics)
    line = wait_until(lambda: collector.of_type("interval"), "an interval")[0]
    values = values_in(site.metrics, "mock")
    collector.stop()
    assert (line["hosts"][0]["state"], line["kafka"]["lag"]) == ("unassigned", None)
    assert (values["packets_total"], values["kafka_connected"]) == (1, 0)
    assert not values.keys() & {"connected", "unfinished", "backlog_packets", "lag_seconds",
                                "kafka_lag_messages"}


def metrics_of_tcp(site):
    site.collect("--metrics", site.metrics, "--max-disk", "1G", "--max-disk-per-host", "1G",
                 "--max-age", "7d", "-w", "/dev/null")
    peer = site.peer("web").join().store([long_record(bytes(60), time.time_ns())])
    peer.heartbeat()
    wait_until(lambda: {"clock_offset_seconds", "oldest_packet_timestamp_seconds"} <=
               values_in(site.metrics, "web").keys(), "all of the host's metrics")
    return site.metrics.read_text()


def metrics_of_kafka(site, kafka):
    kafka.connect(site.pair.b)
    path, topic = site.folder / "kafka" / site.metrics.name, kafka.create_topic()
    path.parent.mkdir()
    kafka.produce(topic, [{"value": b"no batch"}])
    collector = site.pair.b.start(COLLECT, "--source", kafka.url(topic), "--group", topic, "--json",
                                  "--insecure", "--dir", path.parent / "dir", "--metrics", path)
    assert collector.ready["source"] == kafka.url(topic)
    expected = {"kafka_connected": 1, "kafka_partitions": 1, "kafka_lag_messages": 0,
                "kafka_skipped_messages_total": 1, "kafka_expired_messages_total": 0}
    wait_until(lambda: expected.items() <= values_in(path).items(), "Kafka's metrics")
    text = path.read_text()
    assert collector.stop().summary["kafka"]["skipped"] == 1
    return text


def steady(value):
    return f"{value:.0f}+0x{MINUTES}"


def then(before, after, at=30):
    """A value that changes at this minute. None is a series that is not there."""
    return " ".join("_" if value is None else f"{value:.0f}"
                    for value in [before] * at + [after] * (MINUTES + 1 - at))


def until(minute):
    """A timestamp that stops at this minute."""
    return " ".join(str(60 * min(now, minute)) for now in range(MINUTES + 1))


HEALTHY = {"updated_timestamp_seconds": until(MINUTES), "disk_free_bytes": 1e12,
           "last_heard_timestamp_seconds": until(MINUTES), "clock_offset_seconds": 0,
           "oldest_packet_timestamp_seconds": 0, "kafka_skipped_messages_total": 0}
LEFT = {"connected": then(1, 0, 20), "last_heard_timestamp_seconds": until(20)}
LEFT_LATER = {"connected": then(1, 0, 25), "last_heard_timestamp_seconds": until(25)}
KILLED = {"updated_timestamp_seconds": until(20), "last_heard_timestamp_seconds": until(20)}
UNASSIGNED = {"connected": None, "unfinished": None, "last_heard_timestamp_seconds": until(20)}
FULL = {"disk_free_bytes": 5e9, "disk_used_bytes": 100e9}

# The alerts that must fire, and how each collector's metrics differ from healthy ones.
CASES = [
    ("", {}),
    ("CollectorStopped", LEFT | KILLED | {"running": then(1, 0, 20), "kafka_connected": 0}),
    ("CollectorStale", KILLED),
    ("CollectorMissing", {"running": then(1, None, 20)}),
    ("SenderGone", LEFT),
    ("", LEFT | {"unfinished": then(1, 0, 20)}),
    # The sender has moved to a second collector, where it runs, has ended or has died.
    ("", LEFT, {}),
    ("", LEFT, LEFT_LATER | {"unfinished": 0}),
    ("SenderGone", LEFT | {"unfinished": 0}, LEFT_LATER),
    ("CollectorStale SenderGone", KILLED, LEFT_LATER),
    ("", UNASSIGNED),
    ("SenderGone", UNASSIGNED, {"connected": 0, "last_heard_timestamp_seconds": 0}),
    ("Gap", {"gaps_total": then(3, 4)}),
    ("", {"gaps_total": then(3, 2)}),
    ("StorageFailing", {"storage_failed": 1}),
    ("SenderBacklog", {"lag_seconds": 90}),
    ("ClockOffset", {"clock_offset_seconds": -3}),
    ("", UNASSIGNED | {"lag_seconds": 90, "clock_offset_seconds": 3}),
    ("KafkaUnreachable", {"kafka_connected": 0, "kafka_lag_messages": None}),
    ("KafkaStalled", {"kafka_lag_messages": None}),
    ("KafkaLag", {"kafka_lag_messages": 50_000}),
    ("KafkaExpired", {"kafka_expired_messages_total": then(0, 5)}),
    ("KafkaExpired", {"kafka_expired_messages_total": then(None, 5)}),
    ("KafkaSkipped", {"kafka_skipped_messages_total": then(1, 2)}),
    ("", {"kafka_skipped_messages_total": 7, "kafka_expired_messages_total": 7}),
    ("DiskNearlyFull", FULL | {"disk_limit_bytes": None}),
    ("DiskNearlyFull", FULL | {"disk_limit_bytes": 500e9}),
    ("", FULL | {"disk_limit_bytes": 100e9}),
    ("HistoryShort", {"deleted_files_total": then(0, 1)}),
    ("", {"deleted_files_total": then(0, 1), "oldest_packet_timestamp_seconds": -200_000}),
    ("LiveStreamMisses", {"live_missed_packets_total": then(0, 9)}),
]


def rule_test(samples, alerts, *collectors):
    series = []
    for instance, changes in enumerate(collectors):
        assert changes.keys() <= {name for name, _ in samples}
        for (name, labels), real in samples.items():
            values = (HEALTHY | changes).get(name, real)
            if values is not None:
                series.append({"series": f'{PREFIX}{name}{{{labels},instance="c{instance}"}}',
                               "values": values if isinstance(values, str) else steady(values)})
    return {"name": f"{alerts} {collectors}", "interval": "1m", "input_series": series,
            "promql_expr_test": [{
                "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": f"{MINUTES}m", "exp_samples": [
                    {"labels": f'{{alertname="Fastpkt{name}"}}', "value": 1}
                    for name in alerts.split()]}]}


def test_each_alert_fires_for_its_own_trouble_alone(site, kafka):
    texts = metrics_of_kafka(site, kafka), metrics_of_tcp(site)
    for text in texts:
        promtool("check", "metrics", input=text)
    samples = samples_in("".join(texts))
    written, manual = {name for name, _ in samples}, (ROOT / "docs/output.md").read_text()
    assert not [name for name in written if f"`{name}`" not in manual]
    assert set(re.findall(rf"(?<![:\w]){PREFIX}(\w+)", RULES.read_text())) <= written
    assert set(re.findall(r"alert: Fastpkt(\w+)", RULES.read_text())) == \
        {name for alerts, *_ in CASES for name in alerts.split()}
    promtool("check", "rules", "--lint-fatal", RULES)
    tests = site.folder / "rule_tests.json"
    tests.write_text(json.dumps({"rule_files": [str(RULES)],
                                 "tests": [rule_test(samples, *case) for case in CASES]}))
    promtool("test", "rules", tests)
