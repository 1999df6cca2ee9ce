/* SPDX-License-Identifier: MIT */
#include "nic/counters.h"

#include <stdlib.h>
#include <string.h>

/* Older kernels write all their counters whatever the room, and queues may be added meanwhile. */
#define SPARE_COUNTERS 16384

static const struct {
	const char *driver, *name;
	enum counter_kind kind;
} rx_losses[] = {
	{ "ixgbe", "rx_no_dma_resources", COUNTER_RX_LOSS },
	{ "i40e", "rx_dropped", COUNTER_RX_LOSS },
	{ "i40e", "port.rx_dropped", COUNTER_RX_LOSS },
	{ "i40e", "port.rx_discards", COUNTER_RX_LOSS },
	{ "ice", "rx_dropped", COUNTER_RX_LOSS },
	{ "mlx5_core", "rx_discards_phy", COUNTER_RX_LOSS },
	{ "mlx5_core", "rx_out_of_buffer", COUNTER_RX_MISSED },
};
static const char *const pause_words[] = { "xoff", "pause_ctrl", "pause_frames", NULL };
static const char *const trouble_words[] = { "drop",	 "discard", "miss",	     "_err",
					     "no_buf",	 "overrun", "out_of_buffer", "alloc_fail",
					     "exceeded", NULL };

static bool has_word(const char *name, const char *const *words)
{
	for (; *words; words++)
		if (strstr(name, *words))
			return true;
	return false;
}

enum counter_kind fastpkt_counter_kind(const char *driver, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(rx_losses); i++)
		if (!strcmp(driver, rx_losses[i].driver) && !strcmp(name, rx_losses[i].name))
			return rx_losses[i].kind;
	if (has_word(name, pause_words))
		return COUNTER_PAUSE;
	/* That is the program's verdict, which counting gives on purpose. */
	if (strstr(name, "xdp_drop"))
		return COUNTER_OTHER;
	return has_word(name, trouble_words) ? COUNTER_TROUBLE : COUNTER_OTHER;
}

static uint32_t ask_count(const struct nic *nic)
{
	struct ethtool_drvinfo driver = { .cmd = ETHTOOL_GDRVINFO };

	fastpkt_nic_ethtool(nic, &driver);
	return driver.n_stats;
}

static char *name_of(const struct nic_counters *counters, uint32_t index)
{
	return (char *)counters->names->data + (size_t)index * ETH_GSTRING_LEN;
}

static bool ask_values(const struct nic_counters *counters, const struct nic *nic,
		       struct ethtool_stats *values)
{
	values->cmd = ETHTOOL_GSTATS;
	values->n_stats = counters->count;
	return counters->count && ask_count(nic) == counters->count &&
	       fastpkt_nic_ethtool(nic, values);
}

int fastpkt_counters_open(struct nic_counters *counters, const struct nic *nic,
			  struct fastpkt_error *error)
{
	size_t room = (size_t)ask_count(nic) + SPARE_COUNTERS;

	counters->count = (uint32_t)(room - SPARE_COUNTERS);
	counters->names = calloc(1, sizeof(*counters->names) + room * ETH_GSTRING_LEN);
	counters->at_start = calloc(1, sizeof(*counters->at_start) + room * sizeof(uint64_t));
	counters->latest = calloc(1, sizeof(*counters->latest) + room * sizeof(uint64_t));
	counters->kinds = calloc(room, sizeof(*counters->kinds));
	if (!counters->names || !counters->at_start || !counters->latest || !counters->kinds)
		return FAIL_NO_MEMORY(error);

	counters->names->cmd = ETHTOOL_GSTRINGS;
	counters->names->string_set = ETH_SS_STATS;
	counters->names->len = counters->count;
	if (!fastpkt_nic_ethtool(nic, counters->names) ||
	    !ask_values(counters, nic, counters->at_start))
		counters->count = 0;
	for (uint32_t i = 0; i < counters->count; i++) {
		name_of(counters, i)[ETH_GSTRING_LEN - 1] = '\0';
		counters->kinds[i] =
			(uint8_t)fastpkt_counter_kind(nic->info.driver, name_of(counters, i));
	}
	return 0;
}

void fastpkt_counters_close(struct nic_counters *counters)
{
	free(counters->names);
	free(counters->at_start);
	free(counters->latest);
	free(counters->kinds);
}

void fastpkt_counters_refresh(struct nic_counters *counters, const struct nic *nic)
{
	ask_values(counters, nic, counters->latest);
}

static uint64_t rise(const struct nic_counters *counters, uint32_t index)
{
	return subtract_or_zero(counters->latest->data[index], counters->at_start->data[index]);
}

uint64_t fastpkt_counters_sum(const struct nic_counters *counters, enum counter_kind kind)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < counters->count; i++)
		if (counters->kinds[i] == kind)
			sum += rise(counters, i);
	return sum;
}

uint64_t fastpkt_counters_of_queues(const struct nic_counters *counters, const char *name)
{
	static const char infix[] = "x_queue_";
	uint64_t sum = 0;

	for (uint32_t i = 0; i < counters->count; i++) {
		const char *queue = strstr(name_of(counters, i), infix);
		const char *rest = queue ? strchr(queue + strlen(infix), '_') : NULL;

		if (rest && !strcmp(rest + 1, name))
			sum += rise(counters, i);
	}
	return sum;
}

uint64_t fastpkt_counters_extra_rx_drops(const struct nic_counters *counters,
					 uint64_t standard_missed)
{
	return fastpkt_counters_sum(counters, COUNTER_RX_LOSS) +
	       subtract_or_zero(fastpkt_counters_sum(counters, COUNTER_RX_MISSED), standard_missed);
}

unsigned int fastpkt_counters_list(const struct nic_counters *counters,
				   struct fastpkt_nic_counter *list, unsigned int room)
{
	unsigned int listed = 0;

	for (uint32_t i = 0; i < counters->count && listed < room; i++) {
		if (counters->kinds[i] == COUNTER_OTHER || !rise(counters, i))
			continue;
		memcpy(list[listed].name, name_of(counters, i), sizeof(list->name));
		list[listed++].value = rise(counters, i);
	}
	return listed;
}
