// Exporting a table for a spreadsheet.

import { button, element } from "./dom.js";

/** Text that begins with a letter stays text, unless it can be read as a truth value or a date. */
const STAYS_TEXT = /^\p{L}[^;]*$/u;
const IS_CONVERTED = /^(true|false)$|^(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d/i;

const quoted = (text) => `"${text.replaceAll('"', '""')}"`;

/**
 * A spreadsheet would run `=1+1`, and turn 007 or 1-2 into a number or a date. Such text is written
 * as the formula ="007", which only gives it back. Excel takes 255 characters between quotes, and
 * where semicolons divide cells, one must not begin a new cell.
 */
function cell(value) {
  if (typeof value !== "string" || !value) return value ?? "";
  if (STAYS_TEXT.test(value) && !IS_CONVERTED.test(value)) return quoted(value);
  const pieces = value.match(/;|[^;]{1,100}/gu);
  return quoted(`=${pieces.map((piece) => (piece === ";" ? "CHAR(59)" : quoted(piece))).join("&")}`);
}

export function exportButton(file, headings, rows) {
  return button("Export as CSV", () => {
    const lines = [headings.join(), ...rows.map((values) => values.map(cell).join()), ""];
    const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("\r\n")], { type: "text/csv" }));
    element("a", { href, download: file }).click();
    URL.revokeObjectURL(href);
  });
}
