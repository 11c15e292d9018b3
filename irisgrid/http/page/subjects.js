// The list of subjects, a subject's page, and two subjects side by side.

import { caseTable } from "./cases.js";
import {
  card, element, facts, goToForm, joined, linkButton, named, quiet, row, table, title, verdict,
} from "./dom.js";
import { eyeName, sideBySide, summary } from "./eyes.js";
import { awaited, get, may, post, sentence } from "./service.js";
import { count, scoreLine, spaced, subjectLink, when } from "./words.js";

const PAGE = 50;
const STANDINGS = {
  confirmed: "Confirmed.",
  forced: "Forced: someone has vouched for it.",
  unconfirmed: "Unconfirmed: too poor to tell whose it is. It authenticates no one.",
  stray: "Stray: a third eye, or wrongly labelled. It authenticates no one.",
};
const FINDINGS = {
  same: " are the same person. ",
  different: " do not match. ",
  cannot_tell: " may or may not be one person: these captures cannot tell. ",
};

export function subjectsView({ start = "" }) {
  const build = async () => {
    const { subjects, next } = await get("subjects", { start: start.trim(), limit: PAGE });
    const rows = subjects.map((one) => [subjectLink(one.subject), count(one.templates)]);
    const none = start ? "No name comes at or after that one." : "No one is enrolled yet.";
    return [
      rows.length ? table(["Subject", "Captures"], rows) : element("p", none),
      row(
        next && linkButton("subjects", { start: next }, "Next page"),
        start && linkButton("subjects", {}, "First page"),
      ),
    ];
  };
  const from = goToForm("subjects", { start: "Name, or its beginning" }, "Go", { start });
  return [title("Subjects"), card(from, awaited("Loading…", build))];
}

export function subjectView({ name }) {
  const build = async () => {
    const [record, drawn] = await Promise.all([
      get("subject", { subject: name }),
      // The record is worth showing without its pictures, and says better why a name is unknown.
      may("review") ? get("irises", { subject: name }).catch(() => []) : [],
    ]);
    const captures = record.captures.map((capture) =>
      captureTile(capture, drawn.find((one) => one.capture === capture.capture)));
    const measured = Object.entries(record.measurements);
    return [
      (record.exception || record.other_names.length > 0) && card(facts([
        ["Other names", record.other_names.length > 0 && joined(record.other_names.map(named), ", ")],
        ["Exception", record.exception],
      ])),
      card(
        element("h2", "Captures"),
        captures.length ? element("div", { className: "tiles" }, captures) : quiet("None."),
      ),
      measured.length > 0 && card(element("h2", "Measurements"), facts(measured)),
      may("cases") && card(
        element("h2", "Cases"), record.cases.length ? caseTable(record.cases) : quiet("None."),
      ),
      may("audit") && card(element("h2", "Audit record"), auditOnRequest(name)),
    ];
  };
  return [title(named(name)), awaited("Loading…", build)];
}

function captureTile({ capture, eye, time, source, problems, standing }, drawn) {
  return element(
    "article",
    element("h3", `Capture ${capture}: ${eyeName(eye)}`),
    drawn && element("img", { src: drawn.ring, alt: `The iris in capture ${capture}` }),
    facts([
      ["Standing", STANDINGS[standing]],
      ["Enrolled", when(time)],
      ["Source", source && named(source)],
      ["Problems", problems.length ? sentence(problems.map(spaced).join(", ")) : "None."],
    ]),
  );
}

/** Each look at the audit record adds an entry to it, so this waits to be opened. */
function auditOnRequest(subject) {
  const build = async () => {
    const rows = [];
    for (let start = 0; start !== null;) {
      const page = await get("audit", { subject, start });
      rows.push(...page.entries.map((one) => [when(one.time), named(one.caller), one.text]));
      start = page.next;
    }
    return table(["When", "Who", "What"], rows);
  };
  const details = element("details", element("summary", "Who did what, and when"));
  details.addEventListener("toggle", () => details.append(awaited("Loading…", build)), { once: true });
  return details;
}

export function compareView({ subject = "", other = "" }) {
  const build = async () => {
    const paired = await post("side-by-side", { subject: other, other: subject });
    const tone = paired.verdict === "cannot_tell" ? "unclear" : paired.verdict;
    const [, words] = summary(paired);
    const people = [named(subject), " and ", named(other)];
    return [
      card(
        verdict(tone, people, FINDINGS[paired.verdict], words),
        scoreLine(paired.score, paired.threshold),
      ),
      card(sideBySide(paired, subject, other)),
    ];
  };
  const fields = { subject: "Subject", other: "Other subject" };
  const form = goToForm("compare", fields, "Compare", { subject, other });
  for (const input of form.querySelectorAll("input")) input.required = true;
  const hint = quiet("Every angle is tried, and the mirror image.");
  return [title("Compare two subjects"), card(form, hint), other && awaited("Comparing…", build)];
}
