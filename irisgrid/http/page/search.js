// Searching the gallery for one person's images.

import { exportButton } from "./csv.js";
import {
  button, card, element, facts, joined, named, problem, quiet, row, table, title, verdict,
} from "./dom.js";
import { eyeName, sideBySide } from "./eyes.js";
import { Trouble, awaited, may, messageOf, post, sentence, session } from "./service.js";
import { score, scoreLine, spaced, subjectLink } from "./words.js";

const NOT_A_FILE = "is a folder, or cannot be read. Open it, and choose the images inside.";

export function searchView() {
  let files = [];
  const result = element("div");
  const search = () => {
    if (!files.length) return;
    const outcome = awaited("Searching…", () => identify(files));
    const details = element("div", { className: "tiles" }, files.map(fileDetails));
    result.replaceChildren(outcome, card(element("h2", "The files"), details));
  };
  const take = async (chosen) => {
    try {
      files = await readAll(chosen);
      search();
    } catch (error) {
      files = [];
      result.replaceChildren(problem(messageOf(error)));
    }
  };
  return [title("Search"), card(dropZone(take)), result];
}

function dropZone(take) {
  const onchange = ({ target }) => {
    const chosen = [...target.files];
    // Otherwise, choosing the same files again would do nothing.
    target.value = "";
    if (chosen.length) take(chosen);
  };
  const zone = element(
    "label",
    { id: "drop" },
    "Drop one person’s eye images, clips or records here, all at once",
    element("span", { className: "button" }, "Or choose files"),
    element("input", { type: "file", multiple: true, onchange }),
  );
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = ({ dataTransfer }) => {
    zone.classList.remove("over");
    take([...dataTransfer.files]);
  };
  return zone;
}

/** Reading them now tells a folder from a failure of the network, and keeps them for a repeat. */
async function readAll(files) {
  const { images } = session.limits;
  if (!files.length || files.length > images) {
    throw new Trouble(`Choose from 1 to ${images} files, all of one person.`);
  }
  const read = (file) => file.arrayBuffer().then(
    (bytes) => new File([bytes], file.name),
    () => Promise.reject(new Trouble(`“${file.name}” ${NOT_A_FILE}`)),
  );
  return Promise.all(files.map(read));
}

async function identify(files) {
  const searched = quiet("For ", joined(files.map((file) => named(file.name)), ", "), ".");
  const undecided = (why) => card(
    verdict("unclear", "Cannot tell: capture the eyes again."), searched, element("p", sentence(why)),
  );
  let found;
  try {
    found = await post("identify", { image: files, all: true });
  } catch (error) {
    if (["rejected", "unreadable"].includes(error.code)) return undecided(error.message);
    throw error;
  }
  const { status, reason, candidates, threshold } = found;
  if (status === "rejected") return undecided(reason);
  const leftOut = reason && problem("Not every file could be used. ", reason);
  if (!candidates.length) {
    const words = "No match: these eyes are not enrolled.";
    const needed = quiet("No one reached the score of ", score(threshold), " that a match needs.");
    return card(verdict("different", words), searched, leftOut, needed);
  }
  const comparison = element("div");
  const compare = ({ subject }) => {
    const draw = async () => sideBySide(await post("side-by-side", { subject, image: files }), null, subject);
    const heading = element("h2", "The files beside ", subjectLink(subject));
    comparison.replaceChildren(card(heading, awaited("Drawing the eyes…", draw)));
  };
  if (may("review")) compare(candidates[0]);
  const [best] = candidates;
  const words = candidates.length > 1
    ? [`Match: these eyes are enrolled under ${candidates.length} names.`]
    : ["Match: this is ", named(best.subject), "."];
  const fields = ["subject", "eye", "score", "rotation_deg"];
  const lines = candidates.map((one) => fields.map((field) => one[field]));
  return [
    card(
      verdict("same", words), searched, leftOut, scoreLine(best.score, threshold),
      candidateTable(candidates, compare), row(exportButton("candidates.csv", fields, lines)),
    ),
    comparison,
  ];
}

function candidateTable(candidates, compare) {
  const choice = candidates.length > 1 && may("review");
  const cells = (one) => [
    subjectLink(one.subject), eyeName(one.eye), score(one.score),
    ...(choice ? [button("Show the eyes", () => compare(one))] : []),
  ];
  return table(["Subject", "Best match", "Score", ...(choice ? ["Eyes"] : [])], candidates.map(cells));
}

function fileDetails(file) {
  const inspect = async () => {
    try {
      return (await post("inspect", { image: file })).map(imageDetails);
    } catch (error) {
      if (error.code !== "unreadable") throw error;
      return problem(error.message, " Choose an image or a clip of an eye, or an ISO, CBEFF or ANSI/NIST record.");
    }
  };
  return element("article", element("h3", named(file.name)), awaited("Looking…", inspect));
}

function imageDetails({ image, reason, advice, camera, facts: measured, picture }) {
  const alt = `${image}, with its pupil and iris outlined in green, and what hides it in red`;
  const items = Object.entries(advice).map(([name, what]) =>
    element("li", element("strong", sentence(spaced(name))), ` ${what}`));
  const quality = Object.entries(measured?.quality ?? {});
  return [
    picture && element("img", { src: picture, alt }),
    reason && problem(`Not used: ${reason}.`),
    items.length ? element("ul", items) : !reason && element("p", "No problems."),
    camera.length > 0 && quiet("Of the camera: ", camera.map(spaced).join(", "), "."),
    measured && element(
      "details",
      element("summary", "Quality figures"),
      facts(quality.map(([name, value]) => [spaced(name), score(value)])),
    ),
  ];
}
