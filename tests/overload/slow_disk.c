// Preloaded into a node, makes its disk take SLOW_DISK_BYTES_PER_SECOND and no more, over all files.
// Writes take turns in pieces, as at a device's queue, so that a long one does not hold up the rest.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PIECE_BYTES = 256 << 10 };
static const long long SECOND_NS = 1000000000;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long long bytes_per_second, free_at_ns;

__attribute__((constructor)) static void read_rate(void) {
  const char *rate = getenv("SLOW_DISK_BYTES_PER_SECOND");
  if (!rate || (bytes_per_second = atoll(rate)) <= 0) abort();
}

static void take_turn(size_t bytes) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  long long now_ns = now.tv_sec * SECOND_NS + now.tv_nsec;
  pthread_mutex_lock(&lock);
  if (free_at_ns < now_ns) free_at_ns = now_ns;
  free_at_ns += (long long)bytes * SECOND_NS / bytes_per_second;
  struct timespec end = {free_at_ns / SECOND_NS, free_at_ns % SECOND_NS};
  pthread_mutex_unlock(&lock);
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR) {
  }
}

ssize_t pwrite64(int file, const void *data, size_t bytes, off64_t offset) {
  if (bytes > PIECE_BYTES) bytes = PIECE_BYTES;
  take_turn(bytes);
  return syscall(SYS_pwrite64, file, data, bytes, offset);
}
