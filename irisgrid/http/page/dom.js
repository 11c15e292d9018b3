// Building the page. All text from the service enters it as text nodes, and never as markup.

/** `element("p", {className: "quiet"}, "some ", "children")`. The properties may be left out. */
export function element(tag, ...children) {
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

export const card = (...children) => element("section", { className: "card" }, children);
export const quiet = (...children) => element("p", { className: "quiet" }, children);
export const row = (...children) => element("div", { className: "row" }, children);
export const figure = (text) => element("span", { className: "figure" }, text);
export const button = (label, onclick) => element("button", { type: "button", onclick }, label);
export const problem = (...text) => element("p", { className: "problem", role: "alert" }, text);

/** A name keeps its own direction of writing, and is broken only if it fills a whole line. */
export const named = (name) => element("bdi", name);

export const title = (...text) => element("h1", { tabIndex: -1 }, text);

export const verdict = (tone, ...text) =>
  element("p", { className: `verdict ${tone}`, role: "status" }, text);

export const address = (view, values = {}) => `#${view}?${new URLSearchParams(values)}`;

export const link = (view, values, ...text) => element("a", { href: address(view, values) }, text);

export const linkButton = (view, values, text) =>
  Object.assign(link(view, values, text), { className: "button" });

export const joined = (items, separator) =>
  items.flatMap((item, place) => (place ? [separator, item] : [item]));

export function table(headings, rows) {
  const cell = (content, column) => {
    const made = element("td", element("span", content));
    made.dataset.heading = headings[column];
    return made;
  };
  return element(
    "table",
    element("thead", element("tr", headings.map((text) => element("th", { scope: "col" }, text)))),
    element("tbody", rows.map((cells) => element("tr", cells.map(cell)))),
  );
}

/** Pairs of a term and its value. Those without a value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return element("dl", known.map(([term, value]) => [element("dt", term), element("dd", value)]));
}

/** A form of text fields, given as `{name: label}`, that leads to another view. */
export function goToForm(view, fields, action, values = {}) {
  const inputs = Object.entries(fields).map(([name, label]) =>
    element("label", label, element("input", { type: "text", name, value: values[name] ?? "" })));
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = address(view, new FormData(event.target));
  };
  return element("form", { className: "row", onsubmit }, inputs, element("button", action));
}
