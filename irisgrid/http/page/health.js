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

function report({ subjects, templates, cluster }) {
  const silent = cluster.shards.filter((shard) => !shard.node).length;
  const shards = cluster.shards.map((shard, number) =>
    [count(number), shard.node ?? "silent", count(shard.templates), count(shard.lag)]);
  return card(
    silent
      ? verdict("unclear", "Part of the gallery is not answering. Searches wait for it.")
      : verdict("different", "The whole gallery is answering."),
    facts([
      ["Subjects", count(subjects)],
      ["Captures", count(templates)],
      ["Machines", count(cluster.nodes.length)],
      ["Copies held", `${cluster.copies_held} of ${cluster.copies_wanted}`],
      ["Schedulers", count(cluster.schedulers)],
      ["Requests waiting", count(cluster.queue_depth)],
      ["Requests given up", count(cluster.dead_letters)],
    ]),
    table(["Shard", "Machine", "Captures", "Changes behind"], shards),
  );
}
