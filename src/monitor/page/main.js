// Polls, draws the panels, and turns clicks and keys into changes of the view.

const POLL_MS = 1000, TYPING_MS = 200;

/**
 * Each panel draws into its own element of page.html.
 * @type {((data: Data, nodes: Nodes, traced: Failure | undefined) => void)[]}
 */
const PANELS = [drawStatus, drawTotals, drawRates, drawLoad, drawFailures, drawActor, drawTree];

/** @type {Data | undefined} */
let latest;
/** @type {Nodes} */
let shownNodes = new Map();
let latestLoad = 0, typingTimer = 0;

const searchBox = /** @type {HTMLInputElement} */ (byId("find"));

function draw() {
  document.body.classList.toggle("stale", isStale());
  if (!latest) return isStale() ? drawNoAnswer(undefined) : undefined;
  const traced = tracedFailure(latest);
  const kept = [view.actor, traced?.path ?? "", focusedBox()?.dataset.actor ?? ""];
  shownNodes = buildTree(latest, kept, shownNodes);
  for (const drawPanel of PANELS) drawPanel(latest, shownNodes, traced);
}

/** Loads and draws. A later call makes an earlier one void. */
async function refresh() {
  const load = ++latestLoad;
  connection.askedAt ||= Date.now();
  const result = await loadData().catch(error => new Error(error.message));
  if (load !== latestLoad) return;
  connection.askedAt = 0;
  connection.error = result instanceof Error ? result.message : "";
  if (!(result instanceof Error)) {
    if (result.find !== latest?.find || result.history.run !== latest.history.run) shownNodes = new Map();
    latest = result;
  }
  draw();
}

/**
 * Scrolls a panel, but not the page, so that an element is in view.
 * @type {(id: string, selector: string) => void}
 */
function revealIn(id, selector) {
  const panel = byId(id), inner = panel.querySelector(selector)?.getBoundingClientRect();
  if (!inner) return;
  const outer = panel.getBoundingClientRect();
  if (inner.top < outer.top || inner.bottom > outer.bottom)
    panel.scrollTop += inner.top - outer.top - Math.max(0, (panel.clientHeight - inner.height) / 2);
  if (inner.left < outer.left || inner.right > outer.right)
    panel.scrollLeft += inner.right - outer.left - panel.clientWidth + MARGIN;
}

function revealPicked() {
  revealIn("failures", ".open");
  revealIn("tree", view.actor ? ".picked" : view.group ? ".node:has(.origin)" : ".node.looping, .node.stuck");
}

/**
 * Picks an actor of this health and the group that explains it.
 * @type {(data: Data, health: string) => void}
 */
function goToTrouble(data, health) {
  const groups = sortedGroups(data), sick = [...shownNodes.values()].filter(node => node.health === health);
  /** @type {(group: Group, node: TreeNode) => boolean} */
  const isOwn = (group, node) => group.path === node.path.replace(/\/\$\d+/g, () => "/$*");
  const node = sick.find(each => groups.some(group => isOwn(group, each))) ?? sick[0];
  const group = !node ? groups[0] : groups.find(each => isOwn(each, node)) ??
    groups.find(each => health !== "stuck" && each.path.startsWith(`${node.path}/`));
  changeView({ actor: node?.path ?? "", group: group ? groupKey(group) : "", failure: "" });
  draw();
  revealPicked();
  /** @type {HTMLElement | null} */ (document.querySelector(group ? ".open button" : ".node.picked"))?.focus();
}

/** @param {string} find */
async function search(find) {
  changeView({ find }, Boolean(find && view.find));
  searchBox.value = find;
  await refresh();
  byId("tree").scrollTop = 0;
}

addEventListener("click", async event => {
  const { actor, group, failure, find, health, focus } = /** @type {Element} */ (event.target).closest("button")?.dataset ?? {};
  if (focus !== undefined) byId(focus).focus();
  if (find !== undefined) await search(find);
  if (health !== undefined && view.find) await search("");
  if (health !== undefined && latest) goToTrouble(latest, health);
  if (actor !== undefined) changeView({ actor: actor === view.actor ? "" : actor });
  if (group !== undefined) changeView({ group: group === view.group ? "" : group, failure: "" });
  if (failure !== undefined) changeView({ failure });
  if ((actor ?? group ?? failure) !== undefined) draw();
  if ((group ?? failure) !== undefined) revealIn("tree", ".node:has(.origin)");
});

addEventListener("keydown", event => {
  moveInTree(event);
  if (event.key !== "/" || event.target === searchBox || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  searchBox.focus();
});

searchBox.addEventListener("input", () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => search(searchBox.value), TYPING_MS);
});

async function followAddress() {
  readAddress();
  searchBox.value = view.find;
  draw();
  await refresh();
  revealPicked();
}

/** While an answer is outstanding it only draws, so that ages go on counting. */
const poll = () => connection.askedAt ? draw() : refresh();

addEventListener("popstate", followAddress);
addEventListener("resize", draw);
document.addEventListener("visibilitychange", poll);
setInterval(poll, POLL_MS);
followAddress();
