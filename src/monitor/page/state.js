// What the user has picked. It lives in the address, so a reload, the back button and a shared link
// give the same view. Actors and groups are known by their paths, which outlast restarts.

const NOTHING_PICKED = {
  actor: "", // a path
  group: "", // as from groupKey()
  failure: "", // as from failureKey()
  find: "", // a part of a path
};

/** @typedef {typeof NOTHING_PICKED} View */

const view = { ...NOTHING_PICKED };

function readAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  for (const name of /** @type {(keyof View)[]} */ (Object.keys(view))) view[name] = parameters.get(name) ?? "";
}

/**
 * Changes the view and the address.
 * @param {Partial<View>} change
 * @param {boolean} [replace] Whether the back button skips the view that is left.
 */
function changeView(change, replace = false) {
  Object.assign(view, change);
  const parameters = new URLSearchParams(Object.entries(view).filter(([, value]) => value));
  history[replace ? "replaceState" : "pushState"](null, "", `#${parameters}`.replaceAll("%2F", "/"));
}
