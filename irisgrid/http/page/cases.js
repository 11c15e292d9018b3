// The list of cases, and the page on which one is judged and settled.

import { exportButton } from "./csv.js";
import {
  address, card, element, facts, joined, link, linkButton, named, problem, quiet, row, table,
  title, verdict,
} from "./dom.js";
import { sideBySide, summary } from "./eyes.js";
import { awaited, get, lacking, may, messageOf, post, session } from "./service.js";
import { score, scoreLine, subjectLink, when } from "./words.js";

const PAGE = 50;
/** The eyes of no more than this many of a case's candidates are drawn. */
const MOST_DRAWN = 5;

export function casesView({ after = 0, settled = "" }) {
  const build = async () => {
    const { cases, next } = await get("cases", { after, limit: PAGE, settled: Boolean(settled) });
    const kind = settled ? "settled" : "open";
    return card(
      cases.length ? caseTable(cases) : element("p", `There are no ${after ? "more " : ""}${kind} cases.`),
      row(
        next && linkButton("cases", { after: next, settled }, "Next page"),
        Boolean(after) && linkButton("cases", { settled }, "First page"),
        cases.length > 0 && exportCases(cases),
        linkButton("cases", settled ? {} : { settled: 1 }, settled ? "Open cases" : "Settled cases"),
      ),
    );
  };
  return [title(settled ? "Settled cases" : "Open cases"), awaited("Loading…", build)];
}

export function caseTable(cases) {
  const settled = cases.some((one) => one.outcome);
  const cells = (one) => [
    link("case", { number: one.case }, `Case\u00a0${one.case}`),
    [named(one.subjects[0]), one.applicant && element("span", { className: "quiet" }, " (applicant)")],
    joined(one.subjects.slice(1).map(named), ", "),
    score(one.score),
    when(one.opened),
    ...(settled ? [[one.outcome ?? "open", one.reopened_as && ", then reopened"]] : []),
  ];
  const headings = ["Case", "Who", "May be", "Score", "Opened", ...(settled ? ["Outcome"] : [])];
  return table(headings, cases.map(cells));
}

function exportCases(cases) {
  const headings = [
    "case", "subject", "may_be", "score", "opened", "outcome", "settled_by", "note", "reopened_as",
  ];
  const lines = cases.flatMap((one) => one.candidates.map((other) => [
    one.case, one.subjects[0], other.subject, other.score, one.opened, one.outcome, one.settled_by,
    one.note, one.reopened_as,
  ]));
  return exportButton("cases.csv", headings, lines);
}

export function caseView({ number }) {
  const place = element("div");
  const show = (one, notice) => {
    place.replaceChildren(element("div", notice, one.outcome ? settledCase(one, show) : openCase(one, show)));
    place.querySelector(".primary[href]")?.focus();
    return place;
  };
  const load = async () => show(await get(`cases/${Number(number)}`));
  return [title(`Case ${number}`), awaited("Loading…", load)];
}

function openCase(one, show) {
  const [first] = one.subjects;
  const others = joined(one.subjects.slice(1).map(named), " and ");
  const headline = one.applicant
    ? ["The applicant ", named(first), " seems to be enrolled already, as ", others, ". "]
    : [named(first), " and ", others, " seem to be one person. "];
  const finding = verdict("same", headline);
  const eyesOf = async ({ subject }, place) => {
    const who = one.applicant ? { case: one.case } : { other: first };
    const paired = await post("side-by-side", { subject, ...who });
    const [tone, words] = summary(paired);
    // The system has found a match, so eyes that show none leave the case in doubt.
    if (!place) finding.replaceWith(verdict(tone === "same" ? tone : "unclear", headline, words));
    return sideBySide(paired, first, subject);
  };
  const comparisons = one.candidates.map((other, place) => card(
    element("h2", named(first), " beside ", subjectLink(other.subject)),
    place > 0 && scoreLine(other.score, one.threshold),
    place < MOST_DRAWN && (may("review")
      ? awaited("Drawing the eyes…", () => eyesOf(other, place))
      : quiet("To see the eyes, ask an administrator for the right “review”.")),
  ));
  return element(
    "div",
    { className: "beside" },
    card(finding, scoreLine(one.score, one.threshold), history(one)),
    element("section", { className: "card decision" }, decision(one, show)),
    element("div", comparisons),
  );
}

function choices(one) {
  const [first, ...others] = one.subjects;
  if (!one.applicant) {
    const keep = (kept, gone) => [
      { merge_into: kept }, ["Same person: keep ", named(kept)],
      ["The captures of ", named(gone), " move over, and that name goes."],
    ];
    const apart = [{ distinct: true }, "Different people", "Both stay, and the pair is not raised again."];
    return [keep(first, others[0]), keep(others[0], first), apart];
  }
  return [
    [{ refuse: true }, "Same person: refuse the applicant", "The waiting captures are erased for good."],
    ...others.map((other) => [
      { merge_into: other }, ["Same person: add to ", named(other)],
      "The waiting captures join that record.",
    ]),
    [{ distinct: true }, "Different people: enrol the applicant", "The pair is not raised again."],
  ];
}

function decision(one, show) {
  if (!may("resolve")) return [element("h2", "Decision"), quiet(lacking("resolve"))];
  const offered = choices(one);
  const radios = offered.map(([, label, effect], value) => element(
    "label",
    { className: "choice" },
    element("input", { type: "radio", name: "choice", value, required: true }),
    element("span", label, element("small", effect)),
  ));
  const note = element("textarea", { rows: 2, maxLength: session.limits.note_length });
  const submit = element("button", { className: "primary" }, "Record the decision");
  const failure = element("div");
  const leaveOut = element("input", { type: "text", pattern: "[0-9, ]*", title: "Numbers, such as 2, 3" });
  const remedy = element("div");
  const onsubmit = async (event) => {
    event.preventDefault();
    const [fields] = offered[new FormData(event.target).get("choice")];
    submit.disabled = true;
    failure.replaceChildren();
    try {
      const leave_out = leaveOut.value.match(/\d+/g) ?? [];
      await settle(one, { ...fields, note: note.value, leave_out }, show);
    } catch (error) {
      const advice = " Your decision may not have been recorded. It is safe to record it again.";
      failure.replaceChildren(problem(messageOf(error), error.code !== "invalid" && advice));
      if (error.code === "invalid") {
        remedy.replaceChildren(element("label", "Captures to leave out and erase, by number", leaveOut));
      }
      submit.disabled = false;
      submit.focus();
    }
  };
  const fieldset = element("fieldset", element("legend", element("h2", "Decision")), radios);
  const why = element("label", "Why (optional)", note);
  const undoing = quiet(`A decision can be reopened${one.applicant ? ", unless it is a refusal" : ""}.`);
  return element("form", { onsubmit }, fieldset, why, failure, remedy, row(submit), undoing);
}

async function settle(one, fields, show) {
  try {
    show(await post(`cases/${one.case}`, fields));
  } catch (error) {
    if (error.code !== "settled") throw error;
    const now = await get(`cases/${one.case}`);
    const fate = now.outcome === "superseded" ? "changed" : "was settled";
    show(now, problem(`This case ${fate} while you had it open. Your decision was not recorded.`));
  }
}

function settledCase(one, show) {
  const who = named(one.subjects[0]);
  const words = {
    merged: one.merged_into
      ? ["Settled: one person, kept as ", subjectLink(one.merged_into), "."]
      : "Settled: one person.",
    distinct: one.next_case
      ? ["Settled: different people. But ", who, " also matches someone new, and still waits."]
      : ["Settled: different people. ", one.applicant && [who, " was enrolled."]],
    refused: ["Settled: ", who, " was refused, and the waiting captures were erased."],
    erased: "Closed: one of the people in this case has been erased.",
    superseded: [
      "Closed: one of the people in this case has changed. ",
      one.next_case ? `Case ${one.next_case} asks again.` : "Nothing is left to decide.",
    ],
  }[one.outcome];
  const href = address("next-case", { after: one.case });
  return card(
    verdict("", words, one.reopened_as && ` That was undone, and case ${one.reopened_as} asks again.`),
    history(one),
    row(
      element("a", { className: "button primary", href }, "Next open case"),
      [one.next_case, one.reopened_as].map((number) =>
        number && linkButton("case", { number }, `See case ${number}`)),
    ),
    may("resolve") && ["merged", "distinct"].includes(one.outcome) && !one.reopened_as && reopening(one, show),
  );
}

function reopening(one, show) {
  const note = element("textarea", { rows: 2, maxLength: session.limits.note_length });
  const submit = element("button", "Reopen the case");
  const failure = element("div");
  const asked = location.hash;
  const onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      const following = await post(`cases/${one.case}/reopen`, { note: note.value });
      if (location.hash === asked) location.hash = address("case", { number: following.case });
    } catch (error) {
      const notice = problem(messageOf(error));
      failure.replaceChildren(notice);
      submit.disabled = false;
      if (error.code === "settled") show(await get(`cases/${one.case}`), notice);
    }
  };
  const effect = one.outcome === "merged" ? "The captures go back to whose they were" : "Everyone stays enrolled";
  return element(
    "details",
    element("summary", "Undo this decision"),
    quiet(`${effect}, and a new case asks again.`),
    element("form", { onsubmit }, element("label", "Why (optional)", note), failure, row(submit)),
  );
}

const history = (one) => facts([
  ["People", one.outcome && joined(one.subjects.map(named), ", ")],
  ["Opened", [when(one.opened), ", by ", named(one.opened_by)]],
  ["Reopened because", one.reopened_because],
  ["Settled", one.outcome && [when(one.settled), ", by ", named(one.settled_by)]],
  ["Why", one.note],
]);

/** It leads on to the next open case, or after the last to the list. */
export function nextCaseView({ after }) {
  const asked = location.hash;
  const goOn = async () => {
    const [next] = (await get("cases", { after, limit: 1 })).cases;
    if (location.hash !== asked) return;
    location.replace(next ? address("case", { number: next.case }) : address("cases"));
  };
  return [title("Next case"), awaited("Loading…", goOn)];
}
