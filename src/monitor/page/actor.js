// The details of the picked actor.

/** @type {(data: Data, nodes: Nodes) => void} */
function drawActor(data, nodes) {
  const node = nodes.get(view.actor), actor = node?.actor;
  show("actor", node && [
    fact("Actor", node.path),
    fact("State", words(actor?.state ?? whyAbsent(node, data), node.health !== "gone" && node.health)),
    fact("Placement", actor?.placement ?? "–"),
    fact("Mailbox", actor ? `${number(actor.mailbox_messages)} (${number(actor.mailbox_bytes)} bytes)` : "–"),
    fact("Handled", number(actor?.handled)),
    fact("Failures", number(node.failures)),
    fact("Restarts", number(node.restarts)),
    fact("Budget left", number(actor?.budget_left)),
    fact("Backoff", actor?.backoff_ms ? duration(actor.backoff_ms) : "–"),
    actor?.breaker && fact("Breaker", actor.breaker),
  ]);
}
