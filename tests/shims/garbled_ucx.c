/* A UCX whose tagged sends go through spoil.c. For LD_AUDIT, since LD_PRELOAD does not reach a library
 * that is loaded at run time. */
#include <link.h>
#include <stdint.h>

static void *(*real_send)(void *, const char *, size_t, uint64_t, const void *);

/* The high half of a tag is 0 for timed data, and 1 for its answers. */
static void *spoiled_send(void *endpoint, const char *data, size_t len, uint64_t tag, const void *parameters) {
  if (tag >> 32 <= 1) spoil(&data, &len);
  return real_send(endpoint, data, len, tag, parameters);
}

unsigned la_version(unsigned version) { return version; }

unsigned la_objopen(struct link_map *map, Lmid_t list, uintptr_t *cookie) {
  return strstr(map->l_name, "libucp.so") ? LA_FLG_BINDTO : 0;
}

uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to, unsigned *flags,
                       const char *name) {
  if (strcmp(name, "ucp_tag_send_nbx")) return symbol->st_value;
  real_send = (__typeof__(real_send))symbol->st_value;
  return (uintptr_t)spoiled_send;
}
