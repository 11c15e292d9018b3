// Calling the service, and turning whatever goes wrong into a message that says what to do.

import { button, element, problem, quiet } from "./dom.js";

/** Seconds to wait for an answer. */
const PATIENCE = 120;
export const UNREACHABLE =
  "The service is not answering. Check your connection, and tell an administrator if this lasts.";

/**
 * `holder` has the name and rights of the token, and `limits` the service's limits. `onRefused` is
 * called when the token is turned down.
 */
export const session = { token: "", holder: null, limits: null, onRefused() {} };
export const may = (right) => session.holder.rights.includes(right);

export class Trouble extends Error {
  constructor(message, code = "") {
    super(message);
    this.code = code;
  }
}

let underWay = new AbortController();

/** End every call that is waiting for an answer. */
export function abandonCalls() {
  underWay.abort();
  underWay = new AbortController();
}

export const get = (path, values = {}, seconds = PATIENCE) =>
  call(`${path}?${new URLSearchParams(values)}`, {}, seconds);

/** A field whose value is a list is repeated. */
export function post(path, fields) {
  const body = new FormData();
  for (const [name, values] of Object.entries(fields)) {
    for (const value of [values].flat()) body.append(name, value);
  }
  return call(path, { method: "POST", body }, PATIENCE);
}

async function call(path, request, seconds) {
  const { token } = session;
  const signal = AbortSignal.any([underWay.signal, AbortSignal.timeout(1000 * seconds)]);
  const headers = { Authorization: `Bearer ${token}` };
  let response, answer;
  try {
    response = await fetch(`v1/${path}`, { ...request, headers, signal });
    // A proxy answers with a page of its own.
    answer = response.status === 413 ? {} : await response.json();
  } catch {
    throw new Trouble(UNREACHABLE, "unreachable");
  }
  if (response.ok) return answer;
  if (response.status === 401 && token === session.token) session.onRefused();
  throw new Trouble(explain(response.status, answer), answer.code);
}

export const sentence = (text) =>
  text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");

export const lacking = (right) =>
  `Your token does not allow this. Ask an administrator for one with the right “${right}”.`;

function explain(status, { code, detail, right }) {
  if (status === 401) return "That token is not valid. Check that you have copied all of it.";
  if (right) return lacking(right);
  if (status === 404 && code) return `${sentence(detail)} Check the name or number.`;
  if (status === 408) return "The files went too slowly. Try again on a better connection.";
  if (status === 413) return "The files are too large. Send fewer, or smaller ones.";
  if (status < 500 && code) return sentence(detail);
  if (code === "busy") return "The service is busy. Wait a moment, and try again.";
  if (code === "damaged") return "The gallery is damaged. Ask an administrator to check it.";
  return "The service could not finish this. Try again, and tell an administrator if this lasts.";
}

export function messageOf(error) {
  if (error instanceof Trouble) return error.message;
  reportError(error);
  return "The console has failed. Reload the page, and tell an administrator if this lasts.";
}

/**
 * An element that fills with what `build` makes, or else with why it could not. Since each question
 * gets an element of its own, a late answer never lands in the place of a newer one.
 */
export function awaited(waiting, build) {
  const place = element("div");
  const attempt = async () => {
    place.replaceChildren(Object.assign(quiet(waiting), { role: "status" }));
    try {
      place.replaceChildren(element("div", await build()));
    } catch (error) {
      const again = button("Try again", attempt);
      again.classList.toggle("after-outage", error.code === "unreachable");
      place.replaceChildren(problem(messageOf(error)), again);
    }
  };
  attempt();
  return place;
}

/** The service answers again, so ask whatever failed for that reason alone. */
export function resume() {
  for (const again of document.querySelectorAll("button.after-outage")) again.click();
}
