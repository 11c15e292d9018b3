// Two people's eyes, side by side.

import { element, named, quiet } from "./dom.js";

const QUARTERS = ["12 to 3", "3 to 6", "6 to 9", "9 to 12"];
const FINDINGS = {
  same: "These two match",
  different: "These two do not match",
  cannot_tell: "These two are not clear enough to tell",
};

export const eyeName = (eye) => (eye ? `${eye} eye` : "unlabelled eye");

/** What the eyes say together: a tone, and a sentence. */
export function summary({ pairs }) {
  const share = (kind) => pairs.filter((pair) => pair.verdict === kind).length;
  if (share("same") > 1) return ["same", "Both eyes match."];
  if (share("same") && share("different")) {
    return ["unclear", "One eye matches, and another does not. A capture may have been misfiled."];
  }
  if (share("same")) return ["same", "One eye matches."];
  if (share("cannot_tell")) return ["unclear", "No eye matches clearly. Look closely, or capture again."];
  return ["different", "No eye matches."];
}

/** `first` and `second` are the people's names. With no first name, its files' names are shown. */
export function sideBySide({ pairs }, first, second) {
  return [
    pairs.map((pair) => eyePair(pair, first ?? pair.first.source, second)),
    quiet("The pictures are redrawn from the iris alone. Pale blue is hidden by lids or glare."),
  ];
}

function eyePair(pair, first, second) {
  const sides = [[first, pair.first], [second, pair.second]];
  const rings = sides.map(([name, { eye, ring }]) =>
    element(
      "figure",
      element("img", { src: ring, alt: `The iris of ${name}, ${eyeName(eye)}` }),
      element("figcaption", element("strong", named(name)), element("br"), eye && eyeName(eye)),
    ));
  const quarters = QUARTERS.map((hours) =>
    element(
      "figure",
      sides.map(([name, { strip }]) => element("img", { src: strip, alt: `${name}, unrolled` })),
      element("figcaption", { className: "quiet" }, `${hours} o’clock`),
    ));
  return element(
    "section",
    { className: "pair" },
    element("h3", FINDINGS[pair.verdict]),
    adjustment(pair, second),
    element("div", { className: "rings" }, rings),
    element(
      "details",
      // On a phone, the rings are too small to judge by.
      { open: matchMedia("(max-width: 38rem)").matches },
      element("summary", "Unrolled and enlarged: ", named(first), " above, ", named(second), " below"),
      element("div", { className: "quarters" }, quarters),
    ),
  );
}

function adjustment({ mirrored, rotation_deg }, name) {
  const degrees = Math.round(Math.abs(rotation_deg));
  const steps = [mirrored && "mirrored", degrees > 0 && `turned by ${degrees}°`].filter(Boolean);
  return steps.length > 0 && quiet("To line up, ", named(name), ` is shown ${steps.join(" and ")}.`);
}
