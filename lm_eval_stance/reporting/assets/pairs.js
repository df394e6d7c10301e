// The section that compares two lines, each a model under a scheme.

const boardNumber = (line) => [...new Set(lines.map((each) => each.board))].indexOf(line.board) + 1;

// Every other line is on offer, so a choice is never dropped: it gets a table or a reason.
function whyUntested(one, other) {
  const lacking = [one, other].find((line) => !line.rows.length);
  if (one === other) return "Those are the same run. Choose another.";
  if (lacking) return `${lacking.name} has no samples, and a paired test needs them. Run it with --log_samples.`;
  if (!one.rows.some((rows) => other.rows.includes(rows))) {
    return "These two were not scored on the same rows by the same rules, so they cannot be paired.";
  }
  return `A page holds ${count(mostTests)} tests, those of its best runs. For this pair, make a report of fewer runs.`;
}

function pairTable(one, other, rows) {
  const notes = [`The difference is the macro-F1 of ${one.name}, less that of ${other.name}.`];
  const corrected = rows.length > 1 ? `A dataset's p is corrected for the ${rows.length - 1} datasets. ` : "";
  notes.push(`The question is about these two alone, so no other run moves its p. ${corrected}If you look through many pairs, one in 20 equal ones will seem to differ.`);
  if (one.board !== other.board) notes.push(`Their conditions differ. The first is on board ${one.board}. The second is on board ${other.board}.`);
  for (const { name, caveats } of [one, other]) if (caveats) notes.push(`${name} is not ranked: ${caveats}.`);
  return { title: `${one.name} against ${other.name}`, headers: ["dataset", "difference [95%]", "paired test"], rows, notes };
}

const lineNames = lines.map((line) => line.name + (boardNumber(line) > 1 ? `, on board ${boardNumber(line)}` : ""));

section("pairs", (choose) => {
  const [chosen] = narrowed(lines, choose, ["board", "model", "scheme"]);
  const first = lines.indexOf(chosen);
  const second = lineNames.indexOf(choose("against", lineNames, { otherwise: lineNames[first ? 0 : 1] ?? lineNames[0] }));
  const [one, other] = [first, second].sort((a, b) => a - b);
  const rows = pairs[`${one} ${other}`];
  if (!rows) return [element("p", whyUntested(lines[one], lines[other]))];
  const table = pairTable(lines[one], lines[other], rows);
  return [element("h3", table.title), tableBlock(table, 20)];
});
