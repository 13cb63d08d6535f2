/* A stand-in for libibverbs.so.1 between the processes of one host, with the limits and faults that
 * Soft-RoCE cannot be given. It is strict: what a real device would reject ends the process.
 * Requests wait until their completion queue is polled, and later queue pairs then go first.
 *
 * DEVICES  a folder with a folder for each device, as /sys/class/infiniband. One named *down is down.
 * ATOMICS  none, or swapped: fetched values come in the other byte order
 * FAULT    drop, misplace, repeat, fetch (a wrong value), error, silence, or unreachable (all fail)
 * OFFSET   where it strikes, in bytes from the start of the buffer under test
 *
 * Sends go through spoil.c, and then as datagrams to a socket of the other queue pair.
 */
#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#undef ibv_query_port

/* Below this offset linkgauge has its untimed traffic, and the guard of what it verifies. */
#define START (516 * 1024)
enum { DEPTH = 24, MAX_MESSAGE = 4096, MAX_INLINE = 96, READS = 4, MAX_QUEUE_PAIRS = 16 };

struct request {
  struct ibv_send_wr wr;
  struct ibv_sge local;
};

struct queue_pair {
  struct ibv_qp qp;
  uint32_t peer;
  int socket;
  unsigned depth, count, receive_depth, receives;
  struct request waiting[DEPTH], posted[DEPTH];
};

static struct queue_pair *queue_pairs[MAX_QUEUE_PAIRS];

static int is(const char *name, const char *value) { return getenv(name) && !strcmp(getenv(name), value); }

static void copy(uint32_t peer, int writes, void *here, uint64_t there, size_t len) {
  const struct iovec local = {here, len}, remote = {(void *)there, len};
  const ssize_t done = (writes ? process_vm_writev : process_vm_readv)(peer / MAX_QUEUE_PAIRS, &local, 1, &remote, 1, 0);
  assert(done == (ssize_t)len);
}

static void carry_out(uint32_t peer, const struct request *request, uint64_t there, int changes) {
  const struct ibv_send_wr *wr = &request->wr;
  void *here = (void *)request->local.addr;
  if (wr->opcode == IBV_WR_RDMA_WRITE || wr->opcode == IBV_WR_RDMA_READ) {
    if (changes) copy(peer, wr->opcode == IBV_WR_RDMA_WRITE, here, there, request->local.length);
    return;
  }
  assert(!is("ATOMICS", "none") && request->local.length == 8 && there % 8 == 0);
  uint64_t old = 0;
  copy(peer, 0, &old, there, 8);
  uint64_t word = old + wr->wr.atomic.compare_add;
  if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP) word = old == wr->wr.atomic.compare_add ? wr->wr.atomic.swap : old;
  if (changes) copy(peer, 1, &word, there, 8);
  *(uint64_t *)here = is("ATOMICS", "swapped") ? __builtin_bswap64(old) : old;
}

/* A region's key is the low half of its address. */
static int is_struck(const struct ibv_send_wr *wr) {
  const int is_atomic = wr->opcode != IBV_WR_RDMA_WRITE && wr->opcode != IBV_WR_RDMA_READ;
  const uint32_t offset = (uint32_t)wr->wr.rdma.remote_addr - (is_atomic ? wr->wr.atomic.rkey : wr->wr.rdma.rkey);
  return getenv("OFFSET") && offset == START + atol(getenv("OFFSET"));
}

static struct sockaddr_un address_of(uint32_t queue_pair) {
  struct sockaddr_un address = {AF_UNIX};
  snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "linkgauge-tests-ibverbs-%u", queue_pair);
  return address;
}

/* Fills the first receive that is posted, if a message has come. */
static int has_received(struct queue_pair *pair, struct ibv_wc *completion) {
  if (pair->receives == 0) return 0;
  const struct request request = pair->posted[0];
  const ssize_t len = recv(pair->socket, (void *)request.local.addr, request.local.length, MSG_TRUNC);
  assert(len < 0 ? errno == EAGAIN : len <= request.local.length);
  if (len < 0) return 0;
  memmove(pair->posted, pair->posted + 1, --pair->receives * sizeof request);
  *completion = (struct ibv_wc){request.wr.wr_id};
  return 1;
}

static int has_sent(const struct queue_pair *pair, const struct request *request) {
  const struct sockaddr_un to = address_of(pair->peer);
  const ssize_t len = sendto(pair->socket, (void *)request->local.addr, request->local.length, 0,
                             (const struct sockaddr *)&to, sizeof to);
  assert(len >= 0 || errno == EAGAIN);
  return len >= 0;
}

static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *completion) {
  for (int index = MAX_QUEUE_PAIRS - 1; index >= 0; index--) {
    struct queue_pair *pair = queue_pairs[index];
    if (!pair || pair->qp.send_cq != cq) continue;
    if (has_received(pair, completion)) return 1;
    while (pair->count > 0) {
      const struct request request = pair->waiting[0];
      const int is_send = request.wr.opcode == IBV_WR_SEND;
      if (is_send && !has_sent(pair, &request)) break;
      const int struck = !is_send && is_struck(&request.wr);
      if (struck && is("FAULT", "silence")) return 0;
      memmove(pair->waiting, pair->waiting + 1, --pair->count * sizeof request);
      *completion = (struct ibv_wc){request.wr.wr_id};
      if (is("FAULT", "unreachable")) completion->status = IBV_WC_RETRY_EXC_ERR;
      if (struck && is("FAULT", "error")) completion->status = IBV_WC_REM_ACCESS_ERR;
      if (completion->status != IBV_WC_SUCCESS) return 1;

      const uint64_t there = request.wr.wr.rdma.remote_addr + (struck && is("FAULT", "misplace") ? 8 : 0);
      /* A dropped atomic still fetches the right value, so only the memory can give it away. */
      if (!is_send) carry_out(pair->peer, &request, there, !(struck && is("FAULT", "drop")));
      if (struck && is("FAULT", "repeat")) carry_out(pair->peer, &request, there, 1);
      if (struck && is("FAULT", "fetch")) *(uint8_t *)request.local.addr ^= 0x10;
      if (request.wr.send_flags & IBV_SEND_SIGNALED) return 1;
    }
  }
  return 0;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad) {
  struct queue_pair *pair = (struct queue_pair *)qp;
  for (; wr; wr = wr->next) {
    assert(qp->state == IBV_QPS_RTS && pair->count < pair->depth);
    assert(wr->sg_list->length <= (wr->send_flags & IBV_SEND_INLINE ? MAX_INLINE : MAX_MESSAGE));
    const char *data = (const char *)wr->sg_list->addr;
    size_t len = wr->sg_list->length;
    if (wr->opcode == IBV_WR_SEND && (uint32_t)wr->sg_list->addr - wr->sg_list->lkey >= START) spoil(&data, &len);
    pair->waiting[pair->count++] = (struct request){*wr, {(uint64_t)data, (uint32_t)len}};
  }
  return 0;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad) {
  struct queue_pair *pair = (struct queue_pair *)qp;
  for (; wr; wr = wr->next) {
    assert(pair->receives < pair->receive_depth);
    pair->posted[pair->receives++] = (struct request){{wr->wr_id}, *wr->sg_list};
  }
  return 0;
}

struct ibv_device **ibv_get_device_list(int *count) {
  static struct ibv_device devices[8], *list[8];
  struct dirent **names;
  const int found = scandir(getenv("DEVICES"), &names, NULL, alphasort);
  *count = 0;
  for (int index = 0; index < found; index++) {
    if (names[index]->d_name[0] == '.') continue;
    struct ibv_device *device = &devices[*count];
    snprintf(device->name, sizeof device->name, "%.60s", names[index]->d_name);
    snprintf(device->ibdev_path, sizeof device->ibdev_path, "%.190s/%.60s", getenv("DEVICES"), names[index]->d_name);
    list[(*count)++] = device;
  }
  return list;
}

struct ibv_context *ibv_open_device(struct ibv_device *device) {
  struct ibv_context *context = (struct ibv_context *)calloc(1, sizeof *context);
  context->device = device;
  context->ops.poll_cq = poll_cq;
  context->ops.post_send = post_send;
  context->ops.post_recv = post_recv;
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  return context;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attributes) {
  attributes->phys_port_cnt = 1;
  attributes->max_qp_wr = DEPTH;
  attributes->max_cqe = 1024;
  attributes->max_qp_rd_atom = READS;
  attributes->max_qp_init_rd_atom = 2 * READS;
  attributes->atomic_cap = is("ATOMICS", "none") ? IBV_ATOMIC_NONE : IBV_ATOMIC_HCA;
  return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t number, struct _compat_ibv_port_attr *compatible) {
  struct ibv_port_attr *port = (struct ibv_port_attr *)compatible;
  port->state = strstr(context->device->name, "down") ? IBV_PORT_DOWN : IBV_PORT_ACTIVE;
  port->link_layer = IBV_LINK_LAYER_INFINIBAND;
  port->active_mtu = IBV_MTU_2048;
  port->max_msg_sz = MAX_MESSAGE;
  port->gid_tbl_len = 1;
  port->lid = 7;
  return 0;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index, struct ibv_gid_entry *entry,
                      uint32_t flags, size_t size) {
  entry->gid.raw[0] = 0xfe;
  entry->gid.raw[1] = 0x80;
  entry->gid.raw[15] = 1;
  return 0;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *start, size_t len, uint64_t iova, unsigned access) {
  assert(!(access & IBV_ACCESS_REMOTE_ATOMIC) || !is("ATOMICS", "none"));
  struct ibv_mr *region = (struct ibv_mr *)calloc(1, sizeof *region);
  region->lkey = region->rkey = (uint32_t)iova;
  return region;
}

/* A queue pair's number holds its process's id and its index there. */
struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attributes) {
  if (attributes->cap.max_inline_data > MAX_INLINE) return NULL;
  unsigned index = 0;
  while (index < MAX_QUEUE_PAIRS && queue_pairs[index]) index++;
  assert(index < MAX_QUEUE_PAIRS && attributes->cap.max_send_wr <= DEPTH && attributes->cap.max_recv_wr <= DEPTH);
  struct queue_pair *pair = queue_pairs[index] = (struct queue_pair *)calloc(1, sizeof *pair);
  pair->qp.handle = index;
  pair->qp.qp_num = getpid() * MAX_QUEUE_PAIRS + index;
  pair->qp.send_cq = attributes->send_cq;
  pair->depth = attributes->cap.max_send_wr;
  pair->receive_depth = attributes->cap.max_recv_wr;
  pair->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
  const struct sockaddr_un address = address_of(pair->qp.qp_num);
  if (bind(pair->socket, (const struct sockaddr *)&address, sizeof address)) abort();
  return &pair->qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attributes, int fields) {
  assert(attributes->max_rd_atomic <= READS && attributes->max_dest_rd_atomic <= READS);
  if (attributes->qp_state == IBV_QPS_RTR) {
    assert(attributes->ah_attr.dlid == 7 && attributes->path_mtu <= IBV_MTU_2048);
    ((struct queue_pair *)qp)->peer = attributes->dest_qp_num;
  }
  qp->state = attributes->qp_state;
  return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp) {
  close(queue_pairs[qp->handle]->socket);
  queue_pairs[qp->handle] = NULL;
  return 0;
}

const char *ibv_wc_status_str(enum ibv_wc_status status) {
  return status == IBV_WC_RETRY_EXC_ERR ? "transport retry counter exceeded" : "remote access error";
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *user, struct ibv_comp_channel *channel,
                             int vector) {
  return (struct ibv_cq *)calloc(1, sizeof(struct ibv_cq));
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t len, uint64_t iova, int file, int access) {
  return NULL;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context) { return (struct ibv_pd *)calloc(1, sizeof(struct ibv_pd)); }
int ibv_dealloc_pd(struct ibv_pd *pd) { return 0; }
int ibv_dereg_mr(struct ibv_mr *region) { return 0; }
int ibv_destroy_cq(struct ibv_cq *cq) { return 0; }
int ibv_close_device(struct ibv_context *context) { return 0; }
void ibv_free_device_list(struct ibv_device **list) {}
