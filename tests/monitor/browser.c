/* See browser.h. */
#include "monitor/browser.h"

#include "inspect/rig.h"

#include <json.h>

#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { COMMANDS_FD = 3, ANSWERS_FD = 4, FIRST_OTHER_FD = 10, PATIENCE_SECONDS = 30 };

static struct {
    pid_t pid;
    char profile[32];
    FILE *commands, *answers;
    int last_id;
    char session[128]; /* the members that address a command to the tab */
    json_object *answer;
} browser;

static const char *member(const char *pointer)
{
    json_object *value;
    bool found = json_pointer_get(browser.answer, pointer, &value) == 0 && value;
    return found ? json_object_get_string(value) : "";
}

static void read_message(void)
{
    char *text = NULL;
    size_t room = 0;
    assert_true(getdelim(&text, &room, '\0', browser.answers) > 0);
    json_object_put(browser.answer);
    browser.answer = json_tokener_parse(text);
    free(text);
    const char *event = member("/method");
    if (*member("/error") || *member("/result/exceptionDetails") ||
        strcmp(event, "Runtime.exceptionThrown") == 0 ||
        strcmp(event, "Page.javascriptDialogOpening") == 0)
        fail_msg("%s", json_object_get_string(browser.answer));
}

/* `format` gives the members of the parameters. The answer is left for member(). */
BELAY_PRINTF(2) static void call(const char *method, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    fprintf(browser.commands, "{\"id\":%d,%s\"method\":\"%s\",\"params\":{", ++browser.last_id,
            browser.session, method);
    vfprintf(browser.commands, format, values);
    va_end(values);
    fwrite("}}", 1, sizeof "}}", browser.commands);
    fflush(browser.commands);
    do
        read_message();
    while (strtol(member("/id"), NULL, 10) != browser.last_id);
}

/* Opens a pipe, and gives the child its end as `fd`. Returns ours, and that end in `theirs`. */
static FILE *share_pipe(posix_spawn_file_actions_t *actions, int fd, int *theirs)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    bool writing = fd == COMMANDS_FD;
    *theirs = fcntl(ends[!writing], F_DUPFD_CLOEXEC, FIRST_OTHER_FD);
    close(ends[!writing]);
    posix_spawn_file_actions_adddup2(actions, *theirs, fd);
    return fdopen(ends[writing], writing ? "w" : "r");
}

static void launch(void)
{
    snprintf(browser.profile, sizeof browser.profile, "/tmp/belay-browser-XXXXXX");
    assert_non_null(mkdtemp(browser.profile));
    char profile[64];
    snprintf(profile, sizeof profile, "--user-data-dir=%s", browser.profile);
    char *arguments[] = {CHROMIUM,
                         "--headless",
                         "--disable-gpu",
                         "--disable-quic",
                         "--no-first-run",
                         "--disable-background-networking",
                         "--disable-component-update",
                         "--disable-sync",
                         "--remote-debugging-pipe",
                         profile,
                         geteuid() == 0 ? "--no-sandbox" : NULL,
                         NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int theirs[2];
    browser.commands = share_pipe(&actions, COMMANDS_FD, &theirs[0]);
    browser.answers = share_pipe(&actions, ANSWERS_FD, &theirs[1]);
    assert_int_equal(posix_spawn(&browser.pid, CHROMIUM, &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(theirs[0]);
    close(theirs[1]);
}

void browser_start(void)
{
    launch();
    call("Target.createTarget", "\"url\":\"about:blank\"");
    call("Target.attachToTarget", "\"targetId\":\"%s\",\"flatten\":true",
         member("/result/targetId"));
    snprintf(browser.session, sizeof browser.session, "\"sessionId\":\"%s\",",
             member("/result/sessionId"));
    call("Runtime.enable", " ");
    call("Page.enable", " ");
    call("Emulation.setFocusEmulationEnabled", "\"enabled\":true");
    call("Emulation.setTimezoneOverride", "\"timezoneId\":\"UTC\"");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

/* Chromium ends when its commands do. */
void browser_stop(void)
{
    fclose(browser.commands);
    waitpid(browser.pid, NULL, 0);
    fclose(browser.answers);
    json_object_put(browser.answer);
    nftw(browser.profile, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void browser_open(const char *url)
{
    call("Page.navigate", "\"url\":\"%s\"", url);
    assert_string_equal(member("/result/errorText"), "");
}

void browser_reload(void)
{
    browser_evaluate("window.isOld = true");
    call("Page.reload", " ");
    browser_await("!window.isOld && document.readyState === 'complete'");
}

void browser_resize(int width, int height)
{
    call("Emulation.setDeviceMetricsOverride",
         "\"width\":%d,\"height\":%d,\"deviceScaleFactor\":1,\"mobile\":false", width, height);
}

void browser_prefer(const char *colour_scheme)
{
    call("Emulation.setEmulatedMedia",
         "\"features\":[{\"name\":\"prefers-color-scheme\",\"value\":\"%s\"}]", colour_scheme);
}

const char *browser_evaluate(const char *expression)
{
    json_object *quoted = json_object_new_string(expression);
    call("Runtime.evaluate", "\"expression\":%s,\"returnByValue\":true",
         json_object_to_json_string(quoted));
    json_object_put(quoted);
    return member("/result/result/value");
}

static const char *with_elements(const char *selector, const char *then)
{
    char expression[512];
    snprintf(expression, sizeof expression, "[...document.querySelectorAll(`%s`)]%s", selector,
             then);
    return browser_evaluate(expression);
}

const char *browser_texts(const char *selector)
{
    return with_elements(selector, ".map(element => element.textContent).join('|')");
}

/* Pauses before another look. False once the deadline has passed. */
static bool may_look_again(time_t deadline)
{
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    return time(NULL) < deadline;
}

void browser_expect(const char *selector, const char *text)
{
    time_t deadline = time(NULL) + PATIENCE_SECONDS;
    while (!strstr(browser_texts(selector), text))
        if (!may_look_again(deadline))
            fail_msg("expected \"%s\" in %s, which has: %s", text, selector,
                     browser_texts(selector));
}

void browser_await(const char *expression)
{
    time_t deadline = time(NULL) + PATIENCE_SECONDS;
    while (strcmp(browser_evaluate(expression), "true") != 0)
        if (!may_look_again(deadline))
            fail_msg("never true: %s", expression);
}

/* A place on the screen, as the parameters of a mouse event. */
typedef struct point {
    char members[64];
} point;

/* The point of the first element that matches which is `across` (0 to 1) of the way to its right.
 */
static point point_in(const char *selector, double across)
{
    char then[320];
    snprintf(then, sizeof then,
             ".slice(0, 1).map(element => {"
             "  element.scrollIntoView({ block: 'nearest' });"
             "  const { x, y, width, height } = element.getBoundingClientRect();"
             "  return `\"x\":${x + 1 + (width - 2) * %f},\"y\":${y + height / 2}`;"
             "})[0]",
             across);
    point result;
    snprintf(result.members, sizeof result.members, "%s", with_elements(selector, then));
    assert_string_not_equal(result.members, "");
    return result;
}

static void mouse(const char *type, point at, int clicks)
{
    call("Input.dispatchMouseEvent", "\"type\":\"%s\",%s,\"button\":\"left\",\"clickCount\":%d",
         type, at.members, clicks);
}

static void click(point at, int times)
{
    for (int clicks = 1; clicks <= times; clicks++) {
        mouse("mousePressed", at, clicks);
        mouse("mouseReleased", at, clicks);
    }
}

void browser_click(const char *selector)
{
    click(point_in(selector, 0.5), 1);
}

void browser_double_click(const char *selector)
{
    click(point_in(selector, 0.02), 2);
}

void browser_drag(const char *selector)
{
    point from = point_in(selector, 0), to = point_in(selector, 1);
    mouse("mousePressed", from, 1);
    mouse("mouseMoved", to, 0);
    mouse("mouseReleased", to, 1);
}

void browser_press(const char *key)
{
    bool is_tab = strcmp(key, "Tab") == 0, is_enter = strcmp(key, "Enter") == 0;
    const char *text = is_enter ? "\\r" : key[1] ? "" : key;
    for (int released = 0; released < 2; released++)
        call("Input.dispatchKeyEvent",
             "\"type\":\"%s\",\"key\":\"%s\",\"text\":\"%s\",\"windowsVirtualKeyCode\":%d",
             released ? "keyUp" : "keyDown", key, text,
             is_tab     ? '\t'
             : is_enter ? '\r'
                        : 0);
}
