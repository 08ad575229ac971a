// The items, and how they are found and ordered. An item is a position; worklist.py says what a field is.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
data.record.forEach((field) => { field.key = `column:${field.name}`; });
const allFields = [...data.fields, ...data.record];
const fields = Object.fromEntries(allFields.map((field) => [field.key, field]));
// The model's own numbers are left out, as they would match a search for an amount by chance.
const searchedFields = allFields.filter(({ key }) => key !== "severity" && key !== "score");

const textOf = (field, item) => field?.texts[field.codes[item]] ?? "";
const counted = (count) => `${count.toLocaleString("en")} ${data.noun}${count === 1 ? "" : "s"}`;

// Everything from the data goes in through `append`, which makes text of a string, never markup.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

// A long_column_name may wrap after its underscores.
const wrappable = (name) => name.split(/(?<=_)/).flatMap((part) => [part, make("wbr")]);

// Letter case, accents and the commas in 14,477 make no difference to a search.
function folded(text) {
  if (/^[\d.:-]*$/.test(text)) return text;
  return text.normalize("NFKD").replace(/[\u0300-\u036f]|(?<=\d),(?=\d{3})/g, "").toLowerCase();
}

// One test of a folded text for each word, or quoted phrase, of a search.
function testsFor(search) {
  return [...folded(search).matchAll(/["\u201c]([^"\u201d]+)["\u201d]|[^\s"\u201c\u201d]+/g)].map(([word, phrase]) => {
    if (phrase) {
      const literal = phrase.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
      const whole = new RegExp(`(?<![\\p{L}\\p{N}]|\\d\\.)${literal}(?![\\p{L}\\p{N}]|\\.\\d)`, "u");
      return (text) => text.includes(phrase) && whole.test(text);
    }
    // The amount $19.90 is stored as 19.9.
    const amount = word.match(/^\p{Sc}?(-?\d+\.?\d*)\p{Sc}?$/u)?.[1].replace(/\.0*$|(?<=\.\d*[1-9])0+$/, "");
    return (text) => text.includes(word) || text === amount;
  });
}

const foldedTexts = (field) => (field.folded ??= field.texts.map(folded));

// The items that hold every word of a search, each in any field, worst first.
function found(search) {
  return testsFor(search).reduce((items, test) => {
    const passes = new Uint8Array(data.order.length);
    for (const field of searchedFields) {
      const hits = foldedTexts(field).map(test);
      if (hits.includes(true)) for (const item of items) if (hits[field.codes[item]]) passes[item] = 1;
    }
    return items.filter((item) => passes[item]);
  }, data.order);
}

// `chosen` has the text that each of some fields must have, by their keys.
function within(items, chosen) {
  return Object.entries(chosen).reduce((kept, [key, text]) => {
    const { texts, codes } = fields[key], code = texts.indexOf(text);
    return code < 0 ? [] : kept.filter((item) => codes[item] === code);
  }, items);
}

// Each text of a field with the number of items that have it, the commonest first.
function tally(items, { texts, codes }) {
  const counts = new Uint32Array(texts.length);
  for (const item of items) if (codes[item] >= 0) counts[codes[item]] += 1;
  return texts.map((text, code) => [text, counts[code]]).filter(([, count]) => count).sort((a, b) => b[1] - a[1]);
}

// Items with no value come last either way, and equal ones stay worst first.
function sorted(items, key, descending) {
  if (key === "severity" && descending) return items;
  const { texts, codes } = fields[key], sign = descending ? -1 : 1;
  const gravity = key === "verdict" && texts.map((text) => data.verdicts.findIndex(([name]) => name === text));
  const rank = (item) => (codes[item] < 0 ? texts.length + data.verdicts.length : sign * (gravity[codes[item]] ?? codes[item]));
  return [...items].sort((a, b) => rank(a) - rank(b));
}
