/* SPDX-License-Identifier: MIT */
/* Placement and findings, on made-up machines that are like common ones. */
#include "advise/findings.h"
#include "unit.h"

#include <stdio.h>
#include <string.h>

/* Two nodes of 8 cores with two threads each. CPU n + 16 is the sibling of n; the NIC is by 8-15.
 */
#define CORES 16
#define LINE_10G 14880952.0

static struct placement placement;
static struct run_facts facts;
static struct fastpkt_finding findings[FASTPKT_MAX_FINDINGS];

static struct cpu cpu_numbered(uint32_t number)
{
	return (struct cpu){ number, (int)number % CORES, number % CORES >= CORES / 2 };
}

/* Queue n interrupts CPU first_interrupt_cpu + n. */
static void use_queues(uint32_t queues, int first_interrupt_cpu)
{
	facts.port.queues = placement.queue_count = queues;
	for (uint32_t i = 0; i < queues; i++) {
		int cpu = first_interrupt_cpu + (int)i;

		placement.queues[i].interrupt = (struct queue_interrupt){ 100 + (int)i, cpu };
		placement.queues[i].interrupt_core = cpu % CORES;
	}
	fastpkt_placement_assign(&placement, facts.busy_poll);
}

static void ask_for_cpus(uint32_t first, uint32_t second)
{
	placement.asked = true;
	placement.cpu_count = 2;
	placement.cpus[0] = cpu_numbered(first);
	placement.cpus[1] = cpu_numbered(second);
	fastpkt_placement_assign(&placement, false);
}

static void set_up(const char *driver, uint64_t gbps, uint32_t queues, uint32_t max_queues)
{
	facts = (struct run_facts){
		.sending = true,
		.nic = { .name = "eth1",
			 .speed_bps = gbps * 1000000000,
			 .mtu = 1500,
			 .rx_queues = queues,
			 .tx_queues = queues,
			 .numa_node = 1,
			 .physical = true },
		.driver = { "0000:81:00.0", max_queues, 512, 4096, false, "", 0 },
		.port = { .mode = FASTPKT_MODE_ZERO_COPY, .xdp_hook = FASTPKT_XDP_NATIVE },
		.placement = &placement,
		.online_cpu_count = 2 * CORES,
		.frame_size = 64,
	};
	snprintf(facts.nic.driver, sizeof(facts.nic.driver), "%s", driver);
	placement = (struct placement){ .cpu_count = facts.allowed_cpu_count = 2 * CORES };
	for (uint32_t i = 0; i < 2 * CORES; i++)
		placement.cpus[i] = facts.allowed_cpus[i] = cpu_numbered(i);
}

static void ran_at(double pps)
{
	facts.ran = true;
	facts.pps = pps;
	facts.frames = (uint64_t)pps * 10;
	facts.busiest_queue_frames = facts.frames / facts.port.queues;
}

/* Each finding as "id: command;" or "id: setting=value;". */
static void assert_findings(const char *expected)
{
	static const char *const settings[] = {
		"",	     "mode=", "method",	       "cpus=",	       "queues=",
		"busy_poll", "rate=", "rx_ring_size=", "peer_queues=", "peer_sources"
	};
	unsigned int count = fastpkt_findings_of(&facts, findings);
	char text[4096] = "", *end = text;

	for (unsigned int i = 0; i < count; i++) {
		const char *value;
		uint32_t setting = fastpkt_finding_setting(&findings[i], &value);

		end += sprintf(end, "%s: %s%s%s;", findings[i].id, findings[i].command,
			       settings[setting], value);
	}
	assert_string_equal(text, expected);
}

static void assert_cpus(const char *expected)
{
	char text[256] = "", *end = text;

	for (uint32_t i = 0; i < placement.queue_count; i++)
		end += sprintf(end, "%s%u", i ? " " : "", placement.queues[i].cpu.number);
	assert_string_equal(text, expected);
}

TEST(threads_take_near_cores_of_their_own_away_from_the_interrupts)
{
	set_up("ixgbe", 10, 32, 63);
	use_queues(3, 8);
	assert_cpus("11 12 13");
}

TEST(with_no_core_to_spare_a_thread_takes_the_sibling_of_its_own_interrupt)
{
	set_up("ixgbe", 10, 32, 63);
	use_queues(8, 8);
	assert_cpus("24 25 26 27 28 29 30 31");
}

TEST(a_busy_polling_thread_goes_to_its_interrupt_unless_that_is_far)
{
	set_up("ixgbe", 10, 32, 63);
	facts.busy_poll = true;
	use_queues(3, 7);
	assert_cpus("10 8 9");
}

TEST(no_cpu_gets_two_threads_while_another_has_none)
{
	bool used[2 * CORES] = { false };

	set_up("mlx5_core", 25, 32, 32);
	use_queues(2 * CORES, 0);
	for (uint32_t i = 0; i < 2 * CORES; i++) {
		assert_int_equal(placement.queues[i].cpu.near, i < CORES);
		assert_false(used[placement.queues[i].cpu.number]);
		used[placement.queues[i].cpu.number] = true;
	}
}

TEST(a_sound_set_up_has_no_findings)
{
	set_up("ixgbe", 10, 32, 63);
	use_queues(2, 8);
	assert_findings("");
	facts.target_pps = 1e6;
	ran_at(0.995e6);
	assert_findings("");
}

TEST(at_line_rate_nothing_else_is_said)
{
	set_up("ixgbe", 10, 32, 63);
	use_queues(32, 0);
	facts.frame_size = 146;
	ran_at(7.53e6);
	assert_findings("line_rate: ;");
}

TEST(ixgbe_on_one_queue_needs_another)
{
	set_up("ixgbe", 10, 32, 63);
	use_queues(1, 8);
	ran_at(9e6);
	assert_findings("few_queues: queues=2;");
	facts.nic.tx_queues = 1;
	assert_findings("few_queues: ethtool -L eth1 combined 2;");
}

TEST(ixgbe_held_back_by_pause_frames_is_not_short_of_queues)
{
	set_up("ixgbe", 10, 32, 63);
	use_queues(2, 8);
	facts.driver.pause = true;
	assert_findings("pause_frames: ethtool -A eth1 autoneg off rx off tx off;");
	ran_at(LINE_10G / 3);
	facts.pause_frames = 5000;
	assert_findings("pause_frames: ethtool -A eth1 autoneg off rx off tx off;");
}

TEST(i40e_in_copy_mode_is_told_why)
{
	set_up("i40e", 10, 16, 64);
	use_queues(4, 8);
	facts.port.mode = FASTPKT_MODE_COPY;
	facts.nic.mtu = 9000;
	snprintf(facts.port.fallback, sizeof(facts.port.fallback), "not at this MTU");
	ran_at(6e6);
	assert_findings("copy_mode: ip link set eth1 mtu 1500;few_queues: queues=8;");
	assert_contains(findings[0].message, "not at this MTU");
	facts.copy_was_asked = true;
	assert_findings("copy_mode: mode=auto;few_queues: queues=8;");
}

TEST(i40e_on_badly_chosen_cpus_gets_better_ones)
{
	set_up("i40e", 10, 16, 64);
	use_queues(2, 14);
	ask_for_cpus(0, 1);
	assert_findings("wrong_numa_node: cpus=8,9;");
	ask_for_cpus(8, 24);
	assert_findings("shared_core: cpus=8,9;");
	ask_for_cpus(8, 31);
	assert_findings("shared_interrupt_core: echo 9 > /proc/irq/101/smp_affinity_list;");
}

TEST(mlx5_in_a_small_container_is_short_of_cores)
{
	set_up("mlx5_core", 25, 32, 32);
	facts.allowed_cpu_count = placement.cpu_count = 2;
	use_queues(2, 0);
	ran_at(20e6);
	assert_findings(
		"few_cores: taskset -c 0-31 COMMAND;wrong_numa_node: numactl --cpunodebind 1 COMMAND;"
		"shared_interrupt_core: busy_poll;");
}

TEST(mlx5_as_a_receiver_explains_its_drops)
{
	set_up("mlx5_core", 25, 2, 32);
	facts.sending = false;
	use_queues(2, 8);
	ran_at(16e6);
	assert_findings("");
	facts.nic_drops = 210000000;
	assert_findings(
		"few_queues: ethtool -L eth1 combined 5;nic_drops: ethtool -G eth1 rx 4096;");
}

TEST(drops_during_a_link_flap_are_not_blamed_on_the_mtu)
{
	set_up("veth", 10, 1, 1);
	facts.sending = false;
	facts.nic.physical = false;
	use_queues(1, 8);
	ran_at(1000);
	facts.nic_drops = 400;
	for (facts.link_gaps = 0; facts.link_gaps < 2; facts.link_gaps++) {
		unsigned int count = fastpkt_findings_of(&facts, findings);
		const char *message = "";

		for (unsigned int i = 0; i < count; i++)
			if (!strcmp(findings[i].id, "nic_drops"))
				message = findings[i].message;
		assert_int_equal(strstr(message, "MTU") != NULL, !facts.link_gaps);
		assert_int_equal(strstr(message, "link was down") != NULL, facts.link_gaps);
	}
}

TEST(a_receiver_with_one_busy_queue_is_told_to_vary_sources)
{
	set_up("ixgbe", 10, 4, 63);
	facts.sending = false;
	use_queues(4, 8);
	ran_at(1e6);
	facts.busiest_queue_frames = facts.frames / 100 * 95;
	assert_findings("one_queue: peer_sources;");
	assert_contains(findings[0].message, "95%");
}

TEST(a_rate_that_says_nothing_of_the_queues_gives_no_advice_on_them)
{
	set_up("i40e", 10, 16, 64);
	use_queues(1, 8);
	ran_at(1e5);
	facts.frames = 10;
	assert_findings("unexplained: ;");
	ran_at(1e5);
	facts.link_gaps = 1;
	assert_findings("link_gaps: dmesg | grep eth1;");
}

TEST(a_receiver_that_sends_pauses_is_still_short_of_queues)
{
	set_up("i40e", 10, 1, 64);
	facts.sending = false;
	use_queues(1, 8);
	ran_at(LINE_10G / 3);
	facts.pause_frames = 5000;
	assert_findings(
		"few_queues: ethtool -L eth1 combined 3;pause_frames: ethtool -A eth1 rx off tx off;");
}

TEST(the_link_bounds_the_rate_but_veth_has_none)
{
	set_up("ixgbe", 10, 32, 63);
	use_queues(2, 8);
	facts.target_pps = 3 * LINE_10G;
	assert_findings("rate_above_link: rate=100%;");
	facts.target_pps = 0;
	facts.nic.physical = false;
	facts.port.mode = FASTPKT_MODE_COPY;
	ran_at(2 * LINE_10G);
	assert_findings("copy_mode: ;");
}

TEST(a_name_cannot_put_a_command_into_a_finding)
{
	set_up("ixgbe", 10, 32, 63);
	use_queues(2, 8);
	facts.driver.pause = true;
	snprintf(facts.nic.name, sizeof(facts.nic.name), "a;reboot");
	assert_findings("pause_frames: ethtool -A INTERFACE autoneg off rx off tx off;");
}

TEST(another_method_gets_no_advice_that_is_for_af_xdp)
{
	set_up("ixgbe", 10, 1, 16);
	facts.port.mode = FASTPKT_MODE_COPY;
	facts.other_method = true;
	use_queues(2, 8);
	ask_for_cpus(8, 9);
	ran_at(1e6);
	assert_findings("slow_method: method;");
	facts.nic.physical = false;
	facts.unsplit = true;
	assert_findings("no_wire: ;gso_unsplit: ethtool -K eth1 tx-udp-segmentation off;");
}

TEST(a_thread_that_waits_for_its_cpu_is_not_short_of_queues)
{
	set_up("ixgbe", 10, 32, 63);
	use_queues(1, 8);
	ran_at(5e6);
	placement.queues[0].time = (struct thread_time){ 9800000000, 200000000 };
	assert_findings("few_queues: queues=3;");
	placement.queues[0].time = (struct thread_time){ 4000000000, 6000000000 };
	assert_findings("busy_cpu: ps -eLo psr,pcpu,pid,comm --sort=-pcpu | awk '$1 == 9' | head;");
	assert_contains(findings[0].message, "CPU 9 during 60%");
	use_queues(2, 14);
	ask_for_cpus(8, 8);
	assert_findings("shared_core: cpus=8,9;");
}

TEST(a_replay_is_not_told_to_use_more_queues)
{
	set_up("ixgbe", 10, 32, 63);
	use_queues(1, 8);
	facts.from_source = true;
	assert_findings("one_thread: ;");
	ran_at(3e6);
	assert_findings("one_thread: ;");
}

TEST(frames_that_the_device_refused_are_the_cause_of_a_low_rate)
{
	set_up("ixgbe", 10, 32, 63);
	use_queues(1, 8);
	ran_at(3e6);
	facts.ring_drops = facts.frames;
	assert_findings("tx_drops: ip -s -s link show eth1;");
}

TEST(a_receiver_is_short_of_queues_only_if_they_were_all_at_work)
{
	set_up("ixgbe", 10, 2, 63);
	facts.sending = false;
	use_queues(2, 8);
	ran_at(4e6);
	facts.ring_drops = facts.frames;
	facts.rings.longest_backlog = 20000;
	placement.queues[1].time.ran_ns = 9900000000;
	assert_findings("few_queues: ethtool -L eth1 combined 4;ring_drops: rx_ring_size=32768;");
	facts.busiest_queue_frames = facts.frames;
	assert_findings("ring_drops: rx_ring_size=32768;one_queue: peer_sources;");
	ran_at(4e6);
	placement.queues[1].time.ran_ns = 1000000000;
	assert_findings("ring_drops: rx_ring_size=32768;");
}

TEST(a_ring_size_is_advised_only_if_one_would_have_been_enough)
{
	set_up("ixgbe", 10, 2, 63);
	facts.sending = false;
	use_queues(2, 8);
	ran_at(4e6);
	placement.queues[1].time.ran_ns = 1000000000;
	facts.ring_drops = 3000000;
	assert_findings("ring_drops: ;");
	facts.rings.longest_backlog = 60000;
	assert_findings("ring_drops: rx_ring_size=131072;");
	facts.rings.longest_backlog = 1048576;
	assert_findings("ring_drops: rx_ring_size=1048576;");
	facts.rings.longest_backlog++;
	assert_findings("ring_drops: ;");
	facts.rings = (struct ring_evidence){ 60000, { 1000000000, 500000, 55904 } };
	assert_findings("ring_drops: ;");
}

TEST(advice_on_queues_leaves_a_driver_the_channels_that_its_xdp_needs)
{
	static const struct {
		const char *driver, *version;
		uint32_t combined, split;
		const char *expected;
	} cases[] = {
		{ "ena", "6.12.0", 8, 0, "few_queues: ethtool -L eth1 combined 4;" },
		{ "ena", "2.9.1g", 8, 0, "few_queues: ethtool -L eth1 combined 4;" },
		{ "ena", "2.17.0g", 8, 0, "few_queues: ethtool -L eth1 combined 8;" },
		{ "gve", "1.0.0", 0, 8, "few_queues: ethtool -L eth1 rx 4 tx 4;" },
		{ "sfc", "6.12.0", 0, 0, "few_queues: ;" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		set_up(cases[i].driver, 100, 1, cases[i].combined);
		facts.driver.max_split_queues = cases[i].split;
		snprintf(facts.driver.version, sizeof(facts.driver.version), "%s",
			 cases[i].version);
		use_queues(1, 8);
		assert_findings(cases[i].expected);
	}
}

TEST(only_a_nic_with_a_cable_is_told_to_check_it)
{
	const char *const drivers[] = { "ixgbe", "ena", "virtio_net" };

	for (size_t i = 0; i < ARRAY_SIZE(drivers); i++) {
		set_up(drivers[i], 10, 1, 1);
		facts.sending = false;
		use_queues(1, 8);
		ran_at(1e6);
		facts.nic_errors = 5;
		assert_findings("nic_errors: ethtool -S eth1;");
		assert_int_equal(strstr(findings[0].message, "cable") != NULL, i == 0);
	}
}

TEST(a_bond_is_advised_through_its_members)
{
	set_up("bonding", 10, 4, 0);
	facts.has_members = true;
	use_queues(2, 8);
	ran_at(5e6);
	facts.pause_frames = facts.nic_drops = 5;
	assert_findings("pause_frames: ethtool -A MEMBER autoneg off rx off tx off;"
			"nic_drops: ethtool -S MEMBER;");
}

TEST(a_smaller_mtu_is_advised_only_where_the_mtu_is_the_cause)
{
	set_up("bnxt_en", 1, 4, 4);
	use_queues(2, 8);
	facts.port.mode = FASTPKT_MODE_COPY;
	facts.nic.mtu = 9000;
	snprintf(facts.port.fallback, sizeof(facts.port.fallback), "no zero-copy in this kernel");
	assert_findings("copy_mode: ;");
}

/* Whatever this machine's cores are, two halves share none of them unless there is only one. */
TEST(the_shares_of_the_cores_are_apart)
{
	struct placement *halves = calloc(2, sizeof(*halves));
	uint32_t cores = 0;

	assert_non_null(halves);
	for (uint32_t part = 0; part < 2; part++) {
		assert_int_equal(fastpkt_placement_list(&halves[part], NULL, 0, part, NULL), 0);
		cores = fastpkt_placement_best_cores(&halves[part], -1);
		fastpkt_placement_keep_share(&halves[part], -1, (struct core_share){ part, 2 });
		assert_int_equal(fastpkt_placement_best_cores(&halves[part], -1),
				 MAX(cores / 2, 1));
	}
	for (uint32_t i = 0; i < halves[0].cpu_count; i++)
		for (uint32_t j = 0; j < halves[1].cpu_count; j++)
			assert_int_equal(halves[0].cpus[i].core == halves[1].cpus[j].core,
					 cores == 1);
	free(halves);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_shares_of_the_cores_are_apart),
		cmocka_unit_test(threads_take_near_cores_of_their_own_away_from_the_interrupts),
		cmocka_unit_test(
			with_no_core_to_spare_a_thread_takes_the_sibling_of_its_own_interrupt),
		cmocka_unit_test(a_busy_polling_thread_goes_to_its_interrupt_unless_that_is_far),
		cmocka_unit_test(no_cpu_gets_two_threads_while_another_has_none),
		cmocka_unit_test(a_sound_set_up_has_no_findings),
		cmocka_unit_test(at_line_rate_nothing_else_is_said),
		cmocka_unit_test(ixgbe_on_one_queue_needs_another),
		cmocka_unit_test(ixgbe_held_back_by_pause_frames_is_not_short_of_queues),
		cmocka_unit_test(i40e_in_copy_mode_is_told_why),
		cmocka_unit_test(i40e_on_badly_chosen_cpus_gets_better_ones),
		cmocka_unit_test(mlx5_in_a_small_container_is_short_of_cores),
		cmocka_unit_test(mlx5_as_a_receiver_explains_its_drops),
		cmocka_unit_test(drops_during_a_link_flap_are_not_blamed_on_the_mtu),
		cmocka_unit_test(a_receiver_with_one_busy_queue_is_told_to_vary_sources),
		cmocka_unit_test(a_rate_that_says_nothing_of_the_queues_gives_no_advice_on_them),
		cmocka_unit_test(a_receiver_that_sends_pauses_is_still_short_of_queues),
		cmocka_unit_test(the_link_bounds_the_rate_but_veth_has_none),
		cmocka_unit_test(another_method_gets_no_advice_that_is_for_af_xdp),
		cmocka_unit_test(a_name_cannot_put_a_command_into_a_finding),
		cmocka_unit_test(a_thread_that_waits_for_its_cpu_is_not_short_of_queues),
		cmocka_unit_test(a_replay_is_not_told_to_use_more_queues),
		cmocka_unit_test(frames_that_the_device_refused_are_the_cause_of_a_low_rate),
		cmocka_unit_test(a_receiver_is_short_of_queues_only_if_they_were_all_at_work),
		cmocka_unit_test(a_ring_size_is_advised_only_if_one_would_have_been_enough),
		cmocka_unit_test(advice_on_queues_leaves_a_driver_the_channels_that_its_xdp_needs),
		cmocka_unit_test(only_a_nic_with_a_cable_is_told_to_check_it),
		cmocka_unit_test(a_bond_is_advised_through_its_members),
		cmocka_unit_test(a_smaller_mtu_is_advised_only_where_the_mtu_is_the_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
