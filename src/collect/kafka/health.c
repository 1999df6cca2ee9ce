/* SPDX-License-Identifier: MIT */
#include "collect/kafka/health.h"
#include "collect/kafka/assignment.h"
#include "collect/kafka/requests.h"
#include "kafka/explain.h"

/* An error counts only once it has held things up for so long, since other brokers may serve. */
#define GRACE_NS NS_PER_S
#define SILENT_GRACE_NS (5 * NS_PER_S)
/* Joining can take as long as the group waits for a member that has died. */
#define JOIN_GRACE_NS (15 * NS_PER_S)
#define NOTICE_PERIOD_NS (60 * NS_PER_S)

static bool is_established(const struct consumer *consumer)
{
	return __atomic_load_n(&consumer->is_established, __ATOMIC_RELAXED);
}

/* Once a broker has named the topic's partitions, this side is known to speak its protocol. */
static bool is_fatal(const struct consumer *consumer, int code)
{
	if (code == -EPROTO && counter_read(&consumer->partition_count))
		return false;
	return kafka_is_setup_error(code) && !is_established(consumer);
}

static void end_run(struct consumer *consumer, const struct fastpkt_error *cause)
{
	struct fastpkt_error failure;

	fastpkt_error_set(&failure, cause->code, "cannot read %.150s: %s", consumer->source,
			  cause->message);
	run_fail(&consumer->collector->run, &failure);
}

static void report(struct consumer *consumer, const struct fastpkt_error *cause,
		   struct trouble_notice *notice)
{
	if (is_fatal(consumer, cause->code)) {
		end_run(consumer, cause);
		return;
	}
	if (notice->code == cause->code && clock_now() < notice->due_ns)
		return;
	*notice = (struct trouble_notice){ cause->code, clock_now() + NOTICE_PERIOD_NS };
	fastpkt_notify(consumer_notifier(consumer), "cannot read %.100s, and keeps trying: %s",
		       consumer->source, cause->message);
}

void fastpkt_health_take_error(struct consumer *consumer, rd_kafka_resp_err_t code,
			       const char *detail)
{
	char text[FASTPKT_MESSAGE_SIZE] = "";
	struct fastpkt_error cause;

	if (code == RD_KAFKA_RESP_ERR__FATAL) {
		code = consumer->kafka.rd.fatal_error(consumer->client, text, sizeof(text));
		if (fastpkt_kafka_explain(&consumer->kafka, code, text, &cause))
			end_run(consumer, &cause);
		return;
	}
	consumer_note_disruption(consumer);
	fastpkt_kafka_trouble_note(&consumer->health.trouble, &consumer->kafka, code, detail,
				   is_established(consumer));
}

void fastpkt_health_report_refusal(struct consumer *consumer)
{
	struct fastpkt_error refusal;

	pthread_mutex_lock(&consumer->lock);
	refusal = consumer->refusal;
	consumer->refusal.code = 0;
	pthread_mutex_unlock(&consumer->lock);
	if (refusal.code == -ENOENT)
		consumer_note_disruption(consumer);
	/* The regular check finds these two, and also sees them end. */
	else if (refusal.code && refusal.code != -ENOTCONN)
		report(consumer, &refusal, &consumer->health.refusal_notice);
}

/* Gives -ETIMEDOUT if no broker answers. An answer says more than any one broker's error. */
static int ask_for_topic(struct consumer *consumer)
{
	const struct kafka_library *rd = &consumer->kafka.rd;
	const struct rd_kafka_metadata *metadata;
	rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;

	if (rd->metadata(consumer->client, false, consumer->topic, &metadata, REQUEST_TIMEOUT_MS))
		return -ETIMEDOUT;
	kafka_trouble_note_answer(&consumer->health.trouble);
	if (metadata->topic_cnt == 1 && (metadata->topics->err || metadata->topics->partition_cnt))
		code = metadata->topics->err;
	if (!code)
		counter_set(&consumer->partition_count, (uint64_t)metadata->topics->partition_cnt);
	rd->metadata_destroy(metadata);
	return fastpkt_kafka_explain(&consumer->kafka, code, NULL, &consumer->health.trouble.cause);
}

static void note_failure(struct consumer *consumer, uint64_t began_ns, bool has_answer)
{
	struct health *health = &consumer->health;
	struct fastpkt_error cause = health->trouble.cause;

	if (!health->failing_ns)
		health->failing_ns = began_ns;
	if (clock_now() < health->failing_ns + (cause.code ? GRACE_NS : SILENT_GRACE_NS) ||
	    kafka_trouble_is_doubtful(&health->trouble, began_ns))
		return;
	if (!cause.code)
		fastpkt_error_set(
			&cause, -ENOTCONN, "%s",
			has_answer
				? "a partition has no leader that answers: start the missing brokers"
				: "no broker answers: check their addresses, that they run, any firewall, and that security.protocol matches their port");
	report(consumer, &cause, &health->notice);
}

static void note_success(struct consumer *consumer)
{
	struct health *health = &consumer->health;

	if (health->notice.code)
		fastpkt_notify(consumer_notifier(consumer), "%.200s can be read again",
			       consumer->source);
	if (health->failing_ns)
		consumer_note_disruption(consumer);
	health->trouble.cause.code = health->notice.code = 0;
	health->failing_ns = 0;
}

/* librdkafka looks for the group's coordinator in silence, and for ever. */
static void check_membership(struct consumer *consumer, bool is_topic_well)
{
	struct health *health = &consumer->health;
	struct fastpkt_error cause;

	if (consumer->is_member || !is_topic_well) {
		health->outside_ns = 0;
		health->group_notice.code = 0;
		return;
	}
	if (!health->outside_ns)
		health->outside_ns = clock_now();
	if (clock_now() < health->outside_ns + JOIN_GRACE_NS)
		return;
	fastpkt_error_set(
		&cause, -EAGAIN,
		"the brokers answer, but the group's coordinator has not let this collector in, so nothing is stored: start any missing broker, and check that the topic __consumer_offsets exists and has its leaders");
	report(consumer, &cause, &health->group_notice);
}

bool fastpkt_health_check(struct consumer *consumer)
{
	uint64_t began_ns = clock_now();
	int result = ask_for_topic(consumer);
	bool has_answer = result != -ETIMEDOUT;

	pthread_mutex_lock(&consumer->lock);
	consumer->stats.kafka_connected = has_answer;
	if (result) {
		consumer->stats.has_kafka_lag = false;
		consumer->stats.kafka_lag = 0;
	}
	pthread_mutex_unlock(&consumer->lock);
	result = result ?: fastpkt_assignment_measure(consumer);
	if (result)
		note_failure(consumer, began_ns, has_answer);
	else
		note_success(consumer);
	check_membership(consumer, !result);
	return !result;
}
