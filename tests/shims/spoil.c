/* Spoils one timed message of 4096 bytes as it is sent. It is compiled before the shims that use it.
 *
 * SPOIL="HOW NUMBER" strikes each process's NUMBERth such message. HOW is flip (a bit of its byte 1000),
 * lose (it arrives empty) or swap (with the next one, whose slot is taken to be equally far on).
 */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void spoil(const char **data, size_t *len) {
  static char copy[4096];
  static const char *previous;
  static int count;
  char how[8];
  int chosen;
  if (*len != sizeof copy || !getenv("SPOIL")) return;
  if (sscanf(getenv("SPOIL"), "%7s %d", how, &chosen) != 2) abort();
  const char *own = *data;
  if (++count == chosen && !strcmp(how, "flip")) {
    *data = (const char *)memcpy(copy, own, sizeof copy);
    copy[1000] ^= 1;
  }
  if (count == chosen && !strcmp(how, "lose")) *len = 0;
  if (count == chosen && !strcmp(how, "swap")) *data = own + (own - previous);
  if (count == chosen + 1 && !strcmp(how, "swap")) *data = previous;
  previous = own;
}
