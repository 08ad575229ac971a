// The controls for deciding: on a row, on a selection, and on a story.
const BUTTONS = { accept: "Accept", real: "Real", dismiss: "Dismiss" };
const STATES = { accept: "accepted", real: "real", dismiss: "dismissed" };
const DONE = { accept: "Accepted", real: "Marked as real", dismiss: "Dismissed", "": "Took back the decision on" };
const MEANINGS = { accept: "An error, to be mended (a)", real: "A true event that deserved the alarm (r)", dismiss: "A false alarm (d)" };
const FEW_STORIES = 4, FEW_COLUMNS = 4;
const selected = new Set();
let lastPicked, storiesShown = FEW_STORIES;

const say = (text) => { byId("said").textContent = text; };
const itemOf = (element) => Number((element.closest(".opened")?.previousSibling ?? element.closest(".item"))?.dataset.item);

function choiceButtons(action, pressed) {
  return CHOICES.map((choice) => {
    const element = button(choice, () => action(choice), BUTTONS[choice]);
    return Object.assign(element, { title: MEANINGS[choice], ariaPressed: pressed === undefined ? null : choice === pressed });
  });
}

function decide(items, choice, note) {
  const ready = items.filter((item) => choice !== "accept" || !complaintAbout(valuesOf(item)));
  change(ready.map((item) => [item, { choice, ...(note && { note }) }]));
  show();
  const unready = items.length - ready.length;
  say(`${DONE[choice]} ${items.length === 1 && ready.length ? `row ${nameOf(items[0])}` : counted(ready.length)}.${unready ? ` Left ${counted(unready)} with a value that does not fit.` : ""}`);
}

// The keyboard stays on an item, or goes to the one that has taken its place.
function keepFocus(item, place, control = ".name button") {
  const lines = byId("items").querySelectorAll(".item");
  ((lineOf(item) ?? lines[Math.min(place, lines.length - 1)])?.querySelector(control) ?? byId("undo")).focus();
}

const placeOf = (item) => [...byId("items").querySelectorAll(".item")].indexOf(lineOf(item));

function decideSelected(choice) {
  const items = [...selected], note = byId("shared-note").value.trim();
  selected.clear();
  byId("shared-note").value = "";
  decide(items, choice, note);
  (lineOf(items.at(-1))?.querySelector(".name button") ?? byId("undo")).focus({ preventScroll: true });
}

function undoLast() {
  if (!steps.length) return;
  const items = undo();
  show();
  say(`Undid the last change to ${counted(items.length)}.`);
  if (items.length === 1) lineOf(items[0])?.querySelector(".name button").focus();
}

// One row.

function pickerOf(item) {
  const box = Object.assign(make("input"), { type: "checkbox", checked: selected.has(item), ariaLabel: `Select ${nameOf(item)}` });
  box.addEventListener("click", ({ shiftKey }) => {
    const ends = [shiftKey && listed.includes(lastPicked) ? lastPicked : item, item].map((end) => listed.indexOf(end));
    pick(listed.slice(Math.min(...ends), Math.max(...ends) + 1), box.checked);
    lastPicked = item;
  });
  return make("label", "picker", box);
}

function pick(items, isPicked) {
  for (const item of items) selected[isPicked ? "add" : "delete"](item);
  for (const box of byId("items").querySelectorAll(".picker input")) box.checked = selected.has(itemOf(box));
  showBar();
}

function controlsOf(item) {
  const { note } = entries.get(item) ?? {}, values = Object.entries(valuesOf(item));
  const buttons = choiceButtons((choice) => {
    const place = placeOf(item);
    decide([item], choice === choiceOf(item) ? "" : choice);
    keepFocus(item, place, `.${choice}`);
  }, choiceOf(item));
  const written = values.map(([column, text]) => `${data.record[column].name} \u2192 ${text || "missing"}`).join(", ");
  const outcome = values.length ? `Writes ${written}` : "Writes nothing. Open the row to give a value.";
  return make("div", "decide",
    Object.assign(make("div", "choices", ...buttons), { role: "group", ariaLabel: `Decision on ${nameOf(item)}` }),
    choiceOf(item) === "accept" && make("small", "outcome", outcome),
    note && make("small", "remark", note));
}

// Typing must not draw the list anew, or the field would lose the keyboard.
function edit(item, parts, field) {
  change([[item, parts]], `${item} ${field}`);
  lineOf(item).querySelector(".decide").replaceWith(controlsOf(item));
  showGroups();
  review.show();
}

function valueField(item, column, panel) {
  const { name } = data.record[column], input = Object.assign(make("input"), { value: valuesOf(item)[column], placeholder: "missing" });
  const set = (values) => {
    edit(item, { values, choice: complaintAbout(values) ? "" : "accept" }, column);
    panel.querySelector(".obstacle").textContent = complaintAbout(values);
  };
  input.dataset.column = column;
  input.addEventListener("input", () => set({ ...valuesOf(item), [column]: input.value.trim() }));
  const drop = button("link", () => {
    const { [column]: _, ...others } = valuesOf(item);
    set(others);
    redraw(item, panel, "select");
  }, "\u00d7");
  return make("span", "value", make("label", "", make("small", "", name), input), Object.assign(drop, { ariaLabel: `Leave ${name} as it is`, title: "Leave it as it is" }));
}

function redraw(item, panel, control) {
  const fresh = panelOf(item);
  panel.replaceWith(fresh);
  fresh.querySelector(control).focus();
}

function panelOf(item) {
  const panel = make("div", "panel"), values = valuesOf(item);
  const others = [...data.record.keys()].filter((column) => !(column in values));
  const adder = make("select", "", new Option("Another cell\u2026", ""), ...others.map((column) => new Option(data.record[column].name, column)));
  adder.ariaLabel = "Change another cell";
  adder.addEventListener("change", () => {
    const column = adder.value, text = textOf(data.record[column], item);
    edit(item, { values: { ...valuesOf(item), [column]: complaintAbout({ [column]: text }) ? "" : text } }, column);
    redraw(item, panel, `[data-column="${column}"]`);
  });
  const note = Object.assign(make("input", "own-note"), { value: entries.get(item)?.note ?? "" });
  note.addEventListener("input", () => edit(item, { note: note.value.trim() }, "note"));
  panel.append(
    make("h3", "", "Accepting writes", make("span", "", "Type a value to accept your own.")),
    make("div", "tools", ...Object.keys(values).map((column) => valueField(item, column, panel)), adder,
      make("label", "noted", make("small", "", "Note"), note)),
    Object.assign(make("div", "obstacle", complaintAbout(values)), { role: "alert" }));
  return panel;
}

// The stories, and the bar above the list.

// What a story's Accept does to its undecided rows. It is not the shared change that stands beside it.
function acceptanceOf(items, hasRemedy) {
  const written = items.filter((item) => Object.keys(valuesOf(item)).length);
  if (!written.length) return "Accept writes nothing, as these rows have no fix.";
  const names = [...new Set(written.flatMap((item) => Object.keys(valuesOf(item))))].map((column) => data.record[column].name);
  const columns = names.length > FEW_COLUMNS ? `${names.length} columns` : names.join(", ");
  const faults = written.filter((item) => textOf(fields.verdict, item) === "fault").length, others = written.length - faults;
  const effects = [faults && `corrects ${counted(faults)} at fault`, others && `overwrites ${counted(others)} in which no error was found`];
  return `Accept writes each row's own values (${columns})${hasRemedy ? ", not the what-if" : ""}. It ${effects.filter(Boolean).join(" and ")}.`;
}

function storyLine([text, why, remedy]) {
  const members = within(data.order, { story: [text] }), open = members.filter((item) => !choiceOf(item));
  const writes = open.length && make("small", "writes", acceptanceOf(open, remedy));
  const opener = groupButton("story", "story", text,
    make("b", "", counted(members.length)), make("span", "", why, remedy && make("span", "change", remedy), writes));
  const focus = () => byId(`story-${text}`).querySelector(".decide button").focus({ preventScroll: true });
  const buttons = choiceButtons((choice) => {
    decide(open, choice);
    if (steps.length) steps.at(-1).story = text;
    showStories();
    focus();
  });
  buttons[0].title = "Errors, each to be mended by its own fix";
  const choices = open.length && Object.assign(make("div", "choices", ...buttons), { role: "group", ariaLabel: `Decision on the rest of story ${text}` });
  const counts = tally(members, fields.decision).map(([choice, count]) => `${count.toLocaleString("en")} ${STATES[choice] ?? "left"}`);
  const back = steps.at(-1)?.story === text && button("link", () => {
    undoLast();
    focus();
  }, "Undo");
  const state = open.length < members.length && make("small", "", counts.join(", "), back);
  return Object.assign(make("li", "", opener, make("div", "decide", choices, state)), { id: `story-${text}` });
}

function showStories() {
  const shown = data.stories.filter(([text], at) => at < storiesShown || view.chosen.story?.includes(text));
  byId("stories").hidden = !shown.length;
  byId("story-list").replaceChildren(...shown.map(storyLine));
  Object.assign(byId("more-stories"), { hidden: shown.length === data.stories.length, textContent: `${data.stories.length - shown.length} more` });
}

function showBar() {
  const left = within(data.order, { decision: ["undecided"] }).length, isAll = listed.every((item) => selected.has(item));
  byId("left").replaceChildren(left.toLocaleString("en"), make("span", "", ` of ${data.order.length.toLocaleString("en")}`), " left");
  byId("left").ariaPressed = Boolean(view.chosen.decision?.includes("undecided"));
  Object.assign(byId("pick-all"), { checked: isAll && listed.length > 0, indeterminate: !isAll && selected.size > 0 });
  byId("selection").hidden = !selected.size;
  byId("picked").textContent = `${selected.size.toLocaleString("en")} selected`;
  byId("undo").disabled = !steps.length;
  byId("save").disabled = !entries.size;
  byId("unstored").hidden = isStored;
}

const review = {
  pickerOf,
  controlsOf,
  panelOf,
  show() {
    // A row that a search or a group has hidden must not be decided unseen.
    const visible = selected.size && new Set(listed);
    for (const item of selected) if (!visible.has(item)) selected.delete(item);
    showStories();
    showBar();
  },
  // The columns that the CSV has beside the fields: the note, and each new value.
  columnsFor(items) {
    const newValues = (item) => (["real", "dismiss"].includes(choiceOf(item)) ? {} : valuesOf(item));
    const changed = [...new Set(items.flatMap((item) => Object.keys(newValues(item))))].sort((a, b) => a - b);
    const notes = items.some((item) => entries.get(item)?.note) ? [["Reviewer's note", (item) => entries.get(item)?.note ?? ""]] : [];
    return [...changed.map((column) => [`new ${data.record[column].name}`, (item) => newValues(item)[column] ?? ""]), ...notes];
  },
};

byId("selection").querySelector(".choices").append(...choiceButtons(decideSelected));
on("pick-all", "click", ({ target }) => pick(listed, target.checked));
on("left", "click", () => go({ chosen: toggled("decision", "undecided") }));
on("undo", "click", undoLast);
on("save", "click", saveDecisions);
on("load", "click", () => byId("file").click());
on("file", "change", async ({ target }) => {
  const outcome = loadDecisions(await target.files[0].text());
  target.value = "";  // The same file may be loaded again.
  show();
  say(outcome);
});
on("more-stories", "click", () => {
  storiesShown += MORE_GROUPS;
  showStories();
});
addEventListener("keydown", (event) => {
  const { target } = event, key = event.key.toLowerCase(), item = itemOf(target), hasControl = event.ctrlKey || event.metaKey;
  if (target.matches("input:not([type=checkbox]), select")) {
    if (["enter", "escape"].includes(key) && target.matches(".panel input")) {
      event.preventDefault();
      keepFocus(item);
    }
    return;
  }
  const choice = CHOICES.find((each) => each[0] === key), isOnRow = !Number.isNaN(item);
  if (event.altKey || (hasControl && (key !== "z" || event.shiftKey))) return;
  if (key === (hasControl ? "z" : "u")) undoLast();
  else if (choice && selected.size) decideSelected(choice);
  else if (choice && isOnRow) {
    const next = listed[listed.indexOf(item) + 1] ?? item;
    decide([item], choice);
    if (!lineOf(next) && listed.includes(next)) go({ page: Math.floor(listed.indexOf(next) / PAGE) + 1 });
    keepFocus(next, PAGE);
  } else if (key === "x" && isOnRow) pick([item], !selected.has(item));
  else if (key === "n" && isOnRow) {
    if (!view.open.includes(item)) toggle(lineOf(item), item);
    lineOf(item).nextSibling.querySelector(".own-note").focus();
  } else return;
  event.preventDefault();
});
addEventListener("storage", ({ key }) => {  // The same page is open in another tab.
  if (key !== STORE) return;
  recall();
  steps.length = 0;
  show();
});
