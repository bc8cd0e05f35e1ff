// The groups of failures, and the failures that the open group keeps.

/** @param {Failure} failure */
const isSevere = failure => failure.steps.some(step => step.spent || step.decision === "escalate");

/** @param {Failure} failure */
const outcomeOf = failure => isSevere(failure) ? "escalate" : failure.steps.at(-1)?.decision ?? "stop";

/**
 * The newest first; there is at least one.
 * @type {(data: Data, group: Group) => Failure[]}
 */
const failuresOf = (data, group) => data.history.failures.filter(failure => failure.group === group.id);

/**
 * Loops come first, then recent failures that were not resumed, and then the rest. Equals are sorted
 * by the number of digits in their count, since by their last failure they would keep swapping places.
 * @param {Data} data
 */
function sortedGroups(data) {
  const urgencies = new Map(data.history.groups.map(group => {
    const recent = failuresOf(data, group).filter(failure => ageOf(data, failure.time_ms) < RECENT_MS);
    const isRoutine = recent.every(failure => outcomeOf(failure) === "resume");
    return [group, group.looping ? 3 : !recent.length ? 0 : isRoutine ? 1 : 2];
  }));
  return [...urgencies].sort(([a, urgencyA], [b, urgencyB]) =>
    urgencyB - urgencyA || `${b.count}`.length - `${a.count}`.length || b.id - a.id).map(([group]) => group);
}

/** @type {{key: string, failure: Failure} | undefined} The picked failure, which the history may drop. */
let remembered;

/**
 * The failure whose way the tree shows: the picked one, or else the open group's latest escalation
 * if that is recent, or else its latest failure.
 * @param {Data} data
 */
function tracedFailure(data) {
  const group = data.history.groups.find(each => groupKey(each) === view.group);
  if (!group) return undefined;
  const kept = failuresOf(data, group);
  const isRemembered = remembered?.key === view.failure && failureKey(data, remembered.failure) === view.failure;
  const picked = kept.find(failure => failureKey(data, failure) === view.failure) ?? (isRemembered ? remembered?.failure : undefined);
  remembered = picked && { key: view.failure, failure: picked };
  return picked ?? kept.find(failure => isSevere(failure) && ageOf(data, failure.time_ms) < RECENT_MS) ?? kept[0];
}

/** @param {Step} step */
function reasonFor(step) {
  const rule = step.decider ? "its decider" : step.rule === null ? "no rule matched"
    : `rule ${step.rule} for ${step.rule_kind === null ? "any kind" : `“${step.rule_kind}”`}`;
  return words(step.wrapper && "its own wrapper", rule, step.spent && "budget spent",
    step.delay_ms && `after ${duration(step.delay_ms)}`, step.retry && "message retried");
}

/** @param {Failure} failure */
function drawSteps(failure) {
  /** @type {(tone: string, mark: string | number, verb: string, path: string, note: string) => Element} */
  const item = (tone, mark, verb, path, note) =>
    h("li", { class: tone, "data-mark": mark }, h("b", {}, verb), " ", h("code", {}, path), h("small", {}, note));
  const during = failure.at_start ? "while starting" : failure.attempts && `on ${failure.msg_name ?? `message type ${failure.msg_type}`}`;
  return h("ol", { class: "steps" },
    item("origin", "!", "failed", failure.path, words(during, failure.attempts > 1 && `attempt ${failure.attempts}`)),
    failure.steps.map((step, i, all) => item(step.decision, i + 1, step.decision, `by ${step.path}`,
      words(reasonFor(step), i === all.length - 1 && failure.steps_omitted && `after ${count(failure.steps_omitted, "more step")}`))),
    failure.ending && item("gone", "–", "ended", "", failure.ending));
}

/**
 * The first and the latest failure together, the steps of the traced one, and a button for each.
 * @type {(data: Data, kept: Failure[], traced: Failure) => Element}
 */
function drawKept(data, kept, traced) {
  const latest = kept[0], first = kept[kept.length - 1];
  /** @param {Failure} failure */
  const labelOf = failure => failure.id === first.id ? (first === latest ? "Only failure" : "First failure")
    : failure.id === latest.id ? "Latest failure" : isSevere(failure) ? "Escalation" : "Earlier failure";
  /** @type {(failure: Failure, key: string) => Element} */
  const drawOne = (failure, key) => h("div", { class: "failure", "data-key": key },
    h("h4", {}, labelOf(failure), " ", h("time", {}, dateTime(failure.time_ms))),
    h("p", { class: "text" }, failure.text), failure.id === traced.id && drawSteps(failure));
  return h("div", { class: "details" },
    drawOne(first, "first"), first !== latest && drawOne(latest, "latest"),
    traced.id !== first.id && traced.id !== latest.id && drawOne(traced, "traced"),
    kept.length > 1 && h("div", { class: "kept", "data-key": "kept" }, [...kept].reverse().map(failure => h("button", {
      class: `pill ${outcomeOf(failure)}`, "aria-pressed": failure.id === traced.id,
      "data-key": failure === latest ? "latest" : failure.id, "data-failure": failureKey(data, failure),
      title: words(dateTime(failure.time_ms), outcomeOf(failure), failure.text),
    }, failure === first ? "first" : failure === latest ? "latest" : timeOfDay(failure.time_ms)))));
}

/** @type {(data: Data, group: Group, traced: Failure | undefined) => Element} */
function drawGroup(data, group, traced) {
  const key = groupKey(group), kept = failuresOf(data, group), isOpen = key === view.group;
  const outcome = outcomeOf(kept[0]), isRecent = ageOf(data, group.last_ms) < RECENT_MS;
  const source = group.file && `${group.file.split("/").pop()}:${group.line}`;
  return h("article", { class: isOpen ? "group open" : "group", "data-key": key },
    h("h3", {}, h("button", { "data-group": key, "aria-expanded": isOpen }, h("b", {}, group.kind),
      group.looping && pill("looping", "loop"),
      pill(!isRecent ? "gone" : outcome === "resume" ? "recovered" : "origin", `× ${number(group.count)}`))),
    h("p", { class: "text" }, kept[0].text), h("code", {}, words(group.path, source)),
    h("small", {}, `first ${ago(data, group.first_ms)} · last ${ago(data, group.last_ms)}`),
    isOpen && traced && drawKept(data, kept, traced));
}

/** @type {(data: Data, nodes: Nodes, traced: Failure | undefined) => void} */
function drawFailures(data, nodes, traced) {
  show("failures", sortedGroups(data).map(group => drawGroup(data, group, traced)),
    !data.history.groups.length && h("p", { class: "empty" }, "Nothing has failed."));
}
