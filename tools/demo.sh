#!/bin/bash
# Builds libfastpkt, and has xdp-client blast xdp-server between two private test hosts.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly frames=3000000 tools=build-demo/tools

make_hosts() {
	local host number=0
	mount -t tmpfs tmpfs /run
	ip netns add sender
	ip netns add receiver
	ip link add eth0 netns sender type veth peer eth0 netns receiver
	for host in sender receiver; do
		# The hosts then say nothing unasked.
		ip -n $host link set eth0 addrgenmode none 2>/dev/null || true
		ip -n $host address add 198.19.0.$((++number))/24 dev eth0
		ip -n $host link set eth0 up
	done
}

# figure FILE LABEL: a number from a summary.
figure() {
	awk -v label="$2" '/^[a-z]/ && $1 == label { gsub(",", "", $2); print $2 }' "$1"
}

account() {
	local offered sent refused received dropped
	offered=$(figure /run/client offered)
	sent=$(figure /run/client sent) refused=$(figure /run/client dropped)
	received=$(figure /run/server received) dropped=$(figure /run/server dropped)
	printf '\n%s offered = %s dropped by the sender + %s dropped by the receiver + %s received\n' \
		"$offered" "$refused" "$dropped" "$received"
	if ((sent + refused != offered || received + dropped != sent)) ||
		(($(figure /run/server corrupt) || $(figure /run/server duplicated))); then
		echo "The figures do not add up, or frames were damaged. Please report this." >&2
		exit 1
	fi
	echo "Every frame is accounted for. The rate is that of veth in copy mode, not of a NIC."
}

run_pair() {
	local server status=0
	local receive=(-i eth0 --action verify --rx-ring 32768 --duration 2m)
	local send=(--verify --count "$frames" 198.19.0.2)

	echo "receiver# xdp-server ${receive[*]}"
	: >/run/server
	# In a session of its own, so that Ctrl-C stops the client first.
	setsid ip netns exec receiver $tools/xdp-server "${receive[@]}" >/run/server &
	server=$!
	until grep -q ^ready /run/server; do
		kill -0 $server 2>/dev/null || exit 1
		sleep 0.05
	done
	cat /run/server

	printf '\nsender# xdp-client %s\n' "${send[*]}"
	ip netns exec sender $tools/xdp-client "${send[@]}" | tee -i /run/client

	printf '\nreceiver# ^C\n'
	kill -TERM $server
	wait $server || status=$?
	sed -n '/^received/,$p' /run/server
	# 3 says that frames were lost, which the account below must then explain.
	((status == 0 || status == 3))
}

if [[ ${1-} == --inside ]]; then
	trap : INT
	make_hosts
	run_pair
	account
	exit
fi
if ((EUID)); then
	echo "The demo makes network namespaces, which needs root: sudo $0" >&2
	exit 1
fi
tools/install-packages.sh
echo "Building in build-demo/"
tools/build.sh build-demo -Dtests=disabled
echo
# The hosts and their processes live in these namespaces, and so end with this one however it ends.
trap : INT
setpriv --pdeathsig KILL unshare --net --mount --pid --fork --kill-child tools/demo.sh --inside
