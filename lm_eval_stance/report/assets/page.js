"use strict";
// Posts, names and answers reach the page only as text nodes, never as markup.

const { runs, pairs } = JSON.parse(document.getElementById("data").textContent);
const KEYS = ["board", "dataset", "model", "scheme"];
const STANCES = ["agree", "disagree", "neutral"];
const AT_A_TIME = 15;

function element(tag, ...children) {
  const [name, className] = tag.split(".");
  const made = document.createElement(name);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const tableRow = (cells, tag = "td") => element("tr", ...cells.map((cell) => element(tag, cell)));
const count = (number) => number.toLocaleString("en");

function table(headers, body) {
  return element("div.scroll", element("table", element("thead", tableRow(headers, "th")), body));
}

function offer(select, values, withAll) {
  const chosen = select.value;
  const options = [...new Set(values)].map((value) => new Option(value, value));
  select.replaceChildren(...(withAll ? [new Option("all", "")] : []), ...options);
  if (values.includes(chosen)) select.value = chosen;
}

// Each list offers only what the lists before it leave, so no choice comes up empty.
function chosenRuns(form, withAll) {
  return KEYS.reduce((left, key) => {
    const select = form.elements[key];
    offer(select, left.map((run) => run[key]), withAll && key !== "board");
    return left.filter((run) => !select.value || run[key] === select.value);
  }, runs);
}

// Appends a few items to the container at a time, and gives the button that asks for more.
function moreButton(container, items, draw) {
  const button = element("button", "Show more");
  let shown = 0;
  button.onclick = () => {
    container.append(...items.slice(shown, (shown += AT_A_TIME)).map(draw));
    button.hidden = shown >= items.length;
  };
  button.onclick();
  return button;
}

function section(id, draw) {
  const form = document.querySelector(`#${id} form`);
  const output = document.querySelector(`#${id} .output`);
  let latest = 0;
  async function update() {
    const turn = ++latest;
    output.ariaBusy = "true";
    const parts = await draw(form);
    if (turn !== latest) return;
    output.replaceChildren(...parts);
    output.ariaBusy = "false";
  }
  for (const field of form.elements) field[field.type === "search" ? "oninput" : "onchange"] = update;
  form.onsubmit = (event) => event.preventDefault();
  update();
}

const runName = (run) => `${run.model}, ${run.scheme}` + (run.caveats ? ` (${run.caveats})` : "");

section("pairs", (form) => {
  const chosen = new Set(chosenRuns(form, true));
  const found = pairs.filter(([a, b]) => chosen.has(runs[a]) || chosen.has(runs[b]));
  if (!found.length) return [element("p", "No pair of runs with samples matches.")];
  const body = element("tbody");
  const headers = ["dataset", "higher", "lower", "difference [95%]", "test"];
  const draw = ([a, b, ...result]) =>
    tableRow([runs[a].dataset, runName(runs[a]), runName(runs[b]), ...result]);
  return [table(headers, body), moreButton(body, found, draw)];
});

section("run", (form) =>
  chosenRuns(form, false)[0].tables.flatMap(({ title, headers, rows, notes }) => [
    element("h3", title),
    table(headers, element("tbody", ...rows.map((row) => tableRow(row)))),
    ...notes.map((note) => element("p.note", note)),
  ]),
);

async function unpack(run) {
  const bytes = Uint8Array.from(atob(run.errors), (character) => character.charCodeAt(0));
  const stream = new DecompressionStream("gzip");
  const writer = stream.writable.getWriter();
  writer.write(bytes);
  writer.close();
  const lines = (await new Response(stream.readable).text()).split("\n").filter(Boolean);
  return lines.map((line) => {
    const error = JSON.parse(line);
    const texts = [error.text, error.target, error.context, ...error.steps.map((s) => s.output)];
    const searched = texts.join("\n").toLowerCase();
    return { ...error, run, searched, answer: error.answer ?? "unreadable" };
  });
}

function stepOutput(step) {
  if (!step) return "(no steps)";
  if (!step.log_likelihoods) return step.output === "" ? "(nothing)" : step.output;
  const scores = Object.entries(step.log_likelihoods).map(([w, v]) => `${w} ${v?.toFixed(2)}`);
  return `log-likelihoods: ${scores.join(", ")}`;
}

// A prompted model's last step is its answer, but an NLI model's answer rests on every step.
function answerOutput(steps) {
  if (steps.length < 2 || !steps.every((step) => step.log_likelihoods)) return stepOutput(steps.at(-1));
  return steps.map((step) => `${step.name}: ${stepOutput(step)}`).join("\n");
}

function drawError(error) {
  const steps = error.steps.flatMap((step) => [
    element("p.note", `${step.name}: prompt`),
    element("pre", step.prompt),
    element("p.note", `${step.name}: output`),
    element("pre", stepOutput(step)),
  ]);
  return element(
    "article",
    element("p.note", `${runName(error.run)} · ${error.run.dataset} row ${error.id}`),
    element("p", error.text),
    ...(error.context ? [element("p.note", `In reply to: ${error.context}`)] : []),
    element("p", element("b", `gold ${error.label}, answered ${error.answer}`), ` on ${error.target}`),
    element("pre", answerOutput(error.steps)),
    element("details", element("summary", "Every step"), ...steps),
  );
}

offer(document.querySelector("#errors [name=gold]"), STANCES, true);
offer(document.querySelector("#errors [name=answer]"), [...STANCES, "unreadable"], true);
let isFirstDraw = true;

section("errors", async (form) => {
  // It opens on one run, so that the page does not start by unpacking them all.
  if (isFirstDraw) chosenRuns(form, false);
  isFirstDraw = false;
  const chosen = chosenRuns(form, true).filter((run) => run.errors);
  if (!chosen.length) return [element("p", "No samples were logged. Run with --log_samples.")];
  const kept = (await Promise.all(chosen.map((run) => (run.unpacked ??= unpack(run))))).flat();
  const { gold, answer, text } = form.elements;
  const found = kept.filter(
    (error) =>
      (!gold.value || error.label === gold.value) &&
      (!answer.value || error.answer === answer.value) &&
      error.searched.includes(text.value.toLowerCase()),
  );
  const total = chosen.reduce((sum, run) => sum + run.error_count, 0);
  const held = `This page holds ${count(kept.length)} of these runs' ${count(total)}`;
  const list = element("div");
  return [
    element("p.note", `${held} wrong or unreadable answers, and ${count(found.length)} match.`),
    list,
    moreButton(list, found, drawError),
  ];
});
