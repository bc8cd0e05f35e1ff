// The header, the notice that the program does not answer, and the totals.

const BAD_HEALTHS = ["stuck", "looping", "failing", "recovered"];

/**
 * What is wrong, the worst first, as pairs of a health and a text.
 * @type {(data: Data, nodes: Nodes) => [string, string][]}
 */
function warnings(data, nodes) {
  const absent = [...nodes.values()].filter(node => !node.actor);
  /** @type {[string, string][]} */
  const found = [];
  for (const health of BAD_HEALTHS) {
    const actors = data.tree.health[health] + absent.filter(node => node.health === health).length;
    if (actors) found.push([health, `${number(actors)} ${health}`]);
  }
  // An actor that was stopped for its failure has no health any more.
  if (!found.length && data.history.groups.some(group => ageOf(data, group.last_ms) < RECENT_MS))
    found.push(["recovered", "recent failures"]);
  return found;
}

/** @param {Data | undefined} data */
function drawNoAnswer(data) {
  const age = data && duration(Math.max(1000, Date.now() - data.loadedAt));
  document.title = words(age ? `No answer for ${age}` : "No answer", data?.stats.title, "Belay");
  show("status", pill("looping", "no answer"));
  show("notice", h("b", {}, "The program does not answer. "),
    data && `What you see is ${age} old, from ${dateTime(data.loadedAt)}. `,
    connection.error && h("small", {}, `(${connection.error})`));
}

/** @type {(data: Data, nodes: Nodes) => void} */
function drawStatus(data, nodes) {
  show("title", data.stats.title);
  if (isStale()) return drawNoAnswer(data);
  const hasStopped = !data.tree.actors.length, wrong = hasStopped ? [] : warnings(data, nodes);
  document.title = words(hasStopped ? "Stopped" : wrong[0]?.[1], data.stats.title, "Belay");
  show("notice");
  show("status", wrong.map(([health, text]) => h("button", { class: `pill ${health}`, "data-key": health, "data-health": health }, text)),
    !wrong.length && (hasStopped ? pill("gone", "stopped") : pill("ok", "healthy")));
}

/** @param {Data} data */
function drawTotals({ tree, stats }) {
  const open = tree.breakers.open + tree.breakers["half-open"], breakers = open + tree.breakers.closed;
  show("tiles", fact("Actors", number(tree.actor_count)), fact("Restarts", number(stats.restarts)),
    fact("Failures", number(stats.failures)), fact("Budgets spent", number(stats.budgets_spent)),
    fact("Queued", number(tree.mailbox_messages)), fact("Dead letters", number(stats.dead_letters)),
    breakers && tile("Open breakers", `${number(open)} of ${number(breakers)}`, "Half-open ones count too.", open > 0),
    libraryTiles(stats.library_metrics),
    stats.metrics.map(metric => {
      const name = metric.name.replace(/^belay_|_total$/g, "").replaceAll("_", " ");
      return fact(words(name.charAt(0).toUpperCase() + name.slice(1), metric.label_value), number(metric.value), metric.help);
    }));
}
