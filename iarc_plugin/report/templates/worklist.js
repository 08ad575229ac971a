// The list on the screen. `view` is all that the reader has chosen, and the page's address is a copy of it.
const PAGE = 50, MOST_PRINTED = 5000, FEW_GROUPS = 6, MORE_GROUPS = 50;
const FULL_BAR = 30;  // the severity that fills its bar
const groupKeys = ["verdict", ...data.groups];
const groupsShown = {};
let view, hits, hitsFor, listed, isTyping = false;

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const sort = Object.hasOwn(fields, address.get("sort")) ? address.get("sort") : "severity";
  return {
    search: address.get("search") ?? "",
    chosen: Object.fromEntries(groupKeys.filter((key) => address.has(key)).map((key) => [key, address.get(key)])),
    sort,
    descending: address.has("order") ? address.get("order") === "down" : sort === "severity",
    page: Math.max(parseInt(address.get("page"), 10) || 1, 1),
    open: address.get("open")?.split(".").map(Number) ?? (data.order.length === 1 ? [0] : []),
  };
}

function writeAddress(isNewStep) {
  const { search, chosen, sort, descending, page, open } = view, isWorstFirst = sort === "severity" && descending;
  const parts = { search, ...chosen, ...(isWorstFirst ? {} : { sort, order: descending ? "down" : "up" }) };
  Object.assign(parts, { page: page > 1 && page, open: open.join(".") });
  const address = new URLSearchParams(Object.entries(parts).filter(([, value]) => value));
  try {
    history[isNewStep ? "pushState" : "replaceState"](null, "", `#${address}`);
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

function button(className, action, ...children) {
  const element = make("button", className, ...children);
  element.addEventListener("click", action);
  return element;
}

function without(key) {
  const { [key]: _, ...others } = view.chosen;
  return others;
}

// The summary. Each count is of the items that the search and the other groups leave.

function groupButton(className, key, text, ...children) {
  const isChosen = view.chosen[key] === text;
  const element = button(className, () => {
    go({ chosen: isChosen ? without(key) : { ...view.chosen, [key]: text } });
    focusOn();
  }, ...children);
  element.ariaPressed = isChosen;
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
  const shown = groups.filter(([text], at) => at < limit || text === view.chosen[key]);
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

// The items.

function detailLine(item) {
  const marked = markedColumns(item);
  const record = data.record.map((field, column) => make("div", marked.includes(column) ? "marked" : "",
    make("dt", "", ...wrappable(field.name)),
    field.codes[item] < 0 ? make("dd", "quiet", "\u2013") : make("dd", "", textOf(field, item))));
  const cell = make("td", "", make("div", "detail",
    ...detailOf(item), make("h3", "", `The whole ${data.noun}`), make("dl", "record", ...record)));
  cell.colSpan = 4;
  return make("tr", "opened", cell);
}

function toggle(line, item) {
  const opens = !view.open.includes(item);
  view.open = opens ? [...view.open, item] : view.open.filter((other) => other !== item);
  line.querySelector("button").ariaExpanded = opens;
  if (opens) line.after(detailLine(item));
  else line.nextSibling.remove();
  writeAddress(false);
}

// The values that the list is sorted by or was searched for, where the line would not show them anyway.
function reasonsToList(item, tests) {
  const isHit = (field) => field.codes[item] >= 0 && tests.some((test) => test(foldedTexts(field)[field.codes[item]]));
  const shown = [...data.record.filter(isHit), ...[fields[view.sort]].filter(({ key }) => /^column:|^score$/.test(key))];
  return [...new Set(shown)].slice(0, 4).map((field) => make("mark", "", `${field.name}: ${textOf(field, item)}`));
}

function linesOf(item, tests) {
  const text = (key) => textOf(fields[key], item);
  const opener = make("button", "", text("name") || "\u2013");
  const captions = data.captions.map((column) => make("small", "", textOf(data.record[column], item)));
  const severity = make("td", "severity", text("severity"));
  const size = Math.max(Number(text("severity").replaceAll(",", "").replace("infinity", "Infinity")), 0);
  severity.style.setProperty("--share", `${Math.min((100 * Math.log1p(size)) / Math.log1p(FULL_BAR), 100)}%`);
  const line = make("tr", "item",
    make("th", "name", opener, ...captions),
    make("td", "verdict", make("span", "tag", text("verdict"))),
    severity,
    make("td", "why",
      make("div", "", text("why")),
      text("change") && make("div", text("obstacle") ? "obstacle" : "change", text("change")),
      text("note") && make("div", "note", `Note: ${text("note")}`),
      ...reasonsToList(item, tests)));
  Object.assign(line.dataset, { item, verdict: text("verdict") });
  line.firstChild.scope = "row";
  opener.ariaExpanded = view.open.includes(item);
  // A drag that selects text is no click.
  line.addEventListener("click", (event) => (event.target === opener || getSelection().isCollapsed) && toggle(line, item));
  return view.open.includes(item) ? [line, detailLine(item)] : [line];
}

function showItems(items) {
  const tests = testsFor(view.search);
  byId("items").replaceChildren(...items.flatMap((item) => linesOf(item, tests)));
}

function show() {
  if (hitsFor !== view.search) [hits, hitsFor] = [found(view.search), view.search];
  listed = sorted(within(hits, view.chosen), view.sort, view.descending);
  const pages = Math.max(Math.ceil(listed.length / PAGE), 1);
  view.page = Math.min(view.page, pages);
  showItems(listed.slice((view.page - 1) * PAGE, view.page * PAGE));
  showVerdicts();
  byId("groups").replaceChildren(...data.groups.map(groupCard));
  byId("chosen").replaceChildren(...Object.entries(view.chosen).map(([key, text]) => button("chip", () => {
    go({ chosen: without(key) });
    focusOn();
  }, `${fields[key].name}: ${text}`)));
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
  const line = lineOf(item), target = (line ?? byId("items")).querySelector("button") ?? byId("search");
  const { top, bottom } = target.getBoundingClientRect();
  if (line) line.scrollIntoView();
  else if (top < 0 || bottom > innerHeight * 0.75) byId("list").scrollIntoView();
  target.focus({ preventScroll: true });
}

// `event` is missing when the page has just been loaded.
function followAddress(event) {
  [view, isTyping] = [readAddress(), false];
  show();
  if (event || location.hash.length > 1) focusOn(view.open.at(-1));
}

// The controls.

const on = (id, event, action) => byId(id).addEventListener(event, action);
const sortBy = (sort) => go({ sort, descending: sort === view.sort ? !view.descending : /^s(everity|core)$/.test(sort) });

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
  const next = openers[openers.indexOf(event.target) + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  next.focus();
});
on("sort", "change", ({ target }) => sortBy(target.value));
on("reverse", "click", () => sortBy(view.sort));
on("download", "click", () => download(listed));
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

const sortable = [fields.severity, fields.name, fields.verdict, fields.why, fields.score, ...data.record].filter(Boolean);
byId("sort").append(...sortable.map(({ name, key }) => new Option(`Sort by ${name}`, key)));
byId("summary").open = matchMedia("(min-width: 960px)").matches;
byId("summary").hidden = !data.groups.length;
byId("app").hidden = false;
history.scrollRestoration = "manual";
followAddress();
