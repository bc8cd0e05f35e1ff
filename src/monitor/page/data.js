// Loads the JSON documents, and knows how old they are.

/**
 * @typedef {{id: number, parent: number | null, name: string, path: string, state: string,
 *   health: string, placement: string, mailbox_messages: number, mailbox_bytes: number,
 *   handled: number, failures: number, restarts: number, budget_left: number | null,
 *   backoff_ms: number, folded: number, folded_health: string, breaker: string | null}} Actor
 * @typedef {{age_ms: number, actor_count: number, match_count: number, mailbox_messages: number,
 *   health: Record<string, number>, breakers: Record<string, number>, actors: Actor[]}} Tree
 * @typedef {{path: string, wrapper: boolean, decider: boolean, rule: number | null,
 *   rule_kind: string | null, decision: string, spent: boolean, retry: boolean, delay_ms: number}} Step
 * @typedef {{id: number, group: number, time_ms: number, path: string, text: string,
 *   at_start: boolean, attempts: number, msg_type: number | null, msg_name: string | null,
 *   steps: Step[],
 *   steps_omitted: number, ending: string | null}} Failure
 * @typedef {{id: number, path: string, kind: string, file: string, line: number, count: number,
 *   restarts: number, looping: boolean, first_ms: number, last_ms: number}} Group
 * @typedef {{run: number, now_ms: number, groups: Group[], failures: Failure[]}} Failures
 * @typedef {{name: string, help: string, label_value: string | null, value: number | null}} Metric
 * @typedef {{name: string, help: string, title: string | null, per: string | null,
 *   is_trouble: boolean, value: number}} LibraryMetric
 * @typedef {{window_ms: number, busy: {path: string, threads: number}[],
 *   waits: {path: string, seconds: number}[]}} Load
 * @typedef {{title: string, failures: number, restarts: number, budgets_spent: number,
 *   dead_letters: number, per_second: {restarts: number[], escalations: number[]},
 *   load: Load, library_metrics: LibraryMetric[], metrics: Metric[]}} Stats
 *
 * @typedef {object} Data
 * @property {Tree} tree
 * @property {Actor[]} picked The picked actor and its ancestors, if `tree` leaves it out.
 * @property {string} pickedPath What `picked` was asked for.
 * @property {string} find What `tree` was searched for.
 * @property {Failures} history
 * @property {Stats} stats
 * @property {number} loadedAt By this browser's clock.
 */

const RECENT_MS = 60000, LATE_MS = 2500, TIMEOUT_MS = 10000, CHILDREN_FOUND = 500;

const connection = {
  error: "", // why the latest poll failed
  askedAt: 0, // when the poll that is under way began, or 0
};

/** Whether the program has stopped answering, so that the page shows the past. */
const isStale = () => Boolean(connection.error || (connection.askedAt && Date.now() - connection.askedAt > LATE_MS));

/**
 * How long ago something happened by the program's clock.
 * @type {(data: Data, ms: number) => number}
 */
const ageOf = (data, ms) => data.history.now_ms - ms + Math.max(0, Date.now() - data.loadedAt);

/** @type {(data: Data, ms: number) => string} */
const ago = (data, ms) => ageOf(data, ms) < 1000 && !isStale() ? "just now" : `${duration(Math.max(1000, ageOf(data, ms)))} ago`;

/** @param {Group} group */
const groupKey = group => `${group.path} ${group.kind} ${group.file}:${group.line}`;

/**
 * Ids start over with each run of the program.
 * @type {(data: Data, failure: Failure) => string}
 */
const failureKey = (data, failure) => `${data.history.run}-${failure.id}`;

/** @param {string} url */
async function loadJson(url) {
    const request = new AbortController();
  setTimeout(() => request.abort(new Error("timed out")), TIMEOUT_MS);
  const response = await fetch(url, { signal: request.signal });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @type {(find: string, children: number) => Promise<Tree>} */
const searchTree = (find, children) => loadJson(`tree.json?find=${encodeURIComponent(find)}&children=${children}`);

/** @returns {Promise<Data>} */
async function loadData() {
  const { find, actor } = view;
  /** @type {[Tree, Failures, Stats]} */
  const [tree, history, stats] = await Promise.all(
    [find ? searchTree(find, CHILDREN_FOUND) : loadJson("tree.json"), loadJson("failures.json"), loadJson("stats.json")]);
  const loadedAt = Date.now();
  const isLeftOut = actor && !tree.actors.some(({ path }) => path === actor);
  const found = isLeftOut ? (await searchTree(actor, 20)).actors : [];
  const picked = found.filter(({ path }) => `${actor}/`.startsWith(path === "/" ? path : `${path}/`));
  return { tree, picked, pickedPath: actor, find, history, stats, loadedAt };
}
