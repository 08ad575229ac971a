"use strict";
// Everything from the data goes in through `append`, which makes text of a string, never markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const rows = data.rows.map(([name, status, context, answers, caveat, cause, unusual]) => (
  { name, status, context, answers, caveat: data.texts[caveat], cause: data.texts[cause], unusual }
));
const PAGE = 50;
let chosen = rows, matching = rows, shown = 0;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function gauge(feature, before, after) {
  const box = make("div", "gauge");
  if (feature === undefined) return box;
  const [lowText, highText, low, high, usualLow, usualHigh] = data.gauges[feature];
  const scale = 1 + 2 * data.overhang;
  const put = (className, from, to, text) => {
    const part = box.appendChild(make("span", className, text));
    part.style.left = `${(Math.min(from, to ?? from) + 100 * data.overhang) / scale}%`;
    if (to !== undefined) part.style.width = `${Math.abs(to - from) / scale}%`;
  };
  put("range", low, high);
  put("usual", usualLow, usualHigh);
  put("end", low, undefined, lowText);
  if (high > low) put("end", high, undefined, highText);
  if (before !== null && after !== null) put("move", before, after);
  if (before !== null) put("dot was", before);
  if (after !== null) put("dot now", after);
  return box;
}

function cell([name, before, after, kindAt, because, ...places]) {
  const kind = data.texts[kindAt];
  return make("div", "cell",
    make("b", "", data.texts[name]),
    make("span", "", make("span", "was", before), after && " \u2192 ", make("span", "now", after)),
    gauge(...places),
    make("span", "quiet", kind && make("span", `kind ${kind}`, kind), data.texts[because]));
}

function detail(row) {
  const box = make("div", "detail");
  const fact = (name, text) => make("span", "fact", make("span", "", `${name}: `), text);
  const facts = row.context.map((text, i) => fact(data.context[i], text));
  if (row.cause) facts.push(fact("likely cause", row.cause));
  if (facts.length) box.append(make("p", "", ...facts));
  row.answers.forEach(([sentence, score, cells], rank) => {
    if (!cells.length) return;
    box.append(make("h3", "", rank ? `Or instead (${data.score} ${score})` : "What to change"));
    if (rank) box.append(make("p", "", sentence));
    box.append(...cells.map(cell));
  });
  if (row.unusual.length) box.append(make("h3", "", "Unusual, and not changed"), ...row.unusual.map(cell));
  if (!box.children.length) box.append(make("p", "quiet", "Nothing more to show."));
  return box;
}

function entry(row) {
  const [sentence, score] = row.answers[0];
  const element = make("details", `row s${row.status}`, make("summary", "",
    make("span", "name", make("b", "", row.name), make("small", "ids", row.context.join(" \u00b7 "))),
    make("span", "sentence", sentence, row.caveat && make("small", "", `Note: ${row.caveat}`)),
    make("span", "score", score)));
  element.addEventListener("toggle", () => element.append(detail(row)), { once: true });
  return element;
}

function showMore() {
  byId("rows").append(...matching.slice(shown, shown + PAGE).map(entry));
  shown = Math.min(shown + PAGE, matching.length);
  byId("more").hidden = shown === matching.length;
  const [some, all] = [shown, matching.length].map((count) => count.toLocaleString("en"));
  byId("count").textContent = matching.length ? `Showing ${some} of ${all}` : "No row matches.";
}

function refresh() {
  const wanted = byId("search").value.trim().toLowerCase();
  const text = (row) => [row.name, ...row.context, row.caveat, ...row.answers.map(([sentence]) => sentence)].join("\n");
  matching = wanted ? chosen.filter((row) => text(row).toLowerCase().includes(wanted)) : chosen;
  shown = 0;
  byId("rows").replaceChildren();
  showMore();
}

function choose(button) {
  if (button?.ariaPressed !== "false") button = null;
  for (const other of document.querySelectorAll("[aria-pressed]")) other.ariaPressed = other === button;
  const { rows: positions, status } = button?.dataset ?? {};
  chosen = positions ? positions.split(",").map((i) => rows[i]) : rows.filter((row) => !status || row.status === +status);
  byId("chosen").hidden = !button;
  byId("chosen").textContent = button?.querySelector("span").textContent ?? "";
  refresh();
  if (button) byId("queue").scrollIntoView({ behavior: "smooth" });
}

for (const button of document.querySelectorAll(".bar, .tile")) button.addEventListener("click", () => choose(button));
byId("chosen").addEventListener("click", () => choose(null));
byId("search").addEventListener("input", refresh);
byId("more").addEventListener("click", showMore);
refresh();
if (rows.length === 1) document.querySelector(".row").open = true;
