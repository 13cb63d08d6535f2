/* Makes one rank misbehave inside one MPI call, through MPI's profiling interface.
 *
 * FAULT="RANK CALL FIRST ACTION" acts from the FIRST call of MPI_CALL on. ACTION is stop, hang,
 * crash, kill, exit, abort (MPI_Abort) or slow. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void enter(const char *call) {
    static long calls;
    const char *fault = getenv("FAULT"), *rank = getenv("OMPI_COMM_WORLD_RANK");
    char victim[16], chosen[32], action[16];
    long first;
    if (!rank) rank = getenv("PMI_RANK");
    if (!fault || !rank || sscanf(fault, "%15s %31s %ld %15s", victim, chosen, &first, action) != 4) abort();
    if (strcmp(victim, rank) || strcmp(chosen, call) || ++calls < first) return;

    if (!strcmp(action, "stop")) raise(SIGSTOP);
    if (!strcmp(action, "kill")) raise(SIGKILL);
    if (!strcmp(action, "exit")) exit(0);
    if (!strcmp(action, "abort")) PMPI_Abort(MPI_COMM_WORLD, 9);
    if (!strcmp(action, "slow")) usleep(20000);
    if (!strcmp(action, "crash")) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    while (!strcmp(action, "hang")) pause();
}

/* Only the polls that complete a request count. How many come before them is up to the scheduler. */
int MPI_Test(MPI_Request *request, int *done, MPI_Status *status) {
    int code = PMPI_Test(request, done, status);
    if (*done) enter("Test");
    return code;
}

#define WRAP(call, parameters, arguments) \
    int MPI_##call parameters {           \
        enter(#call);                     \
        return PMPI_##call arguments;     \
    }

WRAP(Init_thread, (int *c, char ***v, int asked, int *given), (c, v, asked, given))
WRAP(Finalize, (void), ())
WRAP(Allreduce, (const void *in, void *out, int n, MPI_Datatype t, MPI_Op op, MPI_Comm c), (in, out, n, t, op, c))
WRAP(Recv, (void *out, int n, MPI_Datatype t, int from, int tag, MPI_Comm c, MPI_Status *s), (out, n, t, from, tag, c, s))
WRAP(Win_lock_all, (int flags, MPI_Win w), (flags, w))
WRAP(Fetch_and_op, (const void *in, void *out, MPI_Datatype t, int to, MPI_Aint at, MPI_Op op, MPI_Win w),
     (in, out, t, to, at, op, w))
WRAP(Compare_and_swap, (const void *in, const void *old, void *out, MPI_Datatype t, int to, MPI_Aint at, MPI_Win w),
     (in, old, out, t, to, at, w))

/* Only the gathering of a point's result counts, which is the first after its last check. */
static int has_measured;

int MPI_Win_sync(MPI_Win w) {
    has_measured = 1;
    enter("Win_sync");
    return PMPI_Win_sync(w);
}

int MPI_Igatherv(const void *in, int n, MPI_Datatype t, void *out, const int ns[], const int at[], MPI_Datatype u,
                 int root, MPI_Comm c, MPI_Request *r) {
    if (has_measured) enter("Igatherv");
    has_measured = 0;
    return PMPI_Igatherv(in, n, t, out, ns, at, u, root, c, r);
}
