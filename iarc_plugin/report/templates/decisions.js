// The reviewer's decisions: kept by the browser for this page alone, and saved as the file that decisions.py reads.
// An entry has a `choice`, a `note`, and `values` where they are the reviewer's own: texts by column of the record.
const CHOICES = fields.decision.texts.slice(1), STORE = `iarc-decisions-v1-${data.page}`;
const TYPES = {
  number: [/^-?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?$/i, "a number such as 1234.5"],
  date: [/^\d{4}-(0\d|1[0-2])-([0-2]\d|3[01])([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$/, "a date such as 2024-02-10"],
  truth: [/^(yes|no|true|false)$/i, "yes or no"],
};
const entries = new Map(), steps = [];  // A step has the entries that one action replaced.
let isStored = true, isSaved = true;

const choiceOf = (item) => entries.get(item)?.choice ?? "";
const valuesOf = (item) => entries.get(item)?.values ?? data.fixes[item] ?? {};

// What is the matter with the first value that its column cannot hold. An empty one is a gap.
function complaintAbout(values) {
  for (const [column, text] of Object.entries(values)) {
    const [pattern, wanted] = TYPES[data.columns[column].type] ?? [];
    if (text && pattern && !pattern.test(text)) return `${data.record[column].name} must be ${wanted}`;
  }
  return "";
}

function put(item, entry) {
  if (entry?.choice || entry?.note || entry?.values) entries.set(item, entry);
  else entries.delete(item);
  fields.decision.codes[item] = CHOICES.indexOf(entry?.choice) + 1;
}

function store() {
  try {
    localStorage.setItem(STORE, JSON.stringify([...entries]));
    isStored = true;
  } catch {
    isStored = false;
  }
}

function recall() {
  try {
    const stored = JSON.parse(localStorage.getItem(STORE)) ?? [];
    for (const item of [...entries.keys()]) put(item);
    for (const [item, entry] of stored) put(item, entry);
  } catch {
    isStored = false;
  }
}

// Each of `changes` is an item and the new parts of its entry. Those of one `field` in a row are undone together.
function change(changes, field) {
  if (!changes.length) return;
  if (!field || steps.at(-1)?.field !== field) steps.push({ field, before: changes.map(([item]) => [item, entries.get(item)]) });
  for (const [item, parts] of changes) put(item, { ...entries.get(item), ...parts });
  isSaved = false;
  store();
}

// Returns the items that are as they were before.
function undo() {
  const before = steps.pop()?.before ?? [];
  for (const [item, entry] of before) put(item, entry);
  isSaved = false;
  store();
  return before.map(([item]) => item);
}

// The file.

// A number goes as text if JSON would change its digits. So do letters that a spreadsheet might spoil or split at.
function valuesAsJson(values) {
  const pairs = Object.entries(values).map(([column, text]) => {
    const { label, type } = data.columns[column];
    return [label, type === "number" && String(Number(text)) === text ? Number(text) : text || null];
  });
  const escaped = (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(Object.fromEntries(pairs)).replace(/[^ -~]|[;|]/g, escaped);
}

function saveDecisions() {
  const names = [fields.name, data.record[data.id]].filter(Boolean);
  const lines = [...entries.keys()].sort((a, b) => a - b).map((item) => [
    choiceOf(item),
    ...names.map((field) => textOf(field, item)),
    entries.get(item).note ?? "",
    choiceOf(item) === "accept" ? valuesAsJson(valuesOf(item)) : "",
    data.keys[item],
  ]);
  // The user's own column may have one of our names.
  const heads = names.map(({ name }) => (/^\s*(decision|note|values|key)\s*$/i.test(name) ? `row ${name}` : name));
  download(`${document.title} decisions`, [["decision", ...heads, "note", "values", "key"], ...lines]);
  isSaved = true;
}

function linesOfFile(text) {
  const beside = text.match(/\bdecision"? *([,;\t|])|([,;\t|]) *"?decision\b/i), separator = beside?.[1] ?? beside?.[2] ?? ",";
  const cells = new RegExp(` *(?:"([^"]*(?:""[^"]*)*)"|([^${separator}\\r\\n]*))([${separator}]|\\r\\n?|\\n|$)`, "g");
  const lines = [[]];
  for (const [, quoted, bare, end] of text.matchAll(cells)) {
    lines.at(-1).push((quoted?.replaceAll('""', '"') ?? bare).trim());
    if (end !== separator) lines.push([]);
  }
  return lines;
}

// The reviewer's own values in a line of the file, or nothing if they are the proposed ones.
function ownValues(item, json) {
  if (!json) return undefined;
  const values = Object.fromEntries(Object.entries(JSON.parse(json)).map(([label, value]) => {
    const column = data.columns.findIndex((each) => each.label === label);
    if (column < 0) throw new Error(`there is no column ${label}`);
    return [column, String(value ?? "")];
  }));
  if (complaintAbout(values)) throw new Error(complaintAbout(values));
  return JSON.stringify(values) === JSON.stringify(data.fixes[item] ?? {}) ? undefined : values;
}

// Takes in a whole file or none of it, and says which.
function loadDecisions(text) {
  const lines = linesOfFile(text), wanted = ["decision", "note", "values", "key"];
  const placesIn = (line) => wanted.map((name) => line.findIndex((cell) => cell.toLowerCase() === name));
  const start = lines.findIndex((line) => placesIn(line).every((place, at) => place >= 0 || wanted[at] === "note"));
  if (start < 0) return "Nothing was loaded: the file lacks the columns decision, values and key.";
  const places = placesIn(lines[start]), items = new Map(data.keys.map((key, item) => [key, item])), changes = [];
  let strangers = 0;
  for (const [at, line] of lines.entries()) {
    const [decision, note, json, key] = places.map((place) => line[place] ?? "");
    const item = items.get(key.toLowerCase()), choice = decision.toLowerCase();
    if (at <= start || !key || key.toLowerCase() === "key") continue;
    if (item === undefined) {
      strangers += 1;
      continue;
    }
    try {
      if (choice && !CHOICES.includes(choice)) throw new Error(`\u201c${decision}\u201d is not accept, real or dismiss`);
      changes.push([item, { choice, note: asTyped(note), values: ownValues(item, json) }]);
    } catch (error) {
      return `Nothing was loaded. On line ${at + 1}, ${error instanceof SyntaxError ? "the values are not JSON" : error.message}.`;
    }
  }
  change(changes);
  return `Loaded ${counted(changes.length)}.${strangers ? ` Left out ${counted(strangers)} that this page does not have.` : ""}`;
}

recall();
store();  // Whether that works must be known before anything is decided.
addEventListener("beforeunload", (event) => { if (!isStored && !isSaved && entries.size) event.preventDefault(); });
