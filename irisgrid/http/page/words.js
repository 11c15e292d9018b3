// Figures in plain words.

import { figure, link, named, quiet } from "./dom.js";
import { may, session } from "./service.js";

export const count = (number) => number.toLocaleString("en");
export const score = (value) => figure(value.toFixed(1));
export const spaced = (identifier) => identifier.replaceAll("_", " ");

export const when = (time) =>
  time && figure(new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }));

export const subjectLink = (name) =>
  may("show") ? link("subject", { name }, named(name)) : named(name);

/** A score, the score that a match needs if that is known, and what the score means. */
export function scoreLine(value, threshold) {
  const needed = threshold === null ? "" : [", where a match needs ", score(threshold)];
  return quiet("Score ", score(value), needed, `. ${chanceOf(value)}`);
}

function chanceOf(value) {
  if (value < 20) return "Unrelated eyes often score this much.";
  const odds = new Intl.NumberFormat("en", {
    notation: "compact", compactDisplay: "long", maximumSignificantDigits: 1,
  }).format(10 ** (Math.min(value, 120) / 10)).replace(/^1 /, "a ");
  const caveat = value > session.limits.measured_score ? " (extrapolated from smaller tests)" : "";
  const how = value > 120 ? "less than" : "about";
  return `Unrelated eyes score this much ${how} once in ${odds} comparisons${caveat}.`;
}
