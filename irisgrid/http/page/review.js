// All text from the service enters the page as text nodes, and never as markup.

const $ = (id) => document.getElementById(id);
let token = "";
let candidates = [];
// Each panel shows only the answer to its latest question.
const latest = {};

function element(tag, children = [], properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const row = (cells) => element("tr", cells.map((cell) => element("td", [cell])));
const named = (subject) => element("bdi", [subject]);
const count = (number) => number.toLocaleString("en");

async function call(path, fields) {
  const request = { headers: { Authorization: `Bearer ${token}` } };
  if (fields) {
    Object.assign(request, { method: "POST", body: new FormData() });
    for (const [name, value] of Object.entries(fields)) request.body.append(name, value);
  }
  const response = await fetch(`v1/${path}`, request);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

function handler(work) {
  return async (event) => {
    event.preventDefault();
    $("problem").hidden = true;
    try {
      await work(event);
    } catch (error) {
      Object.assign($("problem"), { textContent: error.message, hidden: false });
    }
  };
}

function inWords(score) {
  const zeros = Math.floor(score / 10);
  if (zeros < 2) return "common by chance";
  if (zeros > 12) return "rarer than 1 in a trillion by chance (extrapolated)";
  const scale = zeros < 6 ? 0 : Math.floor(zeros / 3);
  const name = { 0: "", 2: " million", 3: " billion", 4: " trillion" }[scale];
  const caveat = zeros > 6 ? " (extrapolated)" : "";
  return `about 1 in ${count(10 ** (zeros - 3 * scale))}${name} by chance${caveat}`;
}

function showEye({ image, reason, facts, picture }) {
  if (reason) return element("p", [`${image} is rejected: ${reason}`], { className: "bad" });
  const measures = Object.entries(facts.quality);
  const rows = measures.map(([name, value]) => row([name.replaceAll("_", " "), value.toFixed(1)]));
  const alt = `${image}, with its pupil and limbus in green and its masked part in red`;
  return element("figure", [element("img", [], { src: picture, alt }), element("table", rows)]);
}

async function compare(panel, fields) {
  const asked = (latest[panel] = {});
  $(panel).hidden = true;
  const { score, rotation_deg, picture } = await call("compare", fields);
  if (latest[panel] !== asked) return;
  const caption = element("figcaption", [
    named(fields.subject), " above, and ", named(fields.other ?? fields.image.name),
    ` below, turned back by ${rotation_deg.toFixed(1)} degrees. `,
    `Score ${score.toFixed(1)} over all their images: ${inWords(score)}.`,
  ]);
  const alt = "The two iris strips, aligned, with the motion field";
  $(panel).replaceChildren(caption, element("img", [], { src: picture, alt }));
  $(panel).hidden = false;
}

async function identify(image) {
  const asked = (latest.match = latest.search = {});
  const probe = { image, any_rotation: $("any-rotation").checked };
  $("found").hidden = $("match").hidden = true;
  $("eyes").replaceChildren();
  $("verdict").textContent = "Searching…";
  try {
    const eyes = await call("inspect", { image });
    if (latest.search !== asked) return;
    $("eyes").replaceChildren(...eyes.map(showEye));
    const result = await call("identify", { ...probe, all: true });
    if (latest.search !== asked) return;
    candidates = result.candidates;
  } catch (error) {
    if (latest.search !== asked) return;
    $("verdict").textContent = "Not searched.";
    throw error;
  }
  $("verdict").textContent = candidates.length ? `Matches: ${candidates.length}` : "No match.";
  $("found").hidden = !candidates.length;
  $("candidates").replaceChildren(...candidates.map(({ subject, eye, score }) => {
    const onclick = handler(() => compare("match", { ...probe, subject }));
    const show = element("button", ["Show strips"], { onclick });
    return row([named(subject), eye ?? "", score.toFixed(1), inWords(score), show]);
  }));
  if (candidates.length) await compare("match", { ...probe, subject: candidates[0].subject });
}

function exportCandidates() {
  // A spreadsheet would run a formula, and turn 007 or 1-2 into a number or a date.
  const text = (name) => `"${/^\p{L}/u.test(name) ? "" : "'"}${name.replaceAll('"', '""')}"`;
  const lines = candidates.map((c) => [text(c.subject), c.eye, c.score, c.rotation_deg].join());
  const csv = ["\ufeffsubject,eye,score,rotation_deg", ...lines, ""].join("\r\n");
  const href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  element("a", [], { href, download: "candidates.csv" }).click();
  URL.revokeObjectURL(href);
}

async function showHealth() {
  const { subjects, templates, cluster } = await call("status");
  $("health").className = "";
  $("health").textContent =
    `Subjects: ${count(subjects)}. Templates: ${count(templates)}. ` +
    `Nodes: ${cluster.nodes.length}. Schedulers: ${cluster.schedulers}. ` +
    `Requests in the queue: ${cluster.queue_depth}. Dead letters: ${cluster.dead_letters}.`;
  $("shards").replaceChildren(...cluster.shards.map((shard, number) => {
    const node = shard.node ?? element("strong", ["silent"], { className: "bad" });
    return row([number, node, count(shard.templates), count(shard.lag)]);
  }));
}

$("sign-in").onsubmit = handler(async () => {
  token = $("token").value.trim();
  await showHealth();
  document.querySelector("main").hidden = false;
});
$("file").onchange = handler(async ({ target }) => {
  const [image] = target.files;
  target.value = "";
  if (image) await identify(image);
});
$("drop").ondragover = (event) => {
  event.preventDefault();
  $("drop").classList.add("over");
};
$("drop").ondragleave = () => $("drop").classList.remove("over");
$("drop").ondrop = handler(async ({ dataTransfer }) => {
  $("drop").classList.remove("over");
  if (dataTransfer.files.length) await identify(dataTransfer.files[0]);
});
$("pair").onsubmit = handler(({ target }) =>
  compare("side-by-side", Object.fromEntries(new FormData(target))));
$("export").onclick = exportCandidates;
setInterval(() => {
  if (document.querySelector("main").hidden) return;
  showHealth().catch((error) => {
    Object.assign($("health"), { textContent: error.message, className: "bad" });
    $("shards").replaceChildren();
  });
}, 3000);
