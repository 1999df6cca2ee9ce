/* SPDX-License-Identifier: MIT */
#include "xsk/steering.h"
#include "base/clock.h"
#include "base/descriptors.h"
#include "xsk/bpf_log.h"
#include "xsk/refusal.h"
#include "xsk/tags.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#ifdef __clang_analyzer__
/* The analyzer cannot see that libbpf frees it, and would report a leak in the generated code. */
#define bpf_object__destroy_skeleton free
#endif
#include "steer.skel.h"

/* A process that was just killed keeps its program until the kernel has torn it down. */
#define DETACH_WAIT_NS NS_PER_S
#define DETACH_PAUSE_NS (10 * NS_PER_MS)

/* For the BTF, four maps, the program, the filter with its map, the link, and a probe. */
#define DESCRIPTORS_FOR_LOADING 10

static uint32_t attached_program(const struct nic *nic)
{
	return nic->state.native_program ? nic->state.native_program : nic->state.generic_program;
}

static int explain_occupied(const struct nic *nic, struct fastpkt_error *error)
{
	struct bpf_prog_info program = { 0 };
	uint32_t len = sizeof(program);
	int fd = bpf_prog_get_fd_by_id(attached_program(nic));

	/* The name takes CAP_SYS_ADMIN to read; the id does not. */
	if (fd >= 0) {
		bpf_obj_get_info_by_fd(fd, &program, &len);
		close(fd);
	}
	return FAIL(
		error, -EEXIST,
		"%s already has the XDP program %s%s(id %u), which stays as it is: stop its owner",
		nic->info.name, program.name, program.name[0] ? " " : "", attached_program(nic));
}

int fastpkt_steering_check_free(struct nic *nic, struct fastpkt_error *error)
{
	uint64_t deadline = clock_now() + DETACH_WAIT_NS;

	while (attached_program(nic)) {
		int result = clock_pause(DETACH_PAUSE_NS, deadline);

		if (result == -EINTR)
			return FAIL(
				error, result,
				"interrupted while waiting for %s to be free of its XDP program",
				nic->info.name);
		if (result || fastpkt_nic_refresh(nic))
			return explain_occupied(nic, error);
	}
	return 0;
}

static struct bpf_program *program_for(const struct steer_bpf *skeleton,
				       const struct steer_settings *settings)
{
	bool moves_tags = settings->restores_tag || (settings->hides_tag && settings->tag_in_frame);

	if (settings->reflects)
		return moves_tags ? skeleton->progs.fastpkt_reflect_tagged
				  : skeleton->progs.fastpkt_reflect;
	if (settings->stamped)
		return settings->restores_tag ? skeleton->progs.fastpkt_stamped_tagged
					      : skeleton->progs.fastpkt_stamped;
	if (moves_tags)
		return skeleton->progs.fastpkt_tagged;
	if (settings->filtered || settings->timestamps)
		return skeleton->progs.fastpkt_capture;
	return settings->pass_all ? skeleton->progs.fastpkt_pass : skeleton->progs.fastpkt_steer;
}

static int open_and_load(struct steering *steering, const struct steer_settings *settings)
{
	struct steer_bpf *skeleton = steer_bpf__open();
	struct bpf_program *program;

	steering->skeleton = skeleton;
	if (!skeleton)
		return last_error();
	skeleton->rodata->settings = *settings;
	skeleton->rodata->last_counter = steering->queue_limit;
	skeleton->rodata->clock_offset_ns = fastpkt_clock_namespace_offset();
	steering->program = program_for(skeleton, settings);
	bpf_object__for_each_program(program, skeleton->obj)
		bpf_program__set_autoload(program, program == steering->program);
	bpf_program__set_flags(steering->program, settings->fragments ? BPF_F_XDP_HAS_FRAGS : 0);
	bpf_map__set_max_entries(skeleton->maps.sockets, steering->queue_limit);
	bpf_map__set_max_entries(skeleton->maps.counters, steering->queue_limit + 1);
	return steer_bpf__load(skeleton);
}

static int explain_load_failure(int result, struct fastpkt_error *error)
{
	struct utsname system = { 0 };

	uname(&system);
	if (result == -EPERM || result == -EACCES)
		return FAIL(error, -EPERM,
			    "loading the XDP program needs CAP_BPF, CAP_NET_ADMIN and CAP_PERFMON: "
			    "run as root, with sudo");
	if (result == -ENOENT)
		return FAIL(error, result,
			    "cannot load the XDP program without the list of CPUs: mount /sys");
	if (result == -ENOMEM)
		return FAIL_NO_MEMORY(error);
	if (result == -EINVAL || result == -ENOSYS)
		return FAIL(error, result,
			    "cannot load the XDP program: %s. It needs Linux 6.1 or later with "
			    "CONFIG_BPF_SYSCALL and CONFIG_XDP_SOCKETS, and this is Linux %s",
			    fastpkt_strerror(result), system.release);
	return FAIL(error, result, "cannot load the XDP program: %s. Check `ulimit -a` and `dmesg`",
		    fastpkt_strerror(result));
}

int fastpkt_steering_load(struct steering *steering, const struct steer_settings *settings,
			  uint32_t queue_limit, struct fastpkt_error *error)
{
	struct bpf_log log;
	int result = descriptors_require(DESCRIPTORS_FOR_LOADING, error);

	if (result)
		return result;
	fastpkt_bpf_log_begin(&log);
	steering->queue_limit = queue_limit;
	steering->cpus = libbpf_num_possible_cpus();
	result = steering->cpus < 0 ? steering->cpus : open_and_load(steering, settings);
	/* Before Linux 5.18, a program cannot take fragments. */
	if (result == -EINVAL && settings->fragments) {
		struct steer_settings whole = *settings;

		whole.fragments = false;
		steer_bpf__destroy(steering->skeleton);
		result = open_and_load(steering, &whole);
	}
	fastpkt_bpf_log_end(&log);

	if (result)
		return explain_load_failure(result, error);
	steering->per_cpu = calloc((size_t)steering->cpus, sizeof(*steering->per_cpu));
	return steering->per_cpu ? 0 : FAIL_NO_MEMORY(error);
}

int fastpkt_steering_filter(struct steering *steering, const struct sock_filter *code, size_t count,
			    struct fastpkt_error *error)
{
	return fastpkt_filter_program_open(&steering->filter_program, code, count,
					   bpf_program__fd(steering->program),
					   steering->skeleton->rodata->settings.fragments, error);
}

int fastpkt_steering_link(struct steering *steering, const struct fastpkt_filter *filter,
			  int tag_reader, uint32_t index, struct fastpkt_error *error)
{
	bool fragments = steering->skeleton->rodata->settings.fragments;
	const struct tagged_program tagged = { steering->program, fragments, tag_reader, index };
	size_t count = 0;
	const struct sock_filter *code = filter ? fastpkt_filter_program(filter, &count) : NULL;

	if (steering->program == steering->skeleton->progs.fastpkt_tagged ||
	    steering->program == steering->skeleton->progs.fastpkt_reflect_tagged ||
	    steering->program == steering->skeleton->progs.fastpkt_stamped_tagged)
		return fastpkt_tags_link(&steering->filter_program, tagged, code, count, error);
	return filter ? fastpkt_steering_filter(steering, code, count, error) : 0;
}

int fastpkt_steering_join(struct steering *steering, const char *path, uint32_t queue_limit,
			  struct fastpkt_error *error)
{
	struct bpf_map_info map = { 0 };
	uint32_t len = sizeof(map);
	int fd, result = descriptors_require(1, error);

	if (result)
		return result;
	fd = bpf_obj_get(path);
	if (fd < 0)
		return FAIL(
			error, fd == -ENOENT ? fd : -EACCES,
			"cannot open the pinned map '%.200s': %s. Pin the program's XSKMAP on a bpf "
			"file system with `bpftool map pin`, and run as root",
			path, fastpkt_strerror(fd));
	steering->joined_map_fd = fd;
	if (bpf_obj_get_info_by_fd(fd, &map, &len) || map.type != BPF_MAP_TYPE_XSKMAP)
		return FAIL(error, -EBADF,
			    "'%.200s' is not an XSKMAP: `bpftool map show` gives each map's type",
			    path);
	if (map.max_entries < queue_limit)
		return FAIL(
			error, -E2BIG,
			"the XSKMAP '%.200s' has %u entries, and the queues need %u: enlarge it, "
			"or use fewer queues",
			path, map.max_entries, queue_limit);
	return 0;
}

int fastpkt_steering_program_fd(const struct steering *steering)
{
	return steering->filter_program.program_fd >= 0 ? steering->filter_program.program_fd
							: bpf_program__fd(steering->program);
}

int fastpkt_steering_attach(struct steering *steering, struct nic *nic, enum fastpkt_xdp_hook hook,
			    struct fastpkt_error *error)
{
	struct bpf_link_create_opts options = {
		.sz = sizeof(options),
		.flags = hook == FASTPKT_XDP_NATIVE ? XDP_FLAGS_DRV_MODE : XDP_FLAGS_SKB_MODE,
	};
	int program_fd = fastpkt_steering_program_fd(steering);
	int result;

	fastpkt_fork_lock();
	result = bpf_link_create(program_fd, (int)nic->info.index, BPF_XDP, &options);
	if (result >= 0)
		fastpkt_fork_list(&steering->unshared_link, result);
	fastpkt_fork_unlock();
	if (result >= 0) {
		steering->link_fd = result;
		return 0;
	}
	if (!fastpkt_nic_refresh(nic) && attached_program(nic))
		return explain_occupied(nic, error);
	return descriptors_require(1, error)
		       ?: fastpkt_attach_refusal_explain(nic, program_fd, options.flags, result,
							 error);
}

int fastpkt_steering_add_socket(struct steering *steering, uint32_t queue_id, int socket_fd,
				struct fastpkt_error *error)
{
	int map_fd = steering->skeleton ? bpf_map__fd(steering->skeleton->maps.sockets)
					: steering->joined_map_fd;
	int result = bpf_map_update_elem(map_fd, &queue_id, &socket_fd, BPF_NOEXIST);

	if (result == -EEXIST)
		return FAIL(
			error, -EBUSY,
			"entry %u of the XSKMAP holds another socket: stop its owner, or give each "
			"interface a map of its own",
			queue_id);
	if (result)
		return FAIL(error, result, "cannot put queue %u into the XSKMAP: %s. Run as root",
			    queue_id, fastpkt_strerror(result));
	return 0;
}

void fastpkt_steering_stop(struct steering *steering, uint32_t first_queue, uint32_t queues)
{
	if (steering->per_cpu)
		steering->skeleton->bss->stopped = 1;
	if (steering->joined_map_fd < 0)
		return;
	for (uint32_t id = first_queue; id < first_queue + queues; id++)
		bpf_map_delete_elem(steering->joined_map_fd, &id);
}

void fastpkt_steering_resume(struct steering *steering)
{
	if (steering->per_cpu)
		steering->skeleton->bss->stopped = 0;
}

void fastpkt_steering_restart_clock(struct steering *steering)
{
	if (steering->per_cpu)
		steering->skeleton->bss->test_start_ns = clock_now();
}

void fastpkt_steering_set_test(struct steering *steering, const struct steer_test *test)
{
	steering->skeleton->bss->test = *test;
}

void fastpkt_steering_add_counters(struct steering *steering, uint32_t queue_id,
				   struct steer_counters *sum)
{
	if (!steering->per_cpu ||
	    bpf_map_lookup_elem(bpf_map__fd(steering->skeleton->maps.counters), &queue_id,
				steering->per_cpu))
		return;
	for (int i = 0; i < steering->cpus; i++) {
		const struct steer_counters *cpu = &steering->per_cpu[i];

		sum->no_socket += cpu->no_socket;
		sum->oversize += cpu->oversize;
		sum->frames += cpu->frames;
		sum->bytes += cpu->bytes;
		for (int answer = 0; answer < STEER_ANSWERS; answer++)
			sum->answers[answer] += cpu->answers[answer];
		if (cpu->first_ns <= steering->skeleton->bss->test_start_ns)
			continue;
		sum->first_ns = sum->first_ns ? MIN(sum->first_ns, cpu->first_ns) : cpu->first_ns;
		sum->last_ns = MAX(sum->last_ns, cpu->last_ns);
	}
}

const struct steer_arrivals *fastpkt_steering_arrivals(const struct steering *steering,
						       uint32_t queue_id)
{
	if (!steering->per_cpu)
		return NULL;
	return &steering->skeleton->bss->arrivals[queue_id % STEER_ARRIVAL_ENTRIES];
}

void fastpkt_steering_close(struct steering *steering)
{
	if (steering->link_fd >= 0) {
		/* Closing alone may leave the detaching to a work item. */
		bpf_link_detach(steering->link_fd);
		fastpkt_fork_lock();
		fastpkt_fork_unlist(&steering->unshared_link);
		close(steering->link_fd);
		fastpkt_fork_unlock();
	}
	if (steering->joined_map_fd >= 0)
		close(steering->joined_map_fd);
	fastpkt_filter_program_close(&steering->filter_program);
	steer_bpf__destroy(steering->skeleton);
	free(steering->per_cpu);
	*steering = STEERING_NONE;
}
