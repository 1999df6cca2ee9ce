/* SPDX-License-Identifier: MIT */
/* What a search says about its window, and about what is missing from it. */
#include "search.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#define NS_PER_S UINT64_C(1000000000)

/* A sender that keeps dropping packets logs thousands of gaps. JSON has them all. */
#define MOST_GAP_LINES 20

static struct fastpkt_store_info info_of(const struct search *search)
{
	struct fastpkt_store_info info = { .struct_size = sizeof(info) };

	fastpkt_store_info(search->store, &info);
	return info;
}

static bool is_limit(uint64_t ns)
{
	return ns && ns != UINT64_MAX;
}

/* In a form that --from and --to take. */
static struct text local_time(uint64_t ns, const char *if_none)
{
	time_t seconds = (time_t)(ns / NS_PER_S);
	char clock[24] = "", zone[8] = "", fraction[12];
	struct tm local = { 0 };
	struct text text;
	size_t length;

	localtime_r(&seconds, &local);
	strftime(clock, sizeof(clock), "%F %T", &local);
	strftime(zone, sizeof(zone), "%z", &local);
	length = (size_t)snprintf(fraction, sizeof(fraction), ".%09" PRIu64, ns % NS_PER_S);
	while (length > 1 && !strncmp(fraction + length - 3, "000", 3))
		length -= 3;
	if (is_limit(ns))
		snprintf(text.chars, sizeof(text.chars), "%s%.*s %s", clock,
			 length > 1 ? (int)length : 0, fraction, zone);
	else
		snprintf(text.chars, sizeof(text.chars), "%s", if_none);
	return text;
}

/* As a packet's time is. */
static json_t *time_json(uint64_t ns)
{
	return is_limit(ns) ? json_sprintf("%" PRIu64 ".%09" PRIu64, ns / NS_PER_S, ns % NS_PER_S)
			    : json_null();
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

void search_announce(const struct search *search, const struct fastpkt_capture_info *capture)
{
	struct fastpkt_store_info info = info_of(search);

	fprintf(stderr, "reading from %s file%s, link-type %s (%s), snapshot length %u\n",
		text_count(info.files).chars, plural(info.files), capture->link_name,
		capture->link_description, capture->snaplen);
	if (is_limit(info.from_ns) || is_limit(info.to_ns))
		fprintf(stderr, "window: from %s to %s\n",
			local_time(info.from_ns, "the start").chars,
			local_time(info.to_ns, "the end").chars);
}

/* The library's notice has already named a file that cannot be read. */
static void print_gap(const struct fastpkt_gap *gap)
{
	const char *slash = strrchr(gap->path, '/');
	struct text count = text_count(gap->packets);

	fprintf(stderr, "gap: %s: ", text_safe(gap->host ?: slash ? slash + 1 : gap->path).chars);
	if (gap->packets)
		fprintf(stderr, "%s%s packet%s", gap->packets_incomplete ? "at least " : "",
			count.chars, plural(gap->packets));
	else
		fputs("an unknown number of packets", stderr);
	fprintf(stderr, " missing (%s) between %s and %s\n", fastpkt_gap_cause_name(gap->cause),
		local_time(gap->from_ns, "an unknown time").chars,
		local_time(gap->to_ns, "an unknown time").chars);
}

static json_t *gap_json(const struct fastpkt_gap *gap)
{
	return json_pack("{ss ss? ss so so so sb so}", "type", "gap", "host", gap->host, "cause",
			 fastpkt_gap_cause_name(gap->cause), "from", time_json(gap->from_ns), "to",
			 time_json(gap->to_ns), "packets",
			 json_count_if(gap->packets, gap->packets), "packets_complete",
			 !gap->packets_incomplete, "file", json_text(gap->path));
}

static void print_remarks(const struct search *search, const struct output *output, uint32_t causes)
{
	struct fastpkt_store_info info = info_of(search);

	if (causes & 1U << FASTPKT_GAP_ELSEWHERE)
		fprintf(stderr,
			"%s: the packets that are missing as `elsewhere` went to another collector: add its folder with another -r. If you have, that collector has deleted them. A gap of unknown size can also mean that the sender died\n",
			output->tool);
	if (causes & 1U << FASTPKT_GAP_UNEXPLAINED)
		fprintf(stderr,
			"%s: no log says why the packets that are missing as `unexplained` are gone. Their files were deleted or moved, or another collector has them: add any such folder with another -r\n",
			output->tool);
	if (info.repeats)
		fprintf(stderr, "%s repeated packet%s passed over\n",
			text_count(info.repeats).chars, plural(info.repeats));
	if (info.files_presumed)
		fprintf(stderr,
			"%s: passed over %s unindexed file%s by the times at the start and the end. If a clock was stepped, packets of the window may be among them: --exhaustive reads them all\n",
			output->tool, text_count(info.files_presumed).chars,
			plural(info.files_presumed));
}

int search_finish(struct search *search, const struct output *output, int status)
{
	struct fastpkt_gap gap = { .struct_size = sizeof(gap) };
	struct fastpkt_error error;
	uint32_t causes = 0; /* a bit for each */
	int result;

	if (!search->store)
		return status;
	while ((result = fastpkt_store_next_gap(search->store, &gap, &error)) > 0) {
		causes |= 1U << gap.cause;
		if (search->gaps++ < MOST_GAP_LINES)
			print_gap(&gap);
		if (output->json)
			output_json(gap_json(&gap));
	}
	if (search->gaps > MOST_GAP_LINES)
		fprintf(stderr, "gap: and %s more, which --json lists\n",
			text_count(search->gaps - MOST_GAP_LINES).chars);
	print_remarks(search, output, causes);
	if (result)
		return output_run_failure(output, &error);
	/* A gap log is read only now, so its failure has not ended the capture. */
	return !status && info_of(search).files_failed ? STATUS_FAILED : status;
}

json_t *search_summary(const struct search *search)
{
	struct fastpkt_store_info info = info_of(search);

	return json_pack("{so so so so so so so so so so so so}", "from", time_json(info.from_ns),
			 "to", time_json(info.to_ns), "files", json_count(info.files), "files_read",
			 json_count(info.files_read), "files_presumed",
			 json_count(info.files_presumed), "files_failed",
			 json_count(info.files_failed), "files_ignored",
			 json_count(info.files_ignored), "bytes_read", json_count(info.bytes_read),
			 "out_of_order", json_count(info.out_of_order), "gaps",
			 json_count(search->gaps), "repeats", json_count(info.repeats),
			 "files_unnumbered", json_count(info.files_unnumbered));
}
