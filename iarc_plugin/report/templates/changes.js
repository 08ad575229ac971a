// What an open row shows above its record: each answer cell by cell, as queue.py lays them out.
function gauge(column, before, after, likelyLow, likelyHigh) {
  const box = make("div", "gauge");
  if (before === undefined) return box;
  const [lowText, highText, low, high, usualLow, usualHigh] = data.gauges[column];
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
  if (likelyLow !== undefined) put("likely", likelyLow, likelyHigh);
  if (before !== null) put("dot was", before);
  if (after !== null) put("dot now", after);
  box.ariaHidden = true;
  return box;
}

function cell([column, before, after, nameAt, tagAt, becauseAt, beforePlace, afterPlace, likely, ...likelyPlaces]) {
  const [name, tag, because] = [nameAt, tagAt, becauseAt].map((at) => data.phrases[at]);
  return make("div", "cell",
    make("b", "", ...wrappable(name)),
    make("span", "",
      make("span", "was", before), after && " \u2192 ", make("span", "now", after),
      likely && make("small", "", `likely ${likely}`)),
    gauge(column, beforePlace, afterPlace, ...likelyPlaces),
    make("span", "quiet", tag && make("span", "tag", tag), because));
}

function detailOf(item) {
  const [answers, unusual] = data.opened[item] ?? [[], []];
  const scores = (after) => `${fields.score.name.toLowerCase()} ${textOf(fields.score, item)} \u2192 ${after}`;
  const parts = answers.flatMap(([score, cells], rank) => [
    make("h3", "", rank ? "Or instead" : "What to change", make("span", "", scores(score))),
    ...cells.map(cell),
  ]);
  return unusual.length ? [...parts, make("h3", "", "Unusual, and not changed"), ...unusual.map(cell)] : parts;
}

function markedColumns(item) {
  const [answers, unusual] = data.opened[item] ?? [[], []];
  return [...(answers[0]?.[1] ?? []), ...unusual].map(([column]) => column);
}
