/* SPDX-License-Identifier: MIT */
#include "flows.h"

#include "formats.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#define DEFAULT_TOP 20

/* Ranking a full table holds up the capture for some milliseconds. */
#define VIEW_PERIOD_NS 1000000000U
#define DEFAULT_WINDOW_ROWS 24
#define LINES_BESIDE_ROWS 10
#define MAX_VIEW_ROWS 60

static int read_top(struct flow_settings *settings, const struct output *output)
{
	const char *text = settings->top_text;

	settings->top = text || output->json ? 0 : DEFAULT_TOP;
	if (!text || !strcmp(text, "all"))
		return KEEP_GOING;
	settings->top = text[strspn(text, "0123456789")] ? 0 : strtoull(text, NULL, 10);
	if (settings->top)
		return KEEP_GOING;
	return output_error(output, STATUS_USAGE, "--top '%.40s': give a number from 1, or `all`",
			    text);
}

int flows_check_settings(struct flow_settings *settings, const char *written_path,
			 const struct output *output)
{
	settings->table.struct_size = sizeof(settings->table);
	if (!settings->enabled && (settings->top_text || settings->has_order ||
				   settings->table.enter_tunnels || settings->table.max_bytes))
		return output_error(
			output, STATUS_USAGE,
			"--top, --flow-order, --flow-inner and --flow-memory are about conversations: add --flows");
	if (settings->enabled && written_path && !strcmp(written_path, "-"))
		return output_error(output, STATUS_USAGE,
				    "-w - and --flows both take standard output: write to a file");
	return read_top(settings, output);
}

int flows_open(struct flows *flows, const struct flow_settings *settings,
	       const struct output *output)
{
	static const struct hint hints[] = {
		{ -EINVAL, "--flow-memory" },
		{ -ENOMEM, "--flow-memory" },
		{ 0 },
	};
	struct fastpkt_error error;

	flows->settings = settings;
	if (settings->enabled && fastpkt_flow_table_open(&settings->table, &flows->table, &error))
		return output_failure(output, &error, hints);
	return KEEP_GOING;
}

void flows_close(struct flows *flows)
{
	fastpkt_flow_table_close(flows->table);
}

/* How many conversations and talkers fit on the screen together. */
static uint64_t rows_in_view(void)
{
	struct winsize window = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
	return (uint64_t)MIN(MAX((window.ws_row ?: DEFAULT_WINDOW_ROWS) - LINES_BESIDE_ROWS, 3),
			     MAX_VIEW_ROWS);
}

const char *flows_live_view(struct flows *flows, const struct output *output, uint64_t elapsed_ns)
{
	uint64_t rows, top;
	FILE *out;

	if (!flows->table || !output->live)
		return NULL;
	if (elapsed_ns < flows->view_due_ns)
		return flows->view;
	flows->view_due_ns = elapsed_ns + VIEW_PERIOD_NS;
	out = fmemopen(flows->view, sizeof(flows->view) - 1, "w");
	if (!out)
		return NULL;
	rows = rows_in_view();
	top = flows->settings->top ?: rows;
	fputc('\n', out);
	flows_write_list(out, flows->table, FASTPKT_FLOW_LIST_CONVERSATIONS,
			 MIN(top, rows - rows / 3));
	flows_write_list(out, flows->table, FASTPKT_FLOW_LIST_TALKERS, MIN(top, rows / 3));
	fclose(out);
	return flows->view;
}

int flows_report(const struct flows *flows, const struct output *output, int status)
{
	if (!flows->table)
		return status;
	if (output->json) {
		if (!flows_write_json(flows->table, flows->settings->top))
			return output_error(output, STATUS_FAILED, "out of memory: free some");
	} else {
		flows_write_list(stdout, flows->table, FASTPKT_FLOW_LIST_CONVERSATIONS,
				 flows->settings->top);
		flows_write_list(stdout, flows->table, FASTPKT_FLOW_LIST_TALKERS,
				 flows->settings->top);
		flows_write_totals(stdout, flows->table);
	}
	fflush(stdout);
	return status;
}
