/* SPDX-License-Identifier: MIT */
/* A flow table as columns for people. */
#include "formats.h"
#include "output.h"
#include "print/json_members.h"

#include <net/ethernet.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#define NS_PER_SECOND 1000000000U
#define SECONDS_PER_DAY 86400
#define CELL_SIZE 96
#define TIME_SIZE 32

enum column {
	PROTOCOL,
	SOURCE,
	DESTINATION,
	PACKETS,
	BYTES,
	SENT,
	RECEIVED,
	FIRST,
	SECONDS,
	NETWORK,
	HOST,
	COLUMNS
};

static const char *const headings[][COLUMNS] = {
	[FASTPKT_FLOW_LIST_CONVERSATIONS] = { "protocol", "source", "destination", "packets",
					      "bytes", "bytes >", "bytes <", "first", "seconds",
					      "network", "host" },
	[FASTPKT_FLOW_LIST_TALKERS] = { NULL, "address", NULL, "packets", "bytes", "sent",
					"received", "first", "seconds", "network", "host" },
};

/* The entries are visited twice: without a stream to measure the columns, and then to write them.
 */
struct sheet {
	FILE *out;
	const char *const *headings;
	int widths[COLUMNS]; /* 0 for a column that is left out */
	uint64_t rows;
	uint64_t earliest_ns;
	uint64_t latest_ns;
	bool shows_dates;
};

static void write_protocol(char cell[CELL_SIZE], const struct fastpkt_flow_entry *entry)
{
	const char *name = json_protocol_name(entry->protocol);

	if (entry->source.address.version && name)
		snprintf(cell, CELL_SIZE, "%s", name);
	else if (entry->source.address.version)
		snprintf(cell, CELL_SIZE, "%u", entry->protocol);
	else if (entry->ether_type == ETHERTYPE_ARP)
		snprintf(cell, CELL_SIZE, "arp");
	else if (entry->ether_type)
		snprintf(cell, CELL_SIZE, "0x%04x", entry->ether_type);
	else
		snprintf(cell, CELL_SIZE, "other");
}

static void write_end(char cell[CELL_SIZE], const struct fastpkt_flow_end *end, bool has_port)
{
	char address[FASTPKT_ADDRESS_TEXT_SIZE] = "-";

	if (end->address.version)
		fastpkt_address_format(&end->address, address);
	else if (end->has_mac)
		fastpkt_mac_format(&end->mac, address);
	if (!has_port)
		snprintf(cell, CELL_SIZE, "%s", address);
	else
		snprintf(cell, CELL_SIZE, end->address.version == 6 ? "[%s]:%u" : "%s:%u", address,
			 end->port);
}

static void write_time(char *cell, uint64_t time_ns, bool with_date)
{
	time_t second = (time_t)(time_ns / NS_PER_SECOND);
	struct tm local = { 0 };

	localtime_r(&second, &local);
	strftime(cell, TIME_SIZE, with_date ? "%FT%T" : "%T", &local);
}

static void fill_cells(char cells[COLUMNS][CELL_SIZE], const struct fastpkt_flow_entry *entry,
		       bool with_date)
{
	const struct fastpkt_flow_end *source = &entry->source, *destination = &entry->destination;
	const char *bound = entry->max_missed_packets ? ">=" : "";
	const uint64_t counts[] = {
		[PACKETS] = source->packets + destination->packets,
		[BYTES] = source->bytes + destination->bytes,
		[SENT] = source->bytes,
		[RECEIVED] = destination->bytes,
	};

	write_protocol(cells[PROTOCOL], entry);
	write_end(cells[SOURCE], source, entry->has_ports);
	write_end(cells[DESTINATION], destination, entry->has_ports);
	for (size_t i = PACKETS; i <= RECEIVED; i++)
		snprintf(cells[i], CELL_SIZE, "%s%s", bound, text_count(counts[i]).chars);
	write_time(stpcpy(cells[FIRST], *bound ? "<=" : ""), entry->first_ns, with_date);
	snprintf(cells[SECONDS], CELL_SIZE, "%s%.3f", bound,
		 seconds(entry->last_ns - entry->first_ns));
	cells[NETWORK][0] = '\0';
	if (entry->has_tunnel_id)
		snprintf(cells[NETWORK], CELL_SIZE, "%u", entry->tunnel_id);
	snprintf(cells[HOST], CELL_SIZE, "%s", entry->host ? entry->host : "");
}

static void write_row(const struct sheet *sheet, const char *const cells[COLUMNS])
{
	int gap = 0;

	for (size_t i = 0; i < COLUMNS; i++) {
		const char *cell = cells[i] && *cells[i] ? cells[i] : "-";
		int padding = MAX(sheet->widths[i] - (int)strlen(cell), 0);
		bool is_number = i >= PACKETS && i != HOST;

		if (!sheet->widths[i])
			continue;
		fprintf(sheet->out, "%*s%s", gap + (is_number ? padding : 0), "", cell);
		gap = 2 + (is_number ? 0 : padding);
	}
	fputc('\n', sheet->out);
}

static int visit(void *context, const struct fastpkt_flow_entry *entry)
{
	struct sheet *sheet = context;
	char cells[COLUMNS][CELL_SIZE];
	const char *row[COLUMNS];

	fill_cells(cells, entry, sheet->shows_dates);
	for (size_t i = 0; i < COLUMNS; i++)
		row[i] = cells[i];
	if (sheet->out) {
		write_row(sheet, row);
		return ferror(sheet->out);
	}
	for (size_t i = 0; i < COLUMNS; i++)
		if (sheet->headings[i] && *row[i])
			sheet->widths[i] =
				MAX(sheet->widths[i],
				    (int)MAX(strlen(row[i]), strlen(sheet->headings[i])));
	sheet->rows++;
	sheet->earliest_ns = MIN(sheet->earliest_ns, entry->first_ns);
	sheet->latest_ns = MAX(sheet->latest_ns, entry->first_ns);
	return 0;
}

/* A time of day is enough unless the rows span a day or more. */
static void choose_time_format(struct sheet *sheet)
{
	sheet->shows_dates = seconds(sheet->latest_ns - sheet->earliest_ns) >= SECONDS_PER_DAY;
	if (sheet->shows_dates)
		sheet->widths[FIRST] += (int)strlen("2000-01-01T");
}

void flows_write_list(FILE *out, struct fastpkt_flow_table *table, enum fastpkt_flow_list list,
		      uint64_t limit)
{
	struct sheet sheet = { .headings = headings[list], .earliest_ns = UINT64_MAX };
	struct fastpkt_flow_table_stats stats;

	tzset();
	fastpkt_flow_table_list(table, list, limit, visit, &sheet);
	stats = flow_stats(table, list);
	fputs(list == FASTPKT_FLOW_LIST_TALKERS ? "Talkers: " : "Conversations: ", out);
	if (sheet.rows < stats.entries || stats.forgotten)
		fprintf(out, "the top %s of ", text_count(sheet.rows).chars);
	if (stats.forgotten)
		fprintf(out, "more than %s\n", text_count(stats.max_entries).chars);
	else
		fprintf(out, "%s\n", text_count(stats.entries).chars);
	if (sheet.rows) {
		choose_time_format(&sheet);
		sheet.out = out;
		write_row(&sheet, sheet.headings);
		fastpkt_flow_table_list(table, list, limit, visit, &sheet);
	}
	fputc('\n', out);
}

static void write_bounds(FILE *out, const char *noun, struct fastpkt_flow_table_stats stats)
{
	if (stats.forgotten)
		fprintf(out,
			"There were too many %ss for the memory (--flow-memory), so the lightest were forgotten.\n"
			"A %s with >= or a forgotten one may have up to %s packets and %s bytes that are not shown.\n",
			noun, noun, text_count(stats.max_missed_packets).chars,
			text_count(stats.max_missed_bytes).chars);
}

void flows_write_totals(FILE *out, struct fastpkt_flow_table *table)
{
	struct fastpkt_flow_table_stats stats = flow_stats(table, FASTPKT_FLOW_LIST_CONVERSATIONS);

	fprintf(out, "Total: %s packet%s, %s bytes\n", text_count(stats.packets).chars,
		stats.packets == 1 ? "" : "s", text_count(stats.bytes).chars);
	write_bounds(out, "conversation", stats);
	write_bounds(out, "talker", flow_stats(table, FASTPKT_FLOW_LIST_TALKERS));
}
