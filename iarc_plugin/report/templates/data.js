// The items, and how they are found and ordered. An item is a position; worklist.py says what a field is.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
data.record.forEach((field) => { field.key = `column:${field.name}`; });
const allFields = [...data.fields, ...data.record];
const fields = Object.fromEntries(allFields.map((field) => [field.key, field]));
const OUR_NUMBERS = ["severity", "priority", "score", "story"];  // They would match a search for an amount by chance.
const searchedFields = allFields.filter(({ key }) => ![...OUR_NUMBERS, "decision"].includes(key));
const FIRST_SORT = fields.priority ? "priority" : "severity";  // that of `data.order`

const textOf = (field, item) => field?.texts[field.codes[item]] ?? "";
const nameOf = (item) => textOf(data.record[data.id], item) || textOf(fields.name, item) || "\u2013";
const counted = (count) => `${count.toLocaleString("en")} ${data.noun}${count === 1 ? "" : "s"}`;

// Everything from the data goes in through `append`, which makes text of a string, never markup.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function button(className, action, ...children) {
  const element = make("button", className, ...children);
  element.addEventListener("click", action);
  return element;
}

const on = (id, event, action) => byId(id).addEventListener(event, action);

// A long_column_name may wrap after its underscores.
const wrappable = (name) => name.split(/(?<=_)/).flatMap((part) => [part, make("wbr")]);

// Letter case, accents and the commas in 14,477 make no difference to a search.
function folded(text) {
  if (/^[\d.:-]*$/.test(text)) return text;
  return text.normalize("NFKD").replace(/[\u0300-\u036f]|(?<=\d),(?=\d{3})/g, "").toLowerCase();
}

const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

// The words and quoted phrases of a search. Each says whether a folded text `is` that, and whether it `holds` that.
function termsOf(search) {
  return [...folded(search).matchAll(/["\u201c]([^"\u201d]+)["\u201d]|[^\s"\u201c\u201d]+/g)].map(([word, phrase]) => {
    if (phrase) {
      const whole = new RegExp(`(?<![\\p{L}\\p{N}]|\\d\\.)${literal(phrase)}(?![\\p{L}\\p{N}]|\\.\\d)`, "u");
      return { word: phrase, is: (text) => text === phrase, holds: (text) => text.includes(phrase) && whole.test(text) };
    }
    // The amount $19.90 is stored as 19.9.
    const amount = word.match(/^\p{Sc}?(-?\d+\.?\d*)\p{Sc}?$/u)?.[1].replace(/\.0*$|(?<=\.\d*[1-9])0+$/, "");
    return { word, is: (text) => text === word || text === amount, holds: (text) => text.includes(word) || text === amount };
  });
}

// The same, where a word after a column's name, as in "price 2075" or "price: 2075", is sought in that `field`.
function scopedTermsOf(search) {
  let rest = folded(search);
  const terms = [...data.record].sort((a, b) => b.name.length - a.name.length).flatMap((field) => {
    const name = literal(folded(field.name)).replace(/[ _]/g, "[ _]");
    const [whole, value] = rest.match(new RegExp(`(?<!\\S)${name}[ :=]+("[^"]+"|[^\\s":=]\\S*)`)) ?? [];
    if (!whole) return [];
    rest = rest.replace(whole, "");
    return termsOf(value).map((term) => ({ ...term, field }));
  });
  return [...terms, ...termsOf(rest)];
}

const foldedTexts = (field) => (field.folded ??= field.texts.map(folded));

// For each item, whether a text of some fields passes a test.
function passing(someFields, test) {
  const passes = new Uint8Array(data.order.length);
  for (const field of someFields) {
    const hits = foldedTexts(field).map(test);
    if (hits.includes(true)) field.codes.forEach((code, item) => { passes[item] |= hits[code]; });
  }
  return passes;
}

function holding(terms) {
  return terms.reduce((items, { holds, field }) => {
    const passes = passing(field ? [field] : searchedFields, holds);
    return items.filter((item) => passes[item]);
  }, data.order);
}

// The items that go on at a date or a moment of the search, and hold its other words.
function goingOn(search) {
  const [whole, day, time] = search.match(/\b(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?/) ?? [];
  if (!whole || !data.span) return [];
  const moment = time ? `${day} ${time}` : day;
  const cut = (column, item) => {
    const text = textOf(data.record[column], item).slice(0, moment.length).replace(/(?<=:\d\d)[+-].*/, "");
    return text + "0000-00-00 00:00:00".slice(text.length, moment.length);
  };
  const [start, end] = data.span;
  return holding(termsOf(search.replace(whole, ""))).filter((item) => cut(start, item) <= moment && moment <= cut(end, item));
}

// The items that hold every word of a search. Those with a cell that is just such a word lead; the rest is worst first.
function found(search) {
  const terms = termsOf(search), scoped = scopedTermsOf(search);
  if (!terms.length) return data.order;
  const hits = new Set([...holding(terms), ...(scoped.some(({ field }) => field) ? holding(scoped) : []), ...goingOn(search)]);
  const names = [fields.name, data.record[data.id]].filter(Boolean);
  const exact = scoped.flatMap(({ is, field }) => (field ? [[field]] : [names, [fields.name, ...data.record]]).map((some) => passing(some, is)));
  const exactness = data.order.map((_, item) => exact.reduce((sum, passes) => sum + passes[item], 0));
  return data.order.filter((item) => hits.has(item)).sort((a, b) => exactness[b] - exactness[a]);
}

// `chosen` has, by the keys of some fields, the texts of which an item must have one.
function within(items, chosen) {
  return Object.entries(chosen).reduce((kept, [key, wanted]) => {
    const { texts, codes } = fields[key], isWanted = texts.map((text) => wanted.includes(text));
    return kept.filter((item) => isWanted[codes[item]]);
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
  if (key === FIRST_SORT && descending) return items;
  const { texts, codes } = fields[key], sign = descending ? -1 : 1;
  const gravity = key === "verdict" && texts.map((text) => data.verdicts.findIndex(([name]) => name === text));
  const rank = (item) => (codes[item] < 0 ? texts.length + data.verdicts.length : sign * (gravity[codes[item]] ?? codes[item]));
  return [...items].sort((a, b) => rank(a) - rank(b));
}
