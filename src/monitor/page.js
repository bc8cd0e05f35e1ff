// Polls the JSON documents and draws them. Text from the system only ever becomes a text node or an
// attribute's value, never markup.
"use strict";

const NODE_HEIGHT = 44, ROW = 54, GAP = 34, MARGIN = 16, WIDTH_MIN = 130, WIDTH_MAX = 210;
const RECENT_MS = 60000, UNFOLDED = 500, SAMPLES = 2;
const RESERVED = 0x7fffff00; // the runtime's message types count from here, as in belay.h
const RUNTIME_TYPES = ["", "POISON", "KILL", "TERMINATED", "RESTARTED", "STARTED", "TICK", "READY", "SIGNAL", "NO_REPLY", "QUARANTINED"];

const data = {}; // the latest tree, failures and stats
const view = { failure: null, actor: null, top: null }; // what the user has picked

// == Elements ==

function h(tag, attributes, ...children) {
  const element = tag === "svg" || tag === "path"
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

// Changes elements in place, so that focus, selected text and a click under way all survive.
function update(parent, children) {
  children.forEach((fresh, i) => {
    const old = parent.childNodes[i];
    if (!old) return parent.append(fresh);
    if (old.isEqualNode(fresh)) return;
    if (old.nodeName !== fresh.nodeName || !old.attributes) return old.replaceWith(fresh);
    for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
    update(old, [...fresh.childNodes]);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

const byId = id => document.getElementById(id);
const show = (id, ...children) => update(byId(id), children.flat().filter(Boolean));
const pill = (tone, text) => h("span", { class: `pill ${tone}` }, text);
const fact = (name, value, title = "") => h("div", { title }, h("dt", {}, name), h("dd", {}, value));
const words = (...parts) => parts.filter(Boolean).join(" · ");
const number = n => n?.toLocaleString("en", { notation: n >= 1e5 ? "compact" : "standard" }) ?? "–";
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const clock = ms => new Date(ms).toLocaleTimeString("en-GB");

function duration(ms) {
  const [size, unit] = [[864e5, "d"], [36e5, "h"], [6e4, "min"], [1e3, "s"]].find(([size]) => ms >= size) ?? [1, "ms"];
  return `${Math.floor(ms / size)} ${unit}`;
}

function ago(ms) {
  const since = data.failures.now_ms - ms;
  return since < 1000 ? "just now" : `${duration(since)} ago`;
}

// == Summary ==

function drawSummary({ tree, stats }) {
  document.title = `${stats.title} · Belay`;
  byId("title").textContent = stats.title;
  const sick = ["stuck", "looping", "failing"].filter(health => tree.health[health]);
  show("status", sick.map(health => pill(health, `${number(tree.health[health])} ${health}`)),
    !sick.length && (tree.actors.length ? pill("ok", "healthy") : pill("gone", "stopped")));
  show("tiles", fact("Actors", number(tree.actor_count)), fact("Restarts", number(stats.restarts)),
    fact("Failures", number(stats.failures)), fact("Budgets spent", number(stats.budgets_spent)),
    fact("Queued", number(tree.mailbox_messages)), fact("Dead letters", number(stats.dead_letters)),
    stats.metrics.map(metric => {
      const name = metric.name.replace(/^belay_|_total$/g, "").replaceAll("_", " ");
      return fact(words(name.charAt(0).toUpperCase() + name.slice(1), metric.label_value), number(metric.value), metric.help);
    }));
}

function drawRates({ restarts, escalations }) {
  const seconds = Math.max(60, Math.ceil(restarts.length / 60) * 60);
  const max = Math.max(1, ...restarts, ...escalations);
  const bars = (tone, values, inset) => h("path", {
    class: tone,
    d: values.map((n, i) => n ? `M${seconds - values.length + i + inset} 1v${-n / max}h${1 - 2 * inset}V1z` : "").join(""),
  });
  const axis = (name, ...labels) => h("div", { class: `axis ${name}` }, labels.map(label => h("small", {}, label)));
  show("rates", axis("y", number(max), "0"),
    h("svg", { viewBox: `0 0 ${seconds} 1`, preserveAspectRatio: "none" },
      bars("restarts", restarts, 0.1), bars("escalations", escalations, 0.3)),
    axis("x", `${seconds / 60} min ago`, `${seconds / 2} s ago`, "now"));
}

// == The tree ==

function adopt(parent, fields) {
  const node = { ...fields, above: parent, children: [], marks: [] };
  parent?.children.push(node);
  return node;
}

// Of a crowd whose members have nothing to tell, a few samples are enough.
function fold(node) {
  const dull = node.children.filter(child => child.health === "ok" && !child.lit && !child.failures &&
    child.mailbox_messages < 100 && !child.children.length && !child.folded && (node.folded || child.name.startsWith("$")));
  const hidden = new Set(node.id === view.top || dull.length <= 2 * SAMPLES ? [] : dull.slice(SAMPLES));
  const more = node.folded + hidden.size;
  node.children = node.children.filter(child => !hidden.has(child));
  if (more) adopt(node, { fold: node.id, name: `${number(more)} more`, health: node.folded_health, note: node.id === view.top ? "not shown" : "click to unfold" });
}

// Actors on the picked failure's way are added if they have stopped or are folded away.
function buildTree(actors, failure) {
  const ids = new Map(), paths = new Map();
  for (const actor of actors) {
    ids.set(actor.id, adopt(ids.get(actor.parent), actor));
    paths.set(actor.path, ids.get(actor.id));
  }
  function reach(path) {
    const cut = path.lastIndexOf("/");
    const parent = !paths.has(path) && cut >= 0 && path !== "/" && reach(path.slice(0, cut) || "/");
    const note = parent?.folded ? "folded or stopped" : "stopped";
    if (parent) paths.set(path, adopt(parent, { path, name: path.slice(cut + 1), health: "gone", note }));
    return paths.get(path);
  }
  if (failure) {
    const origin = ids.get(failure.actor) ?? reach(failure.path);
    const way = failure.steps.map(step => ids.get(step.supervisor) ?? reach(step.path));
    origin?.marks.push(pill("origin", "failed"));
    failure.steps.forEach((step, i) => way[i]?.marks.push(pill(step.decision, `${i + 1} · ${step.decision}`)));
    const last = way.length ? way.at(-1) : origin;
    for (let node = origin; node; node = node !== last && node.above) node.lit = true;
  }
  ids.forEach(fold);
  return ids.get(actors[0].id);
}

// Gives each leaf a row, and centres each parent on its children unless they are many. Returns all nodes.
function place(root) {
  const all = [];
  let rows = 0;
  (function visit(node, depth) {
    all.push(node);
    node.children.forEach(child => visit(child, depth + 1));
    node.depth = depth;
    const first = node.children[0]?.y, last = node.children.at(-1)?.y;
    node.y = first ? Math.min((first + last) / 2, first + 3 * ROW) : MARGIN + ROW * rows++;
  })(root, 0);
  return all;
}

function describe(actor) {
  const state = actor.health === "stuck" ? "stuck" : actor.state !== "running" && actor.state;
  const queued = actor.mailbox_messages && `${number(actor.mailbox_messages)} queued`;
  const trouble = actor.restarts ? count(actor.restarts, "restart") : actor.failures && count(actor.failures, "failure");
  return words(state, trouble, queued) || (actor.handled || !actor.children.length ? count(actor.handled, "message") : "supervisor");
}

function drawTree({ actors, age_ms }) {
  show("scope", view.top && h("button", { "data-top": "" }, "← whole tree "), age_ms > 1500 && h("span", {}, `as of ${duration(age_ms)} ago`));
  if (!actors.length) return show("tree", h("p", { class: "empty canvas" }, "The system has stopped."));
  const nodes = place(buildTree(actors, view.failure));
  const columns = 1 + Math.max(...nodes.map(node => node.depth));
  const fit = Math.floor((byId("tree").clientWidth - 2 * MARGIN + GAP) / columns) - GAP;
  const width = Math.min(WIDTH_MAX, Math.max(WIDTH_MIN, fit));
  const x = node => MARGIN + node.depth * (width + GAP);

  const edges = nodes.flatMap(node => node.children.map(child => h("path", {
    class: node.lit && child.lit ? "lit" : "",
    d: `M${x(node) + width} ${node.y + NODE_HEIGHT / 2}c${GAP * 0.6} 0 ${GAP * 0.4} ${child.y - node.y} ${GAP} ${child.y - node.y}`,
  })));
  const cards = nodes.map(node => h("button", {
    class: ["node", node.health, node.fold && "fold", node.lit && "lit", node.path === view.actor && "picked"].filter(Boolean).join(" "),
    style: `left:${x(node)}px;top:${node.y}px;width:${width}px`,
    title: words(node.path, node.health),
    ...(node.fold ? { "data-top": node.fold } : { "data-actor": node.path }),
  }, h("b", {}, node.name), h("small", {}, node.note ?? describe(node)), h("span", { class: "marks" }, node.marks)));
  const height = Math.max(...nodes.map(node => node.y)) + NODE_HEIGHT + MARGIN;
  show("tree", h("div", {
    class: view.failure ? "canvas tracing" : "canvas",
    style: `width:${2 * MARGIN + columns * (width + GAP) - GAP}px;height:${height}px`,
  }, h("svg", {}, edges), cards));
}

function drawActor(actor) {
  show("actor", actor && [
    fact("Actor", actor.path), fact("State", words(actor.state, actor.health)), fact("Placement", actor.placement),
    fact("Mailbox", `${number(actor.mailbox_messages)} (${number(actor.mailbox_bytes)} bytes)`),
    fact("Handled", number(actor.handled)), fact("Failures", number(actor.failures)), fact("Restarts", number(actor.restarts)),
    fact("Budget left", number(actor.budget_left)), fact("Backoff", actor.backoff_ms ? duration(actor.backoff_ms) : "–"),
  ]);
}

// == Failures ==

const source = ({ file, line }) => file && `${file.split("/").pop()}:${line}`;
const isGrave = failure => failure.steps.some(step => step.spent || step.decision === "escalate");
const outcome = failure => isGrave(failure) ? "escalate" : failure.steps.at(-1)?.decision ?? "stop";

function reason(step) {
  const rule = step.decider ? "its decider" : step.rule === null ? "no rule matched"
    : `rule ${step.rule} for ${step.rule_kind === null ? "any kind" : `“${step.rule_kind}”`}`;
  return words(step.wrapper && "its own wrapper", rule, step.spent && "budget spent",
    step.delay_ms && `after ${duration(step.delay_ms)}`, step.retry && "message retried");
}

function story(failure) {
  const item = (tone, mark, verb, path, note) =>
    h("li", { class: tone, "data-mark": mark }, h("b", {}, verb), " ", h("code", {}, path), h("small", {}, note));
  const type = RUNTIME_TYPES[failure.msg_type - RESERVED];
  const during = failure.at_start ? "while starting" : failure.attempts && `on ${type ? `BELAY_${type}` : `message type ${failure.msg_type}`}`;
  return h("ol", { class: "story" },
    item("origin", "!", "failed", failure.path, words(`#${failure.id}`, clock(failure.time_ms), during, failure.attempts > 1 && `attempt ${failure.attempts}`)),
    failure.steps.map((step, i, all) => item(step.decision, i + 1, step.decision, `by ${step.path}`,
      words(reason(step), i === all.length - 1 && failure.steps_omitted && `after ${count(failure.steps_omitted, "more step")}`))),
    failure.ending && item("gone", "–", "ended", "", failure.ending));
}

function drawGroup(group, kept) {
  const open = view.failure?.group === group.id;
  const shown = open ? view.failure : kept.find(isGrave) ?? kept[0];
  const recent = data.failures.now_ms - group.last_ms < RECENT_MS;
  return h("div", { class: open ? "group open" : "group" },
    h("button", { "data-failure": shown.id, "aria-expanded": open },
      h("b", {}, group.kind), pill(recent ? "origin" : "gone", `× ${number(group.count)}`),
      h("span", {}, shown.text), h("code", {}, words(group.path, source(group))),
      h("small", {}, `first ${ago(group.first_ms)} · last ${ago(group.last_ms)}`)),
    open && story(shown),
    open && kept.length > 1 && h("div", { class: "kept" }, kept.map(failure => h("button", {
      class: `pill ${outcome(failure)}${failure.id === shown.id ? " picked" : ""}`, "data-failure": failure.id, title: words(clock(failure.time_ms), failure.text),
    }, `#${failure.id}`))));
}

// Sorted by their last failure, busy groups would swap places under the pointer; so they are sorted
// by the number of digits in their count.
function drawFailures({ groups, failures, now_ms }) {
  const old = group => now_ms - group.last_ms >= RECENT_MS;
  groups.sort((a, b) => old(a) - old(b) || `${b.count}`.length - `${a.count}`.length || b.id - a.id);
  show("failures", groups.map(group => drawGroup(group, failures.filter(failure => failure.group === group.id))),
    !groups.length && h("p", { class: "empty" }, "Nothing has failed."));
}

// == Staying alive ==

function draw() {
  if (!data.tree) return;
  drawSummary(data);
  drawRates(data.stats.per_second);
  drawActor(data.tree.actors.find(actor => actor.path === view.actor));
  drawTree(data.tree);
  drawFailures(data.failures);
}

async function load(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(10000) });
  if (response.status === 404) view.top = null; // it has stopped
  return response.ok ? response.json() : Promise.reject(new Error(await response.text()));
}

async function refresh() {
  const top = view.top;
  try {
    const [tree, failures, stats] = await Promise.all(
      [top ? `tree.json?top=${top}&children=${UNFOLDED}` : "tree.json", "failures.json", "stats.json"].map(load));
    if (top !== view.top) return;
    if (!failures.groups.some(group => group.id === view.failure?.group)) view.failure = null;
    Object.assign(data, { tree, failures, stats });
  } catch (error) {
    if (top !== view.top) return refresh();
    document.body.className = "offline";
    return show("status", pill("gone", `no connection: ${error.message}`));
  }
  document.body.className = "";
  draw();
}

function pickFailure(id) {
  view.failure = view.failure?.id === id ? null : data.failures.failures.find(failure => failure.id === id);
  draw();
  document.querySelector(".node .origin")?.parentNode.parentNode.scrollIntoView({ block: "nearest", inline: "nearest" });
}

addEventListener("click", event => {
  const { failure, actor, top } = event.target.closest("button")?.dataset ?? {};
  if (failure !== undefined) pickFailure(Number(failure));
  if (actor !== undefined) {
    view.actor = view.actor === actor ? null : actor;
    draw();
  }
  if (top !== undefined) {
    view.top = Number(top) || null;
    refresh();
  }
});
addEventListener("resize", draw);

(function poll() {
  const done = document.hidden && data.tree ? Promise.resolve() : refresh();
  done.finally(() => setTimeout(poll, 1000));
})();
