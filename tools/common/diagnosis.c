/* SPDX-License-Identifier: MIT */
#include "diagnosis.h"

void diagnosis_read_port(struct diagnosis *diagnosis, struct fastpkt_port *port)
{
	diagnosis->stats = (struct fastpkt_port_stats){ .struct_size = sizeof(diagnosis->stats) };
	fastpkt_port_stats(port, FASTPKT_ALL_QUEUES, &diagnosis->stats);
	diagnosis->counter_count =
		fastpkt_port_nic_counters(port, diagnosis->counters, MAX_NIC_COUNTERS);
}

static json_t *findings_json(const struct diagnosis *diagnosis)
{
	json_t *findings = json_array();

	for (unsigned int i = 0; i < diagnosis->finding_count; i++) {
		const struct fastpkt_finding *finding = &diagnosis->findings[i];

		json_array_append_new(findings,
				      json_pack("{ss ss ss?}", "id", finding->id, "message",
						finding->message, "command",
						finding->command[0] ? finding->command : NULL));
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
	json_object_set_new(summary, "link_gaps", json_count(diagnosis->stats.link_gaps));
	json_object_set_new(summary, "link_down_seconds",
			    json_real(seconds(diagnosis->stats.link_down_ns)));
	json_object_set_new(summary, "findings", findings_json(diagnosis));
}

static void print_findings(const struct diagnosis *diagnosis)
{
	for (unsigned int i = 0; i < diagnosis->finding_count; i++) {
		const struct fastpkt_finding *finding = &diagnosis->findings[i];

		output_row(i ? "" : "findings", "- %s", finding->message);
		if (finding->command[0])
			output_row("", "    %s", finding->command);
	}
}

void diagnosis_print(const struct diagnosis *diagnosis)
{
	for (unsigned int i = 0; i < diagnosis->counter_count; i++)
		output_row(i ? "" : "NIC", "%s +%s", text_safe(diagnosis->counters[i].name).chars,
			   text_count(diagnosis->counters[i].value).chars);
	if (diagnosis->stats.link_gaps)
		output_row("link", "down %s time(s), for about %.1f s",
			   text_count(diagnosis->stats.link_gaps).chars,
			   seconds(diagnosis->stats.link_down_ns));
	print_findings(diagnosis);
}

void diagnosis_report_check(const struct diagnosis *diagnosis, const struct output *output)
{
	if (output->json)
		output_json(json_pack("{ss so}", "type", "summary", "findings",
				      findings_json(diagnosis)));
	else if (diagnosis->finding_count)
		print_findings(diagnosis);
	else
		output_row("findings", "nothing was found that would keep a run below line rate");
}
