// Signing in and out, watching the connection, and choosing the view from the address.

import { caseView, casesView, nextCaseView } from "./cases.js";
import { element, link, problem, title } from "./dom.js";
import { healthView } from "./health.js";
import { searchView } from "./search.js";
import {
  Trouble, UNREACHABLE, abandonCalls, get, lacking, may, messageOf, resume, session,
} from "./service.js";
import { compareView, subjectView, subjectsView } from "./subjects.js";

/** In seconds: between looks at the token, for one to be answered, and until an idle sign-out. */
const WATCH_EVERY = 3, WATCH_PATIENCE = 10, IDLE_LIMIT = 30 * 60;

/** The first one in the menu that the token allows is where the console opens. */
const VIEWS = {
  cases: { build: casesView, right: "cases", menu: "Cases" },
  search: { build: searchView, right: "search", menu: "Search" },
  subjects: { build: subjectsView, right: "list", menu: "Subjects" },
  compare: { build: compareView, right: "review", menu: "Compare" },
  health: { build: healthView, menu: "Health" },
  case: { build: caseView, right: "cases", under: "cases" },
  "next-case": { build: nextCaseView, right: "cases", under: "cases" },
  subject: { build: subjectView, right: "show", under: "subjects" },
};

const $ = (selector) => document.querySelector(selector);
const allowed = (name) => !VIEWS[name].right || may(VIEWS[name].right);

function say(selector, message) {
  Object.assign($(selector), { textContent: message, hidden: !message });
}

function showView() {
  if (!session.holder) return;
  const menu = Object.keys(VIEWS).filter((name) => VIEWS[name].menu && allowed(name));
  const [asked, query] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(VIEWS, asked) ? asked : menu[0];
  const { build, right, under } = VIEWS[name];
  $("nav").replaceChildren(...menu.map((item) => {
    const ariaCurrent = item === (under ?? name) ? "page" : null;
    return Object.assign(link(item, {}, VIEWS[item].menu), { ariaCurrent });
  }));
  const values = Object.fromEntries(new URLSearchParams(query));
  const content = allowed(name) ? build(values) : [title("Not allowed"), problem(lacking(right))];
  $("main").replaceChildren(element("div", content));
  $("main h1").focus();
}

async function signIn(token) {
  session.token = token;
  try {
    // A browser refuses to send anything else in a header.
    if (!/^[!-~]+$/.test(token)) throw new Trouble("That is not a token. Copy it again.");
    const ask = (path) => get(path, {}, WATCH_PATIENCE);
    [session.holder, session.limits] = await Promise.all([ask("token"), ask("limits")]);
  } catch (error) {
    return signOut(messageOf(error));
  }
  // It lasts until the tab is closed, so that reloading the page does not sign anyone out.
  sessionStorage.token = token;
  noteActivity();
  $("#who").textContent = session.holder.name;
  $("#token").value = "";
  $("#sign-in").hidden = true;
  $("#account").hidden = false;
  showView();
}

/** Nothing that was fetched stays on the page. */
function signOut(why = "") {
  abandonCalls();
  Object.assign(session, { token: "", holder: null });
  sessionStorage.clear();
  for (const part of ["main", "nav", "#who"]) $(part).replaceChildren();
  $("#account").hidden = true;
  $("#sign-in").hidden = false;
  say("#outage", "");
  say("#sign-in-problem", why);
  $("#token").select();
}

const isIdle = () => Date.now() - sessionStorage.active > 1000 * IDLE_LIMIT;

function noteActivity() {
  if (session.holder) sessionStorage.active = Date.now();
}

async function watch() {
  if (session.holder && isIdle()) signOut("You were signed out after half an hour without use.");
  const { holder } = session;
  const error = holder && await get("token", {}, WATCH_PATIENCE).then(() => null, (e) => e);
  if (holder && holder === session.holder) {
    const isDown = error?.code === "unreachable";
    say("#outage", isDown ? `${UNREACHABLE} The console keeps trying.` : "");
    if (isDown) abandonCalls();
    else if (!error) resume();
  }
  setTimeout(watch, 1000 * WATCH_EVERY);
}

session.onRefused = () => {
  if (session.holder) signOut("Your token is no longer valid. Ask an administrator for a new one.");
};
$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  signIn($("#token").value.trim());
};
$("#sign-out").onclick = () => {
  signOut();
  history.replaceState(null, "", location.pathname);
};
// A link to the view that is showing loads it afresh.
$("nav").onclick = ({ target }) => {
  if (target.hash === location.hash) showView();
};
addEventListener("hashchange", showView);
for (const kind of ["pointerdown", "keydown"]) addEventListener(kind, noteActivity);
// A file that is dropped beside its place would otherwise replace the console.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());

if (sessionStorage.token && !isIdle()) signIn(sessionStorage.token);
else signOut();
setTimeout(watch, 1000 * WATCH_EVERY);
