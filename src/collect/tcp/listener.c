/* SPDX-License-Identifier: MIT */
#include "channel/tcp.h"
#include "collect/tcp/session.h"

#include <stdlib.h>

_Static_assert(ENDPOINT_TEXT_SIZE == FASTPKT_ENDPOINT_SIZE, "addresses are formatted in place");

#define DEFAULT_LISTEN "127.0.0.1:7461"
#define REAP_NS (250 * NS_PER_MS)

/* For when there are no descriptors. */
#define PAUSE_NS (20 * NS_PER_MS)

/* Connections that never shake hands must not keep a sender out, so the oldest gives way. */
static bool make_room(struct listener *listener)
{
	struct connection *each, *unauthenticated = NULL;
	uint32_t staying = 0;

	pthread_mutex_lock(&listener->collector->lock);
	TAILQ_FOREACH(each, &listener->connections, others)
	{
		staying += !each->is_evicted;
		if (!unauthenticated && !each->is_known && !each->is_evicted)
			unauthenticated = each;
	}
	if (staying >= FASTPKT_MAX_CONNECTIONS && unauthenticated) {
		unauthenticated->is_evicted = true;
		shutdown(unauthenticated->fd, SHUT_RDWR);
		staying--;
	}
	pthread_mutex_unlock(&listener->collector->lock);
	return staying < FASTPKT_MAX_CONNECTIONS;
}

static void unlist(struct connection *connection)
{
	struct listener *listener = connection->listener;

	pthread_mutex_lock(&listener->collector->lock);
	TAILQ_REMOVE(&listener->connections, connection, others);
	pthread_mutex_unlock(&listener->collector->lock);
}

static void serve(void *argument)
{
	struct connection *connection = argument;

	fastpkt_session_serve(connection);
	unlist(connection);
	close(connection->fd);
	free(connection);
}

static int start_serving(struct listener *listener, struct connection *connection,
			 struct fastpkt_error *error)
{
	const struct worker_task task = { "fastpkt-store", serve, connection, ANY_CPU };
	int result;

	if (!make_room(listener))
		return FAIL(error, -EBUSY, "there are %d senders, which is the limit",
			    FASTPKT_MAX_CONNECTIONS);
	pthread_mutex_lock(&listener->collector->lock);
	TAILQ_INSERT_TAIL(&listener->connections, connection, others);
	pthread_mutex_unlock(&listener->collector->lock);
	result = fastpkt_pool_spawn(&listener->collector->run.workers, task, error);
	if (result)
		unlist(connection);
	return result;
}

static void accept_one(struct listener *listener)
{
	struct connection *connection = calloc(1, sizeof(*connection));
	struct sockaddr_storage peer = { 0 };
	struct fastpkt_error failure;
	socklen_t len = sizeof(peer);
	int fd = connection ? accept4(listener->fd, (struct sockaddr *)&peer, &len,
				      SOCK_NONBLOCK | SOCK_CLOEXEC)
			    : -1;

	if (fd < 0) {
		if (errno != EAGAIN && errno != ECONNABORTED) {
			fastpkt_listener_report_refusal(listener, "a sender",
							fastpkt_strerror(last_error()));
			flag_wait(&listener->collector->run.supervisor.stop,
				  clock_now() + PAUSE_NS);
		}
		free(connection);
		return;
	}
	connection->listener = listener;
	connection->fd = fd;
	fastpkt_endpoint_format(&peer, connection->peer);
	if (start_serving(listener, connection, &failure)) {
		fastpkt_listener_report_refusal(listener, connection->peer, failure.message);
		close(fd);
		free(connection);
	}
}

static void watch_keys(void *self)
{
	struct listener *listener = self;

	fastpkt_keyring_watch(listener->keyring, &listener->collector->run.supervisor.stop);
}

static void accept_all(struct transport *transport)
{
	struct listener *listener = (struct listener *)transport;
	const struct worker_task task = { "fastpkt-keys", watch_keys, listener, ANY_CPU };
	struct run *run = &listener->collector->run;
	struct fastpkt_error failure;

	if (listener->keyring && fastpkt_pool_spawn(&run->workers, task, &failure)) {
		run_fail(run, &failure);
		return;
	}
	while (!flag_wait_or_input(&run->supervisor.stop, listener->fd, clock_now() + REAP_NS)) {
		fastpkt_pool_reap(&run->workers);
		accept_one(listener);
	}
	shutdown(listener->fd, SHUT_RDWR);
}

static int begin(struct transport *transport, struct fastpkt_error *error)
{
	struct listener *listener = (struct listener *)transport;

	listener->fd =
		fastpkt_tcp_listen(&listener->endpoint, listener->typed, listener->address, error);
	return MIN(listener->fd, 0);
}

static void close_listener(struct transport *transport)
{
	struct listener *listener = (struct listener *)transport;

	if (listener->fd >= 0)
		close(listener->fd);
	fastpkt_security_close(&listener->security);
	fastpkt_keyring_close(listener->keyring);
	pthread_cond_destroy(&listener->released);
	free(listener->directory);
	free(listener);
}

static int open_keys(struct listener *listener, const struct fastpkt_collector_options *options,
		     struct fastpkt_error *error)
{
	bool has_keys = options->key_file || options->key_directory ||
			(options->key_files && *options->key_files);
	int result = fastpkt_security_check_choice(has_keys, options->insecure, error);

	if (result || !has_keys)
		return result;
	result = fastpkt_keyring_open(options, &listener->collector->notifier, &listener->keyring,
				      error);
	return result ? result : fastpkt_security_open_tls(&listener->security, error);
}

int fastpkt_tcp_transport_open(struct fastpkt_collector *collector,
			       const struct fastpkt_collector_options *options,
			       struct transport **transport, struct fastpkt_error *error)
{
	static const struct transport_calls calls = { begin, accept_all, .close = close_listener };
	struct listener *listener = calloc(1, sizeof(*listener));
	int result;

	*transport = (struct transport *)listener;
	if (!listener)
		return FAIL_NO_MEMORY(error);
	listener->transport = (struct transport){ &calls, listener->address };
	listener->collector = collector;
	listener->typed = options->listen ? options->listen : DEFAULT_LISTEN;
	listener->fd = -1;
	pthread_cond_init(&listener->released, NULL);
	TAILQ_INIT(&listener->connections);
	listener->directory = strdup(options->directory);
	if (!listener->directory)
		return FAIL_NO_MEMORY(error);
	result = fastpkt_endpoint_parse(listener->typed, &listener->endpoint, error);
	return result ? result : open_keys(listener, options, error);
}
