// Makes a term's first use in each block a link that shows its meaning, from the glossary.

const meaning = document.getElementById("meaning");
const entries = new Map(
  all("#terms dt").flatMap((term) => term.dataset.spellings.split(" | ").map((each) => [each.toLowerCase(), term])),
);
const spellings = [...entries.keys()]
  .sort((one, other) => other.length - one.length)
  .map((each) => each.replace(/[[\]]/g, "\\$&"));
// Not within a longer name, such as a model's. Only _ll is the ending of one.
const TERM = new RegExp(`(?:(?<![\\w/.-])|(?=_ll))(?:${spellings.join("|")})(?=_ll\\b|(?![\\w/-]))`, "gi");
const UNEXPLAINED = "code, h3, .saving, a";

// Not a button, which a browser leaves blank in a header that it prints again on each page.
function termLink(text, term) {
  function onclick(event) {
    event.preventDefault();
    meaning.replaceChildren(element("b", `${term.textContent}: `), term.nextSibling.textContent);
    meaning.showPopover();
  }
  return Object.assign(element("a.term", text), { href: "#terms", onclick });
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
      parts.push(node.data.slice(from, index), termLink(text, term));
      from = index + text.length;
    }
    if (parts.length) node.replaceWith(...parts, node.data.slice(from));
  }
  return block;
}

all(".findings, .table, main > p, section > p").forEach(explain);
