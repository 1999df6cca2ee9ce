/* SPDX-License-Identifier: MIT */
/* librdkafka gives one code to many causes, so some are told apart by the words of its text. */
#include "kafka/explain.h"

#include <stdio.h>

/* Before version 2.6.1, librdkafka sent a nonce for SCRAM that Kafka 4 refuses. */
#define FIRST_VERSION_WITH_SOUND_SCRAM 0x02060100

struct report {
	const struct kafka *kafka;
	const char *text;		     /* for matching only, since it may hold a secret */
	char broker[KAFKA_BROKER_TEXT_SIZE]; /* HOST:PORT, or "" */
	char subject[100];		     /* "the broker HOST:PORT", or "a broker" */
	char detail[160];
};

/* The text starts with "[PROTOCOL://]HOST:PORT/ID: ", or with "ROLE[/ID]: HOST:PORT: ". */
const char *fastpkt_kafka_find_broker(const char *detail, char broker[KAFKA_BROKER_TEXT_SIZE])
{
	const char *text = detail;

	*broker = '\0';
	for (int part = 0; part < 2; part++) {
		size_t len = strcspn(text, " ");
		const char *scheme = memmem(text, len, "://", 3);
		const char *name = scheme ? scheme + 3 : text;
		size_t name_len;

		if (len < 2 || text[len - 1] != ':' || !text[len])
			break;
		name_len = MIN(strcspn(name, "/"), (size_t)(text + len - 1 - name));
		text += len + 1;
		if (memchr(name, ':', name_len)) {
			snprintf(broker, KAFKA_BROKER_TEXT_SIZE, "%.*s", (int)name_len, name);
			return text;
		}
	}
	return detail;
}

static void take_apart(struct report *report)
{
	const char *rest = fastpkt_kafka_find_broker(report->text, report->broker);
	const char *timing = strstr(rest, " (after ");
	const char *shown = fastpkt_kafka_config_censor(&report->kafka->config, rest);

	snprintf(report->subject, sizeof(report->subject), "%s%.80s",
		 *report->broker ? "the broker " : "a broker", report->broker);
	snprintf(report->detail, sizeof(report->detail), "%.*s",
		 (int)(timing && shown == rest ? (size_t)(timing - rest) : strlen(shown)), shown);
}

static bool says(const struct report *report, const char *words)
{
	return strcasestr(report->text, words);
}

static bool was_closed(const struct report *report)
{
	return says(report, "Disconnected") || says(report, "reset by peer") ||
	       says(report, "unexpected eof");
}

static bool is_advertised(const struct report *report)
{
	const struct kafka_address *address = &report->kafka->address;
	char given[KAFKA_BROKER_TEXT_SIZE];

	for (uint32_t i = 0; i < address->broker_count; i++) {
		const struct endpoint *broker = &address->brokers[i];

		fastpkt_kafka_broker_format(broker, given);
		if (!strcmp(given, report->broker))
			return false;
		/* librdkafka leaves the brackets of an IPv6 address out in some places. */
		snprintf(given, sizeof(given), "%s:%u", broker->host, broker->port);
		if (!strcmp(given, report->broker))
			return false;
	}
	return *report->broker;
}

static int explain_unreachable(const struct report *report, struct fastpkt_error *error)
{
	const char *cause = strstr(report->detail, " failed: ");

	cause = cause ? cause + strlen(" failed: ") : report->detail;
	if (is_advertised(report))
		return FAIL(
			error, -ENOTCONN,
			"the cluster advertises %s, which cannot be reached (%s): start that broker, or set its advertised.listeners to an address that this host can reach",
			report->subject, cause);
	return FAIL(
		error, -ENOTCONN,
		"%s cannot be reached (%s): check its address and port, that it runs, and any firewall",
		report->subject, cause);
}

static int explain_tls(const struct report *report, struct fastpkt_error *error)
{
	if (says(report, "certificate verify failed"))
		return FAIL(
			error, -EKEYREJECTED,
			"the certificate of %s is not trusted: set ssl.ca.location to the authority that signed it, use a broker name that it lists, and check that it has not expired",
			report->subject);
	if (says(report, "alert") && says(report, "certificate"))
		return FAIL(
			error, -EKEYREJECTED,
			"%s wants a client certificate that it trusts: set ssl.certificate.location and ssl.key.location",
			report->subject);
	/* A connection that had worked was cut. */
	if (!says(report, "SSL handshake") && !says(report, "alert"))
		return explain_unreachable(report, error);
	if (was_closed(report))
		return FAIL(
			error, -EPROTO,
			"%s does not answer TLS on that port: use the port of its TLS listener, or make security.protocol match this one",
			report->subject);
	return FAIL(
		error, -EPROTO,
		"TLS with %s failed (%s): check that this port is a listener with TLS, and that security.protocol matches it",
		report->subject, report->detail);
}

static int explain_connection(const struct report *report, struct fastpkt_error *error)
{
	const struct kafka *kafka = report->kafka;

	if (says(report, "SSL handshake failed") || (says(report, "alert") && says(report, "SSL")))
		return explain_tls(report, error);
	if (!kafka->uses_tls && (says(report, "Invalid response size") ||
				 (was_closed(report) && says(report, "APIVERSION_QUERY"))))
		return FAIL(
			error, -EPROTO,
			"%s does not answer plain Kafka on that port, and may expect TLS: check the port, or set security.protocol=SSL or SASL_SSL in the Kafka configuration",
			report->subject);
	if (says(report, "require SASL"))
		return FAIL(
			error, -EPROTO,
			"%s closed the connection at once, as it does if it expects a login: set security.protocol=%s, sasl.mechanism, sasl.username and sasl.password",
			report->subject, kafka->uses_tls ? "SASL_SSL" : "SASL_PLAINTEXT");
	return explain_unreachable(report, error);
}

static int explain_login(const struct report *report, struct fastpkt_error *error)
{
	if (says(report, "not valid in current SASL state"))
		return FAIL(
			error, -EPROTO,
			"%s takes no login on that port: use the port of its SASL listener, or set security.protocol=%s",
			report->subject, report->kafka->uses_tls ? "SSL" : "PLAINTEXT");
	if (says(report, "Broker transport failure") || says(report, "timed out"))
		return explain_unreachable(report, error);
	if (says(report, "invalid credentials") && says(report, "SCRAM") &&
	    report->kafka->rd.version() < FIRST_VERSION_WITH_SOUND_SCRAM)
		return FAIL(
			error, -EKEYREJECTED,
			"%s refused the login. With SCRAM, Kafka 4 refuses librdkafka %s even if the password is right: install version 2.6.1 or later, or use another sasl.mechanism. Otherwise check sasl.username and sasl.password",
			report->subject, report->kafka->rd.version_str());
	return FAIL(
		error, -EKEYREJECTED,
		"%s refused the login (%s): check sasl.mechanism, sasl.username and sasl.password, which take no quotes",
		report->subject, report->detail);
}

static int explain_topic(const struct report *report, rd_kafka_resp_err_t code,
			 struct fastpkt_error *error)
{
	const struct kafka *kafka = report->kafka;

	switch (code) {
	case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
		return FAIL(
			error, -EACCES,
			"this user may not use the topic: allow it %s and Describe on the topic, with `kafka-acls.sh`",
			kafka->role == KAFKA_PRODUCER ? "Write" : "Read");
	case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
		return FAIL(
			error, -EACCES,
			"this user may not join the group: allow it Read on the group, with `kafka-acls.sh`");
	case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
		return FAIL(
			error, -EACCES,
			"this user may not produce: allow it Write on the topic, and before Kafka 2.8 also IdempotentWrite on the cluster, with `kafka-acls.sh`");
	case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
	case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
	case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
		return FAIL(
			error, -ENOENT,
			"the topic does not exist: check its name, or create it with `kafka-topics.sh --create --topic %.100s`",
			kafka->address.topic);
	case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
	case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
		return FAIL(
			error, -EMSGSIZE,
			"a batch is larger than Kafka allows: raise the topic's max.message.bytes to %d or more, and any message.max.bytes in the Kafka configuration too",
			KAFKA_NEEDED_MESSAGE_BYTES);
	case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
	case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND:
		return FAIL(
			error, -EAGAIN,
			"fewer replicas are in sync than the topic's min.insync.replicas: start the missing brokers");
	default:
		return FAIL(error, -EAGAIN, "Kafka reports '%s': see the brokers' logs",
			    report->detail);
	}
}

/* When a producer stops because a message has failed, only its text tells why. */
static rd_kafka_resp_err_t find_cause(const struct report *report, rd_kafka_resp_err_t otherwise)
{
	static const rd_kafka_resp_err_t causes[] = {
		RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
		RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE,
		RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
		RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED,
	};

	for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
		if (says(report, report->kafka->rd.err2str(causes[i])))
			return causes[i];
	return otherwise;
}

int fastpkt_kafka_explain(const struct kafka *kafka, rd_kafka_resp_err_t code, const char *detail,
			  struct fastpkt_error *error)
{
	struct report report = { kafka,
				 .text = detail && *detail ? detail : kafka->rd.err2str(code) };

	take_apart(&report);
	if (code == RD_KAFKA_RESP_ERR__GAPLESS_GUARANTEE)
		code = find_cause(&report, code);
	switch (code) {
	case RD_KAFKA_RESP_ERR_NO_ERROR:
	case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
		return 0;
	case RD_KAFKA_RESP_ERR__RESOLVE:
	case RD_KAFKA_RESP_ERR__TIMED_OUT:
		return explain_unreachable(&report, error);
	case RD_KAFKA_RESP_ERR__TRANSPORT:
	case RD_KAFKA_RESP_ERR__BAD_MSG:
		return explain_connection(&report, error);
	case RD_KAFKA_RESP_ERR__SSL:
		return explain_tls(&report, error);
	case RD_KAFKA_RESP_ERR__AUTHENTICATION:
	case RD_KAFKA_RESP_ERR_SASL_AUTHENTICATION_FAILED:
	case RD_KAFKA_RESP_ERR_UNSUPPORTED_SASL_MECHANISM:
		return explain_login(&report, error);
	default:
		return explain_topic(&report, code, error);
	}
}
