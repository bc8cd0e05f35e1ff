/* Headless Chromium with one tab, driven through the DevTools protocol over a pair of pipes. Any
 * error fails the test, and so does an exception or a dialog in the page. */
#ifndef TESTS_MONITOR_BROWSER_H
#define TESTS_MONITOR_BROWSER_H

void browser_start(void);
void browser_stop(void);

void browser_open(const char *url);
void browser_reload(void);
void browser_resize(int width, int height);
void browser_prefer(const char *colour_scheme);

/* Waits until `text` is in browser_texts(selector). */
void browser_expect(const char *selector, const char *text);

/* Waits until a JavaScript expression is true. */
void browser_await(const char *expression);

/* The text of all elements that match, with '|' between them. Valid until the next call. */
const char *browser_texts(const char *selector);

/* The value of an expression, as a string. Valid until the next call. */
const char *browser_evaluate(const char *expression);

/* Clicks with the mouse on the first element that matches. */
void browser_click(const char *selector);

void browser_double_click(const char *selector);

/* Drags the mouse over the first element that matches, from its left edge to its right. */
void browser_drag(const char *selector);

/* Presses "Tab", "Enter", "ArrowDown", "ArrowRight", or the key of one character. */
void browser_press(const char *key);

#endif
