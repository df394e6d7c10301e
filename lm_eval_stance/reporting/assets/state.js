// The page's state lives after the # of its address, as in #run&run.model=NAME. Every control and
// every number is drawn from there, so a link, a reload and Back all show the same thing.

function readState() {
  const [place, ...pairs] = location.hash.slice(1).split("&");
  return { place, values: new URLSearchParams(pairs.join("&")) };
}

const address = (place, values) => `#${[place, String(values)].filter(Boolean).join("&")}`;

function keepStateInLinks() {
  for (const link of all("nav a")) {
    link.setAttribute("href", address(link.hash.slice(1).split("&")[0], readState().values));
  }
}

function writeState(place, changes) {
  const { values } = readState();
  for (const [key, value] of Object.entries(changes)) values.set(key, value);
  history.replaceState(null, "", address(place, values));
  keepStateInLinks();
}

const redraws = [];

// `draw` gets a function that fills a select, and gives its value: the state's if that is on offer.
function section(id, draw) {
  const form = document.querySelector(`#${id} form`);
  const output = document.querySelector(`#${id} .output`);
  const fields = all("[name]", form);
  const chosen = () => Object.fromEntries(fields.map((each) => [`${id}.${each.name}`, each.value]));
  let latest = 0;

  async function update(byReader) {
    const turn = ++latest;
    const { values } = readState();
    const absent = [];
    function choose(name, offered, { withAll = false, otherwise = offered[0] } = {}) {
      const select = form.elements[name];
      const wanted = values.get(`${id}.${name}`);
      const options = [...new Set(offered)].map((value) => new Option(value, value));
      select.replaceChildren(...(withAll ? [new Option("all", "")] : []), ...options);
      const isOffered = offered.includes(wanted) || (withAll && wanted === "");
      if (wanted && !isOffered) absent.push(`${name} ${wanted}`);
      select.value = isOffered ? wanted : (otherwise ?? "");
      select.parentElement.hidden = name === "board" && options.length === 1;
      return select.value;
    }
    const search = form.elements.text;
    if (search && !byReader) search.value = values.get(`${id}.text`) ?? "";
    output.ariaBusy = "true";
    const drawing = draw(choose, search?.value);
    if (byReader) writeState(id, chosen()); // one choice may have changed those after it
    const parts = await drawing;
    if (turn !== latest) return;
    const warning = `This report has no ${absent.join(", or ")}, which the link asks for. It shows the choices above.`;
    output.replaceChildren(...(absent.length && !byReader ? [element("p.warning", warning)] : []), ...parts);
    output.ariaBusy = "false";
  }

  function changed() {
    writeState(id, chosen());
    update(true);
  }

  for (const field of fields) {
    field[field.type === "search" ? "oninput" : "onchange"] = () => {
      // "All" of one thing must not stay narrowed by a list within it, which the reader may not have set.
      if (field.value === "") for (const inner of field.dataset.clears?.split(" ") ?? []) form.elements[inner].value = "";
      changed();
    };
  }
  form.onreset = (event) => {
    event.preventDefault();
    for (const field of fields) if (field.name !== "board") field.value = "";
    changed();
  };
  form.onsubmit = (event) => event.preventDefault();
  redraws.push(() => update(false));
}

const folds = all("details[id]").map((fold) => ({ fold, startsOpen: fold.open }));

for (const { fold } of folds) {
  // Not on toggle, which printing causes too.
  fold.firstElementChild.onclick = () => writeState(fold.id, { [fold.id]: fold.open ? "closed" : "open" });
}

async function showState(scrolls) {
  const { place, values } = readState();
  for (const { fold, startsOpen } of folds) fold.open = values.has(fold.id) ? values.get(fold.id) === "open" : startsOpen;
  keepStateInLinks();
  await Promise.all(redraws.map((redraw) => redraw()));
  const target = scrolls && place && document.getElementById(place);
  if (!target) return;
  Object.assign(target, { tabIndex: -1 }).focus({ preventScroll: true });
  target.scrollIntoView();
}

// After Back, the browser returns to where the reader was.
const isNewVisit = performance.getEntriesByType("navigation")[0]?.type === "navigate";
addEventListener("pageshow", (event) => showState(isNewVisit && !event.persisted));
addEventListener("hashchange", () => showState(true));
for (const link of all("nav a")) {
  link.onclick = () => {
    if (link.hash === location.hash) showState(true); // which is no hashchange
  };
}

addEventListener("beforeprint", () => {
  const closed = all("details:not([open])");
  for (const fold of closed) fold.open = true;
  addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)), { once: true });
});
