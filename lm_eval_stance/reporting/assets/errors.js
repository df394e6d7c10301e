// The section that lists and searches wrong answers.

const STANCES = ["agree", "disagree", "neutral"];
const NO_ANSWER = "no answer";

// What a reader types seldom has a post's own case, accents, quotation marks, dashes or spacing.
function plain(text) {
  return text
    .replace(/[\u2018\u2019\u02bc\u00b4`]/g, "'")
    .replace(/[\u201c\u201d\u201e]/g, '"')
    .normalize("NFKD")
    .replace(/[\u0300-\u036f\ufe0f\p{Cf}]/gu, "")
    .replace(/\p{Pd}/gu, "-")
    .replace(/\s+/g, " ")
    .trim()
    .toLowerCase();
}

async function unpack(run) {
  const stream = new Blob([bytesOf(run.errors)]).stream().pipeThrough(new DecompressionStream("gzip"));
  const lines = (await new Response(stream).text()).split("\n").filter(Boolean);
  return lines.map((line) => {
    const error = JSON.parse(line);
    const texts = [error.text, error.target, error.context, ...error.steps.map((step) => step.output ?? "")];
    const asked = error.asked_again ? "again" : "once";
    return { ...error, run, asked, searched: texts.map(plain).join("\n"), answer: error.answer ?? NO_ANSWER };
  });
}

const listed = (numbers) => Object.entries(numbers).map(([name, value]) => `${name} ${value?.toFixed(2)}`).join(", ");

function stepOutput(step, run) {
  if (step.error) return `the server said: ${step.error}`;
  if (!step.log_likelihoods) return step.output || "(nothing)";
  return `log-likelihoods${run.mode === "calibrated" ? " before calibration" : ""}: ${listed(step.log_likelihoods)}`;
}

// What the answer was taken from: the model's last words, or else its probabilities.
function evidence({ run, steps, probabilities }) {
  if (probabilities && run.mode !== "generated") {
    return `${run.mode === "calibrated" ? "calibrated " : ""}probabilities: ${listed(probabilities)}`;
  }
  return steps.length ? stepOutput(steps.at(-1), run) : "";
}

function drawError(error) {
  const { run, status } = error;
  const steps = error.steps.flatMap((step) => [
    ...(step.prompt ? [element("p.note", `${step.name}: prompt`), element("pre", step.prompt)] : []),
    element("p.note", `${step.name}: output`),
    element("pre", stepOutput(step, run)),
  ]);
  const answer = error.answer === NO_ANSWER ? `${NO_ANSWER} (${status ?? "unreadable"})` : `answered ${error.answer}`;
  return element(
    "article",
    element("p.note", `${runName(run)} · ${run.dataset} row ${error.id}`),
    element("p", error.text),
    ...(error.context ? [element("p.note", `In reply to: ${error.context}`)] : []),
    element("p", element("b", `gold ${error.label}, ${answer}`), ` on ${error.target}`, error.asked_again ? " (asked again)" : ""),
    ...(evidence(error) ? [element("pre", evidence(error))] : []),
    ...(steps.length ? [element("details", element("summary", "Every step"), ...steps)] : []),
  );
}

function errorTable(errors) {
  const headers = ["model", "scheme", "dataset", "row", "post", "target", "gold", "answer", "asked", "output", "not ranked"];
  const rows = errors.map((error) => {
    const { run, id, text, target, label, answer, asked } = error;
    return [run.model, run.scheme, run.dataset, id, text, target, label, answer, asked, evidence(error), run.caveats];
  });
  return { title: "Errors", headers, rows, notes: [] };
}

section("errors", async (choose, text) => {
  // It opens on one run, so that the page does not start by unpacking them all.
  const chosen = narrowed(runs, choose, RUN_KEYS, { withAll: true }).filter((run) => run.error_count !== null);
  const startsOnAll = { withAll: true, otherwise: "" };
  const gold = choose("gold", STANCES, startsOnAll);
  const answer = choose("answer", [...STANCES, NO_ANSWER], startsOnAll);
  const asked = choose("asked", ["once", "again"], startsOnAll);
  if (!chosen.length) return [element("p", "No samples were logged, or they came in a submission, which has no posts. Run with --log_samples.")];
  const kept = (await Promise.all(chosen.map((run) => (run.unpacked ??= unpack(run))))).flat();
  const sought = plain(text);
  const filters = Object.entries({ label: gold, answer, asked }).filter(([, value]) => value);
  const found = kept.filter((error) => filters.every(([key, value]) => error[key] === value) && error.searched.includes(sought));
  const total = chosen.reduce((sum, run) => sum + run.error_count, 0);
  const held = `This page holds ${count(kept.length)} of these runs' ${count(total)} errors`;
  const list = element("div");
  return [
    element("p.note", `${held}, and ${count(found.length)} match.`),
    ...(found.length ? [tableButtons(errorTable(found))] : []),
    list,
    showMore(list, found, drawError, 10),
  ];
});
