/* SPDX-License-Identifier: MIT */
/* Drivers' names for their interrupts and counters. */
#include "nic/counters.h"
#include "nic/interrupts.h"
#include "unit.h"

TEST(an_interrupts_name_gives_its_queue)
{
	const struct {
		const char *name;
		int sending, receiving;
	} cases[] = {
		{ "enp1s0f1-TxRx-12", 12, 12 },
		{ "i40e-ens2f0np0-TxRx-3", 3, 3 },
		{ "mlx5_comp7@pci:0000:3b:00.1", 7, 7 },
		{ "ens5-Tx-Rx-1", 1, 1 },
		{ "eth0-rx-2", -1, 2 },
		{ "eth0-tx-2", 2, -1 },
		{ "virtio1-input.0", -1, 0 },
		{ "virtio1-output.4", 4, -1 },
		{ "eth0", -1, -1 },
		{ "mlx5_async0@pci:0000:3b:00.1", -1, -1 },
		{ "i40e-0000:3b:00.0:fdir-TxRx-0", -1, -1 },
		{ "i40e-0000:3b:00.0:misc", -1, -1 },
		{ "", -1, -1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(fastpkt_interrupt_queue(cases[i].name, true), cases[i].sending);
		assert_int_equal(fastpkt_interrupt_queue(cases[i].name, false), cases[i].receiving);
	}
}

TEST(a_counters_name_gives_its_kind)
{
	const struct {
		const char *driver, *name;
		enum counter_kind kind;
	} cases[] = {
		{ "mlx5_core", "rx_discards_phy", COUNTER_RX_LOSS },
		{ "ixgbe", "rx_no_dma_resources", COUNTER_RX_LOSS },
		{ "ice", "rx_dropped", COUNTER_RX_LOSS },
		{ "ice", "rx_dropped.nic", COUNTER_TROUBLE },
		{ "ixgbe", "rx_dropped", COUNTER_TROUBLE },
		{ "ixgbe", "rx_missed_errors", COUNTER_TROUBLE },
		{ "ixgbe", "rx_flow_control_xoff", COUNTER_PAUSE },
		{ "mlx5_core", "tx_pause_ctrl_phy", COUNTER_PAUSE },
		{ "mlx5_core", "rx_xdp_drop", COUNTER_OTHER },
		{ "ixgbe", "tx_flow_control_xon", COUNTER_OTHER },
		{ "ena", "rx0_interrupts", COUNTER_OTHER },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(fastpkt_counter_kind(cases[i].driver, cases[i].name),
				 cases[i].kind);
}

TEST(mlx5s_lack_of_buffers_counts_once_on_old_kernels_and_new)
{
	uint8_t kinds[] = { (uint8_t)fastpkt_counter_kind("mlx5_core", "rx_out_of_buffer") };
	struct nic_counters counters = { 1, NULL, calloc(2, sizeof(struct ethtool_stats)),
					 calloc(2, sizeof(struct ethtool_stats)), kinds };

	counters.at_start->data[0] = 100;
	counters.latest->data[0] = 600;
	assert_int_equal(fastpkt_counters_extra_rx_drops(&counters, 0), 500);
	assert_int_equal(fastpkt_counters_extra_rx_drops(&counters, 500), 0);
	free(counters.at_start);
	free(counters.latest);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_interrupts_name_gives_its_queue),
		cmocka_unit_test(a_counters_name_gives_its_kind),
		cmocka_unit_test(mlx5s_lack_of_buffers_counts_once_on_old_kernels_and_new),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
