/* SPDX-License-Identifier: MIT */
#include "listings.h"
#include "interfaces.h"

#include <linux/filter.h>
#include <linux/if_packet.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>

/* The choices of one interface. */
struct offer {
	int count;
	struct fastpkt_capture_choice choices[FASTPKT_MAX_CAPTURE_CHOICES];
};

static int ask(const struct settings *settings, const char *interface, enum listing listing,
	       struct offer *offer, const struct output *output)
{
	struct fastpkt_capture_options options = settings->capture;
	struct fastpkt_error error;

	options.interface = interface;
	offer->count = listing == LIST_CLOCKS
			       ? fastpkt_capture_timestamp_types(&options, offer->choices, &error)
			       : fastpkt_capture_link_types(&options, offer->choices, &error);
	return offer->count < 0 ? output_failure(output, &error, NULL) : KEEP_GOING;
}

/* As with tcpdump 4.99.3, the text goes to standard error. */
static void print_offer(const char *interface, enum listing listing, const struct offer *offer,
			const struct output *output)
{
	bool is_clock = listing == LIST_CLOCKS;

	if (!output->json)
		fprintf(stderr, "%s types for %s (use option -%c to set):\n",
			is_clock ? "Time stamp" : "Data link", text_safe(interface).chars,
			is_clock ? 'j' : 'y');
	for (int i = 0; i < offer->count; i++) {
		const struct fastpkt_capture_choice *choice = &offer->choices[i];

		if (output->json)
			output_json(json_pack("{ss ss ss ss sb}", "type",
					      is_clock ? "timestamp_type" : "link_type",
					      "interface", text_safe(interface).chars, "name",
					      choice->name, "description", choice->description,
					      "default", choice->is_default));
		else
			fprintf(stderr, "  %s (%s)%s\n", choice->name, choice->description,
				choice->link_type == DLT_DOCSIS ? " (printing not supported)" : "");
	}
}

static int list_choices(const struct settings *settings, const struct output *output)
{
	for (const char *const *name = settings->interfaces.names; *name; name++) {
		struct offer offer;
		int status = ask(settings, *name, settings->listing, &offer, output);

		if (status != KEEP_GOING)
			return status;
		print_offer(*name, settings->listing, &offer, output);
	}
	return STATUS_DONE;
}

static int link_type_of_file(const char *path, uint32_t *link_type, const struct output *output)
{
	struct fastpkt_reader *reader;
	struct fastpkt_error error;

	if (fastpkt_reader_open(path, &reader, &error))
		return output_failure(output, &error, NULL);
	*link_type = fastpkt_reader_link_type(reader);
	fastpkt_reader_close(reader);
	return KEEP_GOING;
}

static int link_type_by_name(const char *name, uint32_t *link_type, const struct output *output)
{
	int number = pcap_datalink_name_to_val(name);

	if (number < 0)
		return output_error(output, STATUS_USAGE,
				    "there is no link type '%.40s': -L lists an interface's", name);
	*link_type = number == DLT_RAW ? FASTPKT_LINK_RAW : (uint32_t)number;
	return KEEP_GOING;
}

/* Nothing is captured, so this needs no privilege. */
static int find_link_type(const struct settings *settings, uint32_t *link_type,
			  const struct output *output)
{
	struct offer offer;
	int status;

	*link_type = FASTPKT_LINK_ETHERNET;
	if (search_is_needed(&settings->search))
		return output_error(output, STATUS_USAGE,
				    "-d is about one link type: give one file with -r, or use -y");
	if (settings->capture.path)
		return link_type_of_file(settings->capture.path, link_type, output);
	if (settings->capture.link_name)
		return link_type_by_name(settings->capture.link_name, link_type, output);
	if (!settings->interfaces.count) {
		fputs("Warning: assuming Ethernet\n", stderr);
		return KEEP_GOING;
	}
	status = ask(settings, settings->interfaces.names[0], LIST_LINK_TYPES, &offer, output);
	for (int i = 0; i < offer.count; i++)
		if (offer.choices[i].is_default)
			*link_type = offer.choices[i].link_type;
	return status;
}

/* Returns false if out of memory. */
static bool append(struct bpf_program *program, const void *instructions, size_t count)
{
	struct bpf_insn *longer =
		reallocarray(program->bf_insns, program->bf_len + count, sizeof(*longer));

	if (!longer)
		return false;
	memcpy(longer + program->bf_len, instructions, count * sizeof(*longer));
	*program = (struct bpf_program){ program->bf_len + (unsigned int)count, longer };
	return true;
}

/* With a second filter, the program starts by asking the kernel for the packet's direction. */
static bool join(struct bpf_program *program, const struct fastpkt_filter *inbound,
		 const struct fastpkt_filter *outbound)
{
	size_t count;
	const void *code = fastpkt_filter_program(inbound, &count);
	const struct bpf_insn choice[] = {
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, (uint32_t)(SKF_AD_OFF + SKF_AD_PKTTYPE)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 0, 1),
		BPF_STMT(BPF_JMP | BPF_JA, (uint32_t)count),
	};

	if (!outbound)
		return append(program, code, count);
	if (!append(program, choice, ARRAY_SIZE(choice)) || !append(program, code, count))
		return false;
	code = fastpkt_filter_program(outbound, &count);
	return append(program, code, count);
}

static int compile(const struct settings *settings, uint32_t link_type, struct bpf_program *program,
		   const struct output *output)
{
	struct fastpkt_filter *first, *outbound = NULL;
	const char *text = settings->filter;
	struct fastpkt_error error;
	int result = fastpkt_filter_open(text, link_type, &first, &error), status = KEEP_GOING;

	if (result && !settings->capture.path &&
	    fastpkt_error_reason(&error) == FASTPKT_REASON_DIRECTION_IN_FILTER)
		result = fastpkt_filter_open_one_way(text, link_type, FASTPKT_DIRECTION_IN, &first,
						     &error)
				 ?: fastpkt_filter_open_one_way(text, link_type,
								FASTPKT_DIRECTION_OUT, &outbound,
								&error);
	if (result)
		status = output_failure(output, &error, NULL);
	else if (!join(program, first, outbound))
		status = output_error(output, STATUS_FAILED, "out of memory: free some");
	fastpkt_filter_close(first);
	fastpkt_filter_close(outbound);
	return status;
}

static void print_program(const struct settings *settings, struct bpf_program *program)
{
	for (unsigned int i = 0; i < program->bf_len; i++) {
		struct bpf_insn *one = &program->bf_insns[i];

		if (one->code == (BPF_RET | BPF_K) && one->k && settings->capture.snaplen)
			one->k = settings->capture.snaplen;
		if (settings->print.json)
			output_json(json_pack("{ss si si si so}", "type", "instruction", "code",
					      one->code, "jt", one->jt, "jf", one->jf, "k",
					      json_count(one->k)));
	}
	if (!settings->print.json)
		bpf_dump(program, (int)settings->dump_style);
}

static int dump_filter(const struct settings *settings, const struct output *output)
{
	struct bpf_program program = { 0 };
	uint32_t link_type;
	int status = find_link_type(settings, &link_type, output);

	if (status == KEEP_GOING)
		status = compile(settings, link_type, &program, output);
	if (status == KEEP_GOING)
		print_program(settings, &program);
	free(program.bf_insns);
	return status == KEEP_GOING ? STATUS_DONE : status;
}

int listings_print(const struct settings *settings, const struct output *output)
{
	int status = STATUS_DONE;

	if (settings->listing == LIST_INTERFACES)
		interfaces_print(output);
	else if (settings->listing)
		status = list_choices(settings, output);
	else if (settings->dump_style)
		status = dump_filter(settings, output);
	else
		return KEEP_GOING;
	return output_finish(output, status);
}
