// The sections that compare runs, and that show one.

const { runs, pairs } = JSON.parse(document.getElementById("data").textContent);
const runName = (run) => run.name + (run.caveats ? ` (${run.caveats})` : "");

// Each list offers only what the lists before it leave, so no choice comes up empty.
function chosenRuns(choose, { withAll = false, startsOnFirst = false } = {}) {
  let left = runs;
  for (const key of ["board", "dataset", "model", "scheme"]) {
    const offered = left.map((run) => run[key]);
    const otherwise = startsOnFirst ? offered[0] : undefined;
    const value = choose(key, offered, { withAll: withAll && key !== "board", otherwise });
    left = left.filter((run) => !value || run[key] === value);
  }
  return left;
}

function tableBlock(table, atATime) {
  const body = element("tbody");
  const more = showMore(body, table.rows, (row) => tableRow(row), atATime);
  const grid = element("table", element("thead", tableRow(table.headers, "th")), body);
  const notes = table.notes.map((note) => element("p.note", note));
  const box = scrollable(element("div.scroll", grid), table.title);
  return explain(element("div.table", box, more, ...notes, tableButtons(table)));
}

section("pairs", (choose) => {
  const chosen = new Set(chosenRuns(choose, { withAll: true }));
  const others = ([a, b]) => [[a, b], [b, a]].filter(([own]) => chosen.has(runs[own])).map(([, at]) => runs[at].model);
  const against = choose("against", pairs.flatMap(others).sort(), { withAll: true });
  const rows = pairs
    .filter((pair) => others(pair).some((model) => !against || model === against))
    .map(([a, b, ...result]) => [runs[a].dataset, runName(runs[a]), runName(runs[b]), ...result]);
  if (!rows.length) return [element("p", "There is no pair to test here. That takes two runs with samples.")];
  const headers = ["dataset", "higher", "lower", "difference [95%]", "paired test"];
  return [tableBlock({ title: "Paired tests", headers, rows, notes: [] }, 15)];
});

section("run", (choose) => {
  const [run] = chosenRuns(choose);
  const whose = `${run.name} on ${run.dataset}`;
  return [
    element("p", element("b", whose)),
    ...run.tables.flatMap((table) => [
      element("h3", table.title),
      tableBlock({ ...table, title: `${table.title}: ${whose}` }, 20),
    ]),
  ];
});
