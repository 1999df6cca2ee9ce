"""Frames for each type, code, option and record of the protocols above IP, built from the RFCs."""
import itertools
from struct import pack

from frames import ethernet, ipv4, ipv6, packed, packet_of, udp, with_checksum
from lab import Pair

V4, V6 = packed("198.19.0.7"), packed("2001:2::7")
MAC = bytes.fromhex("02000000000a")
COUNTING = bytes(range(1, 200))
HOSTILE = b"a\x1b[2J\x07\x7f\x9b\xff\"\\ z"
BITS = [1 << bit for bit in range(16)]
DURATIONS = [0, 1, 59, 60, 3661, 90000, 700000, 40000000, 2**31, 2**32 - 1]


def segment(payload, port):
    header = pack("!HHIIBBHI", 40000, port, 1, 0, 0x50, 8, 1000, 0)
    return ipv4(with_checksum(header + payload, 16, 6), 6)


def icmp_frame(kind, code=0, rest=bytes(4)):
    return ipv4(with_checksum(pack("!BBH", kind, code, 0) + rest, 2), 1)


def icmpv6_frame(kind, code=0, rest=bytes(4)):
    message = pack("!BBH", kind, code, 0) + rest
    return ipv6(with_checksum(message, 2, 58, (Pair.A6, Pair.B6)), 58)


def name(text):
    return b"".join(bytes([len(label)]) + label for label in text.split(b".") if label) + b"\0"


def question(kind=1, klass=1, owner=name(b"www.example.org")):
    return owner + pack("!HH", kind, klass)


def record(kind=1, data=V4, klass=1, ttl=300, owner=b"\xc0\x0c"):
    return owner + pack("!HHIH", kind, klass, ttl, len(data)) + data


def edns(options=b"", ttl=0):
    return record(41, options, 1232, ttl, b"\0")


def dns_message(flags, *sections):
    counts = [len(section) for section in sections] + [0] * (4 - len(sections))
    return pack("!6H", 4660, flags, *counts) + b"".join(itertools.chain(*sections))


QUERY = ipv4(udp(dns_message(0x100, [question()]), 53))
PING, PING6 = icmp_frame(8), icmpv6_frame(128)


def icmp_extension(objects, version=2):
    return with_checksum(pack("!HH", version << 12, 0) + objects, 2)


def icmp():
    quoted = packet_of(ipv4(udp(bytes(30), 33434)))[:28]
    for kind in itertools.chain(range(20), [30, 40, 42, 255]):
        for code in range(18 if kind == 3 else 5):
            yield icmp_frame(kind, code, COUNTING[:4] + quoted)
    yield from (icmp_frame(kind, 0, COUNTING[:size]) for kind in range(19) for size in (0, 4, 16))
    for inner in segment(b"text", 443), PING, QUERY, icmp_frame(3, 3, bytes(4) + quoted):
        for code, size in itertools.product((2, 3, 4), (20, 28, 500)):
            yield icmp_frame(3, code, bytes(4) + packet_of(inner)[:size])
    for count, size, life in (1, 2, 30), (2, 2, 1800), (1, 2, 3725), (3, 2, 60), (1, 3, 0):
        yield icmp_frame(9, 0, pack("!BBH", count, size, life) + (V4 + b"\xff\0\0\1") * 2)
    label = pack("!HBBI", 8, 1, 1, 0x12345b40)
    for objects in (label, label * 2, pack("!HBB", 12, 1, 1) + COUNTING[:8], bytes(4),
                    pack("!HBB", 24, 9, 9) + COUNTING[:20], pack("!HBBI", 8, 2, 8, 5),
                    pack("!HBBI", 8, 1, 2, 5)):
        for kind, words, version in (11, 0, 2), (11, 32, 2), (3, 32, 1), (8, 0, 2):
            yield icmp_frame(kind, 0, pack("!BBH", 0, words, 0) + quoted.ljust(128, b"\0")
                             + icmp_extension(objects, version))
    yield from (icmp_frame(11, 0, bytes([0, words, 0, 0]) + quoted + COUNTING) for words in (0, 9))
    yield ipv4(b"\x08\0\0\1" + COUNTING[:20], 1)
    yield ipv4(b"\x08\0\0\1" + COUNTING[:20], 1, fragment=0x2000)


def discovery_option(kind, body):
    body += bytes(-(len(body) + 2) % 8)
    return bytes([kind, (len(body) + 2) // 8]) + body


def discovery_options():
    yield from (discovery_option(kind, COUNTING[:size]) for kind in [*range(25), 38, 255]
                for size in (6, 30))
    for flags, life in zip([0, *BITS[:8], 255], DURATIONS):
        yield discovery_option(3, pack("!BBIII", 64, flags, life, 600, 0) + V6)
        yield discovery_option(24, pack("!BBI", 48, flags, life) + V6[:flags % 3 * 8])
        yield discovery_option(25, pack("!HI", 0, life) + V6 * (flags % 3))
    yield discovery_option(25, bytes(14))
    yield discovery_option(31, pack("!HI", 0, 600) + name(b"example.org") + name(HOSTILE))
    yield discovery_option(1, MAC) + discovery_option(5, pack("!HI", 0, 1500))
    yield from (b"\1\0" + MAC, b"\1\2" + MAC, b"\1")


def icmpv6():
    quoted = packet_of(ipv6(with_checksum(udp(b"text", 33434), 6, 17, (Pair.A6, Pair.B6))))
    for kind, code in itertools.product(range(6), range(9)):
        yield icmpv6_frame(kind, code, COUNTING[:4] + quoted)
    for inner in ipv6(udp(b""), 6, [0, 60]), PING6, ipv6(udp(b""), 17, [43]), ipv6(b"", 59):
        yield icmpv6_frame(1, 4, bytes(4) + packet_of(inner))
    for kind in [100, *range(128, 138), 141, 142, *range(148, 155), 156, 160, 200, 201, 255]:
        yield from (icmpv6_frame(kind, 0, COUNTING[:4] + (V6 * 2)[:size]) for size in (0, 16, 32))
    for flags in 0, 0x18, 255, *BITS[:8]:
        yield icmpv6_frame(134, 0, pack("!BBHII", 64, flags, 1800, 30000, 1000))
        yield icmpv6_frame(136, 0, bytes([flags, 0, 0, 0]) + V6)
    yield from (icmpv6_frame(134, 0, bytes(12) + option) for option in discovery_options())
    for kind, size in (133, 0), (135, 1), (136, 1), (137, 2):
        yield icmpv6_frame(kind, 0, bytes(4) + V6 * size + discovery_option(1, MAC))
    for delay, flags, count in (1000, 2, 0), (0x9234, 0xa, 1), (0, 0, 2), (0xffff, 0xf, 3):
        yield icmpv6_frame(130, 0, pack("!HH", delay, 0) + V6
                           + pack("!BBH", flags, delay >> 8, count) + V6 * min(count, 2))
    for kind, count in itertools.product(range(8), range(4)):
        group = pack("!BBH", kind, 0, count) + V6 + V6 * min(count, 2)
        yield icmpv6_frame(143, 0, pack("!HH", 0, kind % 4) + group * 2)
    yield ipv6(b"\x80\0\0\1" + COUNTING[:20], 58)


def dns_records():
    host = b"\4mail\xc0\x10"
    known = {1: V4, 2: host, 5: host, 12: host, 39: host, 15: b"\0\x0a" + host, 28: V6,
             6: host * 2 + COUNTING[:20], 16: b"\3one\0" + bytes([len(HOSTILE)]) + HOSTILE,
             33: COUNTING[:6] + host, 38: b"\x40" + V6[8:] + host, 41: b"",
             250: name(b"hmac-sha256") + COUNTING[:8] + b"\0\4abcd" + COUNTING[:6],
             256: COUNTING[:4] + b"https://example.org/", 65535: b"\3abc"}
    for kind in [*range(111), *range(248, 262), 32768, 32769, 65534, 65535]:
        yield record(kind, known.get(kind, COUNTING[:8]))
    yield from (record(kind, b"") for kind in known)
    yield from (record(38, data) for data in (b"\0" + V6, b"\x80" + host, b"\x81" + host))
    yield from (record(klass=klass) for klass in (0, 2, 3, 4, 254, 255, 0x8001, 0x8003))
    yield from (record(ttl=ttl) for ttl in DURATIONS)


def edns_options():
    for code in [*range(20), 26946, 65001]:
        for size in 0, 1, 2, 4, 8, 16:
            yield pack("!HH", code, size) + COUNTING[:size]
    for family, address in (1, V4[:3]), (1, V4), (1, V6), (2, V6[:7]), (2, V6 * 2), (3, V4):
        yield pack("!HHHBB", 8, 4 + len(address), family, 24, 0) + address
    yield pack("!HH", 13, 13) + name(b"example.org")
    yield pack("!HH", 10, 8) + COUNTING[:8] + pack("!HH", 12, 3) + bytes(3)
    yield pack("!HH", 10, 9) + COUNTING[:8]


def dns_messages():
    asked = [question()]
    for flags in 0, *BITS[:15], *range(16), *range(0, 0x8000, 0x800), 0x7f0:
        yield dns_message(flags, asked)
        yield dns_message(flags | 0x8000, asked, [record()])
    for counts, flags in itertools.product(itertools.product(range(3), repeat=4),
                                           (0x100, 0x800, 0x8180)):
        parts = asked, [record(owner=name(b"a.b"))], [record(2, b"\0", owner=b"\0")], [edns()]
        yield dns_message(flags, *(part * count for part, count in zip(parts, counts)))
    for klass in 0, 3, 255, 0x8001, 0x8003:
        yield from (dns_message(flags, [question(255, klass)]) for flags in (0, 0x8000))
    for owner in b"\0", name(HOSTILE), name(b"x" * 63 + b".y"), b"\xc0\x0c", b"\xc0\xff", b"\x80a":
        yield dns_message(0, [question(owner=owner)])
        yield dns_message(0x8000, asked, [record(5, owner, owner=owner)])
    yield dns_message(0, [question(owner=name(b".".join([b"x" * 60] * 5)))])
    for high, low in itertools.product((0, 1, 2, 255), range(9)):
        yield dns_message(0x8180 | low, asked, [record()], [], [edns(ttl=high << 24 | low << 13)])
    yield from (dns_message(0x8180, asked, [answer]) for answer in dns_records())
    yield from (dns_message(0x100, asked, [], [], [edns(option)]) for option in edns_options())
    yield dns_message(0, asked, [], [], [record(41, b"", 0x8001, 0, b"\0")])
    yield from (bytes(size) for size in (0, 11))


def dns():
    for number, message in enumerate(dns_messages()):
        yield ipv4(udp(message, 53))
        if number % 16 == 0 or b"\x80\1" in message or b"\x80\3" in message:
            yield ipv4(udp(message, 5353))
            yield segment(pack("!H", len(message)) + message, 53)
    yield from (segment(b"\0\x20" + bytes(size), 53) for size in (0, 1, 20, 40))
    yield from (segment(data, 53) for data in (b"\0", b"\0\2ab"))


def http():
    methods = (b"GET get PUT COPY HEAD LOCK MOVE POLL POST BCOPY BMOVE MKCOL TRACE LABEL MERGE "
               b"DELETE SEARCH UNLOCK REPORT UPDATE NOTIFY BDELETE CONNECT OPTIONS CHECKIN PATCH "
               b"PROPFIND CHECKOUT CCM_POST SUBSCRIBE PROPPATCH BPROPFIND BPROPPATCH UNCHECKOUT "
               b"MKACTIVITY MKWORKSPACE UNSUBSCRIBE RPC_CONNECT VERSION-CONTROL BASELINE-CONTROL "
               b"PRI ACL GETS M-SEARCH").split()
    yield from (segment(method + b" / HTTP/1.1\r\nHost: a\r\n\r\n", 80) for method in methods)
    for text in (b"HTTP/1.1 200 OK\r\nServer: a\r\n\r\nbody\nmore", b"HTTP/1.1 200\n", b"GET",
                 b"HTTP/1.1 2000 OK\r\n", b"200 OK\r\n", b"any  404 x\n", b"a b 200 \n", b"GET ",
                 b"GET /unfinished", b"GET /\r", b"GET /\rx\n", b"GET\t/\ta\n\tb\n", b" GET /\n",
                 b"GET /" + HOSTILE + b"\r\n", b"GET /\r\nA: " + HOSTILE + b"\r\nB: c\r\n",
                 b"\r\nGET /\r\n", COUNTING, b"GET\r\n", b"a\n200 \n", b"HTTP/1.1 200",
                 b"x" * 127 + b" 200 \n", b"x" * 128 + b" 200 \n", b"GET /" + b"x" * 600 + b"\n",
                 b"GET \1\n", b"GET\1 \n"):
        yield from (segment(text, port) for port in (80, 8080))


def bootp(options, operation=1, hardware=b"\1\6", fields=bytes(25), client=MAC, names=b"",
          cookie=b"\x63\x82\x53\x63"):
    return ipv4(udp(bytes([operation]) + hardware + fields + client.ljust(16, b"\0")
                    + names.ljust(192, b"\0") + cookie + options, 67))


def dhcp_options():
    for code in range(1, 255):
        for size in 0, 1, 4, 9:
            yield bytes([code, size]) + COUNTING[:size]
    yield from (bytes([code, 1, value]) for code in (19, 46, 52, 53, 116) for value in range(20))
    yield from (bytes([code, len(HOSTILE)]) + HOSTILE for code in (12, 61, 77, 81))
    yield from (bytes([81, 7, flags, 0, flags & 1]) + b"host" for flags in (0, 15, *BITS[:8]))
    yield from (bytes([82, 10, kind, 3]) + b"abc\1\3def" for kind in range(8))
    yield from (bytes([55, 32, *range(first, first + 32)]) for first in range(0, 256, 32))
    for routes in b"\0" + V4, b"\x18\x0a\1\2" + V4 + b"\x20" + V4 * 2, b"\x21" + V4 * 3:
        yield from (bytes([code, len(routes)]) + routes for code in (121, 249))
    yield from (b"\x3d\7\1" + MAC, b"\x3d\4\0abc", b"\x4d\7\2ab\3cde", b"\x4d\3\0ab", b"\0\0\0",
                b"\x0c\4ab\0c", b"\x21\x10" + V4 * 4, b"\2\4\xff\xff\xff\0", b"\x33\4" + V4,
                b"\xff\0\0\x35\1\1", b"\x0c\x40abc", b"\x52\4\1\7ab", b"\x4d\3\7ab")


def dhcp():
    yield from (bootp(option + b"\xff\0\0") for option in dhcp_options())
    for operation, hardware in itertools.product(range(4), (b"\1\6", b"\6\6", b"\1\0")):
        yield bootp(b"\xff", operation, hardware, COUNTING[:25])
    yield from (bootp(b"", fields=bytes(7) + pack("!H", flags) + bytes(16))
                for flags in (1, 0x8000, 0x8001))
    yield bootp(b"\xff", names=HOSTILE.ljust(64, b"\0") + b"pxelinux.0")
    yield bootp(b"\xff", names=b"x" * 192)
    yield from (bootp(bytes(60), cookie=cookie) for cookie in (bytes(4), b"abcd"))
    yield from (ipv4(udp(COUNTING[:size], 68)) for size in (0, 1, 20, 50))


def ntp():
    def message(first=0x23, stratum=2, poll=6, times=(0, 0, 0, 0), reference=V4, rest=b""):
        return ipv4(udp(pack("!BBBbiI4s4Q", first, stratum, poll, -20, 0x1abcd * (3 - stratum),
                             0xffff, reference, *times) + rest, 123))

    yield from (message(first) for first in range(0, 256, 3))
    for stratum, reference in itertools.product((0, 1, 2, 15, 16, 62, 63, 255),
                                                (b"GPS", b"\x1b\xffab", b"")):
        yield message(stratum=stratum, reference=reference)
    yield from (message(poll=poll) for poll in (0, 1, 17, 30, 31, 32, 127, 128, 224, 225, 250))
    times = 0, 1, 0xe000000012345678, 0xe0000000ffffffff, 0xe000000580000000, 5 << 32
    yield from (message(times=(b, a, b, a)) for a, b in itertools.product(times, repeat=2))
    yield from (message(rest=COUNTING[:size]) for size in (1, 4, 8, 20, 24, 28, 68))
    for flags, count in itertools.product((1, 0x82, 0x46, 0x3f), (0, 4, 9)):
        yield ipv4(udp(pack("!BB5H", 0x16, flags, 1, 0x615, 3, 4, count) + b"text", 123))
    yield from (ipv4(udp(bytes([first]) * size, 123)) for first in (0x23, 0x16, 0x17)
                for size in (0, 1, 11, 47))


def tunnels():
    arp = ethernet(0x806, pack("!HHBBH", 1, 0x800, 6, 4, 1) + (MAC + V4) * 2)
    for frame in PING, PING6, QUERY, arp:
        yield ipv4(udp(b"\x08\0\0\0\1\2\3\0" + frame, 4789))
        for kind, inner in (b"\x65\x58", frame), (frame[12:14], frame[14:]):
            yield ipv4(udp(b"\0\0" + kind + b"\1\2\3\0" + inner, 6081))
            yield ipv4(b"\0\0" + kind + inner, 47)
    for flags in 0, 255, *BITS[:8]:
        yield ipv4(udp(bytes([flags]) + COUNTING[:7] + PING, 4789))
        yield ipv4(udp(bytes([flags & 0xc0, flags]) + b"\x65\x58" + COUNTING[:4] + PING, 6081))
        yield ipv4(udp(bytes([0, flags]) + b"\x65\x58" + bytes(4) + PING, 6081))
    for klass in 0, 255, *range(0x100, 0x112), 0xffef, 0xfff0, 0xffff:
        options = pack("!HBB", klass, klass & 0x81, 2) + COUNTING[:8] + pack("!HBB", 1, 2, 0)
        yield ipv4(udp(b"\4\0\x65\x58\0\0\7\0" + options + PING, 6081))
    yield ipv4(udp(b"\1\0\x65\x58\0\0\7\0\0\0\0\5" + PING, 6081))
    yield ipv4(udp(b"\x3f\0\x65\x58\0\0\7\0" + bytes(8), 6081))
    for kind in 0, 0x1234, 0x88be:
        yield ipv4(udp(pack("!HHI", 0, kind, 0) + COUNTING[:20], 6081))
        yield ipv4(pack("!HH", 0, kind) + COUNTING[:20], 47)
    for flags in *BITS, 0xb000, 0x3081, 0x2001, 0x2081, 0x8001, 7:
        fields = COUNTING[:4 * (flags & 0xb080).bit_count()]
        if flags == 0x4000:
            fields = COUNTING[:4] + b"\x08\0\0\4" + V4 + bytes(4)
        yield ipv4(pack("!HH", flags, 0x800) + fields + PING[14:], 47)
    for size in 0, 1, 3, 7:
        yield from (ipv4(udp(bytes(size), port)) for port in (4789, 6081))
        yield ipv4(b"\xb0\0\x08\0\0\0\0"[:size], 47)


SAMPLES = {make.__name__: make for make in (icmp, icmpv6, dns, http, dhcp, ntp, tunnels)}
