/* Headless Chromium with one tab, driven through the DevTools protocol over a pair of pipes. Any
 * error fails the test, and so does an exception or a dialog in the page. */
#ifndef TESTS_MONITOR_BROWSER_H
#define TESTS_MONITOR_BROWSER_H

void browser_start(void);
void browser_stop(void);

void browser_open(const char *url);
void browser_prefer(const char *colour_scheme);

/* Waits until `text` is in browser_texts(selector). */
void browser_expect(const char *selector, const char *text);

/* The text of all elements that match, with '|' between them. Valid until the next call. */
const char *browser_texts(const char *selector);

/* The value of an expression, as a string. Valid until the next call. */
const char *browser_evaluate(const char *expression);

/* Clicks with the mouse on the first element that matches. */
void browser_click(const char *selector);

#endif
