// Numbers, times and names as the page shows them.

/** @param {(string | false | 0 | null | undefined)[]} parts */
const words = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {number | null | undefined} n */
const number = n => n?.toLocaleString("en", { notation: n >= 1e5 ? "compact" : "standard" }) ?? "–";

/** @type {(n: number, noun: string) => string} */
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

const DATE_TIME = new Intl.DateTimeFormat("en-GB", {
  year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit",
  timeZoneName: "short",
});

/** @param {number} ms */
const dateTime = ms => DATE_TIME.format(ms);

/** @param {number} ms */
const timeOfDay = ms => new Date(ms).toLocaleTimeString("en-GB");

/** @param {number} ms */
function duration(ms) {
  /** @type {[number, string][]} */
  const units = [[864e5, "d"], [36e5, "h"], [6e4, "min"], [1e3, "s"]];
  const [size, unit] = units.find(([size]) => ms >= size) ?? [1, "ms"];
  return `${Math.floor(ms / size)} ${unit}`;
}

/** @param {number} bytes */
function byteSize(bytes) {
  /** @type {[number, string][]} */
  const units = [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"]];
  const [size, unit] = units.find(([size]) => bytes >= size) ?? [1, "B"];
  return `${number(Number((bytes / size).toFixed(1)))} ${unit}`;
}

/**
 * Puts names before numbers, and "worker-2" before "worker-10".
 * @type {(a: string, b: string) => number}
 */
const compareNames = (a, b) => Number(a.startsWith("$")) - Number(b.startsWith("$")) || NAME_ORDER.compare(a, b);
const NAME_ORDER = new Intl.Collator("en", { numeric: true });

/** @type {(a: string, b: string) => number} */
function commonPrefixLength(a, b) {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/**
 * Shortens a name to `room` characters, and keeps the part where it differs from its neighbours.
 * @param {string} name
 * @param {string[]} neighbours
 * @param {number} room
 */
function shorten(name, neighbours, room) {
  if (name.length <= room) return name;
  const head = Math.floor(room / 3), tail = room - head - 1;
  const differs = neighbours.length ? Math.max(...neighbours.map(other => commonPrefixLength(name, other))) : name.length;
  const from = Math.min(differs - Math.floor(tail / 2), name.length - tail);
  if (from <= head) return `${name.slice(0, room - 1)}…`;
  return `${name.slice(0, head)}…${name.slice(from, from + tail)}${from + tail < name.length ? "…" : ""}`;
}
