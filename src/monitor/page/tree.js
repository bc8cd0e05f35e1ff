// Draws the supervision tree. It is one stop for the Tab key, and the arrow keys move within it.

const NODE_HEIGHT = 44, ROW = 54, GAP = 30, MARGIN = 16, WIDTH_MIN = 136, WIDTH_MAX = 320, NAME_INSET = 38;
const NAME_FONT = 'bold 12.5px system-ui, "Segoe UI", Roboto, sans-serif';

/**
 * One box of the drawing: an actor, or with `isFold` the descendants of `node` that are left out.
 * @typedef {{node: TreeNode, isFold: boolean, parent: Box | undefined, depth: number, y: number,
 *   neighbours: string[]}} Box
 */

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
ruler.font = NAME_FONT;

/**
 * A search leaves out most actors on purpose.
 * @type {(node: TreeNode, find: string) => boolean}
 */
const hasFold = (node, find) => node.folded > 0 &&
  (`${node.path}/`.toLowerCase().includes(find.toLowerCase()) || node.children.length >= CHILDREN_FOUND);

/**
 * Gives each leaf a row, and centres each parent on its children unless they are many.
 * @type {(root: TreeNode, find: string) => Box[]}
 */
function layOut(root, find) {
  /** @type {Box[]} */
  const boxes = [];
  let rows = 0;
  /** @type {(node: TreeNode, isFold: boolean, parent: Box | undefined, neighbours: TreeNode[]) => number} */
  function place(node, isFold, parent, neighbours) {
    const box = { node, isFold, parent, depth: parent ? parent.depth + 1 : 0, y: 0, neighbours: neighbours.map(({ name }) => name) };
    boxes.push(box);
    const ys = isFold ? [] : node.children.map((child, i, all) => place(child, false, box, [all[i - 1], all[i + 1]].filter(Boolean)));
    if (!isFold && hasFold(node, find)) ys.push(place(node, true, box, []));
    return box.y = ys.length ? Math.min((ys[0] + ys[ys.length - 1]) / 2, ys[0] + 2 * ROW) : MARGIN + ROW * rows++;
  }
  place(root, false, undefined, []);
  return boxes;
}

/**
 * Makes each column as wide as its names, and shares out what room is left.
 * @param {Box[]} boxes
 */
function columnWidths(boxes) {
  /** @type {number[]} */
  const widths = [];
  for (const { node, depth, isFold } of boxes) {
    const wanted = isFold ? 0 : Math.ceil(ruler.measureText(node.name).width) + NAME_INSET;
    widths[depth] = Math.min(WIDTH_MAX, Math.max(widths[depth] ?? (depth ? WIDTH_MIN : 96), wanted));
  }
  const spare = byId("tree").clientWidth - 2 * MARGIN + GAP - widths.reduce((sum, width) => sum + width + GAP, 0);
  const extra = Math.min(70, Math.max(0, Math.floor(spare / widths.length)));
  return widths.map(width => width + extra);
}

/** @type {(box: Box, width: number) => string} */
function nameThatFits({ node: { name }, neighbours }, width) {
  let label = name;
  for (let room = Math.min(name.length, 80); room > 8 && ruler.measureText(label).width > width - NAME_INSET; room--)
    label = shorten(name, neighbours, room);
  return label;
}

/** @type {(node: TreeNode, data: Data) => string} */
function whyAbsent(node, data) {
  if (awaitsParent(node)) return "awaits its parent";
  const isCertain = node.path === data.pickedPath || (!node.parent?.folded && !data.find);
  return isCertain ? "stopped" : "folded or stopped";
}

/** @type {(node: TreeNode, data: Data) => string} */
function describeNode(node, data) {
  const { actor } = node;
  const past = node.restarts ? count(node.restarts, "restart") : node.failures && count(node.failures, "failure");
  if (!actor) return words(past, whyAbsent(node, data));
  const state = actor.health === "stuck" ? "stuck" : actor.state !== "running" && actor.state;
  const queued = actor.mailbox_messages && `${number(actor.mailbox_messages)} queued`;
  const breaker = actor.breaker !== "closed" && actor.breaker && `breaker ${actor.breaker}`;
  return words(breaker, past, state, queued) || (actor.handled || !node.children.length ? count(actor.handled, "message") : "supervisor");
}

/**
 * The nodes from the failed actor up to the last that decided.
 * @type {(nodes: Nodes, failure: Failure | undefined) => Set<TreeNode>}
 */
function wayOf(nodes, failure) {
  const way = new Set(), last = failure?.steps.at(-1)?.path ?? failure?.path;
  for (let node = failure && nodes.get(failure.path); node; node = node.path === last ? undefined : node.parent) way.add(node);
  return way;
}

/** @type {(path: string, failure: Failure) => Child[]} */
const marksOf = (path, failure) => [path === failure.path && pill("origin", "failed"),
  ...failure.steps.map((step, i) => step.path === path && pill(step.decision, `${i + 1} · ${step.decision}`))];

/** @returns {HTMLElement | null} */
const focusedBox = () => byId("tree").querySelector(".node:focus");

/** @type {(data: Data, nodes: Nodes, failure: Failure | undefined) => void} */
function drawTree(data, nodes, failure) {
  const { match_count: matches, age_ms: age } = data.tree;
  show("scope", data.find && h("span", {}, `${number(matches)} found`), data.find && h("button", { "data-find": "" }, "Show all"),
    age > 1500 && h("span", {}, `as of ${duration(age)} ago`));
  const [root] = nodes.values();
  if (!root) return show("tree", h("p", { class: "empty" }, "The system has stopped."));

  const boxes = layOut(root, data.find), widths = columnWidths(boxes), way = wayOf(nodes, failure);
  const lefts = [MARGIN];
  for (const width of widths) lefts.push(lefts[lefts.length - 1] + width + GAP);
  /** @param {Box} box */
  const boxKey = box => box.isFold ? `below ${box.node.path}` : box.node.path;
  /** @param {Box} box */
  const isLit = box => !box.isFold && way.has(box.node);
  const current = focusedBox() ?? /** @type {HTMLElement | null} */ (byId("tree").querySelector(".picked"));
  const tabStop = [focusedBox()?.dataset.key, view.actor, root.path].find(key => boxes.some(box => boxKey(box) === key));

  const edges = boxes.map(box => {
    const { parent } = box, drop = box.y - (parent?.y ?? 0);
    return parent && h("path", {
      class: isLit(parent) && isLit(box) ? "lit" : "",
      d: `M${lefts[box.depth] - GAP} ${parent.y + NODE_HEIGHT / 2}c${GAP * 0.6} 0 ${GAP * 0.4} ${drop} ${GAP} ${drop}`,
    });
  });
  const buttons = boxes.map(box => {
    const { node, depth } = box, below = node.path === "/" ? "/" : `${node.path}/`;
    const common = {
      "data-key": boxKey(box), tabindex: boxKey(box) === tabStop ? 0 : -1,
      style: `left:${lefts[depth]}px;top:${box.y}px;width:${widths[depth]}px`,
    };
    if (box.isFold) return h("button", { ...common, class: `node fold ${node.actor?.folded_health ?? "gone"}`, "data-find": below },
      h("b", {}, `${number(node.folded)} more`), h("small", {}, data.find ? "search to find one" : "click to unfold"));
    const isPicked = node.path === view.actor, note = describeNode(node, data);
    return h("button", {
      ...common, "data-actor": node.path, "aria-pressed": isPicked, title: words(node.path, node.health, note),
      class: ["node", node.health, !node.actor && "absent", isLit(box) && "lit", isPicked && "picked"].filter(Boolean).join(" "),
    }, h("b", {}, nameThatFits(box, widths[depth])), h("small", {}, note),
    h("span", { class: "marks" }, failure && isLit(box) && marksOf(node.path, failure)));
  });

  // When rows come or go above the actor that is being looked at, the panel scrolls along with it.
  const topBefore = current?.offsetTop ?? 0;
  const height = Math.max(...boxes.map(box => box.y)) + NODE_HEIGHT + MARGIN;
  show("tree", h("div", { class: "canvas", style: `width:${lefts[widths.length] - GAP + MARGIN}px;height:${height}px` },
    h("svg", {}, edges), buttons));
  if (current?.isConnected && current.offsetTop !== topBefore) byId("tree").scrollTop += current.offsetTop - topBefore;
}

/** @param {KeyboardEvent} event */
function moveInTree(event) {
  const from = focusedBox();
  if (!from) return;
  const all = /** @type {HTMLElement[]} */ ([...byId("tree").querySelectorAll(".node")]), at = all.indexOf(from);
  const before = all.slice(0, at).reverse(), after = all.slice(at + 1);
  /** @type {Record<string, HTMLElement | undefined>} */
  const targets = {
    ArrowUp: before.find(box => box.offsetLeft === from.offsetLeft),
    ArrowDown: after.find(box => box.offsetLeft === from.offsetLeft),
    ArrowLeft: before.find(box => box.offsetLeft < from.offsetLeft),
    ArrowRight: after[0]?.offsetLeft > from.offsetLeft ? after[0] : undefined,
  };
  if (!(event.key in targets) || event.altKey) return;
  event.preventDefault();
  const to = targets[event.key];
  if (!to) return;
  from.tabIndex = -1;
  to.tabIndex = 0;
  to.focus();
}
