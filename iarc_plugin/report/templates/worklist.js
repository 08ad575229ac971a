// The list on the screen. `view` is all that the reader has chosen, and the page's address is a copy of it.
const PAGE = 50, MOST_PRINTED = 5000, FEW_GROUPS = 6, MORE_GROUPS = 50;
const FULL_BAR = 30;  // the severity that fills its bar
const groupKeys = ["verdict", "story", ...data.groups].filter((key) => fields[key]);
const groupsShown = {};
let view, hits, hitsFor, listed, isTyping = false;

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const sort = Object.hasOwn(fields, address.get("sort")) ? address.get("sort") : FIRST_SORT;
  return {
    search: address.get("search") ?? "",
    chosen: Object.fromEntries(groupKeys.filter((key) => address.has(key)).map((key) => [key, address.getAll(key)])),
    sort,
    descending: address.has("order") ? address.get("order") === "down" : sort === FIRST_SORT,
    page: Math.max(parseInt(address.get("page"), 10) || 1, 1),
    open: address.get("open")?.split(".").map(Number) ?? (data.order.length === 1 ? [0] : []),
  };
}

function writeAddress(isNewStep) {
  const { search, chosen, sort, descending, page, open } = view, isWorstFirst = sort === FIRST_SORT && descending;
  const parts = { search, ...chosen, ...(isWorstFirst ? {} : { sort, order: descending ? "down" : "up" }) };
  Object.assign(parts, { page: page > 1 && page, open: open.join(".") });
  const address = new URLSearchParams(Object.entries(parts).flatMap(([key, values]) => (
    [values].flat().filter(Boolean).map((value) => [key, value])
  )));
  try {
    history[isNewStep ? "pushState" : "replaceState"]({ isOurs: true }, "", `#${address}`);
  } catch {
    // A preview pane may allow no address. The list works without one.
  }
}

function go(changes, isNewStep = true) {
  view = { ...view, page: 1, open: [], ...changes };
  isTyping = false;
  writeAddress(isNewStep);
  show();
}

function without(key) {
  const { [key]: _, ...others } = view.chosen;
  return others;
}

// The choice of groups with one more, or without that one.
function toggled(key, text) {
  const before = view.chosen[key] ?? [], texts = before.includes(text) ? before.filter((other) => other !== text) : [...before, text];
  return texts.length ? { ...view.chosen, [key]: texts } : without(key);
}

// The summary. Each count is of the items that the search and the other groups leave.

function groupButton(className, key, text, ...children) {
  const element = button(className, () => {
    go({ chosen: toggled(key, text) });
    focusOn();
  }, ...children);
  element.ariaPressed = Boolean(view.chosen[key]?.includes(text));
  return element;
}

function showVerdicts() {
  const counts = new Map(tally(within(hits, without("verdict")), fields.verdict));
  const present = data.verdicts.filter(([name]) => fields.verdict.texts.includes(name));
  byId("verdicts").replaceChildren(...present.map(([name, meaning]) => {
    const count = (counts.get(name) ?? 0).toLocaleString("en");
    const tile = groupButton("tile", "verdict", name, make("span", "", name), " ", make("b", "", count), make("small", "", meaning));
    tile.dataset.verdict = name;
    return tile;
  }));
}

function groupCard(key) {
  const groups = tally(within(hits, without(key)), fields[key]), limit = groupsShown[key] ?? FEW_GROUPS;
  const shown = groups.filter(([text], at) => at < limit || view.chosen[key]?.includes(text));
  const card = make("section", "", make("h2", "", fields[key].name), ...shown.map(([text, count]) => {
    const bar = groupButton("bar", key, text, make("span", "", text), make("b", "", count.toLocaleString("en")));
    bar.style.setProperty("--share", `${(100 * count) / groups[0][1]}%`);
    bar.title = text;
    return bar;
  }));
  if (groups.length > shown.length) {
    card.append(button("link", () => {
      groupsShown[key] = limit + MORE_GROUPS;
      card.replaceWith(groupCard(key));
      byId(card.id).querySelectorAll(".bar")[limit].focus();
    }, `${(groups.length - shown.length).toLocaleString("en")} more`));
  }
  return Object.assign(card, { id: `group-${key}`, hidden: !groups.length });
}

const showGroups = () => byId("groups").replaceChildren(...data.groups.map(groupCard));

// The items.

function detailLine(item) {
  const marked = markedColumns(item);
  const record = data.record.map((field, column) => make("div", marked.includes(column) ? "marked" : "",
    make("dt", "", ...wrappable(field.name)),
    field.codes[item] < 0 ? make("dd", "quiet", "\u2013") : make("dd", "", textOf(field, item))));
  const cell = make("td", "", make("div", "detail",
    ...detailOf(item), review?.panelOf(item), make("h3", "", `The whole ${data.noun}`), make("dl", "record", ...record)));
  cell.colSpan = 4;
  return make("tr", "opened", cell);
}

function toggle(line, item) {
  const opens = !view.open.includes(item);
  view.open = opens ? [...view.open, item] : view.open.filter((other) => other !== item);
  line.querySelector(".name button").ariaExpanded = opens;
  if (opens) line.after(detailLine(item));
  else line.nextSibling.remove();
  writeAddress(false);
}

// The values that the list is sorted by or was searched for, where the line would not show them anyway.
function reasonsToList(item, terms) {
  const isHit = (field) => field.codes[item] >= 0 && terms.some((term) => (
    (term.field ?? field) === field && term.holds(foldedTexts(field)[field.codes[item]])
  ));
  const shown = [...data.record.filter(isHit), ...[fields[view.sort]].filter(({ key }) => /^column:|^score$/.test(key))];
  return [...new Set(shown)].slice(0, 4).map((field) => make("mark", "", `${field.name}: ${textOf(field, item)}`));
}

function linesOf(item, terms) {
  const text = (key) => textOf(fields[key], item);
  const opener = make("button", "", nameOf(item));
  const captions = data.captions.map((column) => textOf(data.record[column], item));
  if (data.id !== null) captions.push(`${data.noun} ${text("name")}`);
  const severity = make("td", "severity", text(FIRST_SORT));
  if (fields.priority && text("severity")) captions.push(`severity ${text("severity")}`);
  const size = Math.max(Number(text(FIRST_SORT).replaceAll(",", "").replace("infinity", "Infinity")), 0);
  severity.style.setProperty("--share", `${Math.min((100 * Math.log1p(size)) / Math.log1p(FULL_BAR), 100)}%`);
  const line = make("tr", "item",
    make("th", "name", review?.pickerOf(item), opener, ...captions.map((caption) => make("small", "", caption))),
    make("td", "verdict", make("span", "tag", text("verdict"))),
    severity,
    make("td", "why", make("div", "", make("div", "account",
      make("div", "", text("why")),
      text("change") && make("div", text("obstacle") ? "obstacle" : "change", text("change")),
      text("note") && make("div", "note", `Note: ${text("note")}`),
      ...reasonsToList(item, terms)), review?.controlsOf(item))));
  Object.assign(line.dataset, { item, verdict: text("verdict") });
  line.firstChild.scope = "row";
  opener.ariaExpanded = view.open.includes(item);
  line.addEventListener("click", ({ target }) => {
    // A drag that selects text is no click.
    if (target === opener || (getSelection().isCollapsed && !target.closest(".picker, .decide"))) toggle(line, item);
  });
  return view.open.includes(item) ? [line, detailLine(item)] : [line];
}

function showItems(items) {
  const terms = scopedTermsOf(view.search);
  byId("items").replaceChildren(...items.flatMap((item) => linesOf(item, terms)));
}

function show() {
  if (hitsFor !== view.search) [hits, hitsFor] = [found(view.search), view.search];
  listed = sorted(within(hits, view.chosen), view.sort, view.descending);
  const pages = Math.max(Math.ceil(listed.length / PAGE), 1);
  view.page = Math.min(view.page, pages);
  showItems(listed.slice((view.page - 1) * PAGE, view.page * PAGE));
  showVerdicts();
  showGroups();
  review?.show();
  byId("chosen").replaceChildren(...Object.entries(view.chosen).flatMap(([key, texts]) => texts.map((text) => (
    groupButton("chip", key, text, `${fields[key].name}: ${text}`)
  ))));
  const some = listed.length < data.order.length ? `${listed.length.toLocaleString("en")} of ` : "";
  const matching = view.search.trim() && ` with \u201c${view.search.trim()}\u201d`;
  byId("count").textContent = `${some}${counted(data.order.length)}${matching}`;
  if (byId("search").value !== view.search) byId("search").value = view.search;
  byId("sort").value = view.sort;
  byId("copy").textContent = "Copy";
  for (const head of document.querySelectorAll("thead th")) {
    head.ariaSort = head.dataset.key !== view.sort ? null : view.descending ? "descending" : "ascending";
  }
  byId("pages").hidden = pages === 1;
  byId("place").textContent = `Page ${view.page.toLocaleString("en")} of ${pages.toLocaleString("en")}`;
  byId("previous").disabled = view.page === 1;
  byId("next").disabled = view.page === pages;
}

const lineOf = (item) => byId("items").querySelector(`[data-item="${item}"]`);

// Brings an item into sight and gives it the keyboard. By default that is the first in the list.
function focusOn(item) {
  const line = lineOf(item), target = (line ?? byId("items")).querySelector(".name button") ?? byId("search");
  const { top, bottom } = target.getBoundingClientRect();
  if (line) line.scrollIntoView();
  else if (top < 0 || bottom > innerHeight * 0.75) byId("list").scrollIntoView();
  target.focus({ preventScroll: true });
}

// The browser scrolls back to the reader's place at an address that the page has shown before. A new one leads to its rows.
function followAddress() {
  [view, isTyping] = [readAddress(), false];
  show();
  if (history.state?.isOurs || location.hash.length < 2) return;
  focusOn(view.open.at(-1));
  writeAddress(false);
}

// The controls.

const sortBy = (sort) => go({ sort, descending: sort === view.sort ? !view.descending : OUR_NUMBERS.includes(sort) });

on("search", "input", ({ target }) => {
  go({ search: target.value }, !isTyping);  // Back undoes a whole search, not one letter.
  isTyping = true;
});
on("search", "blur", () => { isTyping = false; });
on("search", "keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  focusOn();
});
on("items", "keydown", (event) => {
  const openers = [...byId("items").querySelectorAll(".name button")];
  const own = event.target.closest(".item")?.querySelector(".name button");
  const next = own && openers[openers.indexOf(own) + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  next.focus();
});
on("sort", "change", ({ target }) => sortBy(target.value));
on("reverse", "click", () => sortBy(view.sort));
on("download", "click", () => download(document.title, tableOf(listed)));
on("copy", "click", ({ target }) => { target.textContent = copy(listed) ? "Copied" : "Not copied"; });
on("print", "click", () => print());
for (const [id, step] of [["previous", -1], ["next", 1]]) {
  on(id, "click", () => {
    go({ page: view.page + step });
    focusOn();
  });
}
for (const head of document.querySelectorAll("thead th")) head.addEventListener("click", () => sortBy(head.dataset.key));
for (const mark of document.querySelectorAll(".lane button")) {
  mark.addEventListener("click", () => {
    const item = Number(mark.dataset.item), place = sorted(data.order, view.sort, view.descending).indexOf(item);
    go({ search: "", chosen: {}, page: Math.floor(place / PAGE) + 1, open: [item] });
    focusOn(item);
  });
}
addEventListener("popstate", followAddress);
addEventListener("beforeprint", () => {
  showItems(listed.slice(0, MOST_PRINTED));
  if (listed.length > MOST_PRINTED) byId("count").append(`. Only the first ${counted(MOST_PRINTED)} are printed; the CSV has all.`);
});
addEventListener("afterprint", show);

const sortable = [fields.priority, fields.severity, fields.name, fields.verdict, fields.why, fields.score, ...data.record].filter(Boolean);
byId("sort").append(...sortable.map(({ name, key }) => new Option(`Sort by ${name}`, key)));
byId("summary").open = matchMedia("(min-width: 960px)").matches;
byId("summary").hidden = !data.groups.length;
byId("app").hidden = false;
followAddress();
