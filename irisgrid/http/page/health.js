// The gallery's size and the cluster's health.

import { card, element, facts, table, title, verdict } from "./dom.js";
import { awaited, get } from "./service.js";
import { count } from "./words.js";

const REFRESH_SECONDS = 3;

export function healthView() {
  const place = element("div");
  const refresh = async () => {
    place.replaceChildren(report(await get("status")));
    setTimeout(again, 1000 * REFRESH_SECONDS);
    return place;
  };
  const frame = element("div", awaited("Loading…", refresh));
  // Old figures must not pass for current ones, so a failure starts the view over.
  const again = () =>
    place.isConnected && refresh().catch(() => frame.replaceChildren(awaited("Loading…", refresh)));
  return [title("Health"), frame];
}

function report({ subjects, templates, cluster, strangers }) {
  const silent = cluster.shards.filter((shard) => !shard.node).length;
  const shards = cluster.shards.map((shard, number) =>
    [count(number), shard.node ?? "silent", count(shard.templates), count(shard.lag)]);
  return card(
    silent
      ? verdict("unclear", "Part of the gallery is not answering. Searches wait for it.")
      : verdict("different", "The whole gallery is answering."),
    ...(strangers.too_high ? [verdict("unclear", strangersWarning(strangers.callers))] : []),
    facts([
      ["Subjects", count(subjects)],
      ["Captures", count(templates)],
      ["Machines", count(cluster.nodes.length)],
      ["Copies held", `${cluster.copies_held} of ${cluster.copies_wanted}`],
      ["Schedulers", count(cluster.schedulers)],
      ["Requests waiting", count(cluster.queue_depth)],
      ["Requests given up", count(cluster.dead_letters)],
      ...strangers.tallies.map(({ score, seen, claimed }) =>
        [`Strangers at score ${score}`, `${count(seen)} seen, ${count(Math.round(claimed))} claimed`]),
    ]),
    table(["Shard", "Machine", "Captures", "Changes behind"], shards),
  );
}

function strangersWarning(callers) {
  const whose = callers.length ? ` in the searches of ${callers.join(", ")}` : "";
  return `Strangers score higher than they should${whose}. Have the cameras checked.`;
}
