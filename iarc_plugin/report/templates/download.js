// The list as text for a spreadsheet.
const NUMBER = /^-?\d+\.?\d*(e[+-]?\d+)?$/;
// A spreadsheet runs a cell that starts with one of these signs, unless an apostrophe comes first. Set up for another
// separator, it also starts a cell after a semicolon, a tab or a line break.
const SIGN = "[=+\\-@\uff1d\uff0b\uff0d\uff20]";
const FORMULA_START = new RegExp(`^(?=\\s*${SIGN})|(?<=[;\\t\\r\\n])(?="*${SIGN})`, "g");

function spreadsheetCell(text) {
  if (NUMBER.test(text)) return text;
  const inert = text.replace(FORMULA_START, "'");
  return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

// A cell without the apostrophes that `spreadsheetCell` gave it.
const asTyped = (text) => text.replace(new RegExp(`^'(?=\\s*${SIGN})|(?<=[;\\t\\r\\n])'(?="*${SIGN})`, "g"), "");

const spreadsheet = (lines, separator) => lines.map((line) => `${line.map(spreadsheetCell).join(separator)}\r\n`).join("");

// A header, and a line for each item.
function tableOf(items) {
  const own = allFields.filter((field) => field.texts.length || data.record.includes(field)).map((field) => [
    field.name,
    (item) => (OUR_NUMBERS.includes(field.key) ? textOf(field, item).replaceAll(",", "") : textOf(field, item)),
  ]);
  const columns = [...own, ...(review?.columnsFor(items) ?? [])];
  return [columns.map(([name]) => name), ...items.map((item) => columns.map(([, cellOf]) => cellOf(item)))];
}

function download(name, lines) {
  const link = make("a");
  // Excel takes a file for UTF-8 only if it starts with this mark.
  link.href = URL.createObjectURL(new Blob(["\ufeff", spreadsheet(lines, ",")], { type: "text/csv" }));
  link.download = `${name}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// The older command is the only one that works on a page which is served without HTTPS.
function copy(items) {
  document.addEventListener("copy", (event) => {
    event.clipboardData.setData("text/plain", spreadsheet(tableOf(items), "\t"));
    event.preventDefault();
  }, { once: true });
  return document.execCommand("copy");
}
