// The chart of restarts and escalations.

/** @param {Data} data */
function drawRates(data) {
  const { restarts, escalations } = data.stats.per_second;
  const seconds = Math.max(60, Math.ceil(restarts.length / 60) * 60);
  const max = Math.max(1, ...restarts, ...escalations);
  /** @type {(tone: string, values: number[], inset: number) => Element} */
  const bars = (tone, values, inset) => h("path", {
    class: tone,
    d: values.map((n, i) => n ? `M${seconds - values.length + i + inset} 1v${-n / max}h${1 - 2 * inset}V1z` : "").join(""),
  });
  /** @type {(name: string, ...labels: string[]) => Element} */
  const axis = (name, ...labels) => h("div", { class: `axis ${name}` }, labels.map(label => h("small", {}, label)));
  const end = data.history.now_ms;
  const times = isStale() ? [seconds, seconds / 2, 0].map(before => timeOfDay(end - 1000 * before))
    : [`${seconds / 60} min ago`, `${seconds / 2} s ago`, "now"];
  show("rates", axis("y", number(max), "0"),
    h("svg", { viewBox: `0 0 ${seconds} 1`, preserveAspectRatio: "none" },
      bars("restarts", restarts, 0.1), bars("escalations", escalations, 0.3)),
    axis("x", ...times));
}
