// Decides which actors the tree shows, and in what order. Besides the living ones it has those that
// a restarting parent is about to make again, and those that the user is looking at, so that
// nothing moves or vanishes under the reader.

/**
 * @typedef {object} TreeNode
 * @property {string} path
 * @property {string} name
 * @property {string} health Or "gone".
 * @property {TreeNode | undefined} parent
 * @property {TreeNode[]} children
 * @property {Actor | undefined} actor Absent if the snapshot has no actor at this path.
 * @property {number} failures Of all the actors that have had this path.
 * @property {number} restarts Likewise.
 * @property {number} folded How many descendants are left out.
 * @property {boolean} isUrgent Whether it or a descendant is looping or stuck.
 *
 * @typedef {Map<string, TreeNode>} Nodes By path, with parents before their children.
 */

const SAMPLES_SHOWN = 2, LONG_MAILBOX = 100;

/**
 * @param {Nodes} nodes
 * @param {string} path
 * @param {TreeNode | undefined} parent
 * @param {Actor} [actor]
 */
function addNode(nodes, path, parent, actor) {
  /** @type {TreeNode} */
  const node = {
    path, parent, actor, children: [], isUrgent: false,
    name: actor?.name ?? path.slice(path.lastIndexOf("/") + 1),
    health: actor?.health ?? "gone",
    failures: actor?.failures ?? 0, restarts: actor?.restarts ?? 0, folded: actor?.folded ?? 0,
  };
  parent?.children.push(node);
  nodes.set(path, node);
  return node;
}

/** @type {(nodes: Nodes, actors: Actor[], wereFolded: boolean) => void} */
function addActors(nodes, actors, wereFolded) {
  /** @type {Map<number | null, TreeNode>} */
  const byActorId = new Map();
  for (const actor of actors) {
    const parent = byActorId.get(actor.parent), known = nodes.get(actor.path);
    byActorId.set(actor.id, known ?? addNode(nodes, actor.path, parent, actor));
    if (!known && wereFolded && parent) parent.folded = Math.max(0, parent.folded - 1 - actor.folded);
  }
}

/**
 * Finds the node at `path`, or adds it with its ancestors.
 * @type {(nodes: Nodes, path: string) => TreeNode | undefined}
 */
function ensureNode(nodes, path) {
  if (nodes.has(path) || path === "/" || !path.startsWith("/")) return nodes.get(path);
  const parent = ensureNode(nodes, path.slice(0, path.lastIndexOf("/")) || "/");
  return parent && addNode(nodes, path, parent);
}

/**
 * Whether the nearest living ancestor is between two instances.
 * @type {(node: TreeNode | undefined) => boolean}
 */
function awaitsParent(node) {
  const above = node?.parent;
  if (!above?.actor) return Boolean(above) && awaitsParent(above);
  return ["starting", "suspended", "restarting", "backing-off"].includes(above.actor.state);
}

/**
 * Adds what the history knows, which outlasts a single actor.
 * @type {(nodes: Nodes, groups: Group[]) => void}
 */
function addHistory(nodes, groups) {
  for (const path of new Set(groups.map(group => group.path))) {
    const node = nodes.get(path), own = groups.filter(group => group.path === path);
    if (!node) continue;
    node.failures = Math.max(node.failures, own.reduce((sum, group) => sum + group.count, 0));
    node.restarts = Math.max(node.restarts, own.reduce((sum, group) => sum + group.restarts, 0));
    if (!node.actor && awaitsParent(node) && own.some(group => group.looping)) node.health = "looping";
  }
}

/**
 * Of a crowd of quiet actors, a few samples are enough.
 * @type {(nodes: Nodes, node: TreeNode, kept: string[]) => void}
 */
function foldQuietChildren(nodes, node, kept) {
  const quiet = node.children.filter(child => child.health === "ok" && !child.failures && !child.children.length &&
    !child.folded && (child.actor?.mailbox_messages ?? 0) < LONG_MAILBOX && (node.folded || child.name.startsWith("$")));
  if (quiet.length <= 2 * SAMPLES_SHOWN) return;
  for (const child of quiet.slice(SAMPLES_SHOWN).filter(({ path }) => !kept.includes(path))) {
    nodes.delete(child.path);
    node.folded++;
  }
  node.children = node.children.filter(child => nodes.has(child.path));
}

/**
 * @param {Data} data
 * @param {string[]} kept Paths to show even if their actors have stopped or would be folded.
 * @param {Nodes} before What was shown last, for the same search.
 */
function buildTree(data, kept, before) {
  /** @type {Nodes} */
  const nodes = new Map();
  addActors(nodes, data.tree.actors, false);
  addActors(nodes, data.picked, true);
  const loops = data.history.groups.filter(group => group.looping && !data.find && !group.path.includes("/$*"));
  for (const path of [...kept, ...loops.map(group => group.path)]) ensureNode(nodes, path);
  for (const old of before.values()) {
    const parent = old.parent && nodes.get(old.parent.path);
    if (nodes.has(old.path) || !parent || !awaitsParent({ ...old, parent })) continue;
    addNode(nodes, old.path, parent).folded = old.folded;
  }
  addHistory(nodes, data.history.groups);

  for (const node of [...nodes.values()].reverse()) {
    node.isUrgent = ["looping", "stuck"].includes(node.health) || node.children.some(child => child.isUrgent);
    node.children.sort((a, b) => Number(b.isUrgent) - Number(a.isUrgent) || compareNames(a.name, b.name));
    if (!data.find) foldQuietChildren(nodes, node, kept);
  }
  return nodes;
}
