/* SPDX-License-Identifier: MIT */
/*
 * Sending and receiving bursts of frames on one queue of a port.
 *
 * Frames are read and written in place, in the memory that the queue shares with the kernel. To
 * send, get buffers with fastpkt_queue_alloc(), fill them, and pass them to fastpkt_queue_send().
 * To receive, call fastpkt_queue_receive(), and give the frames back with fastpkt_queue_release().
 */
#ifndef FASTPKT_QUEUE_H
#define FASTPKT_QUEUE_H

#include <fastpkt/frame.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * One queue of a port, from fastpkt_port_queue().
 *
 * Only one thread at a time may use a queue. Different queues need no locking. You own each frame
 * that fastpkt_queue_alloc() or fastpkt_queue_receive() gives you. Return it exactly once, to the
 * same queue, with fastpkt_queue_send() or fastpkt_queue_release(). No queue function allocates
 * memory. Only fastpkt_queue_wait() and fastpkt_queue_drain() block.
 *
 * fastpkt_port_open_pair() creates queues that share their frames, called siblings. For the rules
 * above, siblings count as one queue. One thread at a time uses all of them, and you may return a
 * frame through any of them. The frame's buffer then goes back to the queue that it came from.
 */
struct fastpkt_queue;

/*
 * Gets free buffers for frames to send.
 *
 * A buffer still holds the bytes that were last sent from it. Return each buffer exactly once, with
 * fastpkt_queue_send() or fastpkt_queue_release(). The call does not block.
 *
 * @param queue The queue.
 * @param frames Receives the buffers. Each len is the capacity of the buffer in bytes, which leaves
 *     room for two VLAN tags beyond the MTU.
 * @param count The most buffers to get.
 * @return The number of buffers. It is 0 if all buffers are in use, or if the port does not send.
 * @threads Only one thread at a time may use the queue and its siblings.
 */
unsigned int fastpkt_queue_alloc(struct fastpkt_queue *queue, struct fastpkt_frame *frames,
				 unsigned int count);

/*
 * Sends frames.
 *
 * Frames shorter than 60 bytes are padded. The queue takes back every frame, even if the call
 * fails, so do not use the frames afterwards. The call does not block. Use fastpkt_queue_drain() to
 * wait until the frames have left.
 *
 * Before you send a frame that came from a virtual device such as veth, pass it to
 * fastpkt_frame_finish_checksum().
 *
 * @param queue The queue.
 * @param frames Frames from fastpkt_queue_alloc() or fastpkt_queue_receive(). Set each len to the
 *     length of the frame, without the FCS.
 * @param count The number of frames.
 * @return 0 on success, or a negative errno on failure.
 * @error -EMSGSIZE Some frames had an invalid length or buffer. Those frames were dropped, and are
 *     counted in tx_drop_invalid.
 * @error -ENETDOWN The interface is down. The frames wait in the TX ring.
 * @error -ENXIO The interface was removed.
 * @error -EOPNOTSUPP The port only receives. The frames were released.
 * @threads Only one thread at a time may use the queue and its siblings.
 */
int fastpkt_queue_send(struct fastpkt_queue *queue, const struct fastpkt_frame *frames,
		       unsigned int count);

/*
 * Gets frames that have arrived.
 *
 * Return each frame exactly once, with fastpkt_queue_release() or fastpkt_queue_send(). The call
 * does not block. Use fastpkt_queue_wait() to wait for frames.
 *
 * @param queue The queue.
 * @param frames Receives the frames.
 * @param count The most frames to get.
 * @return The number of frames. It is 0 if none is waiting, or if the port does not receive.
 * @threads Only one thread at a time may use the queue and its siblings.
 */
unsigned int fastpkt_queue_receive(struct fastpkt_queue *queue, struct fastpkt_frame *frames,
				   unsigned int count);

/*
 * Returns the time at which the XDP program saw a received frame.
 *
 * @param queue The queue.
 * @param frame A frame from fastpkt_queue_receive() that you have not returned yet.
 * @return The time in nanoseconds of CLOCK_MONOTONIC. It is 0 if the port was opened without
 *     timestamps, or if the driver left no room for the timestamp in front of the frame.
 * @threads Only one thread at a time may use the queue and its siblings.
 */
uint64_t fastpkt_queue_frame_time(const struct fastpkt_queue *queue,
				  const struct fastpkt_frame *frame);

/*
 * Returns the length to which a frame may grow in its buffer, and still be sent.
 *
 * The length leaves room for two VLAN tags beyond the MTU. With a jumbo MTU, a short frame arrives
 * in a buffer that is smaller than the MTU. fastpkt_queue_alloc() gives larger buffers.
 *
 * @param queue The queue that is to send the frame.
 * @param frame A frame from fastpkt_queue_receive() or fastpkt_queue_alloc() that you have not
 *     returned yet.
 * @return The greatest len, in bytes from the frame's data. It is 0 if the queue does not send, or
 *     if the frame belongs neither to the queue nor to a sibling.
 * @threads Only one thread at a time may use the queue and its siblings.
 */
uint32_t fastpkt_queue_frame_room(const struct fastpkt_queue *queue,
				  const struct fastpkt_frame *frame);

/*
 * Returns frames to a queue without sending them.
 *
 * @param queue The queue.
 * @param frames Frames from fastpkt_queue_alloc() or fastpkt_queue_receive().
 * @param count The number of frames.
 * @threads Only one thread at a time may use the queue and its siblings.
 */
void fastpkt_queue_release(struct fastpkt_queue *queue, const struct fastpkt_frame *frames,
			   unsigned int count);

/*
 * Waits until a frame can be received on a queue or on one of its siblings.
 *
 * @param queue The queue.
 * @param timeout_ms The longest wait, in milliseconds. A negative value waits without a limit.
 * @return 1 if a frame is waiting. 0 if the timeout passed. A negative errno on failure.
 * @error -EINTR A signal arrived.
 * @error -ENXIO The interface of the queue or of a sibling was removed.
 * @error -EOPNOTSUPP The queue and its siblings only send.
 * @threads Only one thread at a time may use the queue and its siblings.
 */
int fastpkt_queue_wait(struct fastpkt_queue *queue, int timeout_ms);

/*
 * Waits until the kernel has completed every frame that was sent on a queue.
 *
 * Allow 2 s in zero-copy mode, because the idpf driver completes the last frames a second after
 * they were sent.
 *
 * @param queue The queue.
 * @param timeout_ms The longest wait, in milliseconds. With 0, the call asks the kernel once to
 *     send the pending frames, and does not block.
 * @return 0 on success, or a negative errno on failure.
 * @error -ETIMEDOUT Frames are still pending.
 * @error -EINTR A signal arrived.
 * @error -ENXIO The interface was removed.
 * @threads Only one thread at a time may use the queue and its siblings.
 */
int fastpkt_queue_drain(struct fastpkt_queue *queue, unsigned int timeout_ms);

/*
 * Returns a file descriptor for waiting on a queue with poll(2) or epoll(7).
 *
 * The descriptor is readable when frames have arrived. Call fastpkt_queue_receive() until it
 * returns 0 before you poll again.
 *
 * If the queue also sends, call fastpkt_queue_drain() before you poll. Otherwise poll() sends the
 * pending frames itself, and any that the kernel drops are not counted as dropped.
 *
 * @param queue The queue.
 * @return The descriptor. It belongs to the queue, so do not close it.
 * @threads Only one thread at a time may use the queue and its siblings.
 */
int fastpkt_queue_fd(const struct fastpkt_queue *queue);

#ifdef __cplusplus
}
#endif

#endif
