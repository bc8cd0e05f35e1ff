// The tiles for what the libraries publish: connections, the store and the like.

/** @type {Map<string, {sum: number, count: number, mean: number | null}>} By a counter's name. */
const lastMeans = new Map();

/**
 * The ratio of two counters over the latest poll in which the second grew; at first, over all time.
 * @type {(name: string, sum: number, count: number) => number | null}
 */
function recentMean(name, sum, count) {
  const known = lastMeans.get(name);
  const last = known && known.count <= count && known.sum <= sum ? known : { sum: 0, count: 0, mean: null };
  const mean = count > last.count ? (sum - last.sum) / (count - last.count) : last.mean;
  lastMeans.set(name, { sum, count, mean });
  return mean;
}

/** @type {(name: string, value: number | null) => string} */
function withUnit(name, value) {
  if (value !== null && name.includes("_seconds"))
    return value < 1 ? `${number(Number((1000 * value).toPrecision(2)))} ms` : `${value.toFixed(1)} s`;
  return value !== null && name.includes("_bytes") ? byteSize(value) : number(value);
}

/** @type {(name: string, value: string, help: string, isTrouble: boolean) => Element} */
function tile(name, value, help, isTrouble) {
  const element = fact(name, value, help);
  element.classList.toggle("failing", isTrouble);
  return element;
}

/** @param {LibraryMetric[]} metrics */
const libraryTiles = metrics => metrics.map(({ name, title, help, per, is_trouble, value }) => {
  const divisor = metrics.find(other => other.name === per);
  const shown = divisor ? recentMean(name, value, divisor.value) : value;
  return title !== null && tile(title, withUnit(name, shown), help, is_trouble && value > 0);
});
