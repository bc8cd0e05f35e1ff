// Which actors take the time, and how long mail waits.

/** @param {Data} data */
function drawLoad({ stats: { load } }) {
  /** @type {(path: string, text: string, part: number) => Element} */
  const row = (path, text, part) => h("li", { "data-key": path },
    h("button", { "data-find": path.replace(/\$\*.*/, ""), title: path, style: `--part: ${Math.min(1, part)}` },
      h("span", {}, h("bdi", {}, path)), h("b", {}, text)));
  /** @type {(name: string, title: string, rows: Element[], none: string) => Element} */
  const list = (name, title, rows, none) => h("div", { class: name }, h("h2", {}, title),
    rows.length ? h("ol", {}, rows) : h("small", {}, none));
  const longest = load.waits[0]?.seconds ?? 1;
  show("load",
    list("busy", "Time taken", load.busy.map(({ path, threads }) =>
      row(path, threads < 0.01 ? "< 1%" : `${number(Math.round(100 * threads))}%`, threads)), "No actor was seen running."),
    list("waits", "Mail waits", load.waits.map(({ path, seconds }) =>
      row(path, duration(1000 * seconds), seconds / longest)), "No mail was seen waiting."));
  byId("load").title = `Sampled over the last ${duration(load.window_ms)}. 100% is one thread.`;
}
