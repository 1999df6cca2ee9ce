/* dns_count INTERFACE|FILE: the names that DNS queries ask for, in a file or in the next 10 s. */
#include <fastpkt/capture.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_NAMES 1000

static struct {
	char name[FASTPKT_DNS_NAME_SIZE];
	unsigned long count;
} names[MAX_NAMES + 1] = { [MAX_NAMES].name = "(others)" };

static void count_name(const char name[FASTPKT_DNS_NAME_SIZE])
{
	int i = 0;

	while (i < MAX_NAMES && names[i].count && strcmp(names[i].name, name) != 0)
		i++;
	if (!names[i].count++ && i < MAX_NAMES)
		memcpy(names[i].name, name, strlen(name) + 1);
}

static int on_packets(void *context, const struct fastpkt_packet *packets, unsigned int count)
{
	char name[FASTPKT_DNS_NAME_SIZE];
	struct fastpkt_dns_record question;
	struct fastpkt_decoded decoded;
	struct fastpkt_dns dns;

	for (unsigned int i = 0; i < count; i++)
		if (packets[i].data && !fastpkt_decode(&packets[i], &decoded) &&
		    !fastpkt_dns_find(&decoded, &dns) && !FASTPKT_DNS_IS_RESPONSE(dns.flags) &&
		    fastpkt_dns_next(&dns, &question) > 0 &&
		    question.section == FASTPKT_DNS_QUESTION &&
		    fastpkt_dns_name(&dns, question.name_offset, name) >= 0)
			count_name(name);
	return 0;
}

int main(int argc, char **argv)
{
	struct fastpkt_capture_options options = { sizeof(options), .filter = "udp dst port 53" };
	struct fastpkt_capture *capture = NULL;
	struct fastpkt_error error = { 0 };

	if (argc > 1 && !access(argv[1], F_OK)) {
		options.path = argv[1];
	} else {
		options.interface = argv[1];
		options.duration_ns = 10000000000;
	}
	if (fastpkt_capture_open(&options, &capture, &error) ||
	    fastpkt_capture_run(capture, on_packets, NULL, &error))
		fprintf(stderr, "%s\n", error.message);
	for (int i = 0; i <= MAX_NAMES; i++)
		if (names[i].count)
			printf("%lu %s\n", names[i].count, names[i].name);
	fastpkt_capture_close(capture);
	return error.code != 0;
}
