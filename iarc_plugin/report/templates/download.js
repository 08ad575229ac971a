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

function spreadsheet(items, separator) {
  const columns = allFields.filter((field) => field.texts.length || data.record.includes(field));
  const isOurNumber = ({ key }) => key === "severity" || key === "score";
  const cells = columns.map((field) => field.texts.map((text) => (
    spreadsheetCell(isOurNumber(field) ? text.replaceAll(",", "") : text)
  )));
  const lines = items.map((item) => columns.map((field, at) => cells[at][field.codes[item]] ?? ""));
  return [columns.map(({ name }) => spreadsheetCell(name)), ...lines].map((line) => `${line.join(separator)}\r\n`).join("");
}

function download(items) {
  const link = make("a");
  // Excel takes a file for UTF-8 only if it starts with this mark.
  link.href = URL.createObjectURL(new Blob(["\ufeff", spreadsheet(items, ",")], { type: "text/csv" }));
  link.download = `${document.title}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// The older command is the only one that works on a page which is served without HTTPS.
function copy(items) {
  document.addEventListener("copy", (event) => {
    event.clipboardData.setData("text/plain", spreadsheet(items, "\t"));
    event.preventDefault();
  }, { once: true });
  return document.execCommand("copy");
}
