// The section that shows one run, and what it shares with those that follow.

const { runs, lines, pairs, most_tests: mostTests } = JSON.parse(document.getElementById("data").textContent);
const runName = (run) => run.name + (run.caveats ? ` (${run.caveats})` : "");
const RUN_KEYS = ["board", "dataset", "model", "scheme"];

// Each list offers only what the lists before it leave, so no choice comes up empty.
function narrowed(items, choose, keys, { withAll = false } = {}) {
  let left = items;
  for (const key of keys) {
    const value = choose(key, left.map((each) => each[key]), { withAll: withAll && key !== "board" });
    left = left.filter((each) => !value || each[key] === value);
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

section("run", (choose) => {
  const [run] = narrowed(runs, choose, RUN_KEYS);
  const whose = `${run.name} on ${run.dataset}`;
  return [
    element("p", element("b", whose)),
    ...run.tables.flatMap((table) => [
      element("h3", table.title),
      tableBlock({ ...table, title: `${table.title}: ${whose}` }, 20),
    ]),
  ];
});
