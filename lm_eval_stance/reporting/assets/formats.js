// A table as CSV, which the page writes itself as its lists can be filtered.
// Cells stay text, by the rules of core/escaping.py.

const WITH_INTERVAL = /^([-+]?\d+\.\d+) \[(\S+), (\S+)\]([†*]*)$/;

function csvCell(text) {
  const isNumber = /^([+-]?(\d+[.,]?\d*|[.,]\d+)%?|-)$/.test(text);
  const isFormula = /^'*([\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])/.test(text) && !isNumber;
  const guarded = isFormula ? `'${text}` : text;
  return /[",\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

// A spreadsheet needs a score and the ends of its interval in three columns.
// The notes go on every row, so that no sorting parts a row from the reason for its mark.
function asCsv({ headers, rows, notes }) {
  const hasInterval = headers.map((_, at) => rows.some((row) => WITH_INTERVAL.test(row[at])));
  const names = headers.flatMap((header, at) => {
    const name = header.replace(" [95%]", "");
    return hasInterval[at] ? [name, `${name} low`, `${name} high`] : [header];
  });
  const split = (cell, at) => {
    if (!hasInterval[at]) return [cell];
    const [, value = cell, low = "", high = "", marks = ""] = WITH_INTERVAL.exec(cell) ?? [];
    return [value + marks, low, high];
  };
  const [title, said] = notes.length ? [["table notes"], [notes.join(" ")]] : [[], []];
  const lines = [[...names, ...title], ...rows.map((row) => [...row.flatMap(split), ...said])];
  return lines.map((line) => `${line.map(csvCell).join(",")}\r\n`).join("");
}
