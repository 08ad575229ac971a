// What an open incident shows: its charts, and the readings that were replaced, as timeline.py lays them out.
const READING_HEADS = ["Time", "Sensor", "As logged", "Expected", "Likely from", "Likely to"], MOST_READINGS_SHOWN = 500;
const review = null;
const markedColumns = () => [];

function detailOf(item) {
  const readings = data.readings[item] ?? [], line = (tag, cells) => make("tr", "", ...cells.map((cell) => make(tag, "", cell)));
  const table = make("table", "", line("th", READING_HEADS), ...readings.slice(0, MOST_READINGS_SHOWN).map((cells) => line("td", cells)));
  const rest = readings.length > MOST_READINGS_SHOWN && make("span", "", `The first ${MOST_READINGS_SHOWN} are shown, and the download has all.`);
  const values = [make("h3", "", "The readings that were replaced", rest), Object.assign(make("div", "readings", table), { tabIndex: 0 })];
  return [byId(`incident-${item}`).content.cloneNode(true), ...(readings.length ? values : [])];
}

on("download-readings", "click", () => download(`${document.title} readings`, [
  [fields.name.name, ...READING_HEADS],
  ...listed.flatMap((item) => (data.readings[item] ?? []).map((cells) => [nameOf(item), ...cells])),
]));
