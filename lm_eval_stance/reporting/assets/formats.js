// A table as text for another program. Cells stay text, by the rules of core/escaping.py.

const WITH_INTERVAL = /^([-+]?\d+\.\d+) \[(\S+), (\S+)\]([†*]*)$/;
const LATEX = {
  "\\": "\\textbackslash{}", "~": "\\textasciitilde{}", "^": "\\^{}",
  "<": "\\ensuremath{<}", ">": "\\ensuremath{>}", "|": "\\textbar{}",
};

function csvCell(text) {
  const isNumber = /^([+-]?(\d+[.,]?\d*|[.,]\d+)%?|-)$/.test(text);
  const isFormula = /^'*([\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])/.test(text) && !isNumber;
  const guarded = isFormula ? `'${text}` : text;
  return /[",\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

// A spreadsheet needs a score and the ends of its interval in three columns.
function asCsv({ headers, rows }) {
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
  const lines = [names, ...rows.map((row) => row.flatMap(split))];
  return lines.map((line) => `${line.map(csvCell).join(",")}\r\n`).join("");
}

const oneLine = (text) => text.replace(/\p{Cc}+/gu, " ");

function markdownText(text) {
  const MARKUP = /[\\`*<>|~&$]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|\](?=\s*[([:])|:(?=\/\/)|(?<=www)\./gu;
  return oneLine(text).replace(MARKUP, "\\$&");
}

function asMarkdown({ headers, rows, notes }) {
  const line = (cells) => `| ${cells.map(markdownText).join(" | ")} |`;
  const table = [line(headers), "|---".repeat(headers.length) + "|", ...rows.map(line)].join("\n");
  return `${[table, ...notes.map(markdownText)].join("\n\n")}\n`;
}

const latexText = (text) => oneLine(text).replace(/[\\~^<>|&%$#_{}]/g, (each) => LATEX[each] ?? `\\${each}`);

function asLatex({ title, headers, rows, notes }) {
  // Without the braces, a row that opens with [ or * would be an option of the line before it.
  const line = (cells) => `${cells.map(latexText).join(" & ").replace(/^(?=\s*[[*])/, "{}")} \\\\`;
  return [
    "\\begin{table} % needs the booktabs and graphicx packages",
    "\\centering\\small",
    `\\caption{${latexText(title)}}`,
    "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%",
    `\\begin{tabular}{${"l".repeat(headers.length)}}`,
    "\\toprule", line(headers), "\\midrule", ...rows.map(line), "\\bottomrule",
    "\\end{tabular}}",
    ...notes.map((note) => `\\par{}${latexText(note)}`),
    "\\end{table}\n",
  ].join("\n");
}

const FORMATS = {
  // Excel takes a CSV file for UTF-8 only if it starts with the byte-order mark.
  CSV: { write: asCsv, ending: "csv", start: "\ufeff" },
  Markdown: { write: asMarkdown, ending: "md", start: "" },
  LaTeX: { write: asLatex, ending: "tex", start: "" },
};
