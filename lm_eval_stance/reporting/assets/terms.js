// Makes a term's first use in each block a button that shows its meaning, from the glossary.

const meaning = document.getElementById("meaning");
const entries = new Map(
  all("#terms dt").flatMap((term) => term.dataset.spellings.split(" | ").map((each) => [each.toLowerCase(), term])),
);
const spellings = [...entries.keys()]
  .sort((one, other) => other.length - one.length)
  .map((each) => each.replace(/[[\]]/g, "\\$&"));
// Not within a longer name, such as a model's. Only _ll is the ending of one.
const TERM = new RegExp(`(?:(?<![\\w/.-])|(?=_ll))(?:${spellings.join("|")})(?=_ll\\b|(?![\\w/-]))`, "gi");
const UNEXPLAINED = "code, h3, .saving, button";

function termButton(text, term) {
  const shown = () => meaning.replaceChildren(element("b", `${term.textContent}: `), term.nextSibling.textContent);
  const settings = { className: "term", popoverTargetElement: meaning, popoverTargetAction: "show" };
  return Object.assign(button(text, shown), settings);
}

function explain(block) {
  const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  const explained = new Set();
  for (const node of nodes.filter((each) => !each.parentElement.closest(UNEXPLAINED))) {
    const parts = [];
    let from = 0;
    for (const { 0: text, index } of node.data.matchAll(TERM)) {
      const term = entries.get(text.toLowerCase());
      if (explained.has(term)) continue;
      explained.add(term);
      // A line may break after a button, so the punctuation that follows is tied to it.
      const [tail] = /^(?:[=<][\d.]+)?[),.;:]*/.exec(node.data.slice(index + text.length));
      parts.push(node.data.slice(from, index), element("span.tied", termButton(text, term), tail));
      from = index + text.length + tail.length;
    }
    if (parts.length) node.replaceWith(...parts, node.data.slice(from));
  }
  return block;
}

all(".findings, .table, main > p, section > p").forEach(explain);
