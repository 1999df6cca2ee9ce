"""The release archive, the installed files, use as a subproject, and the demo."""
import os
import re
import shutil
import signal
import subprocess

import pytest
from lab import ROOT, Process, wait_until

# One worker takes them all, so that they share one build.
pytestmark = [pytest.mark.plain_only, pytest.mark.slow, pytest.mark.xdist_group("packaging")]


def shell(command, folder, **environment):
    result = subprocess.run(command, shell=True, cwd=folder, text=True, capture_output=True,
                            env=os.environ | {k: str(v) for k, v in environment.items()})
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def clone_working_tree(to):
    shutil.copytree(ROOT, to, ignore=shutil.ignore_patterns(".git", "build", "build-*"))
    shell("git init -q -b main && git add . && "
          "git -c user.name=test -c user.email=test@example.invalid commit -qm tree", to)
    return to


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed from a `meson dist` archive; the checkout and the build are gone.

    The same build is then installed again with Kafka disabled, under ../without-kafka.
    """
    folder = tmp_path_factory.mktemp("dist")
    checkout = clone_working_tree(folder / "checkout")
    shell("meson setup build && meson dist -C build --no-tests --formats gztar", checkout)
    shell("tar xf checkout/build/meson-dist/libfastpkt-*.tar.gz && rm -r checkout", folder)
    source, = folder.glob("libfastpkt-*")
    shell(f"meson setup build --prefix {folder}/usr --libdir lib -Dtests=disabled && "
          "meson install -C build", source)
    log = shell("meson configure build -Dkafka=disabled && "
                f"meson install -C build --destdir {folder}/staged", source)
    assert "warning:" not in log, log
    (folder / f"staged{folder}/usr").rename(folder / "without-kafka")
    shutil.rmtree(source)
    return folder / "usr"


def test_the_installed_tools_run(prefix, pair):
    server = pair.b.start(prefix / "bin/xdp-server", "--json", "-i", "b0", "-n", 100)
    server.wait_for('"ready"')
    pair.a.run(prefix / "bin/xdp-client", "-n", 100, pair.B)
    assert server.wait().summary["received"] == 100

    capture = pair.b.start(prefix / "bin/fastpkt-capture", "-i", "b0", "-c", 1, "udp")
    capture.wait_for("listening on")
    pair.a.run(prefix / "bin/xdp-client", "-n", 1, pair.B)
    assert pair.B in capture.wait().out


def drop_in(prefix):
    """The one that fastpkt-collect(1) shows, as its reader sees it."""
    page = shell("man -M share/man fastpkt-collect", prefix, MANWIDTH=100, LC_ALL="C")
    text = re.search(r"\[Service\].*?\$FILTER\n", page, re.DOTALL)[0]
    return text.replace("=fastpkt-capture", f"={prefix}/bin/fastpkt-capture")


@pytest.mark.parametrize("name, sends", [
    ("fastpkt-capture@eth0", False), ("fastpkt-capture@eth0", True), ("fastpkt-collect", False)])
def test_the_service_is_valid_and_hardened(prefix, tmp_path, name, sends):
    unit = tmp_path / f"{name}.service"
    installed = prefix / "lib/systemd/system" / unit.name.replace("eth0", "")
    unit.write_text(installed.read_text() + (drop_in(prefix) if sends else ""))
    assert "fastpkt" not in shell(f"systemd-analyze verify --man=no {unit} 2>&1", prefix)
    shell(f"systemd-analyze security --offline=true --threshold=25 {unit}", prefix)


def test_the_servers_service_is_valid_and_hardened(prefix, tmp_path):
    unit = tmp_path / "xdp-server@eth0.service"
    shutil.copy(prefix / "lib/systemd/system/xdp-server@.service", unit)
    assert "xdp-server" not in shell(f"systemd-analyze verify --man=no {unit} 2>&1", prefix)
    shell(f"systemd-analyze security --offline=true --threshold=25 {unit}", prefix)


def test_the_servers_service_sends_and_receives_with_just_its_capabilities(prefix, pair):
    unit = (prefix / "lib/systemd/system/xdp-server@.service").read_text()
    command = re.search(r"^ExecStart=(.*)", unit, re.MULTILINE)[1]
    for name, value in [("%I", "b0"), ("%d", pair.folder),
                        ("$OPTIONS", re.search('"OPTIONS=(.*?)"', unit)[1])]:
        command = command.replace(name, str(value))
    granted = re.search(r"^AmbientCapabilities=(.*)", unit, re.MULTILINE)[1]
    capabilities = ",+".join(["-all", *re.findall(r"cap_(\w+)", granted.lower())])
    key = pair.folder / "key"
    pair.b.run(prefix / "bin/xdp-server", "--new-key", key)
    server = pair.b.start("setpriv", "--bounding-set", capabilities, *command.split())
    server.wait_for("listening on")
    summary = pair.client("--server", pair.B, "--key-file", key, "--bidir", "-n", 100).summary
    assert (summary["received"], summary["reverse"]["received"]) == (100, 100)
    server.stop()


def test_the_collectors_service_stores_what_the_drop_in_sends(prefix, pair):
    def command_of(unit):
        command = re.findall(r"^ *ExecStart=(.+)", unit.replace("\\\n", ""), re.MULTILINE)[-1]
        for name, value in [("%S/fastpkt-capture/%I", "%S/spool"), ("%S", pair.folder),
                            ("%d", pair.folder), ("%I", "a0"), ("%H", "host"), ("$FILTER", "udp"),
                            ("$OPTIONS", options), ("collector:", f"{pair.B}:")]:
            command = command.replace(name, str(value))
        return command.split()
    unit = (prefix / "lib/systemd/system/fastpkt-collect.service").read_text()
    options = re.search('"OPTIONS=(.*?)"', unit)[1]
    pair.b.run(prefix / "bin/fastpkt-collect", "--new-key", pair.folder / "key")
    pair.b.start("setpriv", "--bounding-set", "-all", *command_of(unit)).wait_for("listening on")
    capture = pair.a.start("setpriv", "--bounding-set", "-all,+net_raw",
                           *command_of(drop_in(prefix))).wait_for("listening on")
    pair.a.run("bash", "-c", f"echo > /dev/udp/{pair.B}/9")
    capture.stop()
    assert shell("tshark -r fastpkt-collect/host-a0/*.pcapng | wc -l", pair.folder) == "1\n"


def test_the_services_command_runs_with_just_its_capability(prefix, pair):
    unit = (prefix / "lib/systemd/system/fastpkt-capture@.service").read_text()
    command = re.search(r"^ExecStart=(.*)", unit, re.MULTILINE)[1]
    for name, value in [("%S/fastpkt-capture/%I", pair.folder), ("%I", "b0"), ("%%", "%"),
                        ("$OPTIONS", re.search('"OPTIONS=(.*?)"', unit)[1]), ("$FILTER", "udp")]:
        command = command.replace(name, str(value))
    capture = pair.b.start("setpriv", "--bounding-set", "-all,+net_raw",
                           *command.split()).wait_for("listening on")
    pair.client("-n", 5)
    capture.stop()
    assert shell("tshark -r *.pcapng | wc -l", pair.folder) == "5\n"


@pytest.mark.parametrize("page", ["xdp-client", "xdp-server", "xdp-loadtest", "fastpkt-capture",
                                  "fastpkt-collect", "fastpkt-profile", "libfastpkt"])
def test_man_pages_and_completions_are_installed(prefix, page):
    assert "SEE ALSO" in shell(f"man -M share/man {page}", prefix)
    assert (prefix / "share/doc/libfastpkt/output.md").exists()
    assert (prefix / "share/doc/libfastpkt/examples/profiles/qos.yaml").exists()
    assert page in ("libfastpkt", "fastpkt-profile") or \
        (prefix / "share/bash-completion/completions" / page).exists()


@pytest.mark.parametrize("libraries", [
    "$(pkg-config --libs libfastpkt) -Wl,-rpath,$PREFIX/lib",
    "$(pkg-config --libs --static libfastpkt | sed s/-lfastpkt/-l:libfastpkt.a/)",
], ids=["shared", "static"])
def test_a_program_builds_by_pkg_config(prefix, pair, libraries):
    shell(f"cc -std=c11 -Wall -Wpedantic -Werror {ROOT}/docs/examples/send.c -o send "
          f"$(pkg-config --cflags libfastpkt) {libraries}", pair.folder, PREFIX=prefix,
          PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
    assert ("libfastpkt.so" in shell("ldd send", pair.folder)) == ("static" not in libraries)
    assert pair.a.run(pair.folder / "send", pair.B).out == "sent 100000 frames\n"


def test_the_capture_library_links_statically_with_its_codecs(prefix, tmp_path):
    shell(f"cc {ROOT}/docs/examples/dns_count.c -o count $(pkg-config --cflags --libs --static "
          r"libfastpkt-capture | sed -E 's/-l(fastpkt\S*|zstd|lz4)/-l:lib\1.a/g')", tmp_path,
          PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
    assert not re.search("fastpkt|zstd|lz4", shell("readelf -d count", tmp_path))
    shell(f"zcat {ROOT}/tests/golden/869e7ea/capture.pcapng.gz | zstd >f && ./count f", tmp_path)


def test_a_program_builds_against_the_control_library_by_pkg_config(prefix, pair):
    shell(f"cc -std=c11 -Wall -Wpedantic -Werror {ROOT}/docs/examples/test_path.c -o test_path "
          f"$(pkg-config --cflags --libs libfastpkt-control) -Wl,-rpath,{prefix}/lib", pair.folder,
          PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
    key = pair.folder / "key"
    pair.b.run(prefix / "bin/xdp-server", "--new-key", key)
    pair.start_server("--listen", ":7462", "--key-file", key)
    assert pair.a.run(pair.folder / "test_path", pair.B, key).out.count("received 1000,") == 2
    assert "libfastpkt-control" in shell("man -M share/man fastpkt_tester_connect", prefix,
                                         MANWIDTH=200, LC_ALL="C")


def declared_functions(prefix):
    headers = "".join(path.read_text() for path in (prefix / "include/fastpkt").iterdir())
    declaration = r"^(?!typedef|static)(?:[a-z].*?\b)?(fastpkt_\w+)\("
    return set(re.findall(declaration, headers, re.MULTILINE))


def test_each_header_stands_alone_and_cpp_links_every_function(prefix, tmp_path):
    for header in (prefix / "include/fastpkt").iterdir():
        for compiler in ["cc -xc -std=c11", "c++ -xc++ -std=c++11"]:
            shell(f"{compiler} -Wall -Wextra -Wpedantic -Werror -fsyntax-only -Iinclude {header}",
                  prefix)
    uses = "".join(f"keep = (void *)&{name};" for name in declared_functions(prefix))
    (tmp_path / "main.cpp").write_text(
        "#include <fastpkt/capture.h>\n#include <fastpkt/control.h>\n"
        "#include <fastpkt/map_file.h>\n#include <fastpkt/profile.h>\n#include <cstdio>\n"
        "void *volatile keep;\n"
        f"int main() {{ {uses} std::puts(fastpkt_version()); }}\n")
    assert shell("c++ main.cpp $(pkg-config --cflags --libs libfastpkt-capture libfastpkt-control "
                 "libfastpkt-profile) && ./a.out",
                 tmp_path, LD_LIBRARY_PATH=prefix / "lib",
                 PKG_CONFIG_PATH=prefix / "lib/pkgconfig") == \
        shell("pkg-config --modversion lib/pkgconfig/libfastpkt.pc", prefix)


def test_the_library_exports_its_api_alone_and_has_no_mutable_globals(prefix):
    exported = re.findall(r" [TDBR] (\w+)", shell("nm -D --defined-only lib/*.so", prefix))
    # Beside its API, the core exports only what libfastpkt-control takes from its private version.
    private = re.findall(r" U (\w+)@LIBFASTPKT_PRIVATE",
                         shell("nm -D lib/libfastpkt-control.so", prefix))
    assert sorted(exported) == sorted([*declared_functions(prefix), *private])
    archive = shell("objdump -t lib/*.a", prefix)
    assert re.findall(r"^\w+ g.* (?!fastpkt_)(\w+)$", archive, re.MULTILINE) == []
    # fork() and libbpf's printer concern the whole process, as docs/architecture.md explains.
    variables = re.findall(r" O \.(?:data|bss|data\.rel|data\.rel\.local)\t\S+ +(\S+)", archive)
    assert set(variables) == {"lock", "listed", "handlers_installed", "applications_printer",
                              "listeners"}
    assert re.findall(r"\*UND\*.* (printf|puts|stdout|stderr|perror|exit|abort|signal)$",
                      archive, re.MULTILINE) == []
    # The keeper is a child process, and only gives its own SIGCHLD the default action.
    assert re.findall(r"([a-z]+\.c)\.o: +U sigaction$", shell("nm -A lib/*.a", prefix),
                      re.MULTILINE) == ["keeper.c"]


def test_nothing_installed_needs_librdkafka_to_start_or_to_link(prefix):
    needed = re.findall(r"NEEDED.*\[(.*)\]", shell("readelf -d bin/* lib/*.so", prefix))
    assert "libc.so.6" in needed and not [name for name in needed if "kafka" in name]
    assert " U rd_kafka" not in shell("nm lib/*.a", prefix)
    assert "rdkafka" not in shell("cat lib/pkgconfig/*.pc", prefix)


@pytest.mark.parametrize("command", [
    f"fastpkt-capture -r {ROOT}/tests/golden/869e7ea/capture.pcap --send",
    "fastpkt-collect --dir packets --group one --source"], ids=["capture", "collect"])
def test_a_build_without_kafka_refuses_it_and_names_the_remedy(prefix, pair, command):
    installed = prefix.parent / "without-kafka"
    assert b"rd_kafka_" in (prefix / "lib/libfastpkt-capture.so").read_bytes()
    assert b"rd_kafka_" not in (installed / "lib/libfastpkt-capture.so").read_bytes()
    refused = pair.a.run("env", "-C", pair.folder, *f"{installed}/bin/{command}".split(),
                         f"kafka://{pair.B}:9092/packets", "--insecure", status=1)
    assert "built without Kafka" in refused.err and "librdkafka-dev" in refused.err


def test_use_as_a_subproject_from_a_git_url(tmp_path, pair):
    origin = clone_working_tree(tmp_path / "origin")
    project = tmp_path / "project"
    (project / "subprojects").mkdir(parents=True)
    (project / "subprojects/libfastpkt.wrap").write_text(
        f"[wrap-git]\nurl = file://{origin}\nrevision = main\n\n"
        "[provide]\ndependency_names = libfastpkt\n")
    (project / "meson.build").write_text(
        "project('user', 'c')\n"
        "executable('send', 'send.c', dependencies: dependency('libfastpkt'))\n")
    shutil.copy(ROOT / "docs/examples/send.c", project)
    shell("meson setup build --force-fallback-for libfastpkt && ninja -C build send", project,
          CFLAGS="-g0")
    assert pair.a.run(project / "build/send", pair.B).out == "sent 100000 frames\n"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return clone_working_tree(tmp_path_factory.mktemp("demo") / "a checkout")


def test_the_demo_accounts_for_every_frame_and_leaves_nothing(lab, checkout):
    look = "ip netns list; ip -br link | cut -d' ' -f1"
    before = shell(look, checkout)
    out = shell("tools/demo.sh", checkout)
    counts = re.findall(r"^(?:sent|dropped) +([\d,]+)", out, re.MULTILINE)
    assert sum(int(count.replace(",", "")) for count in counts) == 3_000_000
    assert "Every frame is accounted for" in out
    assert shell(look, checkout) == before
    assert shell("git status --porcelain", checkout) == ""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_demo_ends_with_its_tools_at_a_signal(lab, checkout, tmp_path, number):
    def tools():
        # Seen from a chroot, a path in another mount namespace has the root's own before it.
        return shell('find /proc/[0-9]*/exe -lname "*$PWD/*" || true', checkout).split()

    demo = Process([checkout / "tools/demo.sh"], tmp_path, start_new_session=True)
    try:
        wait_until(lambda: "frames to" in demo.out, "the client")
        assert len(tools()) == 2
        # Ctrl-C goes to the whole group, and kill(1) to the script alone.
        (os.killpg if number == signal.SIGINT else os.kill)(demo.pid, number)
        demo.wait(0 if number == signal.SIGINT else -number)
        wait_until(lambda: not tools(), "the tools to end")
        assert ("Every frame is accounted for" in demo.out) == (number == signal.SIGINT)
        assert "3,000,000 frames" not in demo.out
    finally:
        demo.close()
