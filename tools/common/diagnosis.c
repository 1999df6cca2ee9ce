/* SPDX-License-Identifier: MIT */
#include "diagnosis.h"

void diagnosis_of_sender(struct diagnosis *diagnosis, struct fastpkt_sender *sender)
{
	struct fastpkt_link_stats link = { .struct_size = sizeof(link) };

	fastpkt_sender_link_stats(sender, &link);
	diagnosis->link_gaps = link.link_gaps;
	diagnosis->link_down_ns = link.link_down_ns;
	diagnosis->counter_count =
		fastpkt_sender_nic_counters(sender, diagnosis->counters, MAX_NIC_COUNTERS);
	diagnosis->finding_count = fastpkt_sender_findings(sender, diagnosis->findings);
}

void diagnosis_of_port(struct diagnosis *diagnosis, struct fastpkt_port *port)
{
	struct fastpkt_port_stats stats = { .struct_size = sizeof(stats) };

	fastpkt_port_stats(port, FASTPKT_ALL_QUEUES, &stats);
	diagnosis->link_gaps = stats.link_gaps;
	diagnosis->link_down_ns = stats.link_down_ns;
	diagnosis->counter_count =
		fastpkt_port_nic_counters(port, diagnosis->counters, MAX_NIC_COUNTERS);
	diagnosis->finding_count = 0;
}

struct remedy {
	char text[FASTPKT_MESSAGE_SIZE];
};

/* The finding's shell command, or the flag for its setting, or "". */
static struct remedy remedy_of(const struct fastpkt_finding *finding)
{
	static const char *const flags[] = {
		[FASTPKT_SETTING_MODE] = "--mode ",
		[FASTPKT_SETTING_METHOD] = "--compare",
		[FASTPKT_SETTING_CPUS] = "--cpus ",
		[FASTPKT_SETTING_QUEUES] = "--queues ",
		[FASTPKT_SETTING_BUSY_POLL] = "--busy-poll",
		[FASTPKT_SETTING_RATE] = "--rate ",
		[FASTPKT_SETTING_RX_RING_SIZE] = "--rx-ring ",
		[FASTPKT_SETTING_PEER_QUEUES] = "xdp-client --queues ",
		[FASTPKT_SETTING_PEER_SOURCES] = "xdp-client --src CIDR",
		[FASTPKT_SETTING_PEER_PROGRAM] = "xdp-server -i PEER --action count --port 9",
	};
	const char *value;
	uint32_t setting = fastpkt_finding_setting(finding, &value);
	struct remedy remedy;

	if (setting == FASTPKT_SETTING_METHOD && *value)
		snprintf(remedy.text, sizeof(remedy.text), "--method %s", value);
	else if (setting && setting < ARRAY_SIZE(flags))
		snprintf(remedy.text, sizeof(remedy.text), "%s%s", flags[setting], value);
	else
		snprintf(remedy.text, sizeof(remedy.text), "%s", finding->command);
	return remedy;
}

json_t *diagnosis_findings_json(const struct fastpkt_finding *list, unsigned int count)
{
	json_t *findings = json_array();

	for (unsigned int i = 0; i < count; i++) {
		const struct fastpkt_finding *finding = &list[i];
		struct remedy remedy = remedy_of(finding);

		json_array_append_new(findings, json_pack("{ss ss ss?}", "id", finding->id,
							  "message", finding->message, "command",
							  remedy.text[0] ? remedy.text : NULL));
	}
	return findings;
}

void diagnosis_add_json(const struct diagnosis *diagnosis, json_t *summary)
{
	json_t *counters = json_object();

	for (unsigned int i = 0; i < diagnosis->counter_count; i++)
		json_object_set_new(counters, text_safe(diagnosis->counters[i].name).chars,
				    json_count(diagnosis->counters[i].value));
	json_object_set_new(summary, "nic_counters", counters);
	json_object_set_new(summary, "link_gaps", json_count(diagnosis->link_gaps));
	json_object_set_new(summary, "link_down_seconds",
			    json_real(seconds(diagnosis->link_down_ns)));
	json_object_set_new(summary, "findings",
			    diagnosis_findings_json(diagnosis->findings, diagnosis->finding_count));
}

void diagnosis_print_findings(const char *label, const struct fastpkt_finding *list,
			      unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		const struct fastpkt_finding *finding = &list[i];
		struct remedy remedy = remedy_of(finding);

		output_row(i ? "" : label, "- %s", finding->message);
		if (remedy.text[0])
			output_row("", "    %s", remedy.text);
	}
}

void diagnosis_print(const struct diagnosis *diagnosis)
{
	for (unsigned int i = 0; i < diagnosis->counter_count; i++)
		output_row(i ? "" : "NIC", "%s +%s", text_safe(diagnosis->counters[i].name).chars,
			   text_count(diagnosis->counters[i].value).chars);
	if (diagnosis->link_gaps)
		output_row("link", "down %s time(s), for about %.1f s",
			   text_count(diagnosis->link_gaps).chars,
			   seconds(diagnosis->link_down_ns));
	diagnosis_print_findings("findings", diagnosis->findings, diagnosis->finding_count);
}

void diagnosis_report_check(const struct diagnosis *diagnosis, const struct output *output)
{
	if (output->json)
		output_json(json_pack(
			"{ss so}", "type", "summary", "findings",
			diagnosis_findings_json(diagnosis->findings, diagnosis->finding_count)));
	else if (diagnosis->finding_count)
		diagnosis_print_findings("findings", diagnosis->findings, diagnosis->finding_count);
	else
		output_row("findings", "nothing was found that would keep a run below line rate");
}
