/* A subprocess, as a transport over the pipes to its input and from its output. Its standard error,
 * if that is wanted, is a second stream that has no key.
 *
 * The process leads a group of its own. That group is killed before the process is reaped, while
 * its number cannot have been reused. The output ends only once the process has, and once its
 * standard error has been handled, so BELAY_EXITED comes last. */
#include "net/simulation.h"
#include "net/socket.h"
#include "os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct error_pipe error_pipe;

typedef struct subprocess {
    belay__transport transport;
    belay__descriptor input, output, handle;
    int input_reader; /* kept open, so that a write never raises SIGPIPE in the host; or -1 */
    pid_t pid;        /* until it is reaped */
    belay_exit exit;
    bool wants_errors;
    error_pipe *errors; /* until that stream is destroyed */
    size_t size;
    char *argv[]; /* the strings follow */
} subprocess;

struct error_pipe {
    belay__transport transport;
    belay__descriptor descriptor;
    subprocess *process; /* NULL once that is destroyed */
};

/* == Ending == */

static void kill_all(const subprocess *self)
{
    if (!self->pid)
        return;
    kill(-self->pid, SIGKILL);
    belay__process_kill(belay__descriptor_fd(&self->handle)); /* it may have left its group */
}

/* Reaps the process, if it has ended or `options` is 0. */
static void reap(belay__runner *r, subprocess *self, int options)
{
    siginfo_t info = {0};
    int result;
    do
        result = self->pid ? waitid(P_PID, (id_t)self->pid, &info, WEXITED | WNOWAIT | options) : 0;
    while (result != 0 && errno == EINTR);
    if (result == 0 && !info.si_pid)
        return;
    if (result == 0) { /* otherwise the host has reaped it */
        kill(-self->pid, SIGKILL);
        waitpid(self->pid, NULL, WNOHANG);
    }
    bool has_exited = result == 0 && info.si_code == CLD_EXITED;
    self->exit = (belay_exit){has_exited ? info.si_status : -1, has_exited ? 0 : info.si_status};
    self->pid = 0;
    belay__descriptor_close(r, &self->transport.stream->endpoint, &self->handle);
    if (self->errors)
        belay__stream_poke(r, self->errors->transport.stream, BELAY_READABLE);
}

/* What is in a pipe after the process has ended is all that counts. */
static ssize_t read_pipe(belay__runner *r, belay__net_stream *stream, int fd, bool has_ended,
                         void *bytes, size_t room)
{
    if (!(stream->ready & BELAY_READABLE) && !has_ended)
        return BELAY__IO_AGAIN;
    ssize_t size = belay__io_result(r, stream, BELAY_READABLE, read(fd, bytes, room), room);
    return size == BELAY__IO_AGAIN && has_ended ? 0 : size;
}

static bool finish_at_once(belay__runner *r, belay__transport *transport)
{
    (void)r, (void)transport;
    return true;
}

/* == Its standard error == */

static int open_errors(belay__runner *r, belay__transport *transport)
{
    (void)r, (void)transport;
    return 0;
}

static ssize_t read_errors(belay__runner *r, belay__transport *transport, void *bytes, size_t room)
{
    const error_pipe *self = (error_pipe *)transport;
    return read_pipe(r, transport->stream, belay__descriptor_fd(&self->descriptor),
                     !self->process || !self->process->pid, bytes, room);
}

static void name_errors(const belay__transport *transport, bool local, char *text, size_t room)
{
    const subprocess *process = ((const error_pipe *)transport)->process;
    if (process && !local)
        snprintf(text, room, "%s", process->argv[0]);
}

static void destroy_errors(belay__runner *r, belay__transport *transport)
{
    error_pipe *self = (error_pipe *)transport;
    if (transport->stream)
        belay__descriptor_close(r, &transport->stream->endpoint, &self->descriptor);
    if (self->process) {
        self->process->errors = NULL;
        belay__stream_poke(r, self->process->transport.stream, BELAY_READABLE);
    }
    belay__cache_free(&r->ctx.cache, self, sizeof *self);
}

/* Takes `fd`. */
static belay_err add_error_pipe(belay__runner *r, subprocess *process, int fd)
{
    static const belay__transport_ops ops = {.open = open_errors,
                                             .read = read_errors,
                                             .finish = finish_at_once,
                                             .name = name_errors,
                                             .destroy = destroy_errors};
    const belay__net_stream *main = process->transport.stream;
    belay__stream_settings settings = main->settings;
    settings.role = BELAY__ERROR_PIPE;
    settings.framer =
        (belay__framer){.framing = BELAY_LINES, .max_bytes = settings.framer.max_bytes};
    settings.idle_ns = settings.deadline_ns = BELAY__NEVER;
    error_pipe *self = belay__cache_zalloc(&r->ctx.cache, sizeof *self);
    if (self)
        self->transport.ops = &ops;
    belay__net_stream *stream =
        belay__stream_create(r, r->cell, &settings, self ? &self->transport : NULL);
    if (!stream) {
        close(fd);
        return belay__no_memory();
    }
    self->process = process;
    process->errors = self;
    belay__endpoint_name(r, &stream->endpoint, main->endpoint.node.key, false);
    belay__stream_poke(r, stream, 0);
    return belay__descriptor_open(r, &stream->endpoint, &self->descriptor, fd, BELAY_READABLE);
}

static void drop_error_pipe(belay__runner *r, subprocess *self)
{
    if (!self->errors)
        return;
    self->errors->process = NULL;
    belay__stream_retire(r, self->errors->transport.stream);
    self->errors = NULL;
}

/* == Starting == */

/* `ends` are for its standard descriptors, and -1 where it shares ours. Returns an errno. */
static int spawn(subprocess *self, const int ends[3])
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    for (int i = 0; i < 3 && !error; i++)
        error = ends[i] < 0 ? 0 : posix_spawn_file_actions_adddup2(&actions, ends[i], i);
#if defined(__GLIBC__) && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234
    if (!error) /* the host may have descriptors that it forgot to mark */
        error = posix_spawn_file_actions_addclosefrom_np(&actions, 3);
#endif
    if (!error && !(error = posix_spawnattr_init(&attributes))) {
        posix_spawnattr_setsigmask(&attributes, &none);
        posix_spawnattr_setsigdefault(&attributes, &all);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                                  POSIX_SPAWN_SETSIGDEF);
        pid_t pid;
        error = posix_spawnp(&pid, self->argv[0], &actions, &attributes, self->argv, environ);
        self->pid = error ? 0 : pid;
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* Makes the pipe for standard descriptor `number`, and gives the process's end. */
static belay_err add_pipe(belay__runner *r, subprocess *self, int number, int *theirs)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return belay__system_error("cannot make a pipe");
    int ours = ends[number == STDIN_FILENO];
    *theirs = ends[number != STDIN_FILENO];
    fcntl(ours, F_SETFL, O_NONBLOCK);
    belay__endpoint *endpoint = &self->transport.stream->endpoint;
    if (number == STDERR_FILENO)
        return add_error_pipe(r, self, ours);
    return number == STDIN_FILENO
               ? belay__descriptor_open(r, endpoint, &self->input, ours, BELAY_WRITABLE)
               : belay__descriptor_open(r, endpoint, &self->output, ours, BELAY_READABLE);
}

static int open_process(belay__runner *r, belay__transport *transport)
{
    subprocess *self = (subprocess *)transport;
    belay__net_stream *stream = transport->stream;
    int ends[3] = {-1, -1, -1};
    belay_err err = BELAY_OK;
    for (int i = 0; i < (self->wants_errors ? 3 : 2) && !err; i++)
        err = add_pipe(r, self, i, &ends[i]);
    int error = err ? 0 : spawn(self, ends);
    self->input_reader = ends[STDIN_FILENO];
    belay__close(ends[STDOUT_FILENO]);
    belay__close(ends[STDERR_FILENO]);
    if (err || error)
        return belay__stream_note(r, stream, "net.exec", "%s",
                                  err ? belay_last_error() : strerror(error));
    stream->ready |= BELAY_WRITABLE | BELAY__PROCESS_ENDED;
    self->handle.meaning = BELAY__PROCESS_ENDED;
    int handle = belay__process_handle(self->pid);
    if (handle < 0 && errno == ESRCH) /* the host has reaped it */
        return 0;
    if (handle < 0)
        err = belay__system_error("cannot watch the process");
    else
        err = belay__descriptor_open(r, &stream->endpoint, &self->handle, handle, BELAY_READABLE);
    return err ? belay__stream_note(r, stream, "net.exec", "%s", belay_last_error()) : 0;
}

/* == The transport == */

static ssize_t read_output(belay__runner *r, belay__transport *transport, void *bytes, size_t room)
{
    subprocess *self = (subprocess *)transport;
    belay__net_stream *stream = transport->stream;
    if (stream->ready & BELAY__PROCESS_ENDED)
        reap(r, self, WNOHANG);
    stream->ready &= ~(unsigned)BELAY__PROCESS_ENDED;
    ssize_t size =
        read_pipe(r, stream, belay__descriptor_fd(&self->output), !self->pid, bytes, room);
    return size == 0 && (self->pid || self->errors) ? BELAY__IO_AGAIN : size;
}

static ssize_t write_input(belay__runner *r, belay__transport *transport, const struct iovec *parts,
                           size_t count)
{
    const subprocess *self = (subprocess *)transport;
    if (!(transport->stream->ready & BELAY_WRITABLE))
        return BELAY__IO_AGAIN;
    ssize_t size = writev(belay__descriptor_fd(&self->input), parts, (int)count);
    return belay__io_result(r, transport->stream, BELAY_WRITABLE, size,
                            belay__parts_size(parts, count));
}

static int close_input(belay__runner *r, belay__transport *transport)
{
    belay__descriptor_close(r, &transport->stream->endpoint, &((subprocess *)transport)->input);
    return 0;
}

static bool finish_process(belay__runner *r, belay__transport *transport)
{
    subprocess *self = (subprocess *)transport;
    drop_error_pipe(r, self);
    kill_all(self);
    reap(r, self, WNOHANG);
    return !self->pid;
}

static void name_process(const belay__transport *transport, bool local, char *text, size_t room)
{
    if (!local)
        snprintf(text, room, "%s", ((const subprocess *)transport)->argv[0]);
}

static belay_exit exit_of(const belay__transport *transport)
{
    return ((const subprocess *)transport)->exit;
}

/* It blocks only if the process could not be left to the root, which reaps without waiting. */
static void destroy_process(belay__runner *r, belay__transport *transport)
{
    subprocess *self = (subprocess *)transport;
    drop_error_pipe(r, self);
    kill_all(self);
    reap(r, self, 0);
    if (transport->stream) {
        close_input(r, transport);
        belay__descriptor_close(r, &transport->stream->endpoint, &self->output);
    }
    belay__close(self->input_reader);
    belay__cache_free(&r->ctx.cache, self, self->size);
}

static belay__transport *create_transport(belay__runner *r, const char *const *argv,
                                          bool wants_errors)
{
    static const belay__transport_ops ops = {.open = open_process,
                                             .read = read_output,
                                             .write = write_input,
                                             .shutdown = close_input,
                                             .finish = finish_process,
                                             .name = name_process,
                                             .exit = exit_of,
                                             .destroy = destroy_process};
    size_t count = 0, size = sizeof(subprocess) + sizeof(char *);
    for (; argv[count]; count++)
        size += sizeof(char *) + strlen(argv[count]) + 1;
    subprocess *self = belay__cache_zalloc(&r->ctx.cache, size);
    if (!self)
        return NULL;
    self->transport.ops = &ops;
    self->input_reader = -1;
    self->wants_errors = wants_errors;
    self->size = size;
    char *text = (char *)&self->argv[count + 1];
    for (size_t i = 0; i < count; i++) {
        self->argv[i] = text;
        text = stpcpy(text, argv[i]) + 1;
    }
    return &self->transport;
}

static belay_err run(belay__runner *r, uint64_t key, const char *const *argv,
                     const belay_net_options *given, size_t given_size)
{
    if (!argv || !argv[0])
        return belay__error(BELAY_EINVAL, "argv: names no program");
    belay_net_options options;
    belay__stream_settings settings;
    belay_err err;
    if ((err = belay__key_check(r, key)) ||
        (err = belay__net_options_read(given, given_size, BELAY__SUBPROCESS, &options, &settings)))
        return err;
    if (!belay__net_is_simulated(r))
        return belay__stream_open(r, key, &settings,
                                  create_transport(r, argv, options.stderr_frames));
    belay__net_address address = {.scheme = BELAY__EXEC};
    snprintf(address.host, sizeof address.host, "%s", argv[0]);
    return belay__stream_open(r, key, &settings, belay__simulated_dial(r, &address));
}

belay_err belay_net_exec_sized(size_t options_size, belay_ctx *ctx, uint64_t key,
                               const char *const *argv, const belay_net_options *options)
{
    belay_err err = belay__net_enter(ctx);
    if (!err) {
        err = run((belay__runner *)ctx, key, argv, options, options_size);
        belay__net_leave(ctx);
    }
    return belay__net_result(ctx, err, "net.exec");
}
